import numpy as np
import pytest

import reliaudit as ra
from reliaudit.selective import MinRiskGate, QuantileGate


def test_quantiles_are_interpolated_and_a_threshold_belongs_to_the_safer_side():
    gate = QuantileGate().fit(np.arange(11))
    assert (gate.accept_, gate.review_) == pytest.approx((3.5, 8))
    assert gate.decide([3.5, 3.6, 8, 8.1]).tolist() == [0, 1, 1, 2]


def test_review_cannot_lie_below_accept():
    with pytest.raises(ra.InputError, match="review must be"):
        QuantileGate(accept=0.9, review=0.5)


@pytest.mark.parametrize(("penalty", "min_coverage"), [(0.0, 0.3), (0.2, 0.1), (0.2, 0.9), (5.0, 0.3)])
def test_min_risk_finds_the_best_threshold(penalty, min_coverage):
    rng = np.random.default_rng(0)
    risk = np.round(rng.random(200), 2)
    wrong = rng.random(200) < risk / 2

    def cost(threshold):
        return wrong[risk <= threshold].mean() + penalty * (risk > threshold).mean()

    gate = MinRiskGate(penalty=penalty, min_coverage=min_coverage).fit(risk, wrong, np.zeros(200))
    assert (risk <= gate.accept_).mean() >= min_coverage
    assert cost(gate.accept_) == pytest.approx(
        min(cost(t) for t in risk if (risk <= t).mean() >= min_coverage)
    )


def test_a_gate_without_a_threshold_accepts_nothing():
    gate = QuantileGate()
    gate.accept_ = gate.review_ = float("nan")
    assert gate.decide([0.0, 9.0]).tolist() == [2, 2]
