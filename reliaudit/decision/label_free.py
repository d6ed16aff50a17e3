"""The estimates and tests that need no target labels, on an audit's datasets."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

import numpy as np

from reliaudit import shift
from reliaudit.arrays import Array
from reliaudit.errors import NotAvailable
from reliaudit.evaluation.frame import Frame
from reliaudit.evaluation.study import Study
from reliaudit.plugins.state import Named
from reliaudit.policy.stages import calibrated, evidence_for, top_class
from reliaudit.predictions import Predictions
from reliaudit.shift import ShiftTest
from reliaudit.shift.frequencies import likeliest_frequencies
from reliaudit.shift.outputs import Top
from reliaudit.stats.thinning import some_groups

# These estimates' bias far outweighs the sampling error of so many rows.
_MOST_ROWS = 100_000
_MOST_CELLS = 4_000_000
# With more classes, the rows that fit in so many cells are too few for each.
_MOST_EM_CLASSES = 200
# A smaller distance between the outputs' distributions is of no practical weight, however significant.
MATERIAL_DISTANCE = 0.05

_Value = TypeVar("_Value")


@dataclass(frozen=True)
class LabelFree:
    """One target's figures, each by method. One that is not available is the reason, as text."""

    rows: int
    accuracy: dict[str, float]
    frequencies: dict[str, Array | str]
    shift: ShiftTest | str
    label_shift: ShiftTest | str

    def assumption_fails(self, level: float) -> bool:
        test = self.label_shift
        return not isinstance(test, str) and test.p_value < level and test.distance >= MATERIAL_DISTANCE


class Reference:
    """The source, as the label-free methods need it."""

    def __init__(self, study: Study) -> None:
        self._study = study

    def against(self, target: Frame) -> LabelFree | None:
        """Estimate and test on a target's rows that are not out of distribution, if it has any."""
        rows, seed = target.measured, self._study.seed
        if len(rows) < len(target.predictions) - target.predictions.outside.sum():
            rows = target.where(~target.predictions.outside)
        if not len(rows) or rows.decisions is None:
            return None
        source, labels, groups = self._unseen
        top = Top(rows.decisions.predicted, rows.decisions.confidence, source.classes)
        kept = some_groups(rows.predictions.units, _MOST_ROWS, seed)
        tested, units = top.subset(kept), rows.predictions.units[kept]
        return LabelFree(
            rows=len(rows),
            accuracy={
                "atc": shift.atc(source, labels, top),
                "doc": shift.difference_of_confidences(source, labels, top),
                "confidence": shift.mean_confidence(top),
            },
            frequencies={
                "bbse": _tried(lambda: shift.bbse(source, labels, top)),
                "em": _tried(lambda: self._reported_frequencies(rows.predictions)),
            },
            shift=_tried(lambda: shift.shift_test(source, tested, groups, units, seed)),
            label_shift=_tried(lambda: shift.label_shift_test(source, labels, tested, groups, units, seed)),
        )

    def corrected_for(self, target: Predictions) -> Named:
        """Build a temperature-plus-bias calibrator for the class frequencies that EM finds in a target."""
        fitted, prior = self._bias_corrected
        # One imagined row, spread over the classes, keeps a class that EM sets to 0 from being ruled out.
        frequencies = (self._frequencies(target) * len(target) + prior) / (len(target) + 1)
        biases = fitted.biases_ + np.log(frequencies / prior)
        corrected = Named.create(self._study.registry, "calibrator", fitted.name)
        vars(corrected.component).update(vars(fitted.component), biases_=biases - biases.mean())
        return corrected

    def _reported_frequencies(self, target: Predictions) -> Array:
        if len(target.classes) > _MOST_EM_CLASSES:
            raise NotAvailable(f"fits a bias for each class, which is done for up to {_MOST_EM_CLASSES}")
        return self._frequencies(target)

    def _frequencies(self, target: Predictions) -> Array:
        calibrator, prior = self._bias_corrected
        return likeliest_frequencies(calibrated(calibrator, self._thinned(target)), prior)

    @cached_property
    def _bias_corrected(self) -> tuple[Named, Array]:
        """A temperature and biases from the source's fitting rows, and the class frequencies they imply."""
        parts = [self._thinned(rows, len(self._study.fitting)) for rows in self._study.fitting.values()]
        logits = np.concatenate([rows.logits for rows in parts])
        calibrator = Named.create(self._study.registry, "calibrator", "temperature_bias")
        calibrator.component.fit(logits, np.concatenate([rows.labels for rows in parts]))
        prior = calibrator.component.predict_proba(logits).mean(axis=0)
        return calibrator, np.maximum(prior, np.finfo(np.float64).eps)

    @cached_property
    def _unseen(self) -> tuple[Top, Array, Array]:
        """The outputs, labels and groups of the labelled source rows that the calibrator has not seen."""
        study, columns, groups = self._study, [], 0
        for part in (
            study.fitting["conformal"],
            study.fitting["threshold"],
            study.source.measured.predictions,
        ):
            kept = np.arange(len(part))[some_groups(part.units, _MOST_ROWS, study.seed)]
            for block in np.array_split(kept, 1 + 4 * len(kept) * len(part.classes) // _MOST_CELLS):
                outputs = top_class(evidence_for(part.subset(block), study.policy.calibrator, None))
                columns.append((*outputs, part.labels[block], part.units[block] + groups))
            groups += len(part)
        predicted, confidence, labels, units = map(np.concatenate, zip(*columns, strict=True))
        return Top(predicted, confidence, len(study.classes)), labels, units

    def _thinned(self, rows: Predictions, sharing: int = 1) -> Predictions:
        most = min(_MOST_ROWS, _MOST_CELLS * len(rows) // rows.scores.size) // sharing
        return rows if len(rows) <= most else rows.subset(some_groups(rows.units, most, self._study.seed))


def _tried(compute: Callable[[], _Value]) -> _Value | str:
    try:
        return compute()
    except NotAvailable as reason:
        return str(reason)
