"""How far the probabilities can be taken at their word, with intervals."""

import numpy as np

from reliaudit.arrays import SMALLEST_PROBABILITY, Array, per_row, pick, row_blocks
from reliaudit.errors import NotAvailable
from reliaudit.metrics.calibration import equal_bins, row_brier, row_nll
from reliaudit.metrics.confusion import ratio
from reliaudit.metrics.estimates.outcomes import Outcomes
from reliaudit.stats import Estimate
from reliaudit.stats.binomial import grouped_rate

_CLEAR_OF_NOISE = 3.0  # standard errors
_MOST_CLASSWISE_CELLS = 2000
_FEWEST_BIN_GROUPS = 5


def nll(outcomes: Outcomes) -> Estimate:
    losses = row_nll(outcomes.probs, outcomes.labels)
    # The loss has no ceiling. The imagined worst row is the worst seen, or a typical row's least likely
    # class.
    least = per_row(outcomes.probs, lambda block: block.min(axis=1))
    unlikely = -np.log(max(np.median(least), SMALLEST_PROBABILITY))
    estimate = outcomes.resampler.mean(losses, (0, max(losses.max(), unlikely)))
    zeros = np.count_nonzero(pick(outcomes.probs, outcomes.labels) < SMALLEST_PROBABILITY)
    return estimate.noted(f"{zeros} rows give their label probability 0, counted as 2.2e-16" if zeros else "")


def brier(outcomes: Outcomes) -> Estimate:
    return outcomes.resampler.mean(row_brier(outcomes.probs, outcomes.labels), (0, 2))


def mean_confidence(outcomes: Outcomes) -> Estimate:
    return outcomes.resampler.mean(outcomes.confidence, (0, 1))


def ece(outcomes: Outcomes) -> Estimate:
    cells = equal_bins(outcomes.confidence, outcomes.bins)
    gaps = outcomes.resampler.sums(outcomes.right - outcomes.confidence, cells, outcomes.bins)
    return _absolute_gaps(outcomes, gaps).noted(f"top-label, {outcomes.bins} equal bins")


def ece_positive(outcomes: Outcomes) -> Estimate:
    if outcomes.k != 2:
        raise NotAvailable("is for two classes")
    note = f"positive-class (the second), {outcomes.bins} equal bins"
    return _absolute_gaps(outcomes, _class_gaps(outcomes, 1)).noted(note)


def ece_adaptive(outcomes: Outcomes) -> Estimate:
    edges = np.quantile(
        outcomes.confidence, np.arange(1, outcomes.bins) / outcomes.bins, method="inverted_cdf"
    )
    cells = edges.searchsorted(outcomes.confidence)
    gaps = outcomes.resampler.sums(outcomes.right - outcomes.confidence, cells, outcomes.bins)
    return _absolute_gaps(outcomes, gaps).noted(f"top-label, {outcomes.bins} bins of equal count")


def ece_classwise(outcomes: Outcomes) -> Estimate:
    probs, k, bins = outcomes.probs, outcomes.k, outcomes.bins
    note = f"mean over classes, {bins} equal bins"
    if k * bins <= _MOST_CLASSWISE_CELLS:
        gaps = np.hstack([_class_gaps(outcomes, c) for c in range(k)])
        return _absolute_gaps(outcomes, gaps / k).noted(note)
    cells = outcomes.labels * bins + equal_bins(pick(probs, outcomes.labels), bins)
    totals = np.bincount(cells, minlength=k * bins).astype(float)
    for rows in row_blocks(probs):
        cells = np.arange(k) * bins + equal_bins(probs[rows], bins)
        totals -= np.bincount(cells.ravel(), probs[rows].ravel(), k * bins)
    value = float(np.abs(totals).sum() / (len(probs) * k))
    note += "; no interval with so many classes"
    return Estimate(value, n=len(probs), groups=outcomes.resampler.groups, note=note)


def ece_debiased(outcomes: Outcomes) -> Estimate:
    """Estimate the root-mean-square gap from products of different groups' gaps, which are unbiased."""
    resampler, bins = outcomes.resampler, outcomes.bins
    cells, residuals = equal_bins(outcomes.confidence, bins), outcomes.right - outcomes.confidence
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


def ece_noise_floor(outcomes: Outcomes) -> Estimate:
    """Redraw right and wrong from the confidences, to show the ECE of a perfectly calibrated model."""
    resampler, cells = outcomes.resampler, equal_bins(outcomes.confidence, outcomes.bins)
    independent = grouped_rate(outcomes.right, resampler.units).effective_size or 0
    rows = np.bincount(cells)
    confidence = ratio(np.bincount(cells, outcomes.confidence), rows).clip(0, 1)
    trials = np.maximum(np.rint(rows * independent / resampler.n), 1).astype(int)
    redrawn = np.random.default_rng(resampler.seed).binomial(
        trials, confidence, (resampler.resamples, len(rows))
    )
    draws = np.abs(redrawn / trials - confidence) @ rows / resampler.n
    low, high = np.quantile(draws, [0.025, 0.975]).tolist()
    note = "mean and 95% range of a perfectly calibrated model's ECE on these rows"
    return Estimate(float(draws.mean()), low, high, resampler.n, resampler.groups, note)


def _class_gaps(outcomes: Outcomes, c: int) -> Array:
    column = np.ascontiguousarray(outcomes.probs[:, c])
    cells = equal_bins(column, outcomes.bins)
    return outcomes.resampler.sums((outcomes.labels == c) - column, cells, outcomes.bins)


def _absolute_gaps(outcomes: Outcomes, sums: Array) -> Estimate:
    """Estimate the sum of the bins' absolute gaps.

    Noise adds to that sum wherever a bin's true gap is near 0, so the lower bound takes off all the noise of
    the bins whose gap is not clear of it. The sum is also at least the gap over all bins, which is the closer
    bound where most gaps point one way.
    """
    gaps, pull = sums / outcomes.resampler.sums(), outcomes.resampler.pull()
    series, errors = np.abs(gaps).sum(axis=1), gaps[1:] - gaps[0]
    clear = _clear_of_noise(gaps)
    lows = series[0] - (np.abs(clear + errors).sum(axis=1) - np.abs(clear).sum())
    overall = gaps.sum(axis=1)
    if _clear_of_noise(overall):
        lows = max(lows, overall[1:] * np.sign(overall[0]), key=lambda draws: np.quantile(draws, 0.05))
    extremes = lows - pull, series[0] + errors @ np.sign(gaps[0]) + pull
    return outcomes.resampler.between(series, lambda: extremes)


def _clear_of_noise(gaps: Array) -> Array:
    """Give the observed gaps, with 0 for any that could be noise."""
    return np.where(np.abs(gaps[0]) > _CLEAR_OF_NOISE * gaps[1:].std(axis=0), gaps[0], 0)
