"""How far the probabilities can be taken at their word, with intervals."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from reliaudit.arrays import SMALLEST_PROBABILITY, Array, in_threads, per_row, pick, row_blocks, safe_log
from reliaudit.errors import NotAvailable
from reliaudit.evaluation.metric import Metric
from reliaudit.evaluation.probabilities import LogProbabilities, log_probabilities
from reliaudit.metrics.calibration import equal_bins, row_brier, row_nll
from reliaudit.metrics.confusion import ratio
from reliaudit.stats import Estimate
from reliaudit.stats.binomial import grouped_rate

if TYPE_CHECKING:
    from reliaudit.evaluation.frame import Frame

_CLEAR_OF_NOISE = 3.0  # standard errors
_MOST_CLASSWISE_CELLS = 2000
_FEWEST_BIN_GROUPS = 5
_NEWTON_STEPS = 2


def nll(frame: "Frame") -> Estimate:
    losses, span, zeros = frame.shared(_log_losses)
    estimate = frame.resampler.mean(losses, span)
    return estimate.noted(f"{zeros} rows give their label probability 0, counted as 2.2e-16" if zeros else "")


def _log_losses(frame: "Frame") -> tuple[Array, tuple[float, float], int]:
    """Give each row's loss, the span of one more row's, and how many rows rule their label out."""
    exact: LogProbabilities | None = frame.shared(log_probabilities)
    if exact is None:
        losses = row_nll(frame.lazy_probs, frame.labels)
        least = safe_log(per_row(frame.lazy_probs, lambda block: block.min(axis=1)))
        zeros = int(np.count_nonzero(pick(frame.lazy_probs, frame.labels) < SMALLEST_PROBABILITY))
    else:
        losses, least, zeros = -exact.of(frame.labels), exact.least(), 0
    # The loss has no ceiling. The imagined worst row is the worst seen, or a typical row's least likely
    # class.
    return losses, (0, max(losses.max(), -np.median(least))), zeros


def brier(frame: "Frame") -> Estimate:
    return frame.resampler.mean(row_brier(frame.lazy_probs, frame.labels), (0, 2))


def mean_confidence(frame: "Frame") -> Estimate:
    return frame.resampler.mean(frame.confidence, (0, 1))


def ece(frame: "Frame") -> Estimate:
    cells = equal_bins(frame.confidence, frame.bins)
    gaps = frame.resampler.totals(frame.top_right - frame.confidence, cells, frame.bins)
    return _absolute_gaps(frame, gaps).noted(f"top-label, {frame.bins} equal bins")


def ece_positive(frame: "Frame") -> Estimate:
    if frame.k != 2:
        raise NotAvailable("is for two classes")
    note = f"positive-class (the second), {frame.bins} equal bins"
    return _absolute_gaps(frame, _class_gaps(frame, 1)).noted(note)


def ece_adaptive(frame: "Frame") -> Estimate:
    shares, weights = np.arange(1, frame.bins) / frame.bins, frame.resampler.weights
    edges = np.quantile(frame.confidence, shares, method="inverted_cdf", weights=weights)
    cells = edges.searchsorted(frame.confidence)
    gaps = frame.resampler.totals(frame.top_right - frame.confidence, cells, frame.bins)
    return _absolute_gaps(frame, gaps).noted(f"top-label, {frame.bins} bins of equal count")


def ece_classwise(frame: "Frame") -> Estimate:
    probs, k, bins = frame.lazy_probs, frame.k, frame.bins
    note = f"mean over classes, {bins} equal bins"
    if k * bins <= _MOST_CLASSWISE_CELLS:
        gaps = np.hstack(in_threads(partial(_class_gaps, frame), range(k), len(frame)))
        return _absolute_gaps(frame, gaps / k).noted(note)
    cells = frame.labels * bins + equal_bins(pick(probs, frame.labels), bins)
    totals = np.bincount(cells, frame.resampler.weights, k * bins).astype(float)
    for rows in row_blocks(probs):
        cells = np.arange(k) * bins + equal_bins(probs[rows], bins)
        totals -= np.bincount(
            cells.ravel(), frame.resampler.weighted(probs[rows].T, rows).T.ravel(), k * bins
        )
    value = float(np.abs(totals).sum() / (len(probs) * k))
    note += "; no interval with so many classes"
    return Estimate(value, n=len(probs), groups=frame.resampler.groups, note=note)


def ece_debiased(frame: "Frame") -> Estimate:
    """Estimate the root-mean-square gap from products of different groups' gaps, which are unbiased."""
    resampler, bins = frame.resampler, frame.bins
    cells, residuals = equal_bins(frame.confidence, bins), frame.top_right - frame.confidence
    gaps, rows = resampler.sums(residuals, cells, bins), resampler.sums(None, cells, bins)
    own_gaps, own_rows = (resampler.squares(part, cells, bins) for part in (residuals, 1.0))
    squares = ratio(gaps[0] ** 2 - own_gaps, rows[0] ** 2 - own_rows)
    value = float(np.sqrt(np.clip(squares @ rows[0] / resampler.n, 0, 1)))
    shares, means = rows[0] / resampler.n, ratio(gaps, rows)
    plain = np.sqrt(means**2 @ shares)
    # The plain root-mean-square gap lies within the norm of the bins' errors of the true one. Resampling
    # hardly moves a bin of very few groups, so those give no evidence of a gap.
    filled = shares * (ratio(rows[0] ** 2, own_rows) >= _FEWEST_BIN_GROUPS)
    least = np.sqrt(means[0] ** 2 @ filled) - np.sqrt((means[1:] - means[0]) ** 2 @ filled)
    pull = resampler.pull()
    extremes = least - pull, plain[1:] + pull
    estimate = resampler.between(np.r_[value, value + plain[1:] - plain[1:].mean()], lambda: extremes)
    return estimate.noted(f"top-label, root mean square, {bins} equal bins")


