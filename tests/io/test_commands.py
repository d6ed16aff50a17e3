"""`inspect` and `apply`, and the column flags."""

import io
import json

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import reliaudit as ra
from reliaudit.cli.columns import Columns
from reliaudit.cli.main import app
from reliaudit.io import read_predictions


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def inspected(*arguments):
    result = run("inspect", *arguments, "--json")
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout, parse_constant=pytest.fail)


def test_both_meanings_of_binary_ece_are_named(write):
    path = write("prob,label\n0.2,0\n0.2,0\n0.8,0\n0.8,1\n")
    found = inspected(path, "--bins", 10)
    assert (found["rows"], found["classes"]) == (4, ["0", "1"])
    assert (found["metrics"]["ece"], found["metrics"]["ece_positive"]) == pytest.approx((0.05, 0.25))
    shown = run("inspect", path, "--bins", 10).stdout
    assert "top-label" in shown
    assert "Labels: column 'label'" in shown


def test_missing_metrics_are_null_with_a_reason(write):
    found = inspected(write("prob\n0.25\n0.75\n"))
    assert found["metrics"]["accuracy"] is None
    assert "needs labels" in found["reasons"]["accuracy"]
    assert found["metrics"]["mean_confidence"] == 0.75


def test_names_are_neither_markup_nor_terminal_codes(write):
    shown = run("inspect", write("prob_[/b],prob_[red]:dog:,label\n0.5,0.5,[/b]\n0.5,0.5,\x1b[2J\n")).stdout
    assert "[/b], [red]:dog:" in shown
    assert "\x1b" not in shown


def test_bad_input_exits_with_2(write):
    result = run("inspect", write("prob\n0.5\n"), "--kind", "odds")
    assert result.exit_code == 2
    assert "'logits', 'probabilities' or 'percentages'" in result.stderr


def test_each_file_has_its_own_labels_file():
    columns = Columns(labels_file=["a.csv", "-", "c.csv"], by=["sex,age", "site"])
    assert [columns.options(at).labels_file for at in range(4)] == ["a.csv", None, "c.csv", None]
    assert [Columns(sheet=["a", "b"]).options(at).sheet for at in range(3)] == ["a", "b", "b"]
    assert columns.options().by == ("sex", "age", "site")


@pytest.fixture(scope="module")
def deployed(tmp_path_factory):
    """A saved policy, the file that it was fitted on, and its decisions on that file."""
    folder, rng = tmp_path_factory.mktemp("deployed"), np.random.default_rng(0)
    labels = rng.integers(3, size=400)
    logits = rng.normal(size=(400, 3)) + 2 * np.eye(3)[labels]
    frame = pd.DataFrame(logits, columns=["logit_cat", "logit_dog", "logit_fox"])
    frame.assign(label=labels, id=[f"{row:04}" for row in range(400)]).to_csv(folder / "all.csv", index=False)
    source = read_predictions(folder / "all.csv")
    policy = ra.audit(source, analysis={"resamples": 100, "balanced_resamples": 0}).policy
    policy.save(folder / "policy.json")
    return folder / "policy.json", pd.read_csv(folder / "all.csv", dtype=str), policy.apply(source)


def decisions_in(text):
    return pd.read_csv(io.StringIO(text), dtype=str, keep_default_na=False)


@pytest.mark.parametrize("rows", [slice(None), slice(7, 8)])
def test_apply_gives_the_policys_decisions_exactly(deployed, write, rows):
    policy, frame, expected = deployed
    shuffled = frame[rows][["logit_fox", "id", "logit_cat", "logit_dog", "label"]]
    result = run("apply", policy, write(shuffled.to_csv(index=False)), "--group", "patient")
    assert decisions_in(result.stdout).astype(expected.dtypes).to_dict("list") == expected[rows].to_dict(
        "list"
    )
    assert "Scores: logits" in result.stderr


def test_apply_overwrites_nothing(deployed, write):
    policy, frame, _ = deployed
    new, out = write(frame[:5].to_csv(index=False)), write("mine", "out.csv")
    assert run("apply", policy, new, "--out", out).exit_code == 2
    assert out.read_text() == "mine"
    out.unlink()
    assert run("apply", policy, new, "--out", out).exit_code == 0
    assert len(decisions_in(out.read_text())) == 5


