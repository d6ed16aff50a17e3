import math

import numpy as np
import pytest
from scipy.stats import binom

from reliaudit.stats import Estimate, Resampler
from reliaudit.stats.binomial import grouped_rate
from reliaudit.stats.power import forecast, rows_to_clear


@pytest.mark.parametrize(
    ("rate", "limit", "rows"), [(0.95, 0.85, 102), (0.99, 0.85, 40), (0.99, 0.86, 43), (0.99, 0.87, 47)]
)
def test_chu_and_coles_sizes(rate, limit, rows):
    assert rows_to_clear(rate, limit, power=0.95) == rows_to_clear(1 - rate, 1 - limit, power=0.95) == rows


@pytest.mark.parametrize(
    ("rate", "limit"), [(1.0, 0.95), (0.55, 0.5), (0.3, 0.1), (0.995, 0.98), (0.83, 0.8)]
)
@pytest.mark.parametrize(("tail", "power"), [(0.05, 0.8), (0.001, 0.99), (0.05, 0.5)])
def test_the_size_is_the_first_from_which_the_power_stays(rate, limit, tail, power):
    found = rows_to_clear(rate, limit, tail, power)
    sizes = np.arange(1, 2 * found + 50)
    chances = binom.sf(binom.isf(tail, sizes, limit), sizes, rate)
    assert found == sizes[chances < power][-1] + 1


def test_a_forecast_for_a_mean_buys_its_chance():
    rng = np.random.default_rng(0)

    def mean(values):
        return Resampler(np.arange(len(values)), 200, int(rng.integers(99))).mean(values, (0, 1))

    ahead = forecast(mean(np.linspace(0, 1, 150)), 0.46, 150)
    passes = [mean(rng.random(ahead.groups)).bounds(0.05)[0] >= 0.46 for _ in range(300)]
    assert ahead.chance - 0.05 <= np.mean(passes) <= 0.95


def test_no_forecast_at_the_limit_or_without_bounds():
    half = grouped_rate(np.arange(10) < 5, np.arange(10))
    assert forecast(half, 0.5, 10) is None and forecast(half, 0.50001, 10) is None
    assert forecast(Estimate(0.3), 0.5, 10) is None and forecast(Estimate(math.nan), 0.5, 10) is None
    assert forecast(half, 1.0, 10) is None