def ece_noise_floor(frame: "Frame") -> Estimate:
    """Redraw right and wrong from the confidences, to show the ECE of a perfectly calibrated model."""
    resampler, cells = frame.resampler, equal_bins(frame.confidence, frame.bins)
    rows = np.bincount(cells, resampler.weights)
    confidence = ratio(np.bincount(cells, resampler.weighted(frame.confidence)), rows).clip(0, 1)
    # Each bin's rows are worth fewer independent ones for their weights, and for coming in groups.
    of_equal_weight = ratio(rows**2, np.bincount(cells, np.square(resampler.weighted(np.ones(len(frame))))))
    independent = grouped_rate(frame.top_right, resampler.units).effective_size or 0
    trials = np.maximum(np.rint(of_equal_weight * independent / resampler.n), 1).astype(int)
    redrawn = np.random.default_rng(resampler.seed).binomial(
        trials, confidence, (resampler.resamples, len(rows))
    )
    draws = np.abs(redrawn / trials - confidence) @ rows / resampler.n
    low, high = np.quantile(draws, [0.025, 0.975]).tolist()
    note = "mean and 95% range of a perfectly calibrated model's ECE on these rows"
    return Estimate(float(draws.mean()), low, high, resampler.n, resampler.groups, note)


def _class_gaps(frame: "Frame", c: int) -> Array:
    column = np.ascontiguousarray(frame.lazy_probs[:, c])
    cells = equal_bins(column, frame.bins)
    return frame.resampler.totals((frame.labels == c) - column, cells, frame.bins)


def _absolute_gaps(frame: "Frame", totals: Array) -> Estimate:
    """Estimate the sum of the bins' absolute gaps, from each bucket's ``totals`` of them.

    Noise adds to that sum wherever a bin's true gap is near 0, so the lower bound takes off all the noise of
    the bins whose gap is not clear of it. The sum is also at least the gap over all bins, which is the closer
    bound where most gaps point one way.
    """
    sums = frame.resampler.reweighted(np.hstack([totals[:, totals.any(axis=0)], frame.resampler.totals()]))
    gaps, pull = sums[:, :-1] / sums[:, -1:], frame.resampler.pull()
    series, errors = np.abs(gaps).sum(axis=1), gaps[1:] - gaps[0]
    clear = _clear_of_noise(gaps)
    lows = series[0] - (np.abs(clear + errors).sum(axis=1) - np.abs(clear).sum())
    overall = gaps.sum(axis=1)
    if _clear_of_noise(overall):
        lows = max(lows, overall[1:] * np.sign(overall[0]), key=lambda draws: np.quantile(draws, 0.05))
    extremes = lows - pull, _most_behind(series[0], errors * np.where(gaps[0] < 0, -1, 1)) + pull
    return frame.resampler.between(series, lambda: extremes)


