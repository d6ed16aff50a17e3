"""Whether a class's probability can be read as its risk."""

from typing import TYPE_CHECKING

import numpy as np

from reliaudit.arrays import Array
from reliaudit.errors import NotAvailable
from reliaudit.evaluation.metric import Metric
from reliaudit.metrics.calibration import row_brier
from reliaudit.stats import Estimate

if TYPE_CHECKING:
    from reliaudit.evaluation.frame import Frame


def observed_expected(frame: "Frame") -> list[Estimate]:
    return [_observed_expected(frame, c) for c in range(frame.k)]


def _observed_expected(frame: "Frame", c: int) -> Estimate:
    """Each bound imagines one more group: of the class at no risk, or of another at the highest risk seen."""
    resampler, risks = frame.resampler, np.ascontiguousarray(frame.probs[:, c])
    if (highest := float(risks.max())) < np.finfo(np.float32).tiny:
        return Estimate(note="every case has a probability of 0")
    rows = resampler.sums()[:, 0]
    observed, expected = (resampler.sums(values)[:, 0] / rows for values in (frame.labels == c, risks))

    def extremes() -> tuple[Array, Array]:
        imagined = resampler.pull() / (1 - resampler.pull())
        return observed[1:] / (expected[1:] + imagined * highest), (observed[1:] + imagined) / expected[1:]

    return resampler.between(observed / expected, extremes, (0, np.inf))


def _squared_errors(frame: "Frame") -> Array:
    if frame.k != 2:
        raise NotAvailable("is for two classes")
    return row_brier(frame.probs, frame.labels) / 2


METRICS = {
    "observed_expected": Metric(
        label="Observed over expected",
        meaning="A class's count over the sum of its probabilities. 1 is ideal; above it, risks are too low.",
        also_called=("O/E", "O:E ratio"),
        better=None,
        span=(0, np.inf),
        moved_by="calibrator",
        by_class=observed_expected,
    ),
    "brier_binary": Metric(
        label="Binary Brier score",
        meaning="For two classes: the mean of (risk - outcome) squared, as clinical papers give it.",
        better="lower",
        span=(0, 1),
        moved_by="calibrator",
        overall=lambda frame: frame.resampler.mean(_squared_errors(frame), (0, 1)),
        row_values=_squared_errors,
    ),
}
