import numpy as np
import pytest

LOGITS = np.random.default_rng(0).normal(size=(30, 3)).astype(np.float32)
LABELS = LOGITS.argmax(axis=1)


@pytest.fixture
def npz(tmp_path):
    def save(**arrays):
        np.savez(tmp_path / "a.npz", **arrays)
        return tmp_path / "a.npz"

    return save


@pytest.fixture
def npy(tmp_path):
    def save(array, name="a.npy"):
        np.save(tmp_path / name, array)
        return tmp_path / name

    return save


def test_everything_that_an_npz_can_hold(cases, npz):
    path = npz(
        **{"logits": LOGITS, "labels": LABELS, "classes": [b"pear", b"apple", b"fig"], "epoch": 7},
        **{"ids": np.arange(30), "patient": np.arange(30) // 2, "sex": ["f", "m"] * 15, "curve": [1, 2]},
        **{"features": np.ones((30, 5)), "passes": np.stack([LOGITS, LOGITS], axis=1)},
    )
    read = cases(path, group="patient")
    assert read.scores.dtype == np.float32
    assert np.array_equal(read.scores, LOGITS)
    assert np.array_equal(read.labels, LABELS)
    assert (read.classes, list(read.attributes)) == (("pear", "apple", "fig"), ["sex"])
    assert (read.features.shape, read.passes.shape, read.units.max()) == ((30, 5), (30, 2, 3), 14)


@pytest.mark.parametrize("dtype", [np.float16, ">f8", np.longdouble])
def test_dtypes_and_shapes(cases, npz, dtype):
    read = cases(npz(logits=np.asfortranarray(LOGITS.astype(dtype)), y=LABELS[:, None].astype(dtype)))
    assert np.array_equal(read.scores, LOGITS.astype(dtype))
    assert np.array_equal(read.labels, LABELS)


def test_one_hot_array(cases, npz):
    assert np.array_equal(cases(npz(logits=LOGITS, labels=np.eye(3, dtype=bool)[LABELS])).labels, LABELS)


def test_several_splits_in_one_file(cases, refusal, npz):
    path = npz(val_logits=LOGITS[:10], val_y=LABELS[:10], test_logits=LOGITS[10:], test_y=LABELS[10:])
    assert "--scores" in refusal(path)
    assert np.array_equal(cases(path, scores="val_logits", label="val_y").labels, LABELS[:10])
    assert "one row a case" in refusal(path, scores="val_logits", label="test_y")


def test_inputs_are_not_taken_for_scores(refusal, npz):
    assert "X, pred" in refusal(npz(X=LOGITS, y=LABELS % 2, pred=np.linspace(0, 1, 30)))


def test_labels_of_another_length(refusal, npz):
    assert "labels (29)" in refusal(npz(logits=LOGITS, labels=LABELS[1:]))


def test_scores_of_out_of_distribution_cases(cases, npz):
    path = npz(id_logits=LOGITS[:10], id_labels=LABELS[:10], ood_logits=LOGITS[10:])
    read = cases(path)
    assert np.array_equal(read.scores, LOGITS)
    assert read.outside.tolist() == [False] * 10 + [True] * 20
    assert len(cases(path, scores="id_logits")) == 10


def test_a_fault_names_its_index(refusal, npz):
    faulty = LOGITS.copy()
    faulty[7, 1] = np.nan
    assert "a.npz, index 7: the score in column 'logits'" in refusal(npz(logits=faulty))


def test_npy_with_labels_in_a_second_file(reading, npy):
    read = reading(npy(LOGITS), labels_file=npy(LABELS, "labels.npy"))
    assert np.array_equal(read.predictions.labels, LABELS)
    assert "row by row" in "".join(read.lines)


def test_npy_with_labels_in_a_column(cases, npy):
    read = cases(npy(np.column_stack([LABELS, LOGITS])))
    assert np.array_equal(read.scores, LOGITS)
    assert np.array_equal(read.labels, LABELS)


def test_npy_of_one_probability_or_of_records(cases, npy):
    assert cases(npy([0.25, 0.5])).scores.tolist() == [[0.75, 0.25], [0.5, 0.5]]
    records = np.array([(1, 0.75), (0, 0.5)], dtype=[("label", int), ("prob", float)])
    assert cases(npy(records)).labels.tolist() == [1, 0]
