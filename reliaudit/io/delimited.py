"""CSV and its kin."""

import csv
import itertools
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

from reliaudit.arrays import Array
from reliaudit.errors import InputError
from reliaudit.io import cells, layout
from reliaudit.io.sheet import FileError, Sheet, enforce_size
from reliaudit.io.spelling import counted, numbered

# Where several fit equally well the first wins: "0,5;0,5" has two cells.
_SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas"}
_HEAD_CHARACTERS = 2**18
_Record = tuple[int, list[str]]


def parse_delimited(path: Path, text: str, expect: Sequence[str]) -> Sheet:
    """Read a table with any of the usual separators, and with or without a title and a header."""
    separator = _separator(text)
    head = _head(text, separator, strict=True)
    if not head:
        raise InputError("It has no rows of data.")
    enforce_size(1, max(len(row) for _, row in head))
    start, has_header = layout.find_header([row for _, row in head], expect)
    header = head[start][1] if has_header else None
    if not (below := head[start + has_header :]):
        raise InputError("It has no rows of data.")
    form = f"text separated by {_SEPARATORS.get(separator, 'spaces')}"
    form += layout.describe_header(header, start, f"line {head[start][0]}")
    if header and header[0] == "#" and separator == " ":
        header = header[1:]
    if header and len(below) > 1 and all(len(row) == len(header) + 1 and row[-1] for _, row in below):
        header = ["", *header]
        form += ", row names in a first column that the header skips"
    width, first = len(header or below[0][1]), below[0][0]
    indented = any(f'{separator} "' in line for line in itertools.islice(_lines(text), layout.HEAD_ROWS))
    regular = None if indented or separator == " " else _regular_rows(text, separator, first, width)
    columns, places = regular or _any_rows(path, text, separator, first, header or ["?"] * width)
    return layout.as_sheet(path, header, columns, places, "line", form)


def _lines(text: str) -> Iterator[str]:
    return (line[0] for line in re.finditer(r"[^\n]*\n|[^\n]+", text))


def _records(text: str, separator: str, *, strict: bool) -> Iterator[_Record]:
    """Yield each non-empty row with the line that it starts on."""
    reader = csv.reader(_lines(text), delimiter=separator, skipinitialspace=True, strict=strict)
    line = 1
    try:
        for row in reader:
            if any(map(str.strip, row)):
                yield line, row
            line = reader.line_num + 1
    except csv.Error as error:
        if strict:
            raise InputError(f"The row on line {line} has a stray or unclosed quote ({error}).") from None


def _head(text: str, separator: str, *, strict: bool = False) -> list[_Record]:
    head: list[_Record] = []
    size = 0
    for record in itertools.islice(_records(text, separator, strict=strict), layout.HEAD_ROWS):
        head.append(record)
        size += sum(map(len, record[1]))
        if size > _HEAD_CHARACTERS and len(head) > 10:
            break
    return head


def _separator(text: str) -> str:
    """Choose the separator that cuts most rows into the same number of cells."""

    def agreeing_rows(separator: str) -> int:
        widths = Counter(len(row) for _, row in _head(text, separator) if len(row) > 1)
        return max(widths.values(), default=0)

    lines = [line.strip() for line in itertools.islice(_lines(text), layout.HEAD_ROWS) if line.strip()]
    if (
        len(lines) > 1
        and "," not in lines[0]
        and all(re.fullmatch(r"-?\d+(,\d+)?", line) for line in lines[1:])
    ):
        return ";"  # one column, with decimal commas
    best = max(_SEPARATORS, key=agreeing_rows)
    if agreeing_rows(best):
        return best
    spaced = any(re.match(rf"(\S+ +)*{cells.NUMBER} +{cells.NUMBER}", line[:200]) for line in lines[-1:])
    return " " if spaced else ","


def _regular_rows(text: str, separator: str, first: int, width: int) -> tuple[list[pa.Array], Array] | None:
    """Read at Arrow's speed, provided that each line from ``first`` on is one whole row."""
    above = sum(map(len, itertools.islice(_lines(text), first - 1)))
    rows = text.count("\n", above) + (not text.endswith("\n"))
    enforce_size(rows, width)
    names = numbered(width)
    try:
        table = pyarrow.csv.read_csv(
            pa.py_buffer(text.encode()).slice(len(text[:above].encode())),
            pyarrow.csv.ReadOptions(column_names=names, block_size=2**24),
            pyarrow.csv.ParseOptions(delimiter=separator, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string())),
        )
    except pa.ArrowInvalid:
        return None
    return (table.columns, first + np.arange(rows)) if len(table) == rows else None


def _any_rows(
    path: Path, text: str, separator: str, first: int, header: Sequence[str]
) -> tuple[list[pa.Array], Array]:
    """Read row by row, where cells span lines or rows differ in length."""
    needed = max((at + 1 for at, name in enumerate(header) if name.strip()), default=0)
    rows, places = [], []
    for line, row in _records(text, separator, strict=True):
        if line < first:
            continue
        if len(row) < needed or any(map(str.strip, row[len(header) :])):
            raise FileError(
                f"{path}, line {line}: {separator.join(row)[:60]!r} has {counted(len(row), 'cell')}, but the "
                f"table has {counted(needed, 'column')}. Complete or remove the line, and put quotes round "
                f"any cell that holds {separator!r}."
            )
        rows.append(row)
        places.append(line)
    return layout.as_columns(rows, len(header)), np.array(places)
