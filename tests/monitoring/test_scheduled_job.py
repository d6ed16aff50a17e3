import json
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from filelock import FileLock

import reliaudit as ra
from reliaudit.monitoring.stream import Stream
from reliaudit.monitoring.times import as_times

FOLLOW = ("--time", "when", "--require", "accuracy>=0.8")
QUICKLY = ("--no-report", "--budgets", "100", "--set", "analysis.resamples=100")


def saved(folder="monitor"):
    return json.loads(Path(folder, "monitor.json").read_text())


def repair_in(result):
    (command,) = (line for line in result.stdout.splitlines() if "reliaudit repair" in line)
    return shlex.split(command)[1:]


@pytest.mark.parametrize("ids", [True, False])
def test_many_runs_give_what_one_would_and_a_repeat_counts_once(run, ids, log):
    table = log().drop(columns=[] if ids else "id").round({"prob": 2})
    pieces = {
        "all": table,
        "a": table[:2010],
        "b": table[2010:3333],
        "grown": table[2010:4000],
        "c": table[3600:],
    }
    for name, piece in pieces.items():
        piece.to_csv(f"{name}.csv", index=False)
    assert run("monitor", "all.csv", *FOLLOW, "--out", "once").exit_code == 1
    runs = [["a.csv"], ["b.csv", "a.csv"], ["c.csv", "grown.csv"]]
    assert [run("monitor", *files, *FOLLOW).exit_code for files in runs] == [0, 1, 1]
    assert json.dumps(saved()).replace("monitor/", "once/") == json.dumps(saved("once"))


def test_two_sites_with_coarse_scores_and_no_ids_are_not_taken_for_repeats(log):
    stream = Stream()
    for seed, rows in enumerate((500, 20)):
        table = log(10, rows, seed=seed)
        assert not stream.add(
            {"": ra.Predictions(probabilities=table["prob"].round(1))}, as_times(table["when"])
        )


def test_late_labels_give_what_prompt_ones_would(run, log, followed):
    table = log()
    table.to_csv("all.csv", index=False)
    table.drop(columns="label").to_csv("scores.csv", index=False)
    for name, piece in {"early": table[:2000], "late": table[2000:]}.items():
        piece[["id", "label"]].sample(frac=1, random_state=0).to_csv(f"{name}.csv", index=False)
    run("monitor", "all.csv", *FOLLOW, "--out", "once")
    assert "TOO EARLY" in run("monitor", "scores.csv", *FOLLOW).stdout
    assert run("monitor", *FOLLOW, "--labels-file", "late.csv", "--labels-file", "early.csv").exit_code == 1
    assert run("monitor", "scores.csv", *FOLLOW).exit_code == 1
    assert saved()["requirements"] == saved("once")["requirements"]
    in_python = followed(table.assign(label=None), labels=table.set_index("id")["label"])
    assert in_python.alarms[0].time == saved()["alarms"][0]["time"]


def test_the_repair_command_runs_and_a_known_recovery_exits_with_0(run, log):
    table = log(200, rows=15)
    for name, piece in {"a": table[:1500], "b": table[1500:2900], "c": table[2900:]}.items():
        piece.to_csv(f"{name}.csv", index=False)
    flags = (*FOLLOW, "--threshold", "0.5")
    assert run(*repair_in(run("monitor", "a.csv", *flags)), *QUICKLY).exit_code == 1
    assert Path("reliaudit-repair/repair.csv").exists()
    assert [run("monitor", file, *flags).exit_code for file in ("b.csv", "b.csv", "c.csv")] == [1, 1, 0]


def test_a_failed_run_loses_nothing(run, monkeypatch, log):
    table = log(20)
    table[:400].to_csv("a.csv", index=False)
    table[400:].to_csv("b.csv", index=False)
    table[400:].assign(when=["soon", *table["when"][401:]]).to_csv("faulty.csv", index=False)
    run("monitor", "a.csv", *FOLLOW)
    state = Path("monitor/state.parquet").read_bytes()
    assert "faulty.csv, line 2: 'soon' is no time" in run("monitor", "faulty.csv", *FOLLOW).stderr
    assert "another policy or rule" in run("monitor", "b.csv", *FOLLOW, "--threshold", "0.3").stderr
    with FileLock("monitor/.reliaudit/lock"):
        assert "Another run" in run("monitor", "b.csv", *FOLLOW).stderr

    def killed(table, path):
        path.write_bytes(b"half")
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr("pyarrow.parquet.write_table", killed)
        assert run("monitor", "b.csv", *FOLLOW).exit_code == 3
    assert Path("monitor/state.parquet").read_bytes() == state
    Path("monitor/state.parquet").rename("moved")
    assert "not overwritten" in run("monitor", "b.csv", *FOLLOW).stderr


