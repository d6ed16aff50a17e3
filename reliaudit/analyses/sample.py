"""The rows of one dataset at one stage, ready to be measured."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from reliaudit.analyses.gated import GatedOutcomes
from reliaudit.analyses.measures import MEASURES, Measure
from reliaudit.analyses.raw import RawProbabilities
from reliaudit.arrays import Matrix, pick
from reliaudit.errors import InputError, NotAvailable, unknown_name
from reliaudit.policy import Decisions
from reliaudit.predictions import Predictions
from reliaudit.stats import Estimate, Resampler
from reliaudit.table import CALIBRATED, RAW, Row

NO_LABELS = "needs labels, and no row has one among the classes"


@dataclass(frozen=True, eq=False)
class Sample:
    """A dataset's labelled rows or, if it has none, its unlabelled ones. Never its out-of-distribution rows.

    With ``decisions`` it stands for the calibrated stage, and without for the raw one.
    """

    predictions: Predictions
    decisions: Decisions | None = None
    resamples: int = 1000
    seed: int = 0
    bins: int = 15
    _estimates: dict[str, Estimate] = field(default_factory=dict, init=False, repr=False)
    _by_class: dict[str, list[Estimate]] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def of(cls, predictions: Predictions, decisions: Decisions | None = None, **settings: int) -> "Sample":
        """Take the rows to be measured. The settings are ``resamples``, ``seed`` and ``bins``."""
        everything = cls(predictions, decisions, **settings)
        kept = predictions.known if predictions.known.any() else ~predictions.outside
        return everything if kept.all() else everything.subset(kept)

    def __len__(self) -> int:
        return len(self.predictions)

    @property
    def stage(self) -> str:
        return RAW if self.decisions is None else CALIBRATED

    @cached_property
    def labelled(self) -> bool:
        return len(self) > 0 and bool(self.predictions.known.all())

    @cached_property
    def outcomes(self) -> GatedOutcomes:
        """The arrays and the resampler behind every estimate. There must be at least one row."""
        rows, decisions = self.predictions, self.decisions
        probs: Matrix | None
        if decisions is not None:
            probs, predicted, confidence = decisions.probs, decisions.predicted, decisions.confidence
        elif rows.kind == "top1":
            probs, predicted, confidence = None, rows.predicted, rows.scores.astype(float)
        else:
            probs, predicted = RawProbabilities(rows), rows.predicted
            confidence = pick(probs, predicted)
        return GatedOutcomes(
            decisions,
            probs=probs,
            predicted=predicted,
            confidence=confidence,
            labels=rows.labels,
            k=len(rows.classes),
            resampler=Resampler(rows.units, self.resamples, self.seed),
            bins=self.bins,
        )

    def subset(self, rows: Any) -> "Sample":
        """Keep the rows that a mask or a list of positions selects."""
        decisions = None if self.decisions is None else self.decisions.subset(rows)
        return Sample(self.predictions.subset(rows), decisions, self.resamples, self.seed, self.bins)

    def under(self, decisions: Decisions | None) -> "Sample":
        """Take the same rows and resamples with other decisions, or with None the raw predictions."""
        return Sample(self.predictions, decisions, self.resamples, self.seed, self.bins)

    def estimate(self, metric: str) -> Estimate:
        """Estimate a metric over all rows. One that cannot be computed is missing, with the reason."""
        if metric not in self._estimates:
            measure = _measure(metric)
            if measure.overall is None:
                raise InputError(f"{metric} has a value for each class, and none overall. Name a class.")
            try:
                self._require(measure.needs_labels)
                self._estimates[metric] = measure.overall(self.outcomes)
            except NotAvailable as reason:
                self._estimates[metric] = Estimate(n=len(self), note=str(reason))
        return self._estimates[metric]

    def estimate_by_class(self, metric: str) -> list[Estimate]:
        """Estimate a metric for each class, in the order of the classes."""
        if metric not in self._by_class:
            measure = _measure(metric)
            if measure.by_class is None:
                raise InputError(f"{metric} has one value overall, and none for a class.")
            try:
                self._require(measure.needs_labels or measure.overall is not None)
                self._by_class[metric] = measure.by_class(self.outcomes)
            except NotAvailable as reason:
                self._by_class[metric] = [Estimate(note=str(reason))] * len(self.predictions.classes)
        return self._by_class[metric]

    def rows(
        self, dataset: str, metrics: Iterable[str], *, qualifier: str = "", slice: str = ""
    ) -> Iterator[Row]:
        """Give the table's rows for overall metrics."""
        for metric in metrics:
            name = f"{metric}[{qualifier}]" if qualifier else metric
            yield Row.of(dataset, self.stage, name, self.estimate(metric), slice=slice)

    def class_rows(
        self, dataset: str, metrics: Iterable[str], *, qualifier: str = "", slice: str = ""
    ) -> Iterator[Row]:
        """Give the table's rows for metrics by class."""
        for metric in metrics:
            name = f"{metric}[{qualifier}]" if qualifier else metric
            for class_, estimate in zip(
                self.predictions.classes, self.estimate_by_class(metric), strict=True
            ):
                yield Row.of(dataset, self.stage, name, estimate, slice=slice, class_=class_)

    def _require(self, labels: bool) -> None:
        if not len(self):
            raise NotAvailable("no rows among the classes")
        if labels and not self.labelled:
            raise NotAvailable(NO_LABELS)


def _measure(metric: str) -> Measure:
    if metric not in MEASURES:
        raise unknown_name("metric", metric, MEASURES)
    return MEASURES[metric]
