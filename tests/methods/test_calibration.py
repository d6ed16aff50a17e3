import subprocess
import sys
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize, minimize_scalar
from scipy.special import log_softmax, softmax
from sklearn.isotonic import IsotonicRegression
from sklearn.linear_model import LogisticRegression

from reliaudit import InputError, ThinDataWarning, metrics
from reliaudit.calibration import (
    ClassTemperatureScaling,
    IsotonicCalibration,
    NoCalibration,
    TemperatureBiasScaling,
    TemperatureScaling,
    VectorScaling,
)

pytestmark = pytest.mark.filterwarnings("error")
LEARNERS = [
    TemperatureScaling,
    ClassTemperatureScaling,
    TemperatureBiasScaling,
    VectorScaling,
    IsotonicCalibration,
]
ALL = [NoCalibration, *LEARNERS]
quietly = pytest.mark.usefixtures("thin_data")


def nll(logits, labels):
    return -log_softmax(logits, axis=1)[np.arange(len(labels)), labels].mean()


def best_temperature(logits, labels):
    logits = logits.astype(np.float64)
    found = minimize_scalar(
        lambda log: nll(logits / np.exp(log), labels), bounds=np.log([0.01, 100]), options={"xatol": 1e-9}
    )
    return np.exp(found.x)


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64, int])
def test_the_optimiser_moves_in_every_dtype(dtype):
    predicted = np.repeat([0, 1, 2], 10)
    labels = np.where(np.arange(30) % 10 < 8, predicted, (predicted + 1) % 3)
    logits = (6 * np.eye(3)[predicted]).astype(dtype)
    assert TemperatureScaling().fit(logits, labels).temperature_ == pytest.approx(6 / np.log(8), rel=1e-6)
    assert ClassTemperatureScaling().fit(logits, labels).temperatures_ == pytest.approx(
        6 / np.log(8), rel=1e-6
    )


@pytest.mark.parametrize("factor", [0.02, 0.3, 1, 7, 60])
@pytest.mark.parametrize(("rows", "classes"), [(40, 2), (500, 5), (300, 100)])
def test_temperature_agrees_with_scipy(draw, rows, classes, factor):
    logits, labels = draw(rows, classes)
    found = TemperatureScaling().fit(factor * logits, labels).temperature_
    assert found == pytest.approx(best_temperature(factor * logits, labels), rel=1e-6)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_warm_start_from_unrepresentative_rows_changes_nothing(draw, dtype):
    logits, labels = draw(30_000, 3)
    logits = (2 * logits).astype(dtype)
    assert TemperatureScaling().fit(logits, labels).temperature_ == pytest.approx(
        best_temperature(logits, labels), rel=2e-6
    )
    labels[::10] = logits[::10].argmin(axis=1)
    assert TemperatureScaling().fit(logits, labels).temperature_ == pytest.approx(
        best_temperature(logits, labels), rel=2e-6
    )


def test_class_temperatures_agree_with_scipy(draw):
    logits, labels = draw(800, 4)
    logits = logits * [0.5, 1, 2, 4] + 3
    best = minimize(lambda scales: nll(logits * scales, labels), np.ones(4), tol=1e-10)
    assert ClassTemperatureScaling().fit(logits, labels).temperatures_ == pytest.approx(1 / best.x, rel=1e-4)


def test_a_temperature_stops_at_its_limit_with_a_warning(draw):
    logits, labels = draw(500, 3)
    with pytest.warns(ThinDataWarning, match="limit"):
        assert TemperatureScaling().fit(-logits, labels).temperature_ == 100
    with pytest.warns(ThinDataWarning, match="limit"):
        assert TemperatureScaling().fit(logits / 1e4, labels).temperature_ == 0.01
    logits *= [1, 1, -1]
    best = minimize(
        lambda scales: nll(logits * scales, labels), np.ones(3), bounds=[(0.01, 100)] * 3, tol=1e-12
    )
    with pytest.warns(ThinDataWarning, match="limit"):
        assert ClassTemperatureScaling().fit(logits, labels).temperatures_ == pytest.approx(
            1 / best.x, rel=1e-4
        )


