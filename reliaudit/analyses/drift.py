"""How a target's cases differ from the source's, and how much of a drop in accuracy that accounts for."""

from collections.abc import Iterator
from typing import Any

from reliaudit.analyses.interface import Analysis, AnalysisContext
from reliaudit.evaluation.frame import Frame
from reliaudit.outcomes import Outcome
from reliaudit.selector import Selector
from reliaudit.shift.drift import FEATURES, Drift, drift, matching
from reliaudit.stats import Estimate, Resampler, independent_difference
from reliaudit.table import RAW, Row

_EXPECTED, _REMAINING = Selector("accuracy_at_target_attributes"), Selector("accuracy_drop_remaining")
_EFFECTIVE = Selector("effective_rows")


class Drifts(Analysis):
    """Rank the attributes and the features by how well they tell each target from the source."""

    tests = True
    each_label = False

    def measure(self, context: AnalysisContext) -> Iterator[Row | Outcome]:
        if (source := context.source) is None:
            return
        names, tail = context.settings.by, context.tail / max(len(context.targets), 1)
        for target in context.targets:
            drifts = drift(
                source.predictions, target.predictions, seed=context.seed, tail=tail, attributes=names
            )
            for each in drifts:
                yield Row.of(target.name, RAW, each.key, each.auroc)
                yield Row(target.name, RAW, each.key._replace(metric="drift_p"), each.p, n=each.auroc.n)
            reweighted: dict[str, Any] = {}
            if context.main_metric == "accuracy" and any(each.of != FEATURES for each in drifts):
                reweighted = _reweighted(source.measured, target.measured)
                yield from _rows(target, reweighted)
            if moved := [each for each in drifts if each.moved]:
                yield _finding(target, source.name, moved, reweighted)


def _reweighted(source: Frame, target: Frame) -> dict[str, Any]:
    """Give the source's accuracy at the target's attributes, and the part of the drop that this leaves."""
    if not (source.labelled and source.has_answers and len(target)):
        return {}
    found = matching(
        source.predictions, target.predictions, source.settings.by, (source.weights, target.weights)
    )
    if not found.matched:
        return {"unmatched": found.unmatched}
    resampler = Resampler(source.predictions.units, source.resamples, source.seed, found.weights)
    expected = resampler.rate(source.right)
    numbers = {
        "matched": found.matched,
        "unmatched": found.unmatched,
        "accuracy": source.estimate("accuracy"),
        "expected": expected,
        "effective_rows": float(found.weights.sum() ** 2 / (found.weights @ found.weights)),
    }
    if target.labelled:
        remaining = independent_difference(expected, target.estimate("accuracy"))
        numbers |= {"drop": target.estimate("accuracy_drop"), "remaining": remaining}
    return numbers


def _rows(target: Frame, reweighted: dict[str, Any]) -> Iterator[Row]:
    if "expected" in reweighted:
        yield target.row(_EXPECTED, reweighted["expected"])
        yield target.row(_EFFECTIVE, Estimate(reweighted["effective_rows"], n=reweighted["expected"].n))
    if "remaining" in reweighted:
        yield target.row(_REMAINING, reweighted["remaining"])


def _finding(target: Frame, source: str, moved: list[Drift], reweighted: dict[str, Any]) -> Outcome:
    """Lead with the largest. Where labels show what the drift cost, it is no warning in itself."""
    others = [each.outcome(target.name).numbers for each in moved[1:]]
    found = moved[0].outcome(target.name, source=source, others=others, reweighted=reweighted)
    return Outcome(
        found.code, "info" if target.labelled else "warning", found.dataset, found.about, found.numbers
    )
