import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import reliaudit as ra
from reliaudit.io import read_predictions

QUICK = (
    "--group",
    "patient",
    "--budgets",
    "50",
    "--set",
    "repair.draws=5",
    "--set",
    "analysis.resamples=100",
)


def percents(output, title, row):
    """Read a row's figures, without their ranges, from the first table after a title."""
    line = re.search(rf"^{re.escape(row)} .*", output[output.index(title) :], re.MULTILINE)[0]
    return [float(figure) for figure in re.findall(r"([\d.]+)%", line)]


@pytest.fixture
def on_phones(command, shared):
    """Repair a real model, apply the saved policy, and give the held-out rows with their decisions."""

    def run(*flags, model="skin_resnet18"):
        source, phone = sorted((shared / "predictions" / model).glob("[ds]*"))
        roles = ("--group", "case", "--domain", "clinic", "--partition", "partition")
        done = command("repair", source, "--target", phone, *roles, *flags, "--no-report", "--out", "out")
        assert command("apply", "out/policy.json", phone, "--out", "decisions.csv").exit_code == 0
        rows, (summary,) = read_predictions(phone, group="case"), ra.Result.load("out/audit").repairs
        table = pd.read_csv("decisions.csv").assign(label=rows.label_names)
        return done, table[rows.known & ~np.isin(rows.groups, sum(summary.fitting_groups.values(), ()))]

    return run


def test_real_repair_keeps_the_melanomas_and_restores_coverage(on_phones):
    done, held_out = on_phones()
    assert done.exit_code == 0
    assert percents(done.stdout, "Temperature plus bias", "no repair")[0] == pytest.approx(51, abs=1)
    assert percents(done.stdout, "Temperature plus bias", "100")[0] == pytest.approx(62, abs=1)
    assert re.search("Passed over: .* sensitivity of MEL", " ".join(done.stdout.split()))
    assert np.mean(held_out.query("label == 'MEL'")["class"] == "MEL") >= 0.2
    covered = held_out.query("label == 'BCC'")["set"].str.contains("BCC").mean()
    assert covered > 0.87 and f"to {covered:.1%}" in " ".join(done.stdout.split())
    assert json.loads(Path("out/policy.json").read_text())["fitted_on"] == "target:smartphone"


def test_real_repair_lowers_the_cost(on_phones):
    done, held_out = on_phones("--cost", "MEL=20")
    cost = np.mean((held_out["class"] != held_out["label"]) * np.where(held_out["label"] == "MEL", 20, 1))
    assert cost < 0.9 and f"to {cost:.3f}" in " ".join(done.stdout.split())


def test_real_repair_saves_no_certificate_of_the_source(on_phones):
    done, held_out = on_phones("--certify", "0.05")
    assert done.exit_code == 1 and "The gate accepts nothing" in " ".join(done.stdout.split())
    assert "accept" not in set(held_out["action"])


def test_real_features_let_a_head_pass(on_phones):
    done, held_out = on_phones("--require", "accuracy>=0.72", model="skin_features")
    accuracy = np.mean(held_out["class"] == held_out["label"])
    assert done.exit_code == 0 and accuracy > 0.72 and f"to {accuracy:.1%}" in " ".join(done.stdout.split())
    curve = (
        pd.read_csv("out/repair.csv").query("fix == 'head' and labels == 100").set_index("metric")["value"]
    )
    assert curve["accuracy"] >= 0.78 and curve["macro_f1"] >= 0.66


def test_real_thin_study_is_too_few(command, shared):
    folder = shared / "predictions" / "melanoma_dkfz"
    done = command(
        "repair",
        folder / "val.csv",
        "--target",
        folder / "holdout.csv",
        "--require",
        "accuracy>=0.8",
        *QUICK[4:],
    )
    assert done.exit_code == 1
    assert re.search(r"too few to tell.* \d+ more", " ".join(done.stdout.split()))


def test_exit_codes_and_files(command, written, source, target, alike, tmp_path):
    files = (written("source.csv", source), "--target", written("phone.csv", target), "--out", "out", *QUICK)
    passed = command(
        "repair", *files, "--target", written("clinic.csv", alike), "--require", "accuracy>=0.58"
    )
    assert passed.exit_code == 0
    fitted_on = {
        path.parent.name: json.loads(path.read_text())["fitted_on"]
        for path in [*tmp_path.glob("out/policies/*/policy.json"), tmp_path / "out/audit/policy.json"]
    }
    assert fitted_on == {"phone": "target:phone", "clinic": "source", "audit": "source"}
    assert set(pd.read_csv("out/repair.csv")["dataset"]) == {"phone", "clinic"}

    failed = command("repair", *files, "--require", "accuracy>=0.9")
    assert failed.exit_code == 1
    assert "No policy is recommended for phone" in failed.stdout
    assert not [*tmp_path.glob("out/policy.json"), *tmp_path.glob("out/policies/*/policy.json")]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ((), "--target"),
        (("--target", "b.csv", "--budgets", "many"), "budgets"),
        (("--target", "b.csv"), "a.csv"),
    ],
)
def test_bad_input(command, flags, message):
    done = command("repair", "a.csv", *flags)
    assert done.exit_code == 2
    assert message in done.stderr
