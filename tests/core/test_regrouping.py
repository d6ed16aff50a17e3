"""Merged classes, aggregated rows, and one task for each label."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax

import reliaudit as ra
from reliaudit.data.labelsets import by_label
from reliaudit.data.merging import refuse_absent

CLASSES = ["BCC", "BKL", "MEL", "NEV"]
MALIGNANT = {"benign": ["NEV", "bkl"], "malignant": ["BCC", "MEL", "SCC", "absent"]}
LOGITS = np.random.default_rng(0).normal(size=(6, 4)) * 3
PROBS = softmax(LOGITS, axis=1)
KINDS = [{"logits": LOGITS}, {"probabilities": PROBS}]


@pytest.mark.parametrize("scores", KINDS)
def test_merged_probabilities_add_and_labels_follow(scores):
    labels, (values,) = ["BCC", "SCC", "NEV", "ACK", None, "MEL"], scores.values()
    cases = ra.Predictions(
        **scores, classes=CLASSES, labels=labels, predicted=[0, 1, 2, 3, 0, 1], passes=values[:, None]
    )
    merged = cases.merged(MALIGNANT)
    assert merged.classes == ("benign", "malignant")
    assert merged.probabilities[:, 1] == pytest.approx(PROBS[:, 0] + PROBS[:, 2])
    assert merged.labels.tolist() == [1, 1, 0, -2, -1, 1]
    assert merged.answers.tolist() == [1, 0, 1, 0, 1, 0]
    assert np.array_equal(merged.passes[:, 0], merged.scores)
    assert np.array_equal(merged.merged(MALIGNANT).scores, merged.scores)
    with pytest.raises(ra.InputError, match="'absent'"):
        refuse_absent(MALIGNANT, [cases])


def test_joining_a_spelling_does_not_change_the_positive_class():
    cases = ra.Predictions(
        logits=[1, 2, 3], classes=["benign", "malignant"], labels=["bénin", "benign", None]
    )
    merged = cases.merged({"benign": "bénin"})
    assert merged.classes == cases.classes and merged.labels.tolist() == [0, 0, -1]


@pytest.mark.parametrize(
    ("merges", "cause"), [({"all": CLASSES}, "only one class"), ({"a": ["MEL"], "b": ["mel"]}, "both")]
)
def test_impossible_merges_are_refused(merges, cause):
    with pytest.raises(ra.InputError, match=cause):
        ra.Predictions(logits=LOGITS, classes=CLASSES).merged(merges)


@pytest.mark.parametrize("scores", KINDS)
@pytest.mark.parametrize("how", ["mean", "max"])
def test_aggregated_rows_match_pandas(scores, how):
    facts = {
        "labels": [1, 0, None, 0, 2, 3],
        "attributes": {"age": [5, 6, 5, 7, 1, 2]},
        "ids": list("uvwxyz"),
    }
    joined = ra.Predictions(**scores, **facts, groups=["b", "a", "b", "a", None, None]).aggregated(how)
    expected = pd.DataFrame(PROBS).groupby(list("babayz"), sort=False).agg(how).to_numpy()
    assert joined.probabilities == pytest.approx(expected / expected.sum(axis=1, keepdims=True))
    assert (joined.ids.tolist(), joined.labels.tolist()) == (list("bayz"), [1, 0, 2, 3])
    np.testing.assert_array_equal(joined.attributes["age"], [5, np.nan, 1, 2])
    assert "age (in 1)" in joined.notes[0]


def test_the_binary_maximum_is_a_whole_row_even_where_probabilities_round_to_one():
    cases = ra.Predictions(
        logits=[50, 60, -1], groups=list("aab"), predicted=[1, 0, 0], features=[[1], [2], [3]]
    )
    joined = cases.aggregated("max")
    assert (joined.scores[:, 1].tolist(), joined.features.ravel().tolist()) == ([60, -1], [2, 3])
    assert joined.answers.tolist() == [1, 0]


def test_a_group_with_mixed_labels_is_refused():
    with pytest.raises(ra.InputError, match=r"'a' has different labels \(0, 1\)"):
        ra.Predictions(logits=[1, 2, 3], groups=list("aab"), labels=[0, 1, 1]).aggregated("mean")


@pytest.mark.parametrize(
    "truth",
    [
        [[1, 1], [0, 1], [0, 0], [None, np.nan]],
        pd.DataFrame({"y_edema": [True, True, False, None], "y_mass": [1, 0, 0, np.nan]}),
        ["Edema | mass", "edema", "No Finding", None],
        [["mass", "edema"], ["edema"], [], None],
    ],
)
def test_each_label_is_a_binary_task(truth):
    tasks = by_label(logits=LOGITS[:4, :2], labels=truth, classes=["mass", "edema"])
    assert {name: task.labels.tolist() for name, task in tasks.items()} == {
        "mass": [1, 0, 0, -1],
        "edema": [1, 1, 0, -1],
    }
    assert tasks["edema"].probabilities[:, 1] == pytest.approx(1 / (1 + np.exp(-LOGITS[:4, 1])))
    assert np.array_equal(tasks["mass"].units, tasks["edema"].units)


def test_an_uncertain_label_is_neither_yes_nor_no():
    with pytest.raises(ra.InputError, match=r"Row 1.*'b' is '-1'"):
        by_label(probabilities=[[0.9, 0.9], [0.1, 0.2]], labels=[[1, 1], [0, -1]], classes=["a", "b"])