def _most_behind(observed: float, errors: Array) -> Array:
    """Give, for each draw of the bins' errors, the largest true sum that would be seen as ``observed``.

    Noise adds least where each bin's true gap is the same multiple of its standard error. Newton's method
    comes down to that multiple from above, so stopping early errs on the safe side.
    """
    spreads = errors.std(axis=0)
    shares = ratio(spreads, spreads.sum())
    sums = observed + errors.sum(axis=1)
    for _ in range(_NEWTON_STEPS):
        seen = np.multiply(sums[:, None], shares, order="F") - errors
        slopes = np.maximum(np.sign(seen) @ shares, 0.25)
        sums = np.maximum(sums - np.maximum(np.abs(seen).sum(axis=1) - observed, 0) / slopes, 0)
    return np.asarray(sums)


def _clear_of_noise(gaps: Array) -> Array:
    """Give the observed gaps, with 0 for any that could be noise."""
    return np.where(np.abs(gaps[0]) > _CLEAR_OF_NOISE * gaps[1:].std(axis=0), gaps[0], 0)


_of_probabilities = partial(Metric, moved_by="calibrator", better="lower")
_gap = partial(_of_probabilities, unit="share")

METRICS = {
    "nll": _of_probabilities(
        label="NLL",
        meaning="The mean of -log(p), where p is the probability that the model gave the true class. "
        "Lower is better.",
        also_called=("log loss", "cross-entropy", "negative log-likelihood"),
        span=(0, np.inf),
        overall=nll,
        row_span=lambda frame: frame.shared(_log_losses)[1],
    ),
    "brier": _of_probabilities(
        label="Brier score",
        meaning="The squared error of the probabilities, summed over the classes and averaged over the "
        "cases. A probability's error is its distance from 1 for the true class, and from 0 for "
        "any other. Lower is better. For two classes, clinical papers give half of this, which is "
        "`brier_binary`.",
        span=(0, 2),
        overall=brier,
        row_values=lambda frame: row_brier(frame.lazy_probs, frame.labels),
    ),
    "ece": _gap(
        label="Calibration error (ECE)",
        meaning="The mean gap between confidence and accuracy. The cases are sorted by confidence into "
        "equally wide ranges, called bins, of which there are 15 by default. A bin's gap is the "
        "distance between its mean confidence and its accuracy, and each gap is weighted by the "
        "bin's share of the cases.",
        also_called=("expected calibration error",),
        overall=ece,
    ),
    "ece_positive": _gap(
        label="Positive-class ECE",
        meaning="A form of the ECE for a model with two classes. It compares the probability that the "
        "model gives the second of its classes with how often that class is the true one.",
        overall=ece_positive,
    ),
    "ece_adaptive": _gap(
        label="Adaptive ECE", meaning="The ECE in bins that hold equally many cases.", overall=ece_adaptive
    ),
    "ece_classwise": _gap(
        label="Class-wise ECE",
        meaning="A form of the ECE that compares the probability given to each class with how often that "
        "class is the true one. The result is averaged over the classes.",
        over_classes=True,
        overall=ece_classwise,
    ),
    "ece_debiased": _gap(
        label="Debiased ECE",
        meaning="A form of the ECE that removes the part of the gap between confidence and accuracy that a "
        "small sample would show by chance. It squares the bins' gaps, averages them and takes the "
        "square root, so large gaps count for more than in `ece`.",
        overall=ece_debiased,
    ),
    "ece_noise_floor": _gap(
        label="ECE from noise alone",
        meaning="The ECE that a perfectly calibrated model would show on these rows.",
        better=None,
        has_interval=False,
        overall=ece_noise_floor,
    ),
    "mean_confidence": _gap(
        label="Mean confidence",
        meaning="The mean probability of the likeliest class.",
        better=None,
        needs_labels=False,
        overall=mean_confidence,
        row_values=lambda frame: frame.confidence,
    ),
}
