"""Quick versions of the intervals' simulations, with limits that allow for so few repeats."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binom

from reliaudit.evaluation.estimates.detection import Detection
from reliaudit.stats import Resampler
from simulations import intervals
from simulations.population import Population
from simulations.worlds import SCENARIOS

REPEATS = 60


def most_by_chance(datasets, figures=1):
    return binom.ppf(1 - 0.01 / figures, datasets, 0.05) / datasets


@pytest.mark.parametrize("name", ["correlated", "rare", "tiny"])
def test_intervals_cover_and_a_false_pass_is_rare(name):
    found = intervals.simulate(SCENARIOS[name], REPEATS, population=20_000)
    assert found.loc[intervals.ALL_AT_ONCE, "false fail"] <= most_by_chance(REPEATS)
    found = found.drop(intervals.ALL_AT_ONCE)
    assert (found.loc[["accuracy", "macro_auroc", "ece", "coverage"], "datasets"] == REPEATS).all()
    assert found["covered"].mean() >= 0.95 and found["false pass"].mean() <= 0.05
    allowed = most_by_chance(found["datasets"], len(found))
    assert (1 - found["covered"] <= allowed + 1e-9).all() and (found["false pass"] <= allowed + 1e-9).all()


def test_six_hundred_real_lesions_get_sharp_intervals(shared):
    population, names = (
        Population.real("skin", np.random.default_rng(0)),
        ("macro_auroc", "macro_f1", "accuracy"),
    )
    frames = (population.drawn(600, resamples=200) for _ in range(400))
    found = np.array([[(e.value, e.low, e.high) for e in map(frame.estimate, names)] for frame in frames])
    values, lows, highs = found.transpose(2, 0, 1)
    truth = [population.everyone.estimate(name).value for name in names]
    assert ((highs - lows).mean(axis=0) / (3.92 * values.std(axis=0))).max() <= 1.3
    assert ((lows <= truth) & (truth <= highs)).mean(axis=0).min() >= 0.93


def test_few_positives_leave_a_perfect_ranking_in_doubt():
    found = Detection(np.arange(505.0), np.arange(505) >= 500, Resampler(np.arange(505)))
    assert found.auroc().value == 1 and found.auroc().low < 0.85
    assert found.average_precision().low < 0.6
    assert (found.fpr95().value, found.fpr95().high) == (0, 1)


def test_a_missing_interval_does_not_count_as_covering():
    rows = pd.DataFrame({"truth": 0.5, "value": [0.4, 0.6], "low": [0.3, np.nan], "high": [0.7, np.nan]})
    assert intervals.summary(rows.assign(least=rows["low"], most=rows["high"]))["covered"] == 0.5


def test_a_clear_case_is_decided():
    population = Population.of_world(SCENARIOS["correlated"].world, 20_000, np.random.default_rng(0))
    truth = population.everyone.estimate("accuracy").value
    lows, highs = np.transpose([population.drawn(200).estimate("accuracy").bounds(0.05) for _ in range(80)])
    assert min(np.mean(lows >= truth - 0.1), np.mean(highs < truth + 0.1)) >= 0.8
