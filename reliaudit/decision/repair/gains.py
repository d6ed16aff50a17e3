"""Without requirements: the cheapest step that wins back most of what the ladder can."""

from collections.abc import Iterator

from reliaudit import wording
from reliaudit.decision.repair.advice import Advice, Scores, change, labelled
from reliaudit.decision.repair.curves import Key
from reliaudit.decision.repair.ladder import Ladder
from reliaudit.decision.repair.steps import NONE, Step, groups_needed
from reliaudit.decision.verdict import LEVEL
from reliaudit.evaluation.catalogue import built_in_catalogue

_MATERIAL = 0.02
_MOST_OF_THE_GAIN = 0.85
_LABELS_TO_JUDGE = 100
_UNJUDGED = "No requirements were declared, so this is no PASS."


def advise(ladder: Ladder, scores: Scores) -> Advice:
    """Recommend a step for what is clearly wrong and can be mended: accuracy, calibration and coverage."""
    # Without a limit to aim at, a new gate may well accept more errors than the old one.
    scores = {step: score for step, score in scores.items() if step.fix != "gate"}
    goals = {**dict(_improvable(scores)), **dict(_under_covered(ladder, scores))}
    reached = {step: [key for key, steps in goals.items() if step in steps] for step in scores}
    step = max(scores, key=lambda step: len(reached[step]))  # the first of equals is the cheapest
    if reached[step]:
        changes = wording.joined([change(scores, step, key) for key in reached[step]])
        text = (
            f"The cheapest repair that gives most of the gain is {step.described(ladder.unit)}. On held-out "
            f"{ladder.unit}s it takes {changes}. {_UNJUDGED}"
        )
        return Advice(text, step)
    if (more := groups_needed(_LABELS_TO_JUDGE) - ladder.groups) > 0:
        text = (
            "The labelled data are too few to tell whether a repair helps. There are "
            f"{labelled(ladder, ladder.groups)}; about {more:,} more would give {_LABELS_TO_JUDGE} to fit on "
            "and enough to score."
        )
        return Advice(text, more_groups=more)
    return Advice(
        f"No repair clearly improves accuracy, calibration or coverage: keep the source policy. {_UNJUDGED}",
        NONE,
    )


def _improvable(scores: Scores) -> Iterator[tuple[Key, list[Step]]]:
    """Yield each figure that some step improves beyond its noise, with the steps that come near the best."""
    for key in (("accuracy", ""), ("ece", "")):
        before, sign = scores[NONE].figures[key], 1 if built_in_catalogue()[key[0]].better == "higher" else -1
        gains = {step: sign * (score.figures[key].value - before.value) for step, score in scores.items()}
        noise = before.high - before.value if sign > 0 else before.value - before.low
        if (best := max(gains.values())) > max(noise, _MATERIAL):
            yield key, [step for step, gain in gains.items() if gain >= _MOST_OF_THE_GAIN * best]


def _under_covered(ladder: Ladder, scores: Scores) -> Iterator[tuple[Key, list[Step]]]:
    """Yield each coverage that is clearly under its promise, with the steps that restore it."""
    coverages = {key: figure for key, figure in scores[NONE].figures.items() if key[0] == "coverage"}
    promise = 1 - ladder.alpha
    for key, figure in coverages.items():
        if figure.value < promise - _MATERIAL and figure.bounds(LEVEL / len(coverages))[1] < promise:
            renewed = (step for step in scores if "conformal" in dict(step.stages))
            restored = [
                step for step in renewed if scores[step].figures[key].value >= promise - _MATERIAL / 2
            ]
            yield (
                key,
                [step for step in restored if not key[1] or ladder.by_class(dict(step.stages)["conformal"])],
            )
