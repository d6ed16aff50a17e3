"""Intervals for a figure between 0 and 1, from how far each group moves it."""

from collections.abc import Sequence
from functools import cache, partial
from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv

from reliaudit.arrays import Array
from reliaudit.stats.estimate import TAIL, Bounds, Estimate
from reliaudit.stats.resampling import Resampler


class Influence(NamedTuple):
    """A figure, to first order in its groups' weights.

    Attributes
    ----------
    by_bucket : array
        How far each of the resampler's buckets moves it.
    variance : float
        The sum of the squares of how far each group moves it.
    leverage : float
        The most that one further typical group could move it.
    fall, rise : float
        How far the group that each bound imagines would move it.
    """

    value: float
    by_bucket: Array
    variance: float
    leverage: float
    fall: float
    rise: float

    @classmethod
    def of_rows(
        cls, resampler: Resampler, value: float, moves: Array, leverage: float, reach: float = 1.0
    ) -> "Influence":
        """Gather how far each row ``moves`` the figure for each unit of its weight.

        An imagined group has the share ``leverage`` of the figure, and lies at most ``reach`` from it.
        """
        value, share = min(max(float(value), 0.0), 1.0), leverage / (1 + leverage)
        variance = float(resampler.squares(moves, 0, 1)[0])
        fall, rise = share * min(value, reach), share * min(1 - value, reach)
        return cls(value, resampler.totals(moves)[:, 0], variance, leverage * reach, fall, rise)


def mean_of(parts: Sequence[Influence], unseen_variance: float = 0.0) -> Influence:
    """Average figures of the same groups. Each bound imagines a group in the one that it moves most."""
    values, by_bucket, _, *reaches = zip(*parts, strict=True)
    mean = np.mean(by_bucket, axis=0)
    leverage, fall, rise = (max(each) / len(parts) for each in reaches)
    return Influence(float(np.mean(values)), mean, float(mean @ mean) + unseen_variance, leverage, fall, rise)


def estimates_of(resampler: Resampler, figures: Sequence[Influence]) -> list[Estimate]:
    """Give each figure its draws, and the bounds of a beta distribution with its mean and variance.

    Like the logit scale, that leans away from the nearer end. The imagined group keeps it wide where the rows
    that would show a fault are few or none.
    """
    if not figures:
        return []
    moves = np.column_stack([figure.by_bucket for figure in figures])
    explained, offsets = resampler.explained(moves), cache(lambda: resampler.reweighted(moves))

    def draws(column: int, value: float) -> Array:
        return np.asarray(value + offsets()[1:, column] - offsets()[0, column])

    estimates = []
    for column, figure in enumerate(figures):
        variance = max(figure.variance - explained[column], 0.0)
        bounds = _beta_bounds(figure, variance)
        estimates.append(
            Estimate(
                figure.value,
                *bounds(TAIL),
                n=resampler.n,
                groups=resampler.groups,
                bounds=bounds,
                resampled=partial(draws, column, figure.value),
                leverage=figure.leverage,
                variance=variance,
            )
        )
    return estimates


def beta_lower_bound(value: float, variance: float, fall: float, tail: float) -> float:
    """Bound a figure between 0 and 1 from below, after an imagined group has lowered it by ``fall``."""
    mean = value - fall
    if mean < 1e-12:
        return 0.0
    size = max(mean * (1 - mean) / (variance + fall**2) - 1, 0.5)
    return min(float(betaincinv(mean * size, (1 - mean) * size, tail)), value)


def _beta_bounds(figure: Influence, variance: float) -> Bounds:
    value, fall, rise = figure.value, figure.fall, figure.rise
    return lambda tail: (
        beta_lower_bound(value, variance, fall, tail),
        1 - beta_lower_bound(1 - value, variance, rise, tail),
    )