def test_temperature_plus_bias_agrees_with_scipy_and_recovers_a_prior_shift(draw):
    shift = np.array([1.0, 0, -1])
    logits, labels = draw(5000, 3, offsets=shift)
    logits = 2 * (logits - shift)
    best = minimize(lambda theta: nll(logits * theta[0] + theta[1:], labels), [1, 0, 0, 0], tol=1e-9).x
    fitted = TemperatureBiasScaling().fit(logits, labels)
    assert [1 / fitted.temperature_, *fitted.biases_] == pytest.approx(best, abs=2e-3)
    assert [fitted.temperature_, *fitted.biases_] == pytest.approx([2, *shift], abs=0.1)


def test_binary_vector_scaling_is_logistic_regression(draw):
    logits, labels = draw(2000, 2, offsets=np.array([1, 0]))
    logits = logits * [3, 0.7] - [4, 0]
    expected = LogisticRegression(C=np.inf, tol=1e-10).fit(logits, labels).predict_proba(logits)
    assert np.abs(VectorScaling().fit(logits, labels).predict_proba(logits) - expected).max() < 3e-3


def test_isotonic_agrees_with_scikit_learn(draw):
    (logits, labels), (new, _) = draw(1000, 3), draw(300, 3, seed=1)
    seen, unseen = softmax(2 * logits, axis=1), softmax(2 * new, axis=1)
    curves = [IsotonicRegression(out_of_bounds="clip").fit(seen[:, c], labels == c) for c in range(3)]
    mixed = unseen + 1000 * np.column_stack([curve.predict(unseen[:, c]) for c, curve in enumerate(curves)])
    found = IsotonicCalibration().fit(2 * logits, labels).predict_proba(2 * new)
    assert found == pytest.approx(mixed / mixed.sum(axis=1, keepdims=True), abs=1e-9)


@pytest.mark.parametrize("build", ALL)
def test_calibrated_binary_scores_are_left_alone(build):
    """Platt scaling on p rather than on the log-odds could not return these."""
    p = np.array([0.5, 0.9, 0.99])
    logits, labels = np.log(np.stack([1 - p, p], axis=1)), (np.arange(1000) < 1000 * p[:, None]).ravel()
    fitted = build().fit(np.repeat(logits, 1000, axis=0), labels)
    assert fitted.predict_proba(logits)[:, 1] == pytest.approx(p, abs=1e-3)


@quietly
@pytest.mark.parametrize("build", LEARNERS)
def test_a_class_absent_from_calibration_stays_possible(build):
    probs, labels = np.repeat([[0.7, 0.2, 0.1], [0.1, 0.2, 0.7]], 10, axis=0), [0] * 10 + [2] * 10
    assert metrics.ece(probs, labels) == pytest.approx(0.3)
    fitted = build().fit(np.log(probs), labels)
    new = np.log([[0.7, 0.2, 0.1], [0.01, 0.98, 0.01]])
    assert fitted.predict_proba(new).argmax(axis=1).tolist() == [0, 1]


def test_an_absent_class_takes_the_shared_temperature(draw):
    logits, labels = draw(300, 3)
    logits, labels = logits[labels != 1], labels[labels != 1]
    with pytest.warns(ThinDataWarning, match="No calibration row has class 1"):
        temperatures = ClassTemperatureScaling().fit(logits, labels).temperatures_
    assert temperatures[1] == TemperatureScaling().fit(logits, labels).temperature_
    assert -6 < TemperatureBiasScaling().fit(logits, labels).biases_[1] < -1


@pytest.mark.parametrize("build", [TemperatureScaling, ClassTemperatureScaling])
def test_rows_with_no_error_give_the_confidence_of_one_error(build):
    with pytest.warns(ThinDataWarning, match="right on all 50"):
        fitted = build().fit(np.tile([[1.0, -1], [-1, 1]], (25, 1)), [0, 1] * 25)
    assert fitted.predict_proba([[1, -1]])[0, 0] == pytest.approx(49 / 50)


@quietly
@pytest.mark.parametrize("build", [TemperatureBiasScaling, VectorScaling])
def test_priors_keep_a_handful_of_rows_from_doing_much_harm(draw, build):
    new, truth = draw(2000, 4, seed=999)
    losses = [metrics.nll(build().fit(*draw(20, 4, seed)).predict_proba(new), truth) for seed in range(30)]
    assert np.median(losses) < nll(new, truth) + 0.35
    assert max(losses) < 2.5 * np.log(4)


