"""Calibrators and conformal predictors with weights, named labels, frames and scikit-learn."""

import inspect
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from sklearn.base import clone
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV, StratifiedKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import reliaudit as ra
from reliaudit import calibration
from reliaudit.conformal import ClusteredConformal

FRUIT = np.array(["pear", "apple", "fig"])
RNG = np.random.default_rng(0)
LABELS = RNG.integers(3, size=3000)
LOGITS = 3 * (RNG.normal(size=(3000, 3)) + np.eye(3)[LABELS] * [2, 1.5, 1])
CALIBRATORS = [getattr(calibration, target.split(":")[1]) for target in calibration.BUILTINS.values()]


@pytest.mark.parametrize("calibrator", CALIBRATORS)
def test_a_weight_counts_as_that_many_rows(calibrator):
    weights = 1 + 3 * (LOGITS.argmax(axis=1) != LABELS) + (LABELS == 0)
    repeated = calibrator().fit(LOGITS.repeat(weights, axis=0), LABELS.repeat(weights)).predict_proba(LOGITS)
    weighted = calibrator().fit(LOGITS, LABELS, weights=weights / 7).predict_proba(LOGITS)
    assert weighted == pytest.approx(repeated, abs=2e-3)
    equal = calibrator().fit(LOGITS, LABELS, weights=np.full(3000, 50)).predict_proba(LOGITS)
    assert equal == pytest.approx(calibrator().fit(LOGITS, LABELS).predict_proba(LOGITS), abs=1e-7)


@pytest.mark.parametrize("calibrator", [each for each in CALIBRATORS if hasattr(each, "calibrated_logits")])
def test_calibrated_logits_give_the_probabilities(calibrator):
    fitted = calibrator().fit(LOGITS, LABELS)
    assert softmax(fitted.calibrated_logits(LOGITS), axis=1) == pytest.approx(fitted.predict_proba(LOGITS))


def test_a_calibrator_that_knows_no_weights_does_not_offer_them():
    assert "weights" not in inspect.signature(calibration.BaseCalibrator.fit).parameters
    with pytest.raises(ra.InputError, match="weight is 0"):
        ra.TemperatureScaling().fit(LOGITS[:2], LABELS[:2], weights=[1, 0])


@pytest.mark.filterwarnings("ignore::reliaudit.ThinDataWarning")
@pytest.mark.parametrize("by", ["class", None])
def test_weighted_sets_cover_the_population_that_the_rows_were_drawn_from(by):
    probs, rng = softmax(LOGITS / 3, axis=1), np.random.default_rng(1)
    chance = np.where(probs[np.arange(3000), LABELS] > 0.5, 0.2, 0.04)  # hard cases are seldom labelled
    covered = []
    for _ in range(150):
        rows = rng.random(3000) < chance
        fits = [
            ra.SplitConformal(by=by).fit(probs[rows], LABELS[rows], weights=w)
            for w in (1 / chance[rows], None)
        ]
        covered.append([fit.predict_set(probs)[np.arange(3000), LABELS].mean() for fit in fits])
    weighted, unweighted = np.mean(covered, axis=0)
    assert unweighted < 0.8 and 0.9 <= weighted < 0.94


def test_weights_that_follow_the_class_leave_thresholds_by_class_alone():
    probs = softmax(LOGITS, axis=1)
    weighted = ra.SplitConformal().fit(probs, LABELS, weights=np.array([1, 300, 7.5])[LABELS])
    assert np.array_equal(weighted.thresholds_, ra.SplitConformal().fit(probs, LABELS).thresholds_)


@pytest.mark.parametrize("library", ["pandas", "polars"])
@pytest.mark.parametrize("component", [ra.ClassTemperatureScaling, ra.SplitConformal, ClusteredConformal])
def test_frames_and_named_labels_are_matched_by_name(component, library):
    sets = hasattr(component, "predict_set")
    scores, method = (softmax(LOGITS, axis=1), "predict_set") if sets else (LOGITS, "predict_proba")
    frame = pytest.importorskip(library).DataFrame(
        {f"s_{name}": scores[:, at] for at, name in enumerate(FRUIT)}
    )
    expected, shuffled = (
        getattr(component().fit(scores, LABELS), method)(scores),
        frame[sorted(frame.columns)[::-1]],
    )

    by_name = component().fit(frame, FRUIT[LABELS])
    assert by_name.classes_.tolist() == ["apple", "fig", "pear"]
    for given in (frame, shuffled, scores):
        assert getattr(by_name, method)(given) == pytest.approx(expected[:, [1, 2, 0]])
    for fitted in (component().fit(frame, LABELS), component().fit(scores, FRUIT[LABELS], classes=FRUIT)):
        assert getattr(fitted, method)(shuffled) == pytest.approx(expected)
    with pytest.raises(ra.InputError, match=r"classes=\[...\]"):
        component().fit(scores, FRUIT[scores.argmax(axis=1)])


@pytest.mark.parametrize("calibrator", CALIBRATORS)
def test_calibrators_are_scikit_learn_classifiers(calibrator):
    logits, labels = pd.DataFrame(LOGITS[:600], columns=FRUIT), FRUIT[LABELS[:600]]
    pipeline = make_pipeline(FunctionTransformer(), clone(calibrator()))
    scores = cross_val_score(pipeline, logits, labels, cv=2, scoring="neg_log_loss", error_score="raise")
    train, test = next(StratifiedKFold(2).split(logits, labels))
    plain = calibrator().fit(LOGITS[train], LABELS[train]).predict_proba(LOGITS[test])
    assert -scores[0] == pytest.approx(log_loss(LABELS[test], plain))
    pipeline.fit(logits.iloc[train], labels[train])
    assert pipeline.predict(logits.iloc[test]).tolist() == FRUIT[plain.argmax(axis=1)].tolist()
    assert pipeline.score(logits.iloc[test], labels[test]) == np.mean(plain.argmax(axis=1) == LABELS[test])


def test_settings_can_be_searched_and_are_checked_again():
    search = GridSearchCV(
        calibration.VectorScaling(), {"bias_sd": [0.001, 2.0]}, scoring="neg_log_loss", cv=2
    )
    assert (
        repr(search.fit(LOGITS + np.array([4, 0, 0]), LABELS).best_estimator_) == "VectorScaling(bias_sd=2.0)"
    )
    with pytest.raises(ra.InputError, match="bias_sd"):
        calibration.VectorScaling().set_params(bias_sd=-1)


def test_calibrating_loads_neither_scikit_learn_nor_pandas():
    code = "import sys, reliaudit as ra; ra.TemperatureScaling().fit([[2, 0], [1, 0]], ['a', 'b']); "
    code += "sys.exit('sklearn' in sys.modules or 'pandas' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_constant_scores_are_not_called_right():
    with pytest.warns(ra.ThinDataWarning, match="no answer on 30 of the 30") as caught:
        ra.TemperatureScaling().fit(np.zeros((30, 3)), np.arange(30) % 3)
    assert "right" not in str(caught[0].message)
