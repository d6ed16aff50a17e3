import csv

import numpy as np
import pandas as pd
import pytest

from reliaudit.io import write_csv


@pytest.fixture
def written(tmp_path):
    def written(frame):
        write_csv(frame, tmp_path / "out.csv")
        with (tmp_path / "out.csv").open(newline="", encoding="utf-8") as file:
            return list(csv.reader(file))

    return written


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_floats_read_back_exactly(written, dtype):
    values = (np.random.default_rng(0).normal(size=300) * 10.0 ** np.linspace(-30, 30, 300)).astype(dtype)
    assert [float(cell) for (cell,) in written(pd.DataFrame({"x": values}))[1:]] == values.tolist()


@pytest.mark.parametrize("dtype", [object, "string", "category"])
def test_formulas_stay_text_and_numbers_numbers(written, dtype):
    formulas = ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =1", "\t1", '=HYPERLINK("a","b")']
    plain = ["-0.5", "+1", "-1e-3", "a=b", "é,\n;"]
    rows = written(pd.DataFrame({"=x": pd.Series(formulas + plain, dtype=dtype)}))
    assert [cell for (cell,) in rows] == ["'=x", *(f"'{text}" for text in formulas), *plain]


def test_missing_and_mixed_values(written):
    frame = pd.DataFrame(
        {"a": [np.nan, -0.5, 2], "b": [1, True, None], "c": pd.array([None, 3, 4], dtype="Int64")}
    )
    assert written(frame) == [["a", "b", "c"], ["", "1", ""], ["-0.5", "True", "3"], ["2", "", "4"]]
    assert written(frame[:0]) == [["a", "b", "c"]]


def test_more_rows_than_one_block(written, monkeypatch):
    monkeypatch.setattr("reliaudit.io.writing._BLOCK_CELLS", 2)
    rows = [[str(row), "x,y" if row == 1500 else "x"] for row in range(2500)]
    assert written(pd.DataFrame(rows, columns=["a", "b"]))[1:] == rows


def test_a_table_of_many_blocks_keeps_its_order(tmp_path):
    frame = pd.DataFrame({"row": np.arange(600_000), "name": np.resize(["a", "b,c"], 600_000)})
    write_csv(frame, tmp_path / "long.csv")
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "long.csv"), frame)
