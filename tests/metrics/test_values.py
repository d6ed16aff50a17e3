import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import softmax
from sklearn import metrics as sk

import reliaudit as ra
from reliaudit import metrics

ON_PROBABILITIES = ["accuracy", "balanced_accuracy", "macro_f1", "weighted_f1", "mcc", "nll", "brier", "ece"]


def tied(seed, rows=300, classes=4):
    """Synthetic probabilities with many equal rows."""
    rng = np.random.default_rng(seed)
    labels = rng.integers(classes, size=rows)
    logits = np.round(rng.normal(size=(rows, classes)) + np.eye(classes)[labels])
    return softmax(logits + np.arange(classes) / 100, axis=1), labels


@pytest.mark.parametrize("seed", range(3))
def test_metrics_agree_with_scikit_learn(seed):
    probs, labels = tied(seed)
    predicted = probs.argmax(axis=1)
    expected = {
        "accuracy": sk.accuracy_score(labels, predicted),
        "balanced_accuracy": sk.balanced_accuracy_score(labels, predicted),
        "macro_f1": sk.f1_score(labels, predicted, average="macro"),
        "weighted_f1": sk.f1_score(labels, predicted, average="weighted"),
        "mcc": sk.matthews_corrcoef(labels, predicted),
        "macro_auroc": sk.roc_auc_score(labels, probs, multi_class="ovr"),
        "nll": sk.log_loss(labels, probs),
        "brier": sk.brier_score_loss(labels, probs),
    }
    with_intervals = ra.bootstrap(expected, probs, labels, resamples=100)
    for name, value in expected.items():
        assert getattr(metrics, name)(probs, labels) == pytest.approx(value), name
        assert with_intervals[name].value == pytest.approx(value), name


@pytest.mark.parametrize("seed", range(3))
def test_rankings_agree_with_scikit_learn_under_ties(seed):
    rng = np.random.default_rng(seed)
    positive = rng.random(400) < 0.3
    scores = np.round(rng.normal(size=400) + positive, 1)
    fpr, tpr, _ = sk.roc_curve(positive, scores, drop_intermediate=False)
    assert metrics.auroc(scores, positive) == pytest.approx(sk.roc_auc_score(positive, scores))
    assert metrics.average_precision(scores, positive) == pytest.approx(
        sk.average_precision_score(positive, scores)
    )
    assert metrics.fpr_at_tpr(scores, positive) == pytest.approx(fpr[tpr >= 0.95].min())
    error_rate = positive.mean()
    identity = (1 - sk.roc_auc_score(positive, scores)) * error_rate * (1 - error_rate) + error_rate**2 / 2
    assert metrics.augrc(scores, positive) == pytest.approx(identity)
    assert metrics.aurc(scores, positive) == pytest.approx(
        np.mean([positive[scores <= s].mean() for s in scores])
    )


def test_a_confidence_of_one_is_in_the_last_bin():
    assert metrics.ece([[0.92, 0.08], [1.0, 0.0]], [0, 1], bins=10) == pytest.approx(0.46)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_bin_holds_its_right_edge(dtype):
    probs = np.array([[0.8, 0.2], [0.75, 0.25]], dtype=dtype)
    assert metrics.ece(probs, [1, 0], bins=10) == pytest.approx(abs(0.5 - 0.775))


def test_binary_ece_has_two_named_meanings():
    positive = np.array([0.2, 0.2, 0.8, 0.8])
    probs, labels = np.column_stack([1 - positive, positive]), [0, 0, 0, 1]
    assert metrics.ece(probs, labels, bins=10) == pytest.approx(0.05)
    assert metrics.ece(probs, labels, bins=10, positive_class=1) == pytest.approx(0.25)
    both = ra.bootstrap(["ece", "ece_positive"], probs, labels)
    assert "top-label" in both["ece"].note
    assert "positive-class" in both["ece_positive"].note


def test_ece_with_a_class_absent():
    probs = [[0.7, 0.2, 0.1]] * 10 + [[0.1, 0.2, 0.7]] * 10
    assert metrics.ece(probs, [0] * 10 + [2] * 10) == pytest.approx(0.3)