def test_apply_writes_no_formulas(deployed, write):
    result = run("apply", deployed[0], write("id,logit_cat,logit_dog,logit_fox\n=1+1,1.5,0,0\n"))
    assert decisions_in(result.stdout)["id"].tolist() == ["'=1+1"]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("1.5,-2.5,0.5\n", "--classes 'cat,dog,fox'"),
        ("logit_cat,logit_dog,logit_owl\n1.5,-2.5,0.5\n", "matched by name"),
        ("logit_cat,logit_dog\n1.5,-2.5\n", "matched by name"),
        ("prob_cat,prob_dog,prob_fox\n0.5,0.25,0.25\n", "fitted on logits, but these are probabilities"),
    ],
)
def test_apply_refuses_other_classes_or_another_kind(deployed, write, text, words):
    result = run("apply", deployed[0], write(text))
    assert (result.exit_code, result.stdout) == (2, "")
    assert words in result.stderr


def test_dropped_rows_leave_the_others_traceable(deployed, write):
    path = write("logit_cat,logit_dog,logit_fox\nNA,NA,NA\n1.5,0,0\n")
    assert decisions_in(run("apply", deployed[0], path, "--drop-unscored").stdout)["line"].tolist() == ["3"]


ISIC = {"accuracy": 0.7435, "nll": 0.7495, "ece": 0.0157}
DKFZ = ("--label", "pathoPanel", "--classes", "invasive melanoma,non-invasive melanoma,nevus")
PUBLISHED = {
    "cifar10_resnet50/test.npz": ((), {"accuracy": 0.95, "ece": 0.0182}),
    "cifar100_resnet50/test.npz": ((), {"accuracy": 0.7661, "ece": 0.0652}),
    "swin_ood/cifar10_vs_cifar100.npz": ((), {"ood_auroc": 0.968904}),
    "medmnist/pathmnist_resnet50.npz": ((), {"ece": 0.0717}),
    "medmnist/pneumoniamnist_resnet50.npz": ((), {"ece": 0.0767}),
    "isic2019/predictions.csv": ((), ISIC | {"ood_auroc": 0.6535}),
    "melanoma_dkfz/holdout.csv": ((), {"accuracy": 0.8333, "macro_auroc": 0.9225}),
    "census/2015.csv": (("--label", "employed"), {"accuracy": 0.8272}),
    "census/2018.csv": (("--label", "employed"), {"accuracy": 0.8282}),
    "mmlu_llama13b/predictions.csv": ((), {"accuracy": 0.4210, "ece": 0.0338}),
    "wild/isic2019_submission.csv": (
        (
            "--scores",
            "MEL,NV,BCC,AK,BKL,DF,VASC,SCC",
            "--labels-file",
            "wild/isic2019_groundtruth_onehot.csv",
        ),
        ISIC | {"ood_auroc": 0.6535},
    ),
    "wild/dkfz_stringified_lists.csv": (("--scores", "darker_majority", *DKFZ), {"accuracy": 0.8167}),
    "wild/dkfz_histo_logits_label_in_col3.csv": ((), {"accuracy": 0.7556}),
    "wild/imagenet_senet154_top1_only.csv": (
        ("--bins", 20),
        {"accuracy": 0.8122, "ece": 0.0514, "nll": None},
    ),
    "wild/solar_flares_na_rounded.csv": (
        ("--scores", "NOAA", "--label", "rlz.C1"),
        {"accuracy": 0.8276, "ece": 0.0345},
    ),
    "wild/ham_unnamed_index_binary.csv": ((), {"accuracy": None}),
    "wild/cartography_logits.jsonl": ((), {"nll": 0.0409}),
    "wild/netcal_lenet5_cifar10.npz": ((), {"accuracy": 0.5308, "ece": 0.1079}),
}


@pytest.mark.parametrize("name", PUBLISHED)
def test_real_files_give_their_known_figures(shared, monkeypatch, name):
    monkeypatch.chdir(shared / "predictions")
    flags, expected = PUBLISHED[name]
    metrics = inspected(name, *flags)["metrics"]
    assert {metric: metrics[metric] for metric in expected} == pytest.approx(expected, abs=5.1e-5)


def test_a_real_target_without_the_sources_columns(shared):
    files = [shared / "predictions/skin_resnet18" / name for name in ("dermoscopy.csv", "smartphone.csv")]
    readings = Columns(group="case", domain="clinic", partition="partition").read(files, show=False)
    assert [list(reading.predictions.attributes) for reading in readings] == [
        ["sex", "age", "site"],
        ["sex", "age", "site", "skin_type"],
    ]
    assert not any(reading.predictions.notes for reading in readings)
