"""Finding the table in a grid of text: under a title, among empty rows, above a row of totals."""

import functools
import itertools
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reliaudit.arrays import Array
from reliaudit.errors import InputError
from reliaudit.io import cells
from reliaudit.io.sheet import UNNAMED, Sheet, enforce_size
from reliaudit.io.spelling import NO_VALUE, counted, fold, is_whole, numbered

Rows = Sequence[Sequence[str]]

HEAD_ROWS = 80
_NUMERIC = re.compile(rf"({cells.NUMBER}|[-+]?\d*,\d+([eE][-+]?\d+)?|[-+]?inf) ?%?$|{cells.LIST_START}")
_DECIMAL_COMMA = re.compile(r"[-+\N{MINUS SIGN}]?\d*,\d+([eE][-+]?\d+)? ?%?")
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")
_TOTALS = frozenset({"total", "totals", "grandtotal", "sum", "mean", "average"})


def find_header(head: Rows, expect: Sequence[str]) -> tuple[int, bool]:
    """Find where the table starts among the first non-empty rows, and whether that row is a header."""
    width = max(map(len, head))
    rows = [[cell.strip() for cell in row] + [""] * (width - len(row)) for row in head]
    body = [
        [cell for cell in column if _has_value(cell)] for column in zip(*rows[len(rows) // 2 :], strict=True)
    ]
    numeric = [at for at, column in enumerate(body) if 2 * sum(map(_is_numeric, column)) > len(column)]
    fractional = {at for at in numeric if not all(map(is_whole, body[at]))}
    wanted = {fold(name) for name in expect if not is_whole(name)}

    merits: dict[int, tuple[int, int]] = {}
    data_rows: list[int] = []
    for at, row in enumerate(rows):
        names = {fold(cell) for cell in row if cell}
        if names & wanted or not numeric or _names_numbers(row, numeric, fractional):
            merits[at] = (len(names & wanted), len(names))
        elif 2 * sum(map(bool, row)) > sum(map(bool, body)):
            data_rows.append(at)
        if len(data_rows) > 2 or (not numeric and 2 * len(names) > sum(map(bool, body)) and names >= wanted):
            break
    best = max(merits, key=merits.__getitem__, default=None)
    if best is not None and (merits[best][0] or 2 * merits[best][1] >= sum(map(bool, body)) or not data_rows):
        return best, True
    return (data_rows[0] if data_rows else 0), False


def as_columns(rows: Rows, width: int) -> list[pa.Array]:
    """Turn rows into ``width`` columns, filling out short rows."""
    enforce_size(len(rows), width)
    padded = [row if len(row) == width else [*row, *[""] * width][:width] for row in rows]
    return [pa.array([row[at] for row in padded], pa.large_string()) for at in range(width)]


def as_sheet(
    path: Path, header: Sequence[str] | None, columns: list[pa.Array], places: Array, place: str, form: str
) -> Sheet:
    """Name the columns under a header, and leave out what is no data."""
    names = (
        numbered(len(columns))
        if header is None
        else [*_as_counting(header), *[""] * len(columns)][: len(columns)]
    )
    names[0] = re.sub(r"^#\s+", "", names[0])  # numpy.savetxt marks its header as a comment
    sheet = Sheet.of(path, zip(names, columns, strict=True), places, place, [form])
    sheet.has_header = header is not None
    sheet.columns = {
        name: column
        for name, column in sheet.columns.items()
        if column.null_count < len(column) or (sheet.has_header and not name.startswith(UNNAMED))
    }
    if not (sheet.columns and len(sheet)):
        raise InputError("It has no rows of data.")
    filled = functools.reduce(pc.or_, (column.is_valid() for column in sheet.columns.values()))
    if filled.false_count:
        sheet = sheet.take(np.flatnonzero(filled.to_numpy(zero_copy_only=False)))
    if len(sheet) > 2 and _ends_in_totals(sheet):
        sheet.remarks.append(f"{sheet.where(-1)} left out as a row of totals")
        sheet = sheet.take(np.arange(len(sheet) - 1))
    sheet.decimal_comma = _has_decimal_commas(sheet, usual="semicolon" in form)
    if sheet.decimal_comma:
        sheet.remarks.append("decimal commas")
    return sheet


def describe_header(header: Sequence[str] | None, above: int, where: str) -> str:
    """Say where the header is, if that is not plain."""
    skipped = f", below {counted(above, 'line')} of other text" if above else ""
    if header is None:
        return f", no header (so the columns are called 0, 1, ...), data from {where}{skipped}"
    return f", header on {where}{skipped}" if above or any(map(is_whole, header)) else ""


def _has_value(cell: str) -> bool:
    return cell.casefold() not in NO_VALUE


def _is_numeric(cell: str) -> bool:
    return _NUMERIC.match(cell.replace("\N{MINUS SIGN}", "-")) is not None


def _names_numbers(row: Sequence[str], numeric: list[int], fractional: set[int]) -> bool:
    """Tell whether a row has names where the data have numbers: words, or class numbers such as 0, 1, 2."""
    above = [row[at] for at in numeric if _has_value(row[at])]
    numbers = [cell for cell in above if _is_numeric(cell)]
    if len(numbers) > 2 and _as_counting(numbers) == numbered(len(numbers)):
        return True
    if not all(map(is_whole, numbers)) or len(set(numbers)) < len(numbers):
        return False
    if len(numbers) < len(above):
        return True
    scores = [int(row[at]) for at in sorted(fractional) if is_whole(row[at])]
    rising = len(scores) > 1 and all(low < high for low, high in itertools.pairwise(scores))
    return rising or list(filter(None, row)) == numbered(len(numbers)) != ["0"] * (not fractional)


def _as_counting(names: Sequence[str]) -> list[str]:
    """Undo a number format that a spreadsheet gave to the names 0, 1, 2."""
    return [re.sub(r"^(\d+)[.,]0+(e\+0+)?$", r"\1", name.strip(), flags=re.IGNORECASE) for name in names]


def _ends_in_totals(sheet: Sheet) -> bool:
    last = [(column, text) for column in sheet.columns.values() if (text := column[-1].as_py())]
    texts = [(column, text) for column, text in last if not _is_numeric(text)]
    if len(texts) != 1:
        return False
    column, text = texts[0]
    return fold(text).rstrip(":") in _TOTALS and pc.sum(pc.equal(column, text)).as_py() == 1


def _has_decimal_commas(sheet: Sheet, *, usual: bool) -> bool:
    """Look for a number such as 0,25. Only beside semicolons is 1,234 not as likely to be over a thousand."""
    for column in sheet.columns.values():
        with_comma = column.filter(pc.match_substring(column, ","))[:HEAD_ROWS].to_pylist()
        if any(
            _DECIMAL_COMMA.fullmatch(cell) and (usual or not _THOUSANDS.fullmatch(cell))
            for cell in with_comma
        ):
            return True
    return False
