import json
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from filelock import FileLock

import reliaudit as ra
from reliaudit.data.labelsets import by_label
from reliaudit.monitoring import monitor
from reliaudit.monitoring.stream import Stream
from reliaudit.monitoring.times import as_times
from simulations.monitor import Days, delays, false_alarms

FOLLOW = ("--time", "when", "--require", "accuracy>=0.8")


def log(days=120, rows=40, bad=(60, 120), seed=0):
    """Synthetic days at 90% accuracy, and at 60% from day ``bad[0]`` up to ``bad[1]``."""
    rng, day = np.random.default_rng(seed), np.repeat(np.arange(days), rows)
    prob = rng.random(len(day)).round(6)
    right = rng.random(len(day)) < np.where((day >= bad[0]) & (day < bad[1]), 0.6, 0.9)
    return pd.DataFrame(
        {
            "id": [f"c{row}" for row in range(len(day))],
            "when": np.datetime64("2024-01-01") + day,
            "site": rng.choice(["north", "south"], len(day)),
            "prob": prob,
            "label": ((prob > 0.5) == right).astype(int),
        }
    )


def followed(table, require="accuracy>=0.8", groups=None, weights=None, **more):
    rows = ra.Predictions(
        probabilities=table["prob"],
        labels=table["label"],
        ids=table["id"],
        groups=groups,
        weights=weights,
        attributes=table[["site"]],
    )
    return monitor(rows, table["when"], require=require, **more)


def saved(folder="monitor"):
    return json.loads(Path(folder, "monitor.json").read_text())


def test_an_alarm_says_since_when_and_how_large_and_a_recovery_shows():
    table = log()
    (alarm,) = followed(table).alarms
    assert "2024-02-28" <= alarm.since[:10] <= "2024-03-03" < alarm.time[:10] < "2024-03-20"
    last = table.tail(28 * 40)
    assert alarm.value == pytest.approx(((last["prob"] > 0.5) == last["label"]).mean())
    assert alarm.low < 0.6 < alarm.high and alarm.recovered is None
    over = followed(log(200))
    assert over.headline == "RECOVERED" and "2024-05-01" < over.alarms[0].recovered < "2024-06-01"
    assert followed(log(bad=(0, 0))).headline == "NO ALARM" and followed(log(3)).headline == "TOO EARLY"


def test_classes_slices_and_bounded_means_are_followed():
    table = log(bad=(0, 0), rows=80)
    missed = (table["site"] == "south") & (table["when"] >= "2024-03-01") & (table["label"] == 1)
    table.loc[missed, "prob"] *= 0.5
    require = ["sensitivity[class=*, site=*]>=0.8", "expected_cost<=0.6", "brier<=1"]
    outcome = followed(table, require, policy={"cost": {"1": 5}, "threshold": 0.5})
    assert {alarm.requirement for alarm in outcome.alarms} == {
        "sensitivity[class=1, site=south]>=0.8",
        "expected_cost<=0.6",
    }
    with pytest.raises(ra.InputError, match="no rate or bounded mean"):
        followed(table, "auroc[class=1]>=0.8")
    assert [timeline.name for timeline in outcome.shown] == ["auroc", "ece"]


def test_one_bad_day_or_one_returning_group_is_no_alarm():
    table = log(bad=(0, 0))
    flood = pd.DataFrame({"when": table["when"][2000], "site": "north", "prob": [0.9] * 9000, "label": 0})
    assert not followed(pd.concat([table, flood.assign(id=range(9000))], ignore_index=True)).alarms
    returning = table.index % 40 < 20
    table.loc[returning, ["prob", "label"]] = [0.9, 0]
    grouped = followed(table, groups=np.where(returning, "one patient", table["id"]))
    assert followed(table).alarms and not grouped.alarms
    assert "leaves out 2,380 of 4,800 rows" in grouped.requirements[0].text


def test_labels_that_favour_flagged_cases_are_noticed_unless_weighted():
    table = log(rows=120, bad=(0, 0))
    table.loc[(table["prob"] < 0.5) & (table.index % 2 == 0), "label"] = 1
    chance = np.where(table["prob"] > 0.5, 1, 0.1)
    table["label"] = table["label"].where(np.random.default_rng(1).random(len(table)) < chance)
    outcome = followed(table, ["sensitivity[class=1]>=0.85", "precision[class=1]>=0.8"])
    assert [timeline.status for timeline in outcome.requirements] == ["biased labels", "quiet"]
    assert outcome.needs_attention and "no random sample" in outcome.summary()
    assert followed(table, "sensitivity[class=1]>=0.85", weights=1 / chance).headline == "ALARM"


def test_random_or_lagging_labels_are_not_called_biased():
    table = log(rows=100, bad=(0, 0))
    table.loc[table["when"] >= "2024-04-01", "prob"] **= 0.3  # and those are the days with fewer labels
    chance = np.where(table["when"] >= "2024-04-01", 0.1, 0.8)
    sparse = table.assign(label=table["label"].where(np.random.default_rng(1).random(len(table)) < chance))
    assert "sample" not in followed(sparse, "accuracy>=0.3").summary()
    lagging = table.assign(label=table["label"].where((table["when"] < "2024-04-25") | (table["prob"] > 0.8)))
    outcome = followed(lagging, "accuracy>=0.3")
    assert not outcome.needs_attention and "waits for more labels" in outcome.summary()


