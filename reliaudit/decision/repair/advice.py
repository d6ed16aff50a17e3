"""What to do about one target, and the sentences that every kind of advice shares."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from reliaudit import wording
from reliaudit.decision.conclusions import Check, Status
from reliaudit.decision.repair.curves import Key, Score
from reliaudit.decision.repair.ladder import Ladder
from reliaudit.decision.repair.steps import NONE, Step
from reliaudit.evaluation.catalogue import built_in_catalogue

Scores = Mapping[Step, Score]
# Draw 0 is the one that is saved, so that no lucky draw can be picked.
SAVED_DRAW = 0
_MATERIAL_LOSS = 0.05


@dataclass(frozen=True)
class Advice:
    """A recommendation, with the step that it names and the checks behind it, if any."""

    text: str
    step: Step | None = None
    status: Status | None = None
    checks: tuple[Check, ...] = ()
    more_groups: int | None = None


def change(scores: Scores, step: Step, key: Key) -> str:
    """Say how a step moves a figure."""
    metric, class_ = key
    before, after = (
        wording.figure(scores[each].figures[key].value, built_in_catalogue().describe(metric).unit)
        for each in (NONE, step)
    )
    name = "ECE" if metric == "ece" else metric.replace("_", " ")
    return f"{name}{f' of {class_}' if class_ else ''} from {before} to {after}"


def side_effects(scores: Scores, step: Step) -> Iterator[str]:
    """Name what a step makes worse: a gain overall is often paid for by one class, or by larger sets."""
    before, after = scores[NONE].figures, scores[step].figures
    worse = [
        key
        for key, figure in before.items()
        if (
            key[0] in ("sensitivity", "accuracy", "accepted_accuracy", "accept_rate")
            and after[key].value < min(figure.low, figure.value - _MATERIAL_LOSS)
        )
        or (key[0] == "set_size" and after[key].value > max(figure.high, 1.25 * figure.value))
    ]
    if worse:
        yield f"This has a price: it takes {wording.joined([change(scores, step, key) for key in worse])}."


def labelled(ladder: Ladder, count: int, more: str = "") -> str:
    return wording.counted(count, f"{more} labelled {ladder.unit}".strip())