def test_fpr95_takes_ood_as_positive():
    assert metrics.fpr_at_tpr([*range(1, 21), 10.5, 30, 31, 32], [0] * 20 + [1] * 4) == 0.5


@pytest.mark.parametrize("name", [*ON_PROBABILITIES, "macro_auroc"])
@pytest.mark.parametrize(
    ("probs", "labels", "cause"),
    [
        (3 * np.eye(3), [0, 1, 2], "logits"),
        ([[0.2, 0.2], [0.5, 0.5]], [0, 1], "sum to 0.4"),
        ([[0.5, 0.5], [1.01, -0.01]], [0, 1], "between 0 and 1"),
        ([[0.5, 0.5], [np.nan, 0.5]], [0, 1], "Row 1.*nan"),
        ([[0.5, 0.5], [0.5, 0.5]], [1, 2], "row 1 has 2"),
        ([[0.5, 0.5], [0.5, 0.5]], [0, 0.5], "row 1 has 0.5"),
        ([[0.5, 0.5], [0.5, 0.5]], ["a", "b"], "class indices"),
        ([[0.5, 0.5], [0.5, 0.5]], [0], "each of the 2 rows"),
        (np.empty((0, 2)), [], "non-empty"),
    ],
)
def test_bad_input_names_its_cause(name, probs, labels, cause):
    with pytest.raises(ra.InputError, match=cause):
        getattr(metrics, name)(probs, labels)


def test_auroc_of_one_class_is_refused_not_made_up():
    with pytest.raises(ra.NotAvailable):
        metrics.auroc([1, 2], [True, True])
    estimate = ra.bootstrap("macro_auroc", [[0.6, 0.4]] * 3, [0] * 3)["macro_auroc"]
    assert estimate.missing
    assert "two classes" in estimate.note


@settings(max_examples=40)
@given(
    seed=st.integers(0, 10**6),
    rows=st.integers(1, 60),
    classes=st.integers(2, 6),
    dtype=st.sampled_from([np.float16, np.float32, np.float64]),
    scale=st.sampled_from([1, 5, 1000]),
)
def test_no_metric_depends_on_row_or_class_order(seed, rows, classes, dtype, scale):
    rng = np.random.default_rng(seed)
    logits = rng.normal(size=(4, classes))[rng.integers(4, size=rows)]
    logits[np.arange(rows), logits.argmax(axis=1)] += 0.1  # a tied top class goes to the first by definition
    probs, labels = softmax(scale * logits, axis=1).astype(dtype), rng.integers(classes, size=rows)
    shuffled, renamed = rng.permutation(rows), rng.permutation(classes)
    for name in ON_PROBABILITIES + ["macro_auroc"] * (len(set(labels)) > 1):
        metric = getattr(metrics, name)
        value = metric(probs, labels)
        assert np.isfinite(value)
        assert metric(probs[shuffled], labels[shuffled]) == pytest.approx(value, abs=1e-9)
        assert metric(probs[:, renamed], np.argsort(renamed)[labels]) == pytest.approx(value, abs=1e-9)
        assert metric(probs.astype(np.float64), labels) == pytest.approx(value, abs=1e-9)


@pytest.mark.parametrize("classes", [3, 40])
@pytest.mark.parametrize("tied", [False, True])
def test_ece_over_many_blocks_matches_its_definition(classes, tied):
    rng = np.random.default_rng(0)
    weights = rng.integers(1, 4, size=(20_000, classes)) if tied else rng.random((20_000, classes)) ** 9
    probs, labels = weights / weights.sum(axis=1, keepdims=True), rng.integers(classes, size=20_000)
    gaps = (probs.argmax(axis=1) == labels) - probs.max(axis=1)
    cells = np.ceil(probs.max(axis=1) * 11)
    expected = sum(abs(gaps[cells == cell].sum()) for cell in range(12)) / len(probs)
    assert metrics.ece(probs, labels, 11) == pytest.approx(expected, abs=1e-9)
