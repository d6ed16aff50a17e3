"""Quick versions of the simulations, with limits that allow for so few repeats."""

import pytest
from scipy.stats import binom

from simulations import findings, gate, intervals
from simulations.worlds import SCENARIOS, World


def most_by_chance(repeats, rate, figures=1):
    return binom.ppf(1 - 0.01 / figures, repeats, rate) / repeats


@pytest.mark.parametrize("name", ["correlated", "rare"])
def test_intervals_cover_and_a_false_pass_is_rare(name):
    shares = intervals.simulate(SCENARIOS[name], 80, population=30_000)
    assert shares["covered"].mean() >= 0.95 and shares["false_pass"].mean() <= 0.05
    assert 1 - shares["covered"].min() <= most_by_chance(80, 0.05, len(shares))
    assert shares["false_pass"].max() <= most_by_chance(80, 0.05, len(shares))
    assert shares["false_fail"].max() <= most_by_chance(80, 0.05)
    assert shares.loc["accuracy", ["passes", "fails"]].min() >= 0.8


def test_intervals_cover_on_forty_patients_who_are_nearly_all_right():
    shares = intervals.simulate(SCENARIOS["tiny"], 80, population=30_000)
    assert 1 - shares["covered"].min() <= most_by_chance(80, 0.05, len(shares))
    assert shares["false_pass"].max() <= most_by_chance(80, 0.05, len(shares))


@pytest.mark.parametrize("name", ["correlated", "rare"])
def test_false_findings_are_rare(name):
    assert max(findings.false_findings(SCENARIOS[name], 30).values()) <= 0.1


@pytest.mark.parametrize(
    ("fault", "question"),
    [
        ("35% of the evidence lost", "put down to the cases"),
        ("80% of the evidence lost", "errors accepted"),
        ("80% of the evidence lost", "against a constant guess"),
        ("Class B loses half its evidence", "B under-covered"),
        ("The face loses half its evidence", "weak slice"),
        ("Sex missing for a third of class B", "leak"),
    ],
)
def test_a_planted_fault_is_found(fault, question):
    assert findings.detections(findings.FAULTS[fault], 6)[question] >= 4 / 6


def test_the_certified_gate_keeps_its_promise_and_still_accepts():
    shares = gate.simulate(World(), 1000, repeats=60, population=10_000)
    assert shares["broken"] <= most_by_chance(60, 0.05)
    assert shares["accepted"] >= shares["possible"] / 2
