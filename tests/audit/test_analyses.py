"""Each section's figures against a plain computation on the saved decisions."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import metrics as sk

import reliaudit as ra
from reliaudit.analyses.policy import chance_band
from reliaudit.analyses.seeds import across_seeds
from reliaudit.evaluation.slices import Slicer
from reliaudit.selector import Selector
from reliaudit.settings import AnalysisSettings
from reliaudit.stats import Resampler
from reliaudit.table import Row, to_frame
from reliaudit.workflows.combining import combine

QUICK = {"resamples": 100, "balanced_resamples": 2000}


@pytest.fixture(scope="module")
def target(drawn):
    rng = np.random.default_rng(5)
    rows = drawn(600, skill=1.2, seed=1, groups=rng.integers(250, size=600) + 1000)
    attributes = {"sex": rng.choice(["f", "m", None], 600), "age": rng.integers(20, 80, 600)}
    return rows.replace(
        labels=np.where(np.arange(600) < 80, "other", rows.label_names), attributes=attributes
    )


@pytest.fixture(scope="module")
def result(drawn, target):
    policy = {"calibrator": ["temperature", "none"], "conformal": ["lac", "aps"], "triage": {"0": "urgent"}}
    probes = {"t": {"flat": target.replace(logits=target.scores * [1, 1, 0])}}
    return ra.audit(drawn(1200), {"t": target}, policy=policy, analysis=QUICK, probes=probes)


@pytest.fixture(scope="module")
def cases(result, target):
    frame = result.decisions["t"].assign(**target.attributes, group=target.groups)[target.known]
    return frame.assign(right=frame["class"] == frame["label"], accepted=frame["action"] == "accept")


def test_figures_by_class(result, cases, figure):
    precision, sensitivity, f1, _ = sk.precision_recall_fscore_support(cases["label"], cases["class"])
    confusion = sk.confusion_matrix(cases["label"], cases["class"], normalize="true")
    for c, name in enumerate("012"):
        own = cases["label"] == name
        expected = {
            "precision": precision[c],
            "sensitivity": sensitivity[c],
            "f1": f1[c],
            "specificity": (cases["class"] != name)[~own].mean(),
            "auroc": sk.roc_auc_score(own, cases[f"prob_{name}"]),
            "confusion[1]": confusion[c, 1],
            "coverage": cases["set"][own].str.contains(name).mean(),
            "accepted_accuracy": cases["right"][own & cases["accepted"]].mean(),
            "net_benefit[0.2]": np.mean((cases[f"prob_{name}"] >= 0.2) * np.where(own, 1, -0.25)),
            "net_benefit_all[0.2]": np.mean(np.where(own, 1, -0.25)),
        }
        for metric, value in expected.items():
            assert figure(result, "t", metric, class_=name).value == pytest.approx(value), metric


def test_sparse_shortcuts_give_the_plain_rates_intervals(result, cases, figure):
    resampler, own = Resampler(pd.factorize(cases["group"])[0]), (cases["label"] == "1").to_numpy()
    plain = {
        ("specificity", "calibrated"): resampler.rate((cases["class"] != "1").to_numpy(), ~own),
        ("prevalence", "raw"): resampler.rate(own),
    }
    for (metric, stage), estimate in plain.items():
        row = figure(result, "t", metric, stage, class_="1")
        assert (row.low, row.high, row.n) == pytest.approx((estimate.low, estimate.high, estimate.n))


def test_error_detection_and_the_gate(result, cases, figure):
    wrong, single = ~cases["right"], cases["set_size"] == 1
    expected = {
        "error_auroc[confidence]": sk.roc_auc_score(wrong, -cases["confidence"]),
        "error_average_precision[set_size]": sk.average_precision_score(
            wrong, cases["set_size"].replace(0, 3)
        ),
        "error_auroc[risk]": sk.roc_auc_score(wrong, cases["risk"]),
        "aurc": ra.metrics.aurc(cases["risk"], wrong),
        "accept_rate[accept=0.35]": cases["accepted"].mean(),
        "defer_rate[review=0.8]": (cases["action"] == "defer").mean(),
        "accepted_accuracy[gate=singleton]": cases["right"][single].mean(),
        "selective_risk[coverage=0.5]": wrong[cases["risk"].rank() <= len(cases) / 2].mean(),
        "accept_rate[priority=urgent]": (cases["priority"] == "urgent").mean(),
        "accept_rate[rows=ood]": (result.decisions["t"]["action"][:80] == "accept").mean(),
    }
    for metric, value in expected.items():
        assert figure(result, "t", metric).value == pytest.approx(value), metric
    assert figure(result, "source", "accept_rate[gate=entropy]").value == pytest.approx(0.35, abs=0.1)


def test_class_balanced_accuracy_centres_on_balanced_accuracy(result, cases, figure):
    row = figure(result, "t", "accuracy[balanced]")
    assert row.value == pytest.approx(figure(result, "t", "balanced_accuracy").value, abs=0.002)
    assert row.n == 3 * cases["label"].value_counts().min()


def test_ood_within_a_dataset_and_against_the_source(result, target, figure):
    score = -target.probabilities.max(axis=1)
    within = figure(result, "t", "ood_auroc[max_softmax]", "raw")
    assert within.value == pytest.approx(sk.roc_auc_score(target.outside, score))
    source_score = -result.runs[0].tasks[""][0].predictions.probabilities.max(axis=1)
    across = sk.roc_auc_score([0] * 300 + [1] * 80, np.r_[source_score, score[:80]])
    assert figure(result, "t", "ood_vs_source_auroc[max_softmax]", "raw").value == pytest.approx(across)
    assert figure(result, "t", "ood_base_rate", "raw").value == pytest.approx(80 / 600)
    assert any("other (80)" in note for note in result.notes)


def test_subgroups(result, cases, figure):
    masks = {"sex=(missing)": cases["sex"].isna(), "age=40 to <60": cases["age"].between(40, 59)}
    for name, mask in masks.items():
        row = figure(result, "t", "accuracy", slice=name)
        assert (row.value, row.n) == pytest.approx((cases["right"][mask].mean(), mask.sum()))


def test_a_tiny_subgroup_is_flagged_and_not_trusted(drawn, figure):
    tiny = drawn(20, skill=9, attributes={"site": ["a"] * 19 + ["b"]})
    result = ra.audit(drawn(), {"t": tiny}, analysis=QUICK)
    accuracy, auroc = (figure(result, "t", metric, slice="site=b") for metric in ("accuracy", "macro_auroc"))
    assert (accuracy.value, accuracy.low) == pytest.approx((1, 0.025))
    assert "small" in accuracy.note
    assert np.isnan(auroc.value)
    assert "two classes" in auroc.note


def test_methods_side_by_side_and_probes(result, target, figure):
    assert figure(result, "t", "nll[calibrator=none]").value == pytest.approx(
        figure(result, "t", "nll", "raw").value
    )
    assert figure(result, "t", "coverage[conformal=lac]").value == figure(result, "t", "coverage").value
    assert figure(result, "t", "set_size[conformal=aps]").value > figure(result, "t", "set_size").value
    flat = ((target.scores * [1, 1, 0]).argmax(axis=1) == target.labels)[target.known].mean()
    change = figure(result, "t", "accuracy_difference[probe=flat]", "raw")
    assert change.value == pytest.approx(flat - figure(result, "t", "accuracy", "raw").value)
    assert change.low < change.value < change.high < 0


@pytest.mark.parametrize(("fitted", "tested"), [(99, 200), (9, 1), (19, 5000), (249_999, 30), (99_999, 5000)])
def test_the_chance_band_is_beta_binomial(fitted, tested):
    counts = stats.betabinom(tested, (fitted + 1) * 9 // 10, (fitted + 1) // 10)
    assert chance_band(fitted, tested, 0.1) == pytest.approx(counts.ppf([0.025, 0.975]) / tested)


def test_too_few_rows_for_a_threshold_leave_nothing_to_chance():
    assert chance_band(5, 200, 0.1) == (1, 1)


def test_wide_attributes_are_binned_or_pooled(drawn):
    rng = np.random.default_rng(0)
    weight = [*rng.normal(size=2999), "unknown"]
    rows = drawn(3000, attributes={"weight": weight, "town": [f"town {i}" for i in range(3000)]})
    slicer = Slicer.fit([rows], AnalysisSettings())
    sizes = {Selector("rows", slice=levels).slice_name: mask.sum() for levels, mask in slicer.slices(rows)}
    assert [size for name, size in sizes.items() if name.startswith("weight")] == pytest.approx(
        [750] * 4 + [1], abs=2
    )
    assert sizes["town=(other)"] == 2950
    assert len(slicer.notes) == 2
    with pytest.raises(ra.InputError, match="past the limit"):
        Slicer.fit(
            [rows.replace(attributes=dict.fromkeys(range(12), rows.attributes["town"]))], AnalysisSettings()
        )
    with pytest.raises(ra.InputError, match="Did you mean 'town'"):
        Slicer.fit([rows], AnalysisSettings(by="twon"))


def test_seeds_and_variants(drawn, figure):
    def run(skill, seed):
        rows = drawn(400, skill=skill, seed=seed, ids=range(400), attributes={"sex": ["f", "m"] * 200})
        return ra.audit(rows, seed=seed, analysis={"resamples": 100, "balanced_resamples": 0})

    runs = {
        (variant, seed): run(skill, seed)
        for variant, skill in (("full", 2), ("weak", 1))
        for seed in (1, 2, 3)
    }
    result = combine(runs)

    def values(variant, **where):
        return np.array(
            [figure(runs[variant, seed], "source", "accuracy", **where).value for seed in (1, 2, 3)]
        )

    mean = figure(result, "source", "accuracy", variant="full", seed="mean")
    assert (mean.low, mean.high) == pytest.approx(stats.ttest_1samp(values("full"), 0).confidence_interval())
    assert figure(result, "source", "accuracy", variant="full", seed="sd").value == pytest.approx(
        values("full").std(ddof=1)
    )
    gap = figure(result, "source", "accuracy_difference[full]", variant="weak", seed="mean")
    assert gap.value == pytest.approx((values("weak") - values("full")).mean())
    test = figure(result, "source", "accuracy_p[paired_t]", slice="sex", variant="full", seed="test")
    p = stats.ttest_rel(values("full", slice="sex=f"), values("full", slice="sex=m")).pvalue
    assert f"{p:.4g} unadjusted" in test.note
    assert p <= test.value <= 4 * p + 1e-12


def test_a_rates_interval_across_seeds_stays_within_its_range():
    rows = [
        to_frame([Row("source", "raw", Selector.parse(metric), value)]).assign(seed=seed)
        for metric in ("accuracy", "calibration_slope_difference[full]")
        for seed, value in (("1", 0.4), ("2", 0.8))
    ]
    means = across_seeds(pd.concat(rows)).query("seed == 'mean'")
    unbounded = stats.ttest_1samp([0.4, 0.8], 0).confidence_interval()
    np.testing.assert_allclose(means[["low", "high"]], [(0, 1), unbounded])


@pytest.mark.parametrize(("fitted", "tested"), [(10, 50_000), (20_000, 50_000), (50_000, 3)])
def test_the_chance_band_of_many_rows_leaves_out_no_count_that_matters(fitted, tested):
    left_out = (fitted + 1) // 10
    below = stats.betabinom.pmf(np.arange(tested + 1), tested, fitted + 1 - left_out, left_out).cumsum()
    assert chance_band(fitted, tested, 0.1) == tuple(below.searchsorted([0.025, 0.975]) / tested)


def test_threads_change_no_figure(monkeypatch):
    rng = np.random.default_rng(0)
    labels = rng.integers(4, size=1200)
    rows = ra.Predictions(
        logits=rng.normal(size=(1200, 4)) + 2 * np.eye(4)[labels],
        labels=np.where(np.arange(1200) % 5, labels.astype(str), ""),
        groups=np.arange(1200) // 2,
    )
    alone = ra.audit(rows, {"new": rows}, analysis={"resamples": 100}).table
    monkeypatch.setattr("reliaudit.arrays._ROWS_FOR_THREADS", 1)
    assert ra.audit(rows, {"new": rows}, analysis={"resamples": 100}).table.equals(alone)