@pytest.mark.parametrize("build", LEARNERS)
def test_a_masked_class_changes_nothing(draw, build):
    logits, labels = draw(400, 3)
    masked = np.where(np.arange(3) == (labels[:, None] + 1) % 3, -np.inf, logits)
    fits = [build().fit(np.maximum(masked, floor), labels) for floor in (-1e3, -1e9, -3e38)]
    for fitted in fits[1:]:
        assert fitted.predict_proba(logits) == pytest.approx(fits[0].predict_proba(logits), abs=1e-4)


@pytest.mark.parametrize("build", [TemperatureScaling, TemperatureBiasScaling, IsotonicCalibration])
def test_logits_and_log_probabilities_give_the_same(draw, build):
    logits, labels = draw(300, 4)
    logs = log_softmax(logits, axis=1)
    expected = build().fit(logs, labels).predict_proba(logs)
    assert build().fit(logits + 1e4, labels).predict_proba(logits + 1e4) == pytest.approx(expected, abs=1e-6)


@quietly
@pytest.mark.parametrize("build", [ClassTemperatureScaling, TemperatureBiasScaling, VectorScaling])
def test_the_fit_for_many_classes_agrees_with_newtons(draw, monkeypatch, build):
    logits, labels = draw(600, 20, spread=3)
    expected = build().fit(2 * logits, labels).predict_proba(2 * logits)
    monkeypatch.setattr("reliaudit.calibration.likelihood._MOST_DENSE", 0)
    assert build().fit(2 * logits, labels).predict_proba(2 * logits) == pytest.approx(expected, abs=2e-3)


@quietly
@pytest.mark.parametrize("build", LEARNERS)
def test_a_thousand_classes_with_few_rows_each(draw, build):
    logits, labels = draw(400, 1000, spread=4)
    probs = build().fit(2 * logits, labels).predict_proba(2 * logits)
    assert metrics.nll(probs, labels) < nll(2 * logits, labels)


def test_fitting_makes_no_copy_of_the_logits(draw):
    logits, labels = draw(100_000, 20)
    tracemalloc.start()
    ClassTemperatureScaling().fit(logits, labels)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < logits.nbytes / 3


@pytest.mark.parametrize("build", ALL)
def test_bad_input_is_refused_with_its_cause(draw, build):
    logits, labels = draw(200, 3)
    with pytest.raises(InputError, match="not fitted"):
        build().predict_proba(logits)
    fitted = build().fit(pd.DataFrame(logits), labels.tolist())
    for use in (fitted.predict_proba, lambda probs: build().fit(probs, labels)):
        with pytest.raises(InputError, match=r"holds probabilities.*np\.log"):
            use(softmax(logits, axis=1).round(2))
    with pytest.raises(InputError, match=r"2 columns, but .* fitted on 3"):
        fitted.predict_proba(logits[:, :2])
    with pytest.raises(InputError, match="class indices from 0 to 2"):
        build().fit(logits, labels + 1)
    with pytest.raises(InputError, match="nan"):
        fitted.predict_proba([[0, np.nan, 1]])
    assert fitted.predict_proba([[0, 1, 0]]).shape == (1, 3)


def test_first_use_imports_nothing_heavy():
    script = (
        "import sys, reliaudit as ra;"
        "ra.ClassTemperatureScaling().fit([[2, 0], [0, 1], [1, 0]], [0, 1, 1]); ra.SplitConformal();"
        "import reliaudit.ood, reliaudit.uncertainty;"
        "print({'pandas', 'sklearn', 'pydantic', 'torch', 'scipy.stats'} & {*sys.modules})"
    )
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "set()\n"


@pytest.mark.parametrize(("model", "expected"), [("cifar10_resnet50", 1.0959), ("cifar100_resnet50", 1.0517)])
def test_known_temperatures_of_real_models(shared, model, expected):
    rows = np.load(shared / "predictions" / model / "val.npz")
    found = TemperatureScaling().fit(rows["logits"], rows["labels"]).temperature_
    assert found == pytest.approx(expected, abs=5e-5)
