"""Opening a table of any format, which is told by the file's content rather than its name."""

import os
import zipfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from reliaudit import limits
from reliaudit.arrays import Array
from reliaudit.errors import InputError, unknown_name
from reliaudit.io import cells
from reliaudit.io.delimited import parse_delimited
from reliaudit.io.numpy_files import parse_npy, parse_npz
from reliaudit.io.records import parse_json_lines, parse_parquet
from reliaudit.io.sheet import FileError, Sheet
from reliaudit.io.workbook import parse_workbook

_FORMATS = "CSV, TSV, Parquet, xlsx, JSON lines, NPZ or NPY"
_NOT_READ = {
    b"\x80": "a pickle, which could run code when loaded",
    b"\xd0\xcf\x11\xe0": "an old or password-protected Excel file",
    b"\x1f\x8b": "compressed with gzip",
    b"\x89HDF": "an HDF5 file",
}


def read_table(
    path: str | os.PathLike[str], expect: Sequence[str] = (), *, sheet: str | None = None
) -> pd.DataFrame:
    """Read a table as people and spreadsheets save it.

    Parameters
    ----------
    path : path
        CSV or TSV with any usual separator, Parquet, xlsx, JSON lines, NPZ or NPY, whatever its extension.
    expect : sequence of str
        Columns that must be there. They are found in any case and spacing, and come back spelled as here.
    sheet : str, optional
        Which sheet of a workbook, where several could be meant.

    Returns
    -------
    DataFrame
        Indexed by the file's own line numbers. A column of numbers is int64 or float64, parsed exactly; one
        with anything else, or with leading zeros, is stripped text. Empty cells are missing, and among
        numbers so is NA.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "visits.csv")
    ...     _ = path.write_text("Visits in May\\n\\nPatient ID;Weight\\n007;71,5\\n")
    ...     read_table(path, expect=["patient_id"]).to_dict("index")
    {4: {'patient_id': '007', 'Weight': 71.5}}
    """
    table = open_sheet(Path(path), expect, sheet)
    with table.blamed():
        spelled = {}
        for name in expect:
            if (found := table.find(name)) is None:
                raise unknown_name("column", name, table.columns)
            table.refuse_repeated(found)
            spelled[found] = name
        kept = [name for name in table.columns if name not in table.repeated]
        columns = {spelled.get(name, name): _typed(table, name) for name in kept}
    return pd.DataFrame(columns, index=pd.Index(table.places, name=table.place_name))


def open_sheet(path: Path, expect: Sequence[str] = (), sheet: str | None = None) -> Sheet:
    """Parse a file into columns. The names to ``expect`` help to find the header, sheet or array."""
    try:
        if not path.is_file():
            raise InputError(_why_no_file(path))
        limits.enforce("Bytes in the file", path.stat().st_size, limits.FILE_BYTES)
        table = _parse(path, expect, sheet)
        if not (len(table) and table.columns):
            raise InputError("It has no rows of data.")
    except FileError:
        raise
    except InputError as error:
        raise FileError(f"{path}: {error}") from None
    except PermissionError as error:
        raise FileError(f"Cannot read {path}: {error.strerror}.") from None
    except MemoryError:
        raise FileError(f"{path} does not fit in memory.") from None
    except Exception as error:  # the parsers of binary formats raise errors of every type for a damaged file
        raise FileError(f"{path} is damaged, or is not {_FORMATS}: {error!s:.200}") from error
    return table


def _parse(path: Path, expect: Sequence[str], sheet: str | None) -> Sheet:
    with path.open("rb") as file:
        start = file.read(8)
    if start.startswith(b"PAR1\x15"):
        return parse_parquet(path)
    if start.startswith(b"\x93NUMPY"):
        return parse_npy(path, expect)
    if start.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        return _parse_archive(path, expect, sheet)
    for signature, what in _NOT_READ.items():
        if start.startswith(signature):
            raise InputError(f"It is {what}. Save it as plain {_FORMATS}.")
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise FileError(
            f"{path}, line {line}: this is not UTF-8 text. Save the file as UTF-8 (in Excel, 'CSV UTF-8')."
        ) from None
    if path.suffix.casefold() in (".json", ".jsonl", ".ndjson") or text[:100].lstrip().startswith('{"'):
        return parse_json_lines(path, text)
    return parse_delimited(path, text, expect)


def _parse_archive(path: Path, expect: Sequence[str], sheet: str | None) -> Sheet:
    with zipfile.ZipFile(path) as archive:
        unpacked = sum(member.file_size for member in archive.infolist())
        limits.enforce("Bytes once unpacked", unpacked, limits.UNPACKED_BYTES)
        if any(name.endswith(".npy") for name in archive.namelist()):
            return parse_npz(path, archive, expect)
        if not any(name.startswith("xl/") for name in archive.namelist()):
            raise InputError(
                f"It is a zip archive, but no workbook and no NPZ. Save the table as {_FORMATS}."
            )
    # A workbook's XML takes many times its size in memory.
    limits.enforce("Bytes once unpacked", unpacked, limits.UNPACKED_BYTES // 16, "Save it as CSV or Parquet.")
    return parse_workbook(path, expect, sheet)


def _why_no_file(path: Path) -> str:
    if path.exists():
        return (
            "It is a folder, not a file."
            if path.is_dir()
            else "It is a pipe or device; save it to a file first."
        )
    beside = sorted(entry.name for entry in path.parent.iterdir()) if path.parent.is_dir() else []
    return str(unknown_name("file", path.name, beside)) if beside else "There is no such file."


def _typed(table: Sheet, name: str) -> Array | list[Array]:
    column = table.columns[name]
    if isinstance(column, np.ndarray):
        return list(column)
    if not cells.is_text(column):
        return np.asarray(column.to_numpy(zero_copy_only=False))
    if (numbers := table.quantities(name)) is None:
        return np.where(column.is_valid(), column.to_numpy(zero_copy_only=False), np.nan)
    whole = pc.all(pc.match_substring_regex(column.fill_null(""), r"^-?\d{1,15}$")).as_py()
    return numbers.astype(np.int64) if whole else numbers
