"""Every estimate honours weights, and ranks and log loss come from the logits."""

import numpy as np
import pytest
from scipy.special import log_softmax, logit
from sklearn import metrics
from sklearn.linear_model import LogisticRegression

import reliaudit as ra
from reliaudit.evaluation.catalogue import built_in_catalogue
from reliaudit.evaluation.estimates.detection import Detection
from reliaudit.evaluation.frame import Frame
from reliaudit.policy import fit_policy
from reliaudit.settings import PolicySettings, validated
from reliaudit.splitting import FITTING
from reliaudit.stats import Resampler


@pytest.fixture(params=[None, 3], ids=["rows", "groups"])
def weighted(request):
    rng = np.random.default_rng(0)
    labels = rng.integers(3, size=300)
    logits = rng.normal(size=(300, 3)) + 1.2 * np.eye(3)[labels]
    logits[:60] = logits[60:120]  # ties
    groups = request.param and np.arange(300) // request.param
    return ra.Predictions(logits=logits, labels=labels, groups=groups, weights=rng.integers(1, 9, 300))


def test_weighted_figures_are_scikit_learns(weighted):
    frame, y, answers, w = (
        Frame(weighted, resamples=20),
        weighted.labels,
        weighted.predicted,
        weighted.weights,
    )
    probs, each = weighted.probabilities, np.eye(3)[y]
    overall = {
        "accuracy": metrics.accuracy_score(y, answers, sample_weight=w),
        "balanced_accuracy": metrics.balanced_accuracy_score(y, answers, sample_weight=w),
        "macro_f1": metrics.f1_score(y, answers, average="macro", sample_weight=w),
        "weighted_f1": metrics.f1_score(y, answers, average="weighted", sample_weight=w),
        "mcc": metrics.matthews_corrcoef(y, answers, sample_weight=w),
        "macro_auroc": metrics.roc_auc_score(each, probs, sample_weight=w),
        "nll": metrics.log_loss(y, probs, sample_weight=w),
        "brier": metrics.brier_score_loss(y, probs, sample_weight=w),
        "calibration_slope": LogisticRegression(C=np.inf, tol=1e-10)
        .fit(logit(probs.max(axis=1))[:, None], answers == y, sample_weight=w)
        .coef_[0, 0],
    }
    assert {name: frame.estimate(name).value for name in overall} == pytest.approx(overall, abs=1e-4)
    by_class = {
        "f1": metrics.f1_score(y, answers, average=None, sample_weight=w),
        "specificity": [metrics.recall_score(y != c, answers != c, sample_weight=w) for c in range(3)],
        "auroc": metrics.roc_auc_score(each, probs, average=None, sample_weight=w),
        "average_precision": metrics.average_precision_score(each, probs, average=None, sample_weight=w),
        "prevalence": np.average(each, axis=0, weights=w),
    }
    for name, expected in by_class.items():
        assert [found.value for found in frame.estimate_by_class(name)] == pytest.approx(
            expected, abs=1e-9
        ), name
    assert [found.n for found in frame.estimate_by_class("auroc")] == np.bincount(y).tolist()
    assert [found.n for found in frame.estimate_by_class("specificity")] == (300 - np.bincount(y)).tolist()


def test_a_weight_does_what_copies_in_one_group_would(weighted):
    copied = weighted.subset(np.arange(300).repeat(weighted.weights.astype(int)))
    copied.units, copied.weights = weighted.units.repeat(weighted.weights.astype(int)), None
    frames = [Frame(rows, resamples=50) for rows in (weighted, copied)]
    for name, metric in built_in_catalogue().items():
        if metric.judgeable and not (metric.needs_policy or metric.argument):
            first, second = (
                frame.estimate(name) if metric.has_overall else frame.estimate_by_class(name)[0]
                for frame in frames
            )
            assert first.value == pytest.approx(second.value, nan_ok=True), name
            assert (first.low, first.high) == pytest.approx(
                (second.low, second.high), abs=0.01, nan_ok=True
            ), name


def test_classwise_ece_of_very_many_classes_honours_weights(drawn):
    rows, weights = drawn(200, classes=150), np.arange(200) % 3 + 1
    expected = Frame(rows.subset(np.arange(200).repeat(weights))).estimate("ece_classwise").value
    assert Frame(rows.replace(weights=weights)).estimate("ece_classwise").value == pytest.approx(expected)


@pytest.mark.parametrize("figure", ["auroc", "average_precision", "fpr95", "aurc", "augrc"])
def test_detection_honours_weights(figure):
    rng = np.random.default_rng(1)
    positive, weights = rng.random(200) < 0.3, rng.integers(1, 6, 200)
    scores = (rng.normal(size=200) + positive).round(1)
    found = getattr(Detection(scores, positive, Resampler(np.arange(200), 20, weights=weights)), figure)()
    plain = getattr(ra.metrics, figure.replace("fpr95", "fpr_at_tpr"))
    assert found.value == pytest.approx(plain(scores.repeat(weights), positive.repeat(weights)))


def test_the_aurocs_standard_error_is_delongs():
    rng = np.random.default_rng(2)
    positive = rng.random(1500) < 0.2
    scores = (rng.normal(size=1500) + positive).round(1)
    wins = np.sign(scores[positive, None] - scores[~positive]) / 2 + 0.5
    error = np.sqrt(sum(wins.mean(axis).var(ddof=1) / wins.shape[1 - axis] for axis in (0, 1)))
    found = Detection(scores, positive, Resampler(np.arange(1500))).auroc()
    assert (found.value, found.variance) == pytest.approx((wins.mean(), error**2))
    on_logit_scale = logit(found.value) + np.array([-1.96, 1.96]) * error / (found.value * (1 - found.value))
    assert logit([found.low, found.high]) == pytest.approx(on_logit_scale, abs=0.02)


@pytest.mark.parametrize("scale", [1, 60, 150])
@pytest.mark.parametrize("calibrated", [False, True])
def test_rounding_to_zero_or_one_changes_neither_ranks_nor_log_loss(scale, calibrated):
    rng = np.random.default_rng(3)
    labels = rng.integers(2, size=400)
    logits = scale * (rng.normal(size=400) + labels - 0.5)
    rows = ra.Predictions(logits=logits, labels=labels)
    frame = Frame(rows, resamples=20)
    if calibrated:
        settings = validated(PolicySettings, {"calibrator": "none"})
        frame = frame.under(fit_policy(dict.fromkeys(FITTING, rows), settings, ra.Registry(installed=False)))
    assert frame.estimate("macro_auroc").value == pytest.approx(metrics.roc_auc_score(labels, logits))
    assert frame.estimate_by_class("average_precision")[1].value == pytest.approx(
        metrics.average_precision_score(labels, logits)
    )
    losses = -log_softmax(np.c_[0 * logits, logits], axis=1)[np.arange(400), labels]
    assert frame.estimate("nll").value == pytest.approx(losses.mean())


@pytest.mark.parametrize(("name", "loss"), [("big_logit", 27.70), ("wide_logit", 5.26)])
def test_files_whose_probabilities_round(shared, name, loss):
    frame = Frame(ra.io.read_predictions(shared / "cases" / f"{name}.csv"), resamples=20)
    assert frame.estimate("macro_auroc").value == pytest.approx(0.9256, abs=5e-5)
    assert frame.estimate("nll").value == pytest.approx(loss, abs=5e-3)
