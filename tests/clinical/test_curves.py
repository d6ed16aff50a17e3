import numpy as np
import pytest
from scipy.interpolate import CubicSpline
from scipy.special import expit, logit
from sklearn import metrics
from sklearn.linear_model import LogisticRegression

import reliaudit as ra
from reliaudit.errors import NotAvailable
from reliaudit.evaluation.curves import calibration_curve, roc_curve


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("digits", [1, 8])
def test_the_roc_points_lie_on_the_curve_of_scikit_learn(screened, framed, weighted, digits):
    rows = screened(900)
    weights = np.random.default_rng(2).uniform(1, 5, 900) if weighted else None
    risks, truth = rows.probabilities[:, 1].round(digits), rows.labels
    frame = framed(ra.Predictions(probabilities=risks, labels=truth, weights=weights))
    false, true, _ = metrics.roc_curve(truth, risks, sample_weight=weights, drop_intermediate=False)
    share = np.average(truth, weights=weights)
    for point in roc_curve(frame, 1):
        alarms, found = np.interp(point.sensitivity - 1e-10, true, false), point.sensitivity * share
        assert point.specificity.value == pytest.approx(1 - alarms, abs=1e-6)
        assert point.precision.value == pytest.approx(found / (found + alarms * (1 - share)), abs=1e-6)
        assert point.specificity.low < point.specificity.high


def test_a_marker_far_beyond_log_odds_keeps_its_ranks(framed):
    marker = np.arange(100.0) + 500
    rows = ra.Predictions(logits=marker, labels=(marker >= 560).astype(int), ranks_only=True)
    assert [point.specificity.value for point in roc_curve(framed(rows), 1)] == pytest.approx([1] * 52)


def test_the_calibration_curve_is_a_logistic_regression_on_a_natural_spline(screened, framed):
    rows = screened(900, slope=0.6, shift=0.4)
    x, truth = logit(rows.probabilities[:, 1]), rows.labels
    halves = 1 / np.bincount(truth)[truth]
    knots = np.quantile(x, [0.05, 0.35, 0.65, 0.95], weights=halves, method="inverted_cdf")
    spline = CubicSpline(knots, np.eye(4), bc_type="natural")

    def basis(at):
        inside = at.clip(knots[0], knots[-1])
        return spline(inside) + spline(inside, 1) * (at - inside)[:, None]

    fit = LogisticRegression(C=np.inf, fit_intercept=False, tol=1e-10).fit(basis(x), truth)
    curve = calibration_curve(framed(rows), 1)
    expected = fit.predict_proba(basis(logit(list(curve))))[:, 1]
    assert [point.value for point in curve.values()] == pytest.approx(expected, abs=1e-5)
    assert expit(x.min()) < min(curve) < max(curve) < expit(x.max())


def test_a_weight_counts_as_so_many_copies_of_a_row(screened, framed):
    rows, weights = screened(90, shift=0.5), np.arange(90) % 3 + 1
    weighted = calibration_curve(framed(screened(90, shift=0.5, weights=weights)), 1)
    copied = np.repeat(np.arange(90), weights)
    copies = ra.Predictions(
        probabilities=rows.probabilities[copied], labels=rows.labels[copied], groups=copied
    )
    assert weighted[0.3].value == pytest.approx(calibration_curve(framed(copies), 1)[0.3].value, abs=1e-6)


@pytest.mark.parametrize(
    ("risks", "labels", "says"),
    [
        (np.linspace(0.1, 0.9, 60), np.arange(60) % 10 == 0, "10 groups"),
        (np.linspace(0.1, 0.9, 60), np.arange(60) > 30, "separate"),
        (np.full(60, 0.3), np.arange(60) % 2, "vary"),
    ],
)
def test_a_curve_that_cannot_be_fitted_says_why(framed, risks, labels, says):
    with pytest.raises(NotAvailable, match=says):
        calibration_curve(framed(ra.Predictions(probabilities=risks, labels=labels.astype(int))), 1)
