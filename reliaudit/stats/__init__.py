"""Intervals, resampling and tests."""

from reliaudit.stats.estimate import Estimate, independent_difference
from reliaudit.stats.resampling import Resampler

__all__ = ["Estimate", "Resampler", "independent_difference"]
