"""Writing a table that is safe to open in a spreadsheet."""

import os
from pathlib import Path
from typing import IO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from reliaudit.io.cells import NUMBER
from reliaudit.io.spelling import numbered
from reliaudit.storage import atomic_path

_BLOCK_CELLS = 2**19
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
    with atomic_path(Path(path)) as partial, partial.open("wb") as file:
        stream_csv(frame, file)


def stream_csv(frame: pd.DataFrame, file: IO[bytes]) -> None:
    """Write what `write_csv` would to an open file."""
    names = _cells(pd.Series(frame.columns, dtype=object)).to_pylist()
    _write([pa.array([name]) for name in names], file)
    step = max(1000, _BLOCK_CELLS // max(1, len(names)))
    for start in range(0, len(frame), step):
        _write([_cells(column) for _, column in frame.iloc[start : start + step].items()], file)


def _write(columns: list[pa.Array], file: IO[bytes]) -> None:
    # Arrow quotes all text or none. A spreadsheet may also take a semicolon or a tab for the separator.
    texts = (column for column in columns if pa.types.is_string(column.type))
    quote = any(pc.any(pc.match_substring_regex(text.unique(), '[",;\t\r\n]')).as_py() for text in texts)
    options = pyarrow.csv.WriteOptions(include_header=False, quoting_style="needed" if quote else "none")
    pyarrow.csv.write_csv(pa.table(columns, names=numbered(len(columns))), file, options)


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