@pytest.mark.parametrize(
    "text",
    [
        "2024-03-31T16:05:00+02:00",
        "2024/3/31 14:05",
        "31.03.24 14:05",
        "3/31/2024 2:05 PM",
        "31/03/2024, 14:05:00",
        "31 Mar 2024 14:05",
        "20240331140500",
        "1711893900",
        1711893900000,
        45382 + 845 / 1440,
        pd.Timestamp("2024-03-31 14:05"),
    ],
)
def test_times_are_read_as_people_save_them(text):
    assert as_times([text])[0] == np.datetime64("2024-03-31T14:05")


def test_an_ambiguous_date_gets_a_message_unless_an_earlier_file_settled_it(run, log):
    table = log(43, rows=2)
    table["when"] = table["when"].dt.strftime("%d/%m/%Y")
    table[:62].to_csv("january.csv", index=False)
    table[62:].to_csv("february.csv", index=False)
    assert "01 February 2024 or 02 January 2024" in run("monitor", "february.csv", *FOLLOW).stderr
    run("monitor", "january.csv", *FOLLOW)
    assert "to 2024-02-12" in run("monitor", "february.csv", *FOLLOW).stdout
    assert as_times(["02/01/2024 10:00"], "%m/%d/%Y")[0] == np.datetime64("2024-02-01T10:00")


def test_the_repair_command_keeps_what_a_saved_policy_promises(run, log):
    good, table = log(bad=(0, 0), seed=1), log(90, rows=15)
    gate = {"name": "certified", "max_error": 0.2}
    settings = {"operate": "sensitivity>=0.85", "alpha": 0.2, "gate": gate, "triage": {"1": "urgent"}}
    source = ra.Predictions(probabilities=good["prob"], labels=good["label"])
    ra.audit(source, policy=settings, analysis={"resamples": 100}).policy.save("policy.json")
    table.to_csv("a.csv", index=False)
    flags = ("--time", "when", "--policy", "policy.json", "--require", "sensitivity[class=1]>=0.85")
    assert run(*repair_in(run("monitor", "a.csv", *flags)), *QUICKLY).exit_code in (0, 1)
    again = ra.Policy.load("reliaudit-repair/audit/policy.json")
    assert (again.rule.component.aims, again.conformal.settings["alpha"]) == ({"sensitivity": 0.85}, 0.2)
    assert (again.gate.settings["max_error"], again.triage) == (0.2, {"1": "urgent"})


def test_one_label_of_several_gets_late_labels_and_a_repair_command_that_runs(run, log):
    good, bad = log(100, 20, bad=(0, 0), seed=1), log(100, 20, bad=(50, 100))
    good[["id", "when"]].assign(prob_mass=good["prob"], prob_edema=bad["prob"]).to_csv("a.csv", index=False)
    good[["id"]].assign(label_mass=good["label"], label_edema=bad["label"]).to_csv("late.csv", index=False)
    flags = ("--time", "when", "--multilabel", "--threshold", "0.5", "--require", "sensitivity[class=*]>=0.8")
    assert run("monitor", "a.csv", *flags).exit_code == 0
    command = repair_in(run("monitor", "--labels-file", "late.csv", *flags))
    assert [alarm["requirement"] for alarm in saved()["alarms"]] == ["sensitivity[class=edema]>=0.8"]
    assert run(*command, *QUICKLY).exit_code in (0, 1) and Path("reliaudit-repair/repair.csv").exists()


