import numpy as np
import pandas as pd
import pytest

import reliaudit as ra
from reliaudit.evaluation.probabilities import RawProbabilities

LOGITS = np.array([[2.0, 0, 0], [0, 2, 0], [0, 0, 2]])
FRUIT = ["pear", "apple", "fig"]


@pytest.mark.parametrize(
    ("labels", "classes", "indices"),
    [
        (["pear", "apple", "fig"], FRUIT, [0, 1, 2]),
        ([" Pear", "APPLE ", b"fig"], FRUIT, [0, 1, 2]),
        ([0, 1, 2], FRUIT, [0, 1, 2]),
        ([0.0, 1.0, np.nan], None, [0, 1, -1]),
        (["pear", np.nan, None], FRUIT, [0, -1, -1]),
        (pd.Series(["fig", pd.NA, "kiwi"], dtype="string"), FRUIT, [2, -1, -2]),
        (pd.Series(["fig", "pear", "fig"], dtype="category"), FRUIT, [2, 0, 2]),
        ([1, 2, 3], [1, 2, 3], [0, 1, 2]),
        ([0, 1, 2], [2, 1, 0], [2, 1, 0]),
        ([0, 1, 7], None, [0, 1, -2]),
        (["a", "A", "b"], ["A", "a", "b"], [1, 0, 2]),
    ],
)
def test_labels_are_matched_to_classes(labels, classes, indices):
    assert ra.Predictions(logits=LOGITS, labels=labels, classes=classes).labels.tolist() == indices


def test_one_column_is_the_second_class():
    rows = ra.Predictions(probabilities=[0.2, 0.9], labels=[False, True])
    assert rows.probabilities == pytest.approx(np.array([[0.8, 0.2], [0.1, 0.9]]))
    assert rows.labels.tolist() == [0, 1]
    assert ra.Predictions(logits=[[np.log(3)]]).probabilities == pytest.approx(np.array([[0.25, 0.75]]))


def test_torch_tensors_are_accepted():
    torch = pytest.importorskip("torch")
    logits = torch.tensor(LOGITS, dtype=torch.bfloat16, requires_grad=True)
    rows = ra.Predictions(logits=logits, labels=torch.tensor([0, 1, 2]), classes=FRUIT)
    assert rows.scores.tolist() == LOGITS.tolist()
    assert rows.label_names.tolist() == FRUIT


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"labels": [1, 2, 3]}, "count from 1"),
        ({"labels": [1, 2, 3], "classes": FRUIT}, "count from 1"),
        ({"labels": [0, 1]}, "each of the 3 rows"),
        ({"classes": ["a", "b"]}, "3 score columns but 2 classes"),
        ({"classes": ["a", "b", "a"]}, "name of its own"),
        ({"ids": ["x", "y", "x"]}, "Row 0 and row 2.*'x' appears twice"),
        (
            {"groups": [1, 2, 1], "partitions": ["test", "test", "conformal"]},
            "Row 0 and row 2.*two partitions",
        ),
        ({"logits": [[0, 1], [np.inf, 0]]}, "Row 1.*inf"),
        ({"logits": [[0, 1], [1e300, 0]]}, "Row 1"),
        ({"logits": [[0, 1], [0]]}, "rectangular"),
        ({"logits": [["a", "b"]]}, "must be numbers"),
        ({"logits": None}, "exactly one"),
        ({"logits": None, "probabilities": LOGITS}, "logits"),
        ({"logits": None, "confidence": [0.5]}, "go together"),
        ({"features": np.zeros((2, 5))}, "2 rows"),
        ({"passes": np.zeros((5, 3, 3))}, "rows, passes, classes"),
    ],
)
def test_bad_input_names_its_cause(arguments, cause):
    with pytest.raises(ra.InputError, match=cause):
        ra.Predictions(**{"logits": LOGITS, **arguments})


def test_columns_are_reordered_by_name():
    rows = ra.Predictions(logits=LOGITS, labels=FRUIT, classes=FRUIT, passes=LOGITS[:, None])
    ordered = rows.in_class_order(["Apple", "fig", "pear"])
    assert ordered.labels.tolist() == ordered.predicted.tolist() == [2, 0, 1]
    assert np.array_equal(ordered.passes[:, 0], ordered.scores)
    with pytest.raises(ra.InputError, match="matched by name"):
        rows.in_class_order(["apple", "fig", "kiwi"])


def test_rounded_probabilities_are_rescaled():
    assert ra.Predictions(probabilities=[[0.33, 0.33, 0.33]]).probabilities == pytest.approx(
        np.full((1, 3), 1 / 3)
    )


def test_rows_without_a_group_are_not_one_group():
    assert len(set(ra.Predictions(logits=LOGITS, groups=["a", None, None]).units)) == 3


