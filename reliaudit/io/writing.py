"""Writing a table that is safe to open in a spreadsheet."""

import os
from pathlib import Path
from typing import IO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from reliaudit.io.cells import NUMBER
from reliaudit.storage import atomic_path

_BLOCK_CELLS = 2**20
_TEXT = pa.large_string()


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
    file.write((",".join(_cells(pd.Series(frame.columns, dtype=object)).to_pylist()) + "\n").encode())
    step = max(1, _BLOCK_CELLS // max(1, frame.shape[1]))
    for start in range(0, len(frame), step):
        columns = [_cells(column) for _, column in frame.iloc[start : start + step].items()]
        lines = pc.binary_join_element_wise(*columns, pa.scalar(",", _TEXT))
        block = pc.binary_join(pa.LargeListArray.from_arrays([0, len(lines)], lines), pa.scalar("\n", _TEXT))
        file.write(block[0].as_buffer())
        file.write(b"\n")


def _cells(column: pd.Series) -> pa.Array:
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "iuf":
        numbers = column.to_numpy(np.float64 if column.dtype.kind == "f" else None)
        return pa.array(numbers, from_pandas=True).cast(_TEXT).fill_null("")
    if pd.api.types.infer_dtype(column) not in ("string", "categorical"):
        column = column.astype(object).map(str, na_action="ignore")  # or True and 1 would be one value
    codes, values = pd.factorize(column)
    text = pa.array([*map(str, values.tolist()), ""], _TEXT)
    formula = pc.and_not(
        pc.match_substring_regex(text, r"^(\s*[-=+@\x{ff0d}\x{ff1d}\x{ff0b}\x{ff20}]|[\t\r])"),
        pc.match_substring_regex(text, f"^{NUMBER}$"),
    )
    text = pc.if_else(formula, pc.utf8_replace_slice(text, 0, 0, "'"), text)
    # Semicolons and tabs are quoted too, since a spreadsheet may take them for the separator.
    special = pc.match_substring_regex(text, '[",;\t\r\n]')
    if pc.any(special).as_py():
        quoted = pc.replace_substring_regex(pc.replace_substring(text, '"', '""'), r"(?s)^(.+)$", r'"\1"')
        text = pc.if_else(special, quoted, text)
    return text.take(np.where(codes < 0, len(values), codes))
