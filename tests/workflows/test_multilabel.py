"""Several labels a case: each a binary audit, under one verdict and one policy."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score
from typer.testing import CliRunner

import reliaudit as ra
from reliaudit.cli.main import app

NAMES = ["edema", "mass", "hernia"]
QUICK = {"resamples": 200, "balanced_resamples": 0}


def scored(skill=(3.0, 0.8, 3.0), seed=0, rows=1500):
    rng = np.random.default_rng(seed)
    truth = rng.random((rows, 3)) < [0.3, 0.2, 0.15]
    return rng.normal(size=(rows, 3)) + truth * skill - 1.5, truth


def labelled(*arguments, **keywords):
    logits, truth = scored(*arguments, **keywords)
    return ra.by_label(logits=logits, labels=truth, classes=NAMES, groups=np.arange(len(truth)) // 2)


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def aurocs(result, dataset):
    rows = result.table.query("dataset == @dataset and metric == 'auroc' and stage == 'raw' and slice == ''")
    return rows.set_index("class")["value"]


def test_a_bad_label_is_not_averaged_away():
    result, (logits, truth) = ra.validate(labelled(), require="auroc[class=*]>=0.8", analysis=QUICK), scored()
    assert {check.class_: check.status for check in result.checks} == {
        "edema": "pass",
        "mass": "fail",
        "hernia": "pass",
    }
    expected = roc_auc_score(truth, logits, average=None)
    assert aurocs(result, "test")[NAMES].tolist() == pytest.approx(expected)
    assert expected.mean() > 0.8 and result.verdict == "fail"


def test_an_empty_cell_is_unknown_for_that_label_alone():
    logits, truth = scored()
    gaps = truth.astype(float)
    gaps[:500, 1] = np.nan
    result = ra.validate(ra.by_label(logits=logits, labels=gaps, classes=NAMES), analysis=QUICK)
    counts = result.table.query("metric == 'rows' and slice == ''").set_index("class")["value"]
    assert counts[NAMES].tolist() == [truth[:, 0].sum(), truth[500:, 1].sum(), truth[:, 2].sum()]


def test_one_policy_file_holds_a_threshold_for_each_label(tmp_path):
    logits, truth = scored()
    cells = ["|".join(np.compress(row, NAMES)) or "none" for row in truth]
    table = pd.DataFrame(logits, columns=NAMES).add_prefix("logit_").assign(label=cells)
    table.to_csv(file := tmp_path / "xrays.csv", index=False)
    unflagged = run(
        "validate", file, "--require", "accuracy>=0.5", "--no-report", "--out", tmp_path / "plain"
    )
    assert unflagged.exit_code == 2 and "--multilabel" in unflagged.stderr
    flags = ("--multilabel", "--operate", "sensitivity>=0.9", "--no-report", "--out", tmp_path / "out")
    assert run("audit", file, *flags).exit_code == 0

    saved = ("--policy", tmp_path / "out" / "policy.json", "--no-report", "--out", tmp_path / "again")
    assert run("validate", file, *saved).exit_code == 0
    assert ra.Result.load(tmp_path / "again").multilabel
    (protocol := tmp_path / "saved.yaml").write_text(f"validation: {{policy: '{saved[1]}'}}")
    assert run("validate", file, "--protocol", protocol, *saved[2:]).exit_code == 0

    policy = ra.Policy.load(tmp_path / "out" / "policy.json")
    new_logits, new_truth = scored(seed=1, rows=20_000)
    decisions = policy.apply(ra.by_label(logits=new_logits, classes=NAMES))
    for at, name in enumerate(NAMES):
        assert np.mean(decisions[f"class_{name}"][new_truth[:, at]] == "yes") >= 0.9


def test_compare_names_the_model_that_wins_on_a_label():
    assert ra.compare(labelled(), labelled(skill=(3.0, 1.6, 3.0)), analysis=QUICK).better == "B"


def test_the_published_chest_x_ray_figures_come_out(shared, tmp_path):
    folder = shared / "predictions" / "cxr_nih14"
    flags = ("--multilabel", "--group", "patient", "--no-report", "--out", tmp_path)
    assert run("validate", folder / "predictions.csv", *flags).exit_code == 0
    published = pd.read_csv(folder / "expected.csv", index_col="label")["published_auroc"]
    found = aurocs(ra.Result.load(tmp_path), "predictions")
    assert len(found) == 14 and found.tolist() == pytest.approx(published[found.index].tolist(), abs=2e-6)


def test_a_label_with_two_positives_gets_no_pass(shared, tmp_path):
    table = pd.read_csv(shared / "predictions" / "cxr_nih14" / "predictions.csv")
    for view, rows in table.groupby("view"):
        rows.filter(regex="patient|Hernia|Edema").to_csv(tmp_path / f"{view}.csv", index=False)
    flags = ("--multilabel", "--group", "patient", "--require", "auroc>=0.7", "--out", tmp_path / "out")
    assert run("audit", tmp_path / "PA.csv", "--target", tmp_path / "AP.csv", *flags).exit_code == 1
    checks = ra.Result.load(tmp_path / "out").checks
    assert {check.class_: check.status for check in checks} == {"Edema": "pass", "Hernia": "inconclusive"}


def test_more_labels_than_the_limit_are_refused_before_any_is_built():
    with pytest.raises(ra.InputError, match="5,000 is past the limit of 1,000"):
        ra.by_label(logits=np.zeros((10, 5000)))


def test_of_many_labels_the_worst_are_measured_in_full_and_all_are_judged():
    rng = np.random.default_rng(0)
    truth = rng.random((600, 3)) < 0.3
    logits = rng.normal(size=(600, 3)) + truth * [4, 2, 0.5] - 1
    labels = ra.by_label(logits=logits, labels=truth, classes=["strict", "fair", "weak"])
    require = ["auroc>=0.5", "specificity[class=strict]>=0.99"]
    full, brief = (
        ra.validate(labels, require=require, analysis={"labels_in_full": most, "resamples": 100})
        for most in (3, 2)
    )
    curves = brief.table[brief.table["metric"].str.startswith("roc_specificity")]
    assert set(curves["class"]) == {"strict", "weak"}
    assert {"auroc", "sensitivity", "calibration_slope"} <= set(
        brief.table["metric"][brief.table["class"] == "fair"]
    )
    assert len(brief.table.merge(full.table)) == len(brief.table) < len(full.table)
    assert [(c.status, c.low) for c in brief.checks] == [(c.status, c.low) for c in full.checks]
    assert [note.numbers for note in brief.remarks if note.code == "labels_in_brief"] == [
        {"in_full": 2, "labels": 3}
    ]


def test_the_mean_auroc_is_of_all_labels_whichever_analyses_run():
    logits, truth = scored()
    analysis = QUICK | {"metrics": ["auroc[class=mass]"]}
    table = ra.validate(labelled(), analysis=analysis, analyses={"performance": False}).table
    assert table.query("metric == 'macro_auroc'")["value"].item() == pytest.approx(
        roc_auc_score(truth, logits)
    )


def test_a_repair_without_points_keeps_its_column_of_labels():
    unlabelled = ra.by_label(logits=scored(rows=100)[0], classes=NAMES)
    result = ra.validate(unlabelled, require="accuracy>=0.8", repair={}, analysis=QUICK)
    assert list(result.repair_table())[:2] == ["dataset", "label"]
