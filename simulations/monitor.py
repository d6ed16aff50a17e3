"""The monitor's false alarms in a year at the limit, and its delay beside a 3-sigma rule on chunks."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.signal import lfilter
from scipy.special import ndtr
from scipy.stats import beta

from reliaudit.arrays import Array
from reliaudit.monitoring.detector import Detector
from simulations import Measured

_YEAR, _WEEK, _LEVEL = 365, 7, 0.05
_BEFORE_DROP = 26 * _WEEK


@dataclass(frozen=True)
class Days:
    """A stream whose accuracy is ``limit`` on average.

    ``clumping`` is the correlation between two rows of one day, and ``memory`` that between one day's luck
    and the next's, which the promise assumes to be 0. Labels come after ``delay`` days on average: row by
    row or, with ``in_batches``, a day's all at once. A mistake's label comes ``haste`` times as fast,
    which the promise assumes to be 1.
    """

    limit: float = 0.85
    rows: float = 100
    clumping: float = 0.03
    memory: float = 0.0
    delay: float = 0.0
    in_batches: bool = False
    haste: float = 1.0

    def draw(self, accuracy: Array, repeats: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """Give the right answers and the rows of each repeat and day."""
        shape = (repeats, len(accuracy))
        rows, size = rng.poisson(self.rows, shape), 1 / max(self.clumping, 1e-9) - 1
        if self.clumping == 1:
            return rows * (rng.random(shape) < accuracy), rows
        if self.memory:
            luck = ndtr(lfilter([(1 - self.memory**2) ** 0.5], [1, -self.memory], rng.normal(size=shape)))
            return rng.binomial(rows, beta.ppf(luck, accuracy * size, (1 - accuracy) * size)), rows
        return rng.binomial(rows, rng.beta(accuracy * size, (1 - accuracy) * size, shape)), rows


_AT_THE_LIMIT = {
    "independent rows": Days(clumping=0),
    "clumped days": Days(),
    "each day all right or all wrong": Days(clumping=1),
    "3 rows a day": Days(rows=3),
    "a limit of 99%": Days(limit=0.99),
    "clumped days, labels 14 days late, run daily": Days(delay=14),
    "all-or-nothing days, labelled in late batches, run daily": Days(clumping=1, delay=30, in_batches=True),
    "assumption broken: luck lasts about a week": Days(memory=0.85),
    "assumption broken: mistakes are labelled twice as fast": Days(delay=14, haste=2),
}


def false_alarms(days: Days, repeats: int, seed: int = 0, *, year: int = 1) -> float:
    """Give the share of years with an alarm. With late labels, each day's run sees those that have come."""
    rng = np.random.default_rng(seed)
    right, rows = days.draw(np.full(year * _YEAR, days.limit), repeats, rng)
    if not days.delay:
        return float(past_the_bar(days, right, rows)[:, -_YEAR:].any(axis=1).mean())
    waiting, alarmed = np.stack([right, rows - right]), np.zeros(repeats, dtype=bool)
    come, chance = np.zeros_like(waiting), np.reshape([1, days.haste], (2, 1, 1)) / days.delay
    for today in range(1, rows.shape[1] + 1):
        left = waiting[..., :today] - come[..., :today]
        whole = rng.random(left.shape[1:]) < 1 / days.delay
        come[..., :today] += left * whole if days.in_batches else rng.binomial(left, chance)
        alarmed |= past_the_bar(days, come[0, :, :today], come[..., :today].sum(axis=0)).any(axis=1)
    return float(alarmed.mean())


def delays(days: Days, drop: float, repeats: int, seed: int = 0) -> dict[str, Array]:
    """Give each method's days from a drop to its first alarm after it, which is infinite past a year."""
    rng = np.random.default_rng(seed)
    accuracy = np.r_[np.full(_BEFORE_DROP, days.limit), np.full(52 * _WEEK, days.limit - drop)]
    right, rows = days.draw(accuracy, repeats, rng)
    found = {"monitor": _first(past_the_bar(days, right, rows)[:, _BEFORE_DROP:])}
    weeks = _weekly(right, rows)[:, _BEFORE_DROP // _WEEK :]
    for count in (10, 52):
        reference = _weekly(*days.draw(np.full(count * _WEEK, days.limit), repeats, rng))
        floor = reference.mean(axis=1) - 3 * reference.std(axis=1)
        found[f"3 sigma of {count} reference weeks"] = _WEEK * _first(weeks < floor[:, None])
    return found


def results(scale: float = 1.0) -> Iterator[Measured]:
    """Run each case."""
    repeats = max(round(2000 * scale), 1)
    for scenario, days in _AT_THE_LIMIT.items():
        count = max(repeats // 2, 1) if days.delay else repeats
        yield Measured(scenario, "monitor", "false alarm in a year", false_alarms(days, count), count)
    third = false_alarms(Days(clumping=1), repeats, year=3)
    yield Measured(
        "all-or-nothing days, in the third year", "monitor", "false alarm in a year", third, repeats
    )
    for method, found in delays(Days(), 0, repeats).items():
        yield Measured("no drop", method, "false alarm in a year", float(np.isfinite(found).mean()), repeats)
    for points in (2, 5, 10):
        for method, found in delays(Days(), points / 100, repeats).items():
            scenario = f"a drop of {points} points"
            yield Measured(scenario, method, "median delay in days", float(np.median(found)), repeats)
            yield Measured(scenario, method, "found in a year", float(np.isfinite(found).mean()), repeats)


def past_the_bar(days: Days, right: Array, rows: Array) -> Array:
    """Mark the days on which the evidence is past the bar."""
    detector = Detector(days.limit, _YEAR + 1, _LEVEL)
    factors = detector.factors(right / np.maximum(rows, 1), rows)
    return np.stack(list(detector.evidence(factors)), axis=1) >= detector.bar


def _weekly(right: Array, rows: Array) -> Array:
    right, rows = (each.reshape(len(each), -1, _WEEK).sum(axis=2) for each in (right, rows))
    return np.asarray(right / rows)


def _first(alarms: Array) -> Array:
    return np.where(alarms.any(axis=1), alarms.argmax(axis=1) + 1, np.inf)
