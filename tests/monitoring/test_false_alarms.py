import numpy as np
import pandas as pd
import pytest

import reliaudit as ra
from simulations.monitor import Days, delays, false_alarms, past_the_bar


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
    alarms = ra.monitor(rows, table[time], require=f"accuracy>={limit}", policy=policy).alarms
    assert [window[0] < alarm.time < window[1] for alarm in alarms] == ([True] if window else [])


@pytest.mark.parametrize("days", [Days(), Days(clumping=1), Days(limit=0.99), Days(rows=3)])
def test_years_at_the_limit_keep_the_promise(days):
    assert false_alarms(days, 1000) <= 0.05


def test_late_labels_keep_the_promise_and_a_drop_is_found():
    assert false_alarms(Days(delay=14), 60) <= 0.05
    assert np.median(delays(Days(), 0.05, 100)["monitor"]) < 45


def test_the_simulation_alarms_on_the_day_that_the_monitor_does():
    days, rng = Days(rows=30), np.random.default_rng(0)
    rights, counts = days.draw(np.r_[np.full(50, 0.85), np.full(150, 0.77)], 5, rng)
    for right, rows, past in zip(rights, counts, past_the_bar(days, rights, counts), strict=True):
        labels = np.concatenate([np.arange(count) < hits for hits, count in zip(right, rows, strict=True)])
        dates = np.datetime64("2024-01-01") + np.arange(200)
        stream = ra.Predictions(probabilities=np.full(len(labels), 0.9), labels=labels)
        alarm = ra.monitor(stream, dates.repeat(rows), require="accuracy>=0.85").alarms[0]
        assert alarm.time[:10] == str(dates[past.argmax()])


def test_requirements_share_the_chance_of_a_false_alarm(log, followed):
    several = followed(log(), ["accuracy>=0.8", *(f"brier<=0.{digit}" for digit in range(1, 10))])
    (alarm,) = several.requirements[0].alarms
    assert followed(log()).alarms[0].time < alarm.time == followed(log(), false_alarm=0.005).alarms[0].time
