"""How far the probabilities can be taken at their word, with intervals."""

import dataclasses

import numpy as np

from reliaudit.arrays import SMALLEST_PROBABILITY, Array, pick, row_blocks
from reliaudit.errors import NotAvailable
from reliaudit.metrics.calibration import equal_bins, row_brier, row_nll
from reliaudit.metrics.confusion import ratio
from reliaudit.metrics.estimates.outcomes import Outcomes
from reliaudit.stats import Estimate
from reliaudit.stats.binomial import GroupSums, effective_size

_CLEAR_OF_NOISE = 2.0  # standard errors
_MOST_CLASSWISE_CELLS = 2000


def nll(outcomes: Outcomes) -> Estimate:
    losses = row_nll(outcomes.probs, outcomes.labels)
    # The loss has no ceiling. The imagined worst row is the worst seen, or a typical row's least likely
    # class.
    unlikely = -np.log(max(np.median(outcomes.probs.min(axis=1)), SMALLEST_PROBABILITY))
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
    value = float(np.abs(totals).sum() / probs.size)
    note += "; no interval with so many classes"
    return Estimate(value, n=len(probs), groups=outcomes.resampler.groups, note=note)


def ece_debiased(outcomes: Outcomes) -> Estimate:
    """Estimate the root-mean-square gap from products of different groups' gaps, which are unbiased."""
    resampler, bins = outcomes.resampler, outcomes.bins
    cells, residuals = equal_bins(outcomes.confidence, bins), outcomes.right - outcomes.confidence
    gaps, rows = resampler.sums(residuals, cells, bins), resampler.sums(None, cells, bins)
    own_gaps, own_rows = (resampler.by_group(part, cells, bins).power(2).sum(0) for part in (residuals, 1.0))
    squares = ratio(gaps[0] ** 2 - own_gaps, rows[0] ** 2 - own_rows)
    value = float(np.sqrt(np.clip(squares @ rows[0] / resampler.n, 0, 1)))
    # The plain root-mean-square gap lies within the norm of the bins' errors of the true one.
    shares, means = rows[0] / resampler.n, ratio(gaps, rows)
    plain = np.sqrt(means**2 @ shares)
    noise = np.sqrt((means[1:] - means[0]) ** 2 @ shares)
    estimate = resampler.estimate(np.r_[value, plain[1:]], low_draws=plain[0] - noise)
    return estimate.noted(f"top-label, root mean square, {bins} equal bins")


def ece_noise_floor(outcomes: Outcomes) -> Estimate:
    """Redraw right and wrong from the confidences, to show the ECE of a perfectly calibrated model."""
    resampler, cells = outcomes.resampler, equal_bins(outcomes.confidence, outcomes.bins)
    hits, sizes = (
        np.bincount(resampler.units, outcomes.right).astype(float),
        np.bincount(resampler.units).astype(float),
    )
    independent = effective_size(GroupSums(hits.sum(), sizes.sum(), hits @ hits, hits @ sizes, sizes @ sizes))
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
    the bins whose gap is not clear of it.
    """
    gaps = sums / outcomes.resampler.sums()
    observed, errors = gaps[0], gaps[1:] - gaps[0]
    value = np.abs(observed).sum()
    clear = np.where(np.abs(observed) > _CLEAR_OF_NOISE * errors.std(axis=0), observed, 0)
    inflation = np.abs(clear + errors).sum(axis=1) - np.abs(clear).sum()
    series = np.r_[value, value + errors @ np.sign(observed)]
    estimate = outcomes.resampler.estimate(series, low_draws=value - inflation)
    return dataclasses.replace(estimate, draws=np.abs(gaps[1:]).sum(axis=1))
