import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from mapie.classification import SplitConformalClassifier
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression

import reliaudit as ra
from reliaudit.testing import check_conformal
from reliaudit_mapie import Aps, Lac, Raps, TopK


def drawn(rows, classes, seed=0):
    rng = np.random.default_rng(seed)
    logits = 2 * rng.standard_normal((rows, classes))
    return softmax(logits, axis=1), (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)


def test_thresholds_by_class_keep_the_contract():
    check_conformal(Lac(by="class"))


@pytest.mark.parametrize("classes", [2, 7])
@pytest.mark.parametrize("by", ["class", None])
@pytest.mark.parametrize(("score", "adapter"), [("lac", Lac), ("aps", Aps), ("raps", Raps)])
def test_the_core_gives_the_same_thresholds_and_sets(score, adapter, by, classes):
    calibration, (new, _) = drawn(700, classes), drawn(500, classes, seed=1)
    ours, theirs = ra.SplitConformal(score=score, by=by).fit(*calibration), adapter(by=by).fit(*calibration)
    assert ours.thresholds_ == pytest.approx(theirs.thresholds_, abs=1e-12)
    # Every row's last class scores 1 but for rounding, which the core allows for and MAPIE does not.
    clear = ~np.isclose(ours.thresholds_ % 0.01, [[0], [0.01]], rtol=0, atol=1e-12).any(axis=0)
    assert np.array_equal(ours.predict_set(new)[:, clear], theirs.predict_set(new)[:, clear])


@pytest.mark.parametrize(("score", "adapter"), [("lac", Lac), ("top_k", TopK)])
def test_the_sets_are_those_of_mapie_s_own_classifier(score, adapter):
    probs, labels = drawn(900, 6)
    model = LogisticRegression().fit(probs[:300], labels[:300])
    mapie = SplitConformalClassifier(model, confidence_level=0.9, conformity_score=score)
    expected = mapie.conformalize(probs[300:600], labels[300:600]).predict_set(probs[600:])[1][:, :, 0]
    fitted = adapter().fit(model.predict_proba(probs[300:600]), labels[300:600])
    assert np.array_equal(fitted.predict_set(model.predict_proba(probs[600:])), expected)


def test_aps_does_not_over_cover():
    new, truth = drawn(4000, 10, seed=1)
    sets = Aps().fit(*drawn(4000, 10)).predict_set(new)
    assert sets[np.arange(4000), truth].mean() == pytest.approx(0.9, abs=0.02)


def test_binary_aps():
    probs = [[0.7, 0.3]] * 10 + [[0.3, 0.7]] * 10
    fitted = Aps().fit(probs, [0] * 10 + [1] * 10)
    assert fitted.thresholds_ == pytest.approx([0.7, 0.7])
    assert fitted.predict_set(probs[9:11]).tolist() == [[True, False], [False, True]]


@pytest.mark.parametrize(("rows", "threshold"), [(9, 0.9), (19, 0.9), (20, 19 / 21)])
def test_ladders(rows, threshold):
    scores = np.arange(1, rows + 1) / (rows + 1)
    assert Lac().fit(np.column_stack([1 - scores, scores]), [0] * rows).thresholds_[0] == pytest.approx(
        threshold
    )


def test_a_class_absent_from_calibration_is_in_every_set():
    probs = [[0.7, 0.2, 0.1]] * 10 + [[0.1, 0.2, 0.7]] * 10
    with pytest.warns(ra.ThinDataWarning, match="9 are needed for each class"):
        fitted = Lac(by="class").fit(probs, [0] * 10 + [2] * 10)
    assert fitted.thresholds_ == pytest.approx([0.3, np.inf, 0.3])
    assert fitted.predict_set(probs[9:11]).tolist() == [[True, True, False], [False, True, True]]


def test_class_names_need_not_be_sorted():
    index, names = np.arange(30) % 3, np.array(["pear", "apple", "fig"])
    rows = ra.Predictions(probabilities=0.1 + 0.7 * np.eye(3)[index], labels=names[index], classes=names)
    sets = Aps().fit(rows.probabilities, rows.labels).predict_set(rows.probabilities)
    assert np.array_equal(sets, np.eye(3)[index])


def test_bad_input_is_refused():
    with pytest.raises(ra.InputError, match="alpha must be"):
        Lac(alpha=10)
    with pytest.raises(ra.InputError, match="penalty must be"):
        Raps(penalty=-1)
    with pytest.raises(ra.InputError, match="logits"):
        Lac().fit(3 * np.eye(3), [0, 1, 2])
    with pytest.raises(ra.InputError, match="not fitted"):
        Lac().predict_set([[0.5, 0.5]])
    with pytest.raises(ra.InputError, match="2 columns, but 3"):
        Lac().fit(*drawn(20, 3)).predict_set([[0.5, 0.5]])


def test_building_a_predictor_does_not_import_mapie():
    script = (
        "import sys, reliaudit as ra; ra.Registry().create('conformal', 'mapie_aps'); print(*sys.modules)"
    )
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert "reliaudit_mapie" in loaded.split()
    assert "mapie" not in loaded.split()


def test_a_frames_columns_are_matched_by_name():
    frame = pd.DataFrame(np.random.default_rng(0).dirichlet([1, 2, 3], 90), columns=["pear", "apple", "fig"])
    fitted = Lac(by="class").fit(frame, np.arange(90) % 3)
    assert np.array_equal(fitted.predict_set(frame[sorted(frame)]), fitted.predict_set(frame.to_numpy()))
