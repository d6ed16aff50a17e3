"""Turning rows into one mean for each period, and periods back into figures and dates."""

import dataclasses
import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from reliaudit.arrays import Array
from reliaudit.evaluation.frame import Frame
from reliaudit.monitoring.detector import Detector, Episode, Series
from reliaudit.monitoring.outcome import Alarm, Point
from reliaudit.monitoring.times import DAYS, iso, period_starts
from reliaudit.settings import MonitorSettings

TIME = "(time)"
"""The attribute that carries each row's time, in microseconds, through merging, slicing and aggregating."""
_RECENT = {"hour": 72, "day": 28, "week": 6, "month": 3}


def times_of(frame: Frame) -> Array:
    """Give each row's time."""
    return frame.predictions.attributes[TIME].astype("datetime64[us]")


@dataclass(frozen=True)
class Clock:
    """The stream's periods, and the stretches of them that a timeline has a point for."""

    settings: MonitorSettings
    edges: Array

    @classmethod
    def of(cls, times: Array, settings: MonitorSettings) -> "Clock":
        starts = np.unique(period_starts(times, settings.period))
        step = next((step for step in (1, 7, 14, 28) if len(starts) <= (21 if step == 1 else 60 * step)), 0)
        return cls(settings, starts[:: step or math.ceil(len(starts) / 60)])

    @property
    def recent(self) -> int:
        """The number of periods that "now" covers."""
        return _RECENT[self.settings.period]

    def is_long_after(self, time: np.datetime64, times: Array) -> bool:
        """Say whether ``times`` go on for more periods after ``time`` than "now" covers."""
        return len(np.unique(period_starts(times[times > time], self.settings.period))) > self.recent

    def periods(self, frame: Frame) -> Array:
        """Give the start of each row's period."""
        return period_starts(times_of(frame), self.settings.period)

    def detector(self, limit: float, share_of_level: float) -> Detector:
        periods = math.ceil(self.settings.horizon / DAYS[self.settings.period]) + 1
        return Detector(limit, periods, self.settings.false_alarm * share_of_level)

    def stretches(self, starts: Array) -> Iterator[slice]:
        """Cut sorted times at the edges."""
        cuts = np.unique([0, *np.searchsorted(starts, self.edges), len(starts)]).tolist()
        return (slice(*ends) for ends in pairwise(cuts))

    def day(self, time: str | np.datetime64) -> str:
        """Write a time as finely as the periods call for."""
        time = iso(time)
        return time[:16].replace("T", " ") if self.settings.period == "hour" else time[:10]


@dataclass(frozen=True)
class Course:
    """A bounded mean in each period that has rows for it. ``series`` has it on a scale from 0 to 1."""

    clock: Clock
    span: tuple[float, float]
    series: Series
    firsts: Array
    lasts: Array
    counts: Array
    returning: int
    """The rows left out because their group had counted in an earlier period."""
    only_returning: bool
    """Whether all the recent rows were, so that nothing is being followed."""

    @classmethod
    def of(
        cls, clock: Clock, frame: Frame, values: Array, among: Array, span: tuple[float, float]
    ) -> "Course":
        times, units = times_of(frame)[among], frame.predictions.units[among]
        periods = np.unique(period_starts(times, clock.settings.period), return_inverse=True)[1]
        first_period = np.full(len(frame), len(frame))
        np.minimum.at(first_period, units, periods)
        kept = np.flatnonzero(periods == first_period[units])
        kept = kept[np.lexsort((values[among][kept], times[kept]))]
        starts = np.flatnonzero(np.diff(periods[kept], prepend=-1))
        counts = np.diff(starts, append=len(kept))
        weights = np.ones(len(kept)) if frame.weights is None else frame.weights[among][kept]
        scaled = np.clip((values[among][kept] - span[0]) / (span[1] - span[0] or 1), 0, 1)
        volumes, sums, squares = (
            np.add.reduceat(part, starts) for part in (weights, weights * scaled, weights**2)
        )
        series = Series(sums / volumes, volumes, volumes**2 / squares, len(np.unique(weights)) > 1)
        return cls(
            clock,
            span,
            series,
            times[kept][starts],
            times[kept][starts + counts - 1],
            counts,
            len(times) - len(kept),
            bool(len(kept)) and clock.is_long_after(times[kept][-1], times),
        )

    def __len__(self) -> int:
        return len(self.counts)

    def detector(self, limit: float, at_least: bool, share_of_level: float) -> Detector:
        scaled = min(max((limit - self.span[0]) / (self.span[1] - self.span[0] or 1), 0), 1)
        return self.clock.detector(scaled if at_least else 1 - scaled, share_of_level)

    def episodes(self, limit: float, at_least: bool, share_of_level: float) -> list[Episode]:
        """Find the alarms, leaving out a period that is still running."""
        now = period_starts(np.array([np.datetime64("now", "us")]), self.clock.settings.period)
        end = len(self) - bool(
            len(self) and period_starts(self.lasts[-1:], self.clock.settings.period) == now
        )
        series = self.series
        means = series.means if at_least else 1 - series.means
        ended = dataclasses.replace(
            series, means=means[:end], volumes=series.volumes[:end], sizes=series.sizes[:end]
        )
        return self.detector(limit, at_least, share_of_level).episodes(ended)

    def point(self, periods: slice) -> Point:
        """Give the figure over some periods."""
        least, most = self.span
        value, low, high = (least + (most - least) * scaled for scaled in self.series.pooled(periods))
        start, end = iso(self.firsts[periods][0]), iso(self.lasts[periods][-1])
        return Point(start, end, value, low, high, int(self.counts[periods].sum()))

    def lately(self) -> Point:
        return self.point(slice(-self.clock.recent, None))

    def points(self) -> tuple[Point, ...]:
        return tuple(map(self.point, self.clock.stretches(self.firsts)))

    def breach(self, episode: Episode, name: str) -> tuple[Alarm, Point]:
        """Give an alarm, as yet without words, and its figure: lately, or while it lasted if it is over."""
        over = episode.recovery is not None
        figure = self.point(
            slice(episode.onset if over else max(episode.onset, len(self) - self.clock.recent), episode.back)
        )
        alarm = Alarm(
            requirement=name,
            time=iso(self.lasts[episode.alarm]),
            since=iso(self.firsts[episode.onset]),
            recovered=iso(self.lasts[episode.recovery]) if over else None,
            value=figure.value,
            low=figure.low,
            high=figure.high,
            n=figure.n,
        )
        return alarm, figure
