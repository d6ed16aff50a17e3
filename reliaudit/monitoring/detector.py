"""Betting against a limit, period by period: an e-detector (Shin, Ramdas and Rinaldo 2023).

Each period multiplies a stake by ``1 + f * w * (limit - mean) / (1 - limit)``, where ``w`` lets a thin period
count for less, and ``f`` is one of several fractions. While the limit is met, that factor is at most 1 on
average, however alike the period's rows are.

A new unit is staked each period, so a long good past hides nothing, and old ones fade by ``1 / N`` a period,
so the total is at most N on average. Within any N periods N more units come in. By Ville's inequality, the
total then reaches ``2 N / level`` with a chance of at most ``level``, however often it is looked at.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from reliaudit.arrays import Array
from reliaudit.stats.binomial import exact_bounds

# Busy periods have steady means, and reward staking everything. A handful of rows calls for little.
_FRACTIONS = np.array([1, 0.5, 0.25, 0.12, 0.06])
_PRIORS = np.array([0.4, 0.2, 0.2, 0.1, 0.1])
_RECOVERY_SPANS, _RECOVERY_TAIL = (14, 28, 56, 112, 224), 0.005


class Episode(NamedTuple):
    """The periods where a breach seems to have begun, its alarm, its end and when that was seen."""

    onset: int
    alarm: int
    back: int | None = None
    recovery: int | None = None


@dataclass(frozen=True)
class Series:
    """A mean of values from 0 to 1, larger being better, in each period that has rows.

    ``volumes`` is each period's total weight, and ``sizes`` the unweighted rows that it is worth.
    """

    means: Array
    volumes: Array
    sizes: Array
    weighted: bool = False

    def __len__(self) -> int:
        return len(self.means)

    def pooled(self, periods: slice | Array, tail: float = 0.025) -> tuple[float, float, float]:
        """Give the mean over some periods, and bounds that take each period as one observation.

        They are never closer than those of independent rows that are each 0 or 1.
        """
        means, shares = self.means[periods], self.volumes[periods] / self.volumes[periods].sum()
        mean, count = float(np.clip(shares @ means, 0, 1)), len(means)
        low, high = exact_bounds(mean, 1 / float((shares**2 / self.sizes[periods]).sum()))(tail)
        if count > 1:
            margin = (
                -stdtrit(count - 1, tail)
                * np.linalg.norm(shares * (means - mean))
                * (count / (count - 1)) ** 0.5
            )
            low, high = min(low, max(mean - margin, 0)), max(high, min(mean + margin, 1))
        return mean, float(low), float(high)


@dataclass(frozen=True)
class Detector:
    """Raises a false alarm within any ``periods`` periods with a chance of at most ``level``."""

    limit: float
    periods: int
    level: float

    @property
    def bar(self) -> float:
        """The evidence that raises an alarm."""
        return 2 * self.periods / self.level

    def factors(self, means: Array, volumes: Array, *, weighted: bool = False) -> Array:
        """Give each period's factor for each fraction. Periods are on the last axis of the arguments."""
        if weighted:  # a bet that is capped would be on the rows as sampled, not on what they stand for
            usual = np.maximum.accumulate(volumes, axis=-1)
        else:
            usual = volumes.cumsum(axis=-1) / np.maximum((volumes > 0).cumsum(axis=-1), 1)
        shares = np.minimum(volumes / np.where(usual > 0, usual, 1), 1)
        gains = shares * (self.limit - means) / max(1 - self.limit, 1e-9)
        return np.asarray(np.maximum(1 + gains[..., None] * _FRACTIONS, 0))

    def evidence(self, factors: Array) -> Iterator[Array]:
        """Yield the total after each period."""
        totals = np.zeros(factors.shape[:-2] + factors.shape[-1:])
        for period in range(factors.shape[-2]):
            totals = np.minimum((totals * (1 - 1 / self.periods) + 1) * factors[..., period, :], 1e200)
            yield totals @ _PRIORS

    def episodes(self, series: Series) -> list[Episode]:
        """Find each alarm. After a recovery, the betting starts afresh."""
        factors = self.factors(series.means, series.volumes, weighted=series.weighted)
        episodes: list[Episode] = []
        start = 0
        while True:
            over = (at for at, total in enumerate(self.evidence(factors[start:]), start) if total >= self.bar)
            if (alarm := next(over, None)) is None:
                return episodes
            from_each_start = np.log(np.maximum(factors[start : alarm + 1], 1e-300))[::-1].cumsum(axis=0)
            onset = alarm - int(from_each_start.max(axis=1).argmax())
            episodes.append(Episode(onset, alarm, *self._recovery(series, alarm)))
            if (recovery := episodes[-1].recovery) is None:
                return episodes
            start = recovery + 1

    def fewest_periods(self) -> int:
        """Count the periods that even the worst possible values would need for an alarm."""
        worst = self.factors(np.zeros(self.periods), np.ones(self.periods))
        return next(
            (at for at, total in enumerate(self.evidence(worst), 1) if total >= self.bar), self.periods + 1
        )

    def _recovery(self, series: Series, alarm: int) -> tuple[int, ...]:
        """Find where the figure turned, and the first period that ends a stretch clearly within the limit."""
        gains = np.r_[0, (series.volumes * (series.means - self.limit)).cumsum()]
        for end in range(alarm + 1 + _RECOVERY_SPANS[0], len(series) + 1):
            for span in _RECOVERY_SPANS:
                hopeful = end - span > alarm and gains[end] > gains[end - span]
                if hopeful and series.pooled(slice(end - span, end), _RECOVERY_TAIL)[1] >= self.limit:
                    return alarm + 1 + int(gains[alarm + 1 : end].argmin()), end - 1
        return ()