def test_a_file_from_one_site_counts_for_that_site(run, log):
    table, flags = log(), ("--time", "when", "--require", "accuracy[site=*]>=0.8")
    table.to_csv("all.csv", index=False)
    run("monitor", "all.csv", *flags, "--out", "once")
    for site, rows in table.groupby("site"):
        rows.to_csv(f"{site}.csv", index=False)
        run("monitor", f"{site}.csv", *flags)
    assert len(saved()["alarms"]) == 2 and saved()["requirements"] == saved("once")["requirements"]
    table.drop(columns="site").to_csv("bare.csv", index=False)
    assert "bare.csv has no column 'site'" in run("monitor", "bare.csv", *flags).stderr


def test_an_export_with_no_rows_changes_nothing(run, log):
    log(20).to_csv("a.csv", index=False)
    log(20)[:0].to_csv("holiday.csv", index=False)
    run("monitor", "a.csv", *FOLLOW)
    before = saved()
    assert run("monitor", "holiday.csv", "--labels-file", "holiday.csv", *FOLLOW).exit_code == 0
    assert saved() == before


def test_other_cases_under_the_same_ids_are_refused(run, log):
    for seed in (0, 1):
        log(5, seed=seed).to_csv(f"{seed}.csv", index=False)
    assert "with other scores" in run("monitor", "0.csv", "1.csv", *FOLLOW).stderr


def test_late_labels_that_name_no_class_are_refused(run, log, followed):
    table = log(10)
    table.drop(columns="label").to_csv("a.csv", index=False)
    table[["id"]].assign(label=table["label"].map({0: "well", 1: "ill"})).to_csv("late.csv", index=False)
    command = ("monitor", "a.csv", "--labels-file", "late.csv", *FOLLOW)
    assert "None of the labels" in run(*command).stderr
    assert "NO ALARM" in run(*command, "--classes", "well,ill").stdout
    with pytest.warns(UserWarning, match="no prediction has: 1 label"):
        followed(table, labels={"c1": 1, "stranger": 0})


def test_late_labels_bring_their_weights(run, log):
    table = log(rows=100)
    chance = np.where(table["prob"] > 0.5, 1, 0.3)
    table.drop(columns="label").to_csv("a.csv", index=False)
    asked = table.assign(w=1 / chance)[np.random.default_rng(1).random(len(table)) < chance]
    asked[["id", "label", "w"]].to_csv("late.csv", index=False)
    command = ("monitor", "a.csv", "--labels-file", "late.csv", *FOLLOW)
    assert "CANNOT TELL" in run(*command, "--out", "unweighted").stdout
    run(*command, "--weight", "w")
    last = asked[asked["when"] >= "2024-04-02"]
    expected = np.average((last["prob"] > 0.5) == last["label"], weights=last["w"])
    assert saved()["alarms"][0]["value"] == pytest.approx(expected)


def test_a_protocol_gives_the_rule_too(run, log):
    log().to_csv("a.csv", index=False)
    protocol = "monitor: {time: when, period: week}\nrequire: [accuracy>=0.8]\npolicy: {threshold: 0.2}\n"
    Path("protocol.yaml").write_text(protocol)
    run("monitor", "a.csv", "--protocol", "protocol.yaml")
    run("monitor", "a.csv", *FOLLOW, "--period", "week", "--threshold", "0.2", "--out", "flags")
    assert "at 0.2" in saved()["model"] and saved()["requirements"] == saved("flags")["requirements"]


@pytest.mark.parametrize("file", ["state.parquet", "monitor.json"])
def test_a_process_that_dies_before_it_replaces_a_file_loses_nothing(run, file, log):
    table = log(90)
    for name, piece in {"all": table, "a": table[:2000], "b": table[2000:]}.items():
        piece.to_csv(f"{name}.csv", index=False)
    run("monitor", "all.csv", *FOLLOW, "--out", "once")
    run("monitor", "a.csv", *FOLLOW)
    script = (
        "import os, sys; from reliaudit.cli.main import main\n"
        f"sys.addaudithook(lambda event, given: event == 'os.rename' and str(given[1]).endswith({file!r})"
        " and os._exit(9))\nmain()"
    )
    assert subprocess.run([sys.executable, "-c", script, "monitor", "b.csv", *FOLLOW]).returncode == 9
    assert run("monitor", "b.csv", *FOLLOW).exit_code == 1
    assert json.dumps(saved()).replace("monitor/", "once/") == json.dumps(saved("once"))