@pytest.mark.parametrize("kind", ["logits", "probabilities"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_probabilities_computed_in_parts_are_the_same_to_the_last_bit(drawn, kind, dtype):
    rows = drawn(30_000, 5)
    rows = rows.replace(**{kind: getattr(rows, kind).round(3).astype(dtype)})
    whole, parts = rows.probabilities, RawProbabilities(rows)
    for key in (slice(5, 20_000), (slice(None), 3), (np.arange(30_000), rows.labels)):
        np.testing.assert_array_equal(parts[key], whole[key])


def test_weights_and_answers_follow_their_rows():
    rows = ra.Predictions(
        logits=LOGITS,
        classes=FRUIT,
        labels=["fig", None, "pear"],
        weights=[2, None, 5],
        predicted=FRUIT[::-1],
    )
    assert (rows.predicted.tolist(), rows.answers.tolist()) == ([0, 1, 2], [2, 1, 0])
    changed = rows.subset([2, 0]).replace(ids=["a", "b"]).in_class_order(["fig", "pear", "apple"])
    assert (changed.weights.tolist(), changed.answers.tolist()) == ([5, 2], [1, 0])
    rescored = rows.rescored(ra.Predictions(logits=-LOGITS, classes=FRUIT))
    assert rescored.weights[0] == 2 and rescored.answers is None
    assert rows.replace(logits=-LOGITS).answers is None


@pytest.mark.parametrize(
    ("weights", "cause"),
    [
        ([1, 0, 1], "Row 1.*is 0"),
        ([1, 1, -2], "Row 2.*is -2"),
        ([1, np.inf, 1], "Row 1.*finite"),
        ([None, 1, 1], "Row 0.*missing"),
        ([1, 1e12, 1], "too far apart"),
        (["a", "b", "c"], "numbers"),
    ],
)
def test_faulty_weights_are_refused(weights, cause):
    with pytest.raises(ra.InputError, match=cause):
        ra.Predictions(logits=LOGITS, labels=[0, 1, 2], weights=weights)


def test_uneven_weights_get_one_caveat():
    rows = ra.Predictions(logits=np.zeros(100), weights=[901, *[1] * 99]).replace(synthetic=True)
    assert len(rows.notes) == 1 and "heaviest holds 90%" in rows.notes[0]
    assert not ra.Predictions(logits=np.zeros(100), weights=[300, 1] * 50).notes


@pytest.fixture(params=["pandas", "polars"])
def frame(request):
    return pytest.importorskip(request.param).DataFrame


@pytest.mark.parametrize("form", ["{}", "logit_{}", "P({})", "{} score"])
def test_a_frames_columns_are_matched_by_name(frame, form):
    scores = frame({form.format(name.title()): LOGITS[:, FRUIT.index(name)] for name in sorted(FRUIT)})
    facts = frame({"label": FRUIT, "age": [1, None, 3]})
    rows = ra.Predictions(logits=scores, labels=facts["label"], classes=FRUIT, attributes=facts)
    assert rows.scores.tolist() == LOGITS.tolist() and list(rows.attributes) == ["label", "age"]
    named_by_labels = ra.Predictions(logits=scores, labels=FRUIT)
    assert named_by_labels.labels.tolist() == named_by_labels.predicted.tolist()
    assert ra.Predictions(logits=scores).in_class_order(FRUIT).scores.tolist() == LOGITS.tolist()


def test_a_frame_whose_names_say_nothing_goes_by_position():
    for columns in (None, ["x", "y", "z"], ["logit_0", "logit_1", "logit_2"]):
        rows = ra.Predictions(logits=pd.DataFrame(LOGITS, columns=columns), classes=[2, 1, 0])
        assert rows.scores.tolist() == LOGITS.tolist()
    with pytest.raises(ra.InputError, match="matched by name"):
        ra.Predictions(logits=pd.DataFrame(LOGITS, columns=["apple", "fig", "pears"]), classes=FRUIT)


def test_a_frames_index_follows_its_rows():
    rows = ra.Predictions(logits=pd.DataFrame(LOGITS, index=[7, 5, 7]), classes=FRUIT, groups=[1, 2, 3])
    assert rows.subset([1, 2]).replace(labels=[0, 1]).merged({"x": ["fig"]}).index.tolist() == [5, 7]
    assert rows.aggregated("mean").index is None and ra.Predictions(logits=[[0, 1]]).index is None


def test_one_flat_row_is_not_taken_for_several_cases_in_silence():
    with pytest.warns(UserWarning, match="two cases"):
        ra.Predictions(logits=[4.0, -3.0], classes=["no", "yes"])
    with pytest.raises(ra.InputError, match="put it in a list"):
        ra.Predictions(logits=[4.0, -3.0, 0.0], classes=FRUIT)


@pytest.mark.parametrize("scores", [{"logits": []}, {"probabilities": np.empty((0, 3))}])
def test_a_batch_may_be_empty(scores):
    rows = ra.Predictions(**scores, classes=FRUIT, ids=[], labels=[], weights=[])
    assert rows.probabilities.shape == (0, 3) and rows.in_class_order(FRUIT[::-1]).predicted.shape == (0,)


@pytest.mark.parametrize("rows", [1, 100])
@pytest.mark.parametrize(
    ("kind", "row"),
    [
        ("logits", [0, np.nan]),
        ("logits", [np.nan, 0]),
        ("probabilities", [np.nan, 1]),
        ("probabilities", [0.5, 0.6]),
    ],
)
def test_one_row_is_checked_as_many_are(kind, row, rows):
    with pytest.raises(ra.InputError):
        ra.Predictions(**{kind: [row] * rows})


def test_float_error_and_the_ignore_index():
    rows = ra.Predictions(probabilities=[-1e-17, 1 + 2e-16, 0.5], labels=[0, 1, -100])
    assert rows.scores.min() == 0 and rows.labels.tolist() == [0, 1, -1] and rows.label_names[2] == ""


def test_class_names_do_not_depend_on_earlier_calls():
    for given, names in [
        ([0, 1], ("0", "1")),
        ([False, True], ("False", "True")),
        ([" a", "b"], ("a", "b")),
    ] * 2:
        assert ra.Predictions(logits=[[0.0, 1.0]], classes=given).classes == names
    with pytest.raises(ra.InputError, match="3 score columns but 2 classes"):
        ra.Predictions(logits=[[0.0, 1.0, 2.0]], classes=[" a", "b"])


def test_names_that_are_equal_as_keys_are_not_mixed_up():
    classes = [
        ra.Predictions(logits=[[0, 1]], classes=each).classes for each in ([0, 1], [False, True], ["0", "1"])
    ]
    assert classes[0] == classes[2] != classes[1] and {type(each) for each in classes} == {tuple}
