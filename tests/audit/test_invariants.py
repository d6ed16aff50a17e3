"""What must hold of a whole audit, however odd its input."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import reliaudit as ra

QUICK = {"resamples": 100, "balanced_resamples": 50}
pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def assert_sound(table):
    missing = table["value"].isna()
    assert (table["note"][missing] != "").all(), table[missing & (table["note"] == "")]
    assert np.isfinite(table["value"][~missing]).all()
    assert not (table["low"] > table["high"]).any()
    assert not table.duplicated(["dataset", "stage", "slice", "class", "metric"]).any()


@settings(max_examples=30)
@given(
    seed=st.integers(0, 1000),
    classes=st.integers(2, 5),
    rows=st.sampled_from([12, 120]),
    target_rows=st.sampled_from([1, 2, 40]),
    scale=st.sampled_from([0, 1, 1e4]),
    dtype=st.sampled_from([np.float16, np.float32, np.float64]),
    kind=st.sampled_from(["logits", "probabilities", "top1"]),
    one_class=st.booleans(),
    target_labels=st.sampled_from(["kept", None, "other"]),
)
def test_every_figure_is_a_number_or_has_a_reason(
    drawn, seed, classes, rows, target_rows, scale, dtype, kind, one_class, target_labels
):
    def make(count):
        base = drawn(count, classes, seed=seed + count, attributes={"sex": np.arange(count) % 2})
        base = base.replace(logits=(np.round(base.scores).clip(-5, 5) * scale).astype(dtype))
        base = base.replace(labels=np.zeros(count)) if one_class else base
        if kind == "top1":
            return base.replace(confidence=base.probabilities.max(axis=1), predicted=base.predicted)
        return base if kind == "logits" else base.replace(probabilities=base.probabilities.astype(dtype))

    target = make(target_rows)
    target = target if target_labels == "kept" else target.replace(labels=[target_labels] * target_rows)
    result = ra.audit(make(rows), {"t": target}, analysis=QUICK, require="accuracy>=0.2")
    assert_sound(result.table)
    assert target_labels == "kept" or result.verdict == "inconclusive"


@settings(max_examples=3)
@given(seed=st.integers(0, 1000), grouped=st.booleans())
def test_row_order_changes_no_figure_or_interval(drawn, seed, grouped):
    rng = np.random.default_rng(seed)
    source, target = (
        drawn(n, seed=seed + n, groups=rng.integers(n // 2, size=n) + n if grouped else None)
        for n in (600, 150)
    )
    plain = ra.audit(source, {"t": target}, analysis=QUICK).table
    shuffled = ra.audit(
        source.subset(rng.permutation(600)), {"t": target.subset(rng.permutation(150))}, analysis=QUICK
    )
    pd.testing.assert_frame_equal(shuffled.table, plain, atol=1e-6)


@settings(max_examples=3)
@given(seed=st.integers(0, 1000), order=st.permutations(range(3)))
def test_class_order_and_names_change_no_figure(drawn, seed, order):
    source = drawn(
        600, seed=seed, ids=range(600), partitions=["calibration", "conformal", "threshold", "test"] * 150
    )
    names = np.array(["pear", "apple", "fig"])
    renamed = source.replace(
        logits=source.scores[:, order], classes=names[order], labels=names[source.labels]
    )
    tables = [ra.audit(rows, analysis={**QUICK, "balanced_resamples": 0}).table for rows in (source, renamed)]
    overall = (t[(t["class"] == "") & ~t["metric"].str.contains("confusion")] for t in tables)
    first, second = (t.drop(columns="note").reset_index(drop=True) for t in overall)  # notes name classes
    pd.testing.assert_frame_equal(first, second, atol=1e-5)
