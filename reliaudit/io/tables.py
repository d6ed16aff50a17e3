"""Opening a table of any format."""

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

_FORMATS = ".csv, .tsv, .parquet, .xlsx, .jsonl, .npz and .npy"


def read_table(
    path: str | os.PathLike[str], expect: Sequence[str] = (), *, sheet: str | None = None
) -> pd.DataFrame:
    """Read a table as people and spreadsheets save it.

    Parameters
    ----------
    path : path
        Parquet, xlsx, JSON lines, NPZ or NPY, by its extension. Any other is UTF-8 text with separators.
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
            raise InputError("It is a folder or a pipe." if path.exists() else "There is no such file.")
        limits.enforce("Bytes in the file", path.stat().st_size, limits.FILE_BYTES)
        table = _parse(path, expect, sheet)
        if not (len(table) and table.columns):
            raise InputError("It has no rows of data.")
    except (FileError, MemoryError):
        raise
    except InputError as error:
        raise FileError(f"{path}: {error}") from None
    except PermissionError as error:
        raise FileError(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise FileError(
            f"{path} is not UTF-8 text. Save the file as UTF-8 (in Excel, 'CSV UTF-8'), or in another of the "
            f"formats {_FORMATS}, under that extension."
        ) from None
    except Exception as error:  # the parsers of binary formats raise errors of every type for a damaged file
        raise FileError(f"{path} is damaged, or is not what its extension says: {error!s:.200}") from error
    return table


def _parse(path: Path, expect: Sequence[str], sheet: str | None) -> Sheet:
    match path.suffix.casefold():
        case ".parquet" | ".pq":
            return parse_parquet(path)
        case ".jsonl" | ".ndjson" | ".json":
            return parse_json_lines(path)
        case ".npy":
            return parse_npy(path, expect)
        case ".npz":
            _limit_archive(path, limits.UNPACKED_BYTES)
            return parse_npz(path, expect)
        case ".xlsx" | ".xlsm":
            _limit_archive(path, limits.UNPACKED_BYTES // 16)  # its XML takes many times its size in memory
            return parse_workbook(path, expect, sheet)
    return parse_delimited(path, expect)


def _limit_archive(path: Path, limit: int) -> None:
    with zipfile.ZipFile(path) as archive:
        limits.enforce("Bytes once unpacked", sum(member.file_size for member in archive.infolist()), limit)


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
