import json
import re

import numpy as np
import pandas as pd
import pytest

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


def test_real_skin_shift(command, shared, tmp_path):
    folder = shared / "predictions" / "skin_resnet18"
    flags = ("--group", "case", "--domain", "clinic", "--partition", "partition")
    done = command("repair", folder / "dermoscopy.csv", "--target", folder / "smartphone.csv", *flags)
    assert done.exit_code == 0
    assert percents(done.stdout, "Temperature plus bias", "no repair")[0] == pytest.approx(51, abs=1)
    assert percents(done.stdout, "Temperature plus bias", "100")[0] == pytest.approx(62, abs=1)
    assert percents(done.stdout, "Coverage, BCC", "no repair")[1] == pytest.approx(81, abs=1)
    assert percents(done.stdout, "Coverage, BCC", "100+200")[1] == pytest.approx(90, abs=2)
    assert "sensitivity of MEL" in " ".join(done.stdout.split())  # what the gain in accuracy costs

    policy = tmp_path / "reliaudit-repair" / "policy.json"
    assert json.loads(policy.read_text())["fitted_on"] == "target:smartphone"
    assert command("apply", policy, folder / "smartphone.csv", "--out", "decisions.csv").exit_code == 0
    labels, decisions = pd.read_csv(folder / "smartphone.csv")["label"], pd.read_csv("decisions.csv")
    assert np.mean((decisions["class"] == labels)[~labels.isin(["ACK", "SCC"])]) > 0.59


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
