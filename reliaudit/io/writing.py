"""Writing tables: CSV that is safe to open in a spreadsheet, and Parquet and JSON lines that are exact."""

import contextlib
import json
import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import IO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from reliaudit.errors import InputError, unknown_name
from reliaudit.io.naming import numbered
from reliaudit.io.tables.cells import NUMBER
from reliaudit.io.tables.records import JSON, PARQUET
from reliaudit.storage import atomic_path

FORMS = ("csv", "parquet", "jsonl")
_JSON = json.JSONEncoder(ensure_ascii=False, allow_nan=False)
_BLOCK_CELLS, _LEAST_BLOCK_ROWS, _MOST_THREADS = 2**19, 2500, 4
_FORMULA = r"^(\s*[-=+@\x{ff0d}\x{ff1d}\x{ff0b}\x{ff20}]|[\t\r])"


def write_csv(frame: pd.DataFrame, path: str | os.PathLike[str]) -> None:
    """Write a table as UTF-8 CSV, atomically and without its index.

    Floats read back exactly, and missing values are empty. Text that a spreadsheet would take for a formula
    gets an apostrophe in front; numbers such as -0.5 do not.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> frame = pd.DataFrame({"id": ["=1+1", "b"], "risk": [-0.5, None]})
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     write_csv(frame, pathlib.Path(folder, "out.csv"))
    ...     pathlib.Path(folder, "out.csv").read_text().split()
    ['id,risk', "'=1+1,-0.5", 'b,']
    """
    frame = frame.to_pandas() if hasattr(type(frame), "to_pandas") else frame  # polars
    with atomic_path(Path(path)) as partial, partial.open("wb") as file:
        stream_csv(frame, file)


@contextlib.contextmanager
def batch_writer(path: Path | None, form: str | None = None) -> Iterator[Callable[[pd.DataFrame], None]]:
    """Yield a function that adds rows to one table, which appears only if the block succeeds.

    The ``form`` is one of `FORMS`, by default that of the path's extension. With no path the table goes to
    standard output, by way of a temporary file.
    """
    form = form or form_of(path)
    with contextlib.ExitStack() as stack:
        if path is None:
            file = stack.enter_context(tempfile.TemporaryFile())
        else:
            file = stack.enter_context(stack.enter_context(atomic_path(path)).open("w+b"))
        with contextlib.closing(_Batches(file, form)) as batches:
            yield batches.add
        if path is None:
            file.seek(0)
            shutil.copyfileobj(file, sys.stdout.buffer)
            sys.stdout.buffer.flush()


def form_of(path: Path | None) -> str:
    """Tell which format a file's name asks for, refusing one that cannot be written."""
    suffix = "" if path is None else path.suffix.casefold()
    if suffix in (".xlsx", ".xls", ".json", ".npz", ".npy", ".tsv", ".gz", ".bz2", ".xz", ".zst", ".zip"):
        raise InputError(f"{path} would be misnamed. End it in .csv, .parquet or .jsonl.")
    return "parquet" if suffix in PARQUET else "jsonl" if suffix in JSON else "csv"


class _Batches:
    def __init__(self, file: IO[bytes], form: str) -> None:
        if form not in FORMS:
            raise unknown_name("format", form, FORMS)
        self.file, self.form, self.first = file, form, True
        self.parquet: pyarrow.parquet.ParquetWriter | None = None

    def add(self, frame: pd.DataFrame) -> None:
        if self.form == "csv":
            stream_csv(frame, self.file, header=self.first)
        elif self.form == "jsonl":
            for rows in _as_arrow(frame).to_batches(1 + _BLOCK_CELLS // 8 // frame.shape[1]):
                self.file.write("".join(_JSON.encode(row) + "\n" for row in rows.to_pylist()).encode())
        else:
            table = _as_arrow(frame)
            self.parquet = self.parquet or pyarrow.parquet.ParquetWriter(self.file, table.schema)
            self.parquet.write_table(table.cast(self.parquet.schema))
        self.first = False

    def close(self) -> None:
        if self.parquet is not None:
            self.parquet.close()


def _as_arrow(frame: pd.DataFrame) -> pa.Table:
    """Convert a table so that every batch has the same types, with null for NaN."""
    columns = [pa.array(column, from_pandas=True) for _, column in frame.items()]
    texts = (pa.types.is_null, pa.types.is_dictionary, pa.types.is_large_string)
    columns = [each.cast(pa.string()) if any(test(each.type) for test in texts) else each for each in columns]
    return pa.table(columns, names=list(map(str, frame.columns)))


def stream_csv(frame: pd.DataFrame, file: IO[bytes], *, header: bool = True) -> None:
    """Write what `write_csv` would to an open file."""
    names = _cells(pd.Series(frame.columns, dtype=object)).to_pylist()
    if header:
        file.write(_lines([pa.array([name]) for name in names]))
    step = max(_LEAST_BLOCK_ROWS, _BLOCK_CELLS // max(1, len(names)))

    def block(start: int) -> pa.Buffer:
        return _lines([_cells(column) for _, column in frame.iloc[start : start + step].items()])

    # Spelling the numbers takes most of the time, and frees the interpreter.
    with ThreadPoolExecutor(min(pa.cpu_count(), _MOST_THREADS)) as pool:
        for lines in pool.map(block, range(0, len(frame), step)):
            file.write(lines)


def _lines(columns: list[pa.Array]) -> pa.Buffer:
    # Arrow quotes all text or none. A spreadsheet may also take a semicolon or a tab for the separator.
    texts = pa.chunked_array([each for each in columns if pa.types.is_string(each.type)], pa.string())
    quote = pc.any(pc.match_substring_regex(texts.unique(), '[",;\t\r\n]')).as_py()
    options = pyarrow.csv.WriteOptions(include_header=False, quoting_style="needed" if quote else "none")
    lines = pa.BufferOutputStream()
    pyarrow.csv.write_csv(pa.table(columns, names=numbered(len(columns))), lines, options)
    return lines.getvalue()


def _cells(column: pd.Series) -> pa.Array:
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "iuf":
        return pa.array(column.to_numpy(np.float64 if column.dtype.kind == "f" else None), from_pandas=True)
    if pd.api.types.infer_dtype(column) not in ("string", "categorical"):
        column = column.astype(object).map(str, na_action="ignore")  # or True and 1 would be one value
    codes, values = pd.factorize(column)
    text = pa.array(map(str, values.tolist()), pa.string())
    formula = pc.and_not(
        pc.match_substring_regex(text, _FORMULA), pc.match_substring_regex(text, f"^{NUMBER}$")
    )
    text = pc.if_else(formula, pc.utf8_replace_slice(text, 0, 0, "'"), text)
    return text.take(pa.array(codes, mask=codes < 0))
