import subprocess
import sys

import numpy as np
import pytest
from netcal import binning, scaling
from netcal.metrics import ECE
from scipy.special import softmax

import reliaudit as ra
import reliaudit_netcal as plugin
from reliaudit.calibration import VectorScaling

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:pyro")

ORIGINALS = {
    "netcal_temperature": scaling.TemperatureScaling,
    "netcal_logistic": scaling.LogisticCalibration,
    "netcal_beta": scaling.BetaCalibration,
    "netcal_histogram": binning.HistogramBinning,
    "netcal_bbq": binning.BBQ,
}


@pytest.fixture(scope="module")
def registry():
    return ra.Registry()


def drawn(rows, classes, seed=0):
    rng = np.random.default_rng(seed)
    logits = 1.5 * rng.standard_normal((rows, classes))
    return 2 * logits, (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)


def test_the_entry_point_registers_every_calibrator(registry):
    assert {entry.name for entry in registry.entries if entry.distribution == "reliaudit-netcal"} == {
        *ORIGINALS
    }


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("name", ORIGINALS)
def test_the_saved_numbers_give_what_netcal_gives(registry, name, classes):
    (logits, labels), (new, _) = drawn(200, classes), drawn(100, classes, seed=1)
    expected = ORIGINALS[name]().fit(softmax(logits, axis=1), labels).transform(softmax(new, axis=1))
    calibrator = registry.create("calibrator", name).fit(logits, labels)
    found = calibrator.predict_proba(new)[:, 1 if classes == 2 else slice(None)]
    # Binning mixes in one row's weight of the model's own probabilities.
    assert np.abs(found - expected).max() < (0.02 if hasattr(calibrator, "edges_") else 1e-4)


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_the_temperature_is_t_not_its_inverse_and_moves_in_any_dtype(dtype):
    predicted = np.repeat([0, 1, 2], 10)
    labels = np.where(np.arange(30) % 10 < 8, predicted, (predicted + 1) % 3)
    calibrator = plugin.Temperature().fit((6 * np.eye(3)[predicted]).astype(dtype), labels)
    assert calibrator.temperature_ == pytest.approx(6 / np.log(8), rel=1e-3)


@pytest.mark.parametrize("name", ORIGINALS)
def test_two_distinct_labels_among_three_columns_are_not_a_binary_task(registry, name):
    probs = np.repeat([[0.7, 0.2, 0.1], [0.1, 0.2, 0.7]], 10, axis=0)
    with pytest.warns(ra.ThinDataWarning):
        calibrator = registry.create("calibrator", name).fit(np.log(probs), [0] * 10 + [2] * 10)
    assert calibrator.predict_proba(np.log(probs[[0, -1]])).argmax(axis=1).tolist() == [0, 2]


def test_platt_scaling_works_on_the_log_odds():
    p = np.array([0.5, 0.9, 0.99])
    labels = (np.arange(1000) < 1000 * p[:, None]).ravel()
    logits = np.log(np.stack([1 - p, p], axis=1))
    calibrator = plugin.Logistic().fit(np.repeat(logits, 1000, axis=0), labels)
    assert calibrator.predict_proba(logits)[:, 1] == pytest.approx(p, abs=1e-3)


def test_the_core_agrees_with_netcal():
    logits, labels = drawn(3000, 4)
    probs = softmax(logits, axis=1)
    ours = ra.TemperatureScaling().fit(logits, labels).temperature_
    assert ours == pytest.approx(plugin.Temperature().fit(logits, labels).temperature_, rel=1e-3)
    vector = VectorScaling(bias_sd=1000).fit(np.log(probs), labels).predict_proba(np.log(probs))
    assert np.abs(vector - plugin.Logistic().fit(logits, labels).predict_proba(logits)).max() < 2e-3
    assert ra.metrics.ece(probs, labels, bins=15) == pytest.approx(ECE(bins=15).measure(probs, labels))


def test_fitting_prints_nothing(capsys):
    plugin.Bbq().fit(*drawn(50, 2))
    assert capsys.readouterr() == ("", "")


@pytest.mark.parametrize(("build", "setting"), [(plugin.HistogramBinning, "bins"), (plugin.Bbq, "criterion")])
def test_bad_settings_are_refused_at_once(build, setting):
    with pytest.raises(ra.InputError, match=f"{setting} must be .* got 0"):
        build(**{setting: 0})


def test_a_saved_policy_applies_without_importing_netcal(tmp_path):
    logits, labels = drawn(600, 3)
    source = ra.Predictions(logits=logits, labels=labels)
    policy = ra.audit(source, policy={"calibrator": "netcal_beta"}, analysis={"resamples": 100}).policy
    policy.save(tmp_path / "policy.json")
    script = (
        "import sys, reliaudit as ra;"
        "found = ra.Policy.load('policy.json').decide(ra.Predictions(logits=[[1, 2, 0]]));"
        "print(found.probs.tolist(), {'netcal', 'torch'} & {*sys.modules})"
    )
    run = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True, check=True
    )
    assert run.stdout.strip() == f"{policy.decide(ra.Predictions(logits=[[1, 2, 0]])).probs.tolist()} set()"
