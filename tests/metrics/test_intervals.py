import numpy as np
import pytest
from scipy import stats
from scipy.special import expit, logit, softmax
from sklearn.linear_model import LogisticRegression

import reliaudit as ra
from reliaudit.analyses.performance import overall_metrics
from reliaudit.stats import seeds


def test_a_rate_has_the_exact_binomial_interval(drawn):
    rows = drawn(200)
    estimate = ra.bootstrap("accuracy", rows.probabilities, rows.labels)["accuracy"]
    exact = stats.binomtest(round(estimate.value * 200), 200).proportion_ci()
    assert (estimate.low, estimate.high) == pytest.approx(exact)


@pytest.mark.parametrize("name", ["macro_f1", "macro_auroc", "mcc", "nll", "brier"])
def test_intervals_agree_with_a_plain_bootstrap_on_plenty_of_rows(drawn, name):
    rows = drawn(2000, skill=1.5)
    probs, metric = rows.probabilities, getattr(ra.metrics, name)
    picks = np.random.default_rng(0).integers(2000, size=(500, 2000))
    low, high = np.quantile([metric(probs[pick], rows.labels[pick]) for pick in picks], [0.025, 0.975])
    estimate = ra.bootstrap(name, probs, rows.labels)[name]
    assert (estimate.low, estimate.high) == pytest.approx((low, high), abs=0.15 * (high - low))


def test_copying_rows_within_a_group_earns_no_confidence(drawn):
    rows = drawn(300, skill=1.5)
    groups, names = np.arange(300), overall_metrics(3)
    once = ra.bootstrap(names, rows.probabilities, rows.labels, groups)
    copied = ra.bootstrap(
        names, rows.probabilities.repeat(8, axis=0), rows.labels.repeat(8), groups.repeat(8)
    )
    for name in names:
        assert (copied[name].low, copied[name].high) == pytest.approx((once[name].low, once[name].high)), name


@pytest.mark.parametrize("name", ["accuracy", "balanced_accuracy", "macro_f1", "macro_auroc", "mcc"])
def test_no_errors_is_no_certainty(name):
    estimate = ra.bootstrap(name, [[0.9, 0.1], [0.1, 0.9]] * 5, [0, 1] * 5)[name]
    assert estimate.value == 1
    assert estimate.low < 0.85


def test_intervals_do_not_depend_on_row_order(drawn):
    rows = drawn(300)
    order = np.random.default_rng(1).permutation(300)
    first, second = (
        ra.bootstrap("macro_f1", rows.probabilities[o], rows.labels[o]) for o in (slice(None), order)
    )
    assert first["macro_f1"] == second["macro_f1"]


def calibrated_model(rows, seed, temperature=1.0):
    rng = np.random.default_rng(seed)
    logits = 2 * rng.normal(size=(rows, 4))
    return softmax(logits / temperature, axis=1), (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)


def test_the_noise_floor_is_a_calibrated_models_ece():
    observed = np.mean([ra.metrics.ece(*calibrated_model(209, seed)) for seed in range(200)])
    floor = ra.bootstrap("ece_noise_floor", *calibrated_model(209, 0))["ece_noise_floor"]
    assert floor.value == pytest.approx(observed, rel=0.12)


def test_debiased_ece_sheds_most_of_the_noise_and_keeps_a_real_gap():
    def mean(temperature, rows=400, runs=30):
        models = (calibrated_model(rows, seed, temperature) for seed in range(runs))
        return np.mean(
            [ra.bootstrap("ece_debiased", *model, resamples=20)["ece_debiased"].value for model in models]
        )

    plain = np.mean([ra.metrics.ece(*calibrated_model(400, seed)) for seed in range(30)])
    assert mean(1.0) < plain / 2
    assert mean(0.5) == pytest.approx(mean(0.5, rows=50_000, runs=1), rel=0.1)


def test_adaptive_and_classwise_ece_follow_their_definitions():
    probs, labels = calibrated_model(1500, 0, temperature=0.7)
    found = ra.bootstrap(["ece_adaptive", "ece_classwise"], probs, labels, resamples=20)
    gaps = ((probs.argmax(axis=1) == labels) - probs.max(axis=1))[np.argsort(probs.max(axis=1))]
    assert found["ece_adaptive"].value == pytest.approx(np.abs(gaps.reshape(15, -1).mean(axis=1)).mean())
    by_class = [ra.metrics.ece(probs, labels, positive_class=c) for c in range(4)]
    assert found["ece_classwise"].value == pytest.approx(np.mean(by_class))


def test_classwise_ece_with_very_many_classes(drawn):
    rows = drawn(300, classes=150)
    by_class = [ra.metrics.ece(rows.probabilities, rows.labels, positive_class=c) for c in range(150)]
    found = ra.bootstrap("ece_classwise", rows.probabilities, rows.labels)["ece_classwise"]
    assert found.value == pytest.approx(np.mean(by_class))


def test_slope_and_intercept_agree_with_logistic_regression():
    rng = np.random.default_rng(0)
    positive = expit(2 * rng.normal(size=3000))
    labels = rng.random(3000) < expit(0.6 * logit(positive) - 0.4)
    found = ra.bootstrap(
        ["calibration_slope", "calibration_intercept"], np.c_[1 - positive, positive], labels
    )
    fitted = LogisticRegression(C=np.inf, tol=1e-10).fit(logit(positive)[:, None], labels)
    assert found["calibration_slope"].value == pytest.approx(fitted.coef_[0, 0], abs=1e-4)
    assert expit(logit(positive) + found["calibration_intercept"].value).mean() == pytest.approx(
        labels.mean()
    )


def test_unknown_metrics_list_near_matches():
    with pytest.raises(ra.InputError, match="Did you mean 'accuracy'"):
        ra.bootstrap(["acuracy"], [[0.5, 0.5]], [0])


def test_tests_across_seeds_agree_with_scipy():
    gaps = np.array([0.02, 0.035, -0.004, 0.011, 0.05])
    assert seeds.paired_t(gaps) == pytest.approx(stats.ttest_1samp(gaps, 0).pvalue)
    assert seeds.wilcoxon(gaps) == pytest.approx(stats.wilcoxon(gaps, method="exact").pvalue)
    assert seeds.wilcoxon(np.abs(gaps)) == 0.0625
    assert seeds.holm(np.array([0.01, 0.04, 0.03, 0.005])) == pytest.approx([0.03, 0.06, 0.06, 0.02])
    assert seeds.paired_t(np.zeros(5)) == seeds.wilcoxon(np.zeros(5)) == seeds.friedman(np.zeros((5, 3))) == 1