def test_without_labels_a_change_is_a_signal_and_no_alarm(drawn):
    policy = ra.audit(drawn(4000), analysis={"resamples": 100}).policy
    time = np.datetime64("2024-01-01") + np.arange(6000) // 50
    steady = drawn(6000, seed=1, labels=None)
    faded = steady.replace(logits=steady.scores * np.where(np.arange(6000) < 3000, 1, 0.4)[:, None])
    for reference in (None, drawn(seed=2)):
        how = {"policy": policy, "reference": reference, "require": "accuracy>=0.5"}
        assert not monitor(steady, time, **how).signals
        outcome = monitor(faded, time, **how)
        assert outcome.signals[0].time > "2024-03-01" and "Label some cases" in outcome.summary()
        assert not outcome.alarms and not outcome.needs_attention
    assert monitor(faded, time, policy=policy, require="defer_rate<=0.3").headline == "ALARM"


def test_each_label_of_several_is_followed():
    good, bad = log(bad=(0, 0)), log()
    tasks = by_label(
        probabilities=np.c_[good["prob"], bad["prob"]],
        labels=np.c_[good["label"], bad["label"]],
        classes=["a", "b"],
    )
    outcome = monitor(tasks, good["when"], require="sensitivity[class=*]>=0.8")
    assert [alarm.requirement for alarm in outcome.alarms] == ["sensitivity[class=b]>=0.8"]


@pytest.mark.parametrize("ids", [True, False])
def test_many_runs_give_what_one_would_and_a_repeat_counts_once(run, ids):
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


def test_two_sites_with_coarse_scores_and_no_ids_are_not_taken_for_repeats():
    stream = Stream()
    for seed, rows in enumerate((500, 20)):
        table = log(10, rows, seed=seed)
        assert not stream.add(
            {"": ra.Predictions(probabilities=table["prob"].round(1))}, as_times(table["when"])
        )


def test_late_labels_give_what_prompt_ones_would(run):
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


def test_the_repair_command_runs_and_a_known_recovery_exits_with_0(run):
    table = log(200, rows=15)
    for name, piece in {"a": table[:1500], "b": table[1500:2900], "c": table[2900:]}.items():
        piece.to_csv(f"{name}.csv", index=False)
    flags = (*FOLLOW, "--threshold", "0.5")
    command = next(
        line for line in run("monitor", "a.csv", *flags).stdout.splitlines() if "reliaudit repair" in line
    )
    assert run(*shlex.split(command)[1:], "--set", "analysis.resamples=100").exit_code in (0, 1)
    assert [run("monitor", file, *flags).exit_code for file in ("b.csv", "b.csv", "c.csv")] == [1, 1, 0]
    assert Path("monitor/report.html").read_text().count("<img") == 3


def test_a_failed_run_loses_nothing(run, monkeypatch):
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


def test_an_ambiguous_date_gets_a_message_unless_an_earlier_file_settled_it(run):
    table = log(43, rows=2)
    table["when"] = table["when"].dt.strftime("%d/%m/%Y")
    table[:62].to_csv("january.csv", index=False)
    table[62:].to_csv("february.csv", index=False)
    assert "01 February 2024 or 02 January 2024" in run("monitor", "february.csv", *FOLLOW).stderr
    run("monitor", "january.csv", *FOLLOW)
    assert "to 2024-02-12" in run("monitor", "february.csv", *FOLLOW).stdout
    assert as_times(["02/01/2024 10:00"], "%m/%d/%Y")[0] == np.datetime64("2024-02-01T10:00")


@pytest.mark.parametrize(
    ("name", "time", "limit", "policy", "window"),
    [
        ("hotel", "timestamp", 0.8, None, ("2016-11-01", "2017-02-01")),
        ("car_loan_synthetic", "timestamp", 0.93, {"threshold": 0.65}, ("2019-03-31", "2019-06-29")),
        ("mlb_stable", "date", 0.55, None, None),
    ],
)
def test_real_streams(shared, name, time, limit, policy, window):
    table = pd.read_csv(shared / "predictions" / f"stream_{name}" / "predictions.csv")
    rows = ra.Predictions(probabilities=table["prob"], labels=table["label"])
    alarms = monitor(rows, table[time], require=f"accuracy>={limit}", policy=policy).alarms
    assert [window[0] < alarm.time < window[1] for alarm in alarms] == ([True] if window else [])


@pytest.mark.parametrize("days", [Days(), Days(clumping=1), Days(limit=0.99), Days(rows=3)])
def test_years_at_the_limit_keep_the_promise(days):
    assert false_alarms(days, 1000) <= 0.05


def test_late_labels_keep_the_promise_and_a_drop_is_found():
    assert false_alarms(Days(delay=14), 60) <= 0.05
    assert np.median(delays(Days(), 0.05, 100)["monitor"]) < 45
