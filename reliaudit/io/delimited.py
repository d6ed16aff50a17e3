"""CSV and its kin."""

import contextlib
import csv
import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

from reliaudit.arrays import Array
from reliaudit.errors import InputError
from reliaudit.io import cells, layout, roles
from reliaudit.io.sheet import FileError, Sheet, enforce_size
from reliaudit.io.spelling import counted, is_whole, numbered, words

# Where several fit equally well the first wins: "0,5;0,5" has two cells.
_SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas"}
_BLOCK_CELLS = 2**20
_Record = tuple[int, list[str]]


def parse_delimited(path: Path, expect: Sequence[str]) -> Sheet:
    """Read a table with any of the usual separators, and with or without a title and a header."""
    top = list(itertools.islice(filter(str.strip, _lines(path)), layout.HEAD_ROWS))
    separator = _separator(top)
    enforce_size(1, max((line.count(separator) for line in top), default=0))
    head = list(itertools.islice(_records(_lines(path), separator), layout.HEAD_ROWS))
    start, has_header = layout.find_header([row for _, row in head], expect) if head else (0, False)
    header = head[start][1] if has_header else None
    if not (below := head[start + has_header :]):
        raise InputError("It has no rows of data.")
    form = f"text separated by {_SEPARATORS.get(separator, 'spaces')}"
    form += layout.describe_header(header, start, f"line {head[start][0]}")
    if header and header[0] == "#" and separator == " ":
        header = header[1:]
    if header and _has_row_names(len(header), [row for _, row in below]):
        header = ["", *header]
        form += ", row numbers in a first column that the header skips"
    first, first_row = below[0]
    names = header or numbered(len(first_row))
    padded = separator == " " or any(f'{separator} "' in line for line in top)
    regular = None if padded else _regular_rows(path, separator, first, names, _scores(names, below))
    columns, places = regular or _any_rows(path, separator, first, names)
    return layout.as_sheet(path, header, columns, places, "line", form)


def _lines(path: Path) -> Iterator[str]:
    with path.open(encoding="utf-8-sig") as file:
        yield from file


def _records(lines: Iterable[str], separator: str, *, strict: bool = True) -> Iterator[_Record]:
    """Yield each non-empty row with the line that it starts on."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    line = 1
    try:
        for row in reader:
            if any(map(str.strip, row)):
                yield line, row
            line = reader.line_num + 1
    except csv.Error as error:
        if strict:
            raise InputError(f"The row on line {line} has a stray or unclosed quote ({error}).") from None


def _separator(top: list[str]) -> str:
    """Choose the separator that cuts most of these lines into the same number of cells."""

    def agreeing_rows(separator: str) -> int:
        widths = Counter(len(row) for _, row in _records(top, separator, strict=False) if len(row) > 1)
        return max(widths.values(), default=0)

    if top[1:] and "," not in top[0] and all(re.fullmatch(r"-?\d+(,\d+)?\s*", line) for line in top[1:]):
        return ";"  # one column, with decimal commas
    best = max(_SEPARATORS, key=agreeing_rows)
    if agreeing_rows(best):
        return best
    return " " if top and re.search(rf"(^| ){cells.NUMBER} +{cells.NUMBER}", top[-1][:200]) else ","


def _has_row_names(width: int, rows: layout.Rows) -> bool:
    """Tell whether each row starts with its number, for which the header has no cell, as R writes tables."""
    numbers = {row[0] for row in rows if len(row) == width + 1 and is_whole(row[0])}
    return len(numbers) == len(rows) > 2 and any(row[-1] for row in rows)


def _scores(names: Sequence[str], rows: Sequence[_Record]) -> list[int]:
    """Find the columns that can only be scores. They are parsed at once, as text takes twice the memory."""
    return [
        at
        for at, (name, *values) in enumerate(zip(names, *(row for _, row in rows), strict=False))
        if (is_whole(name) or roles.SURE_SCORE_WORDS.intersection(words(name)))
        and any(re.fullmatch(r"-?(0\.\d+|\d+\.\d{4,})([eE][-+]?\d+)?", value) for value in values)
    ]


def _regular_rows(
    path: Path, separator: str, first: int, names: Sequence[str], scores: list[int]
) -> tuple[list[pa.Array], Array] | None:
    """Read at Arrow's speed, provided that each line from ``first`` on is empty or one whole row."""
    lines = itertools.islice(enumerate(_lines(path), 1), first - 1, None)
    places = np.fromiter((number for number, line in lines if line != "\n"), np.intp)
    enforce_size(len(places), len(names))
    text = dict.fromkeys(numbered(len(names)), pa.large_string())
    for types in (text | {str(at): pa.float64() for at in scores}, text):
        with contextlib.suppress(pa.ArrowInvalid), pa.OSFile(str(path)) as file:
            table = pyarrow.csv.read_csv(
                file,
                pyarrow.csv.ReadOptions(column_names=list(text), skip_rows=first - 1, block_size=2**22),
                pyarrow.csv.ParseOptions(delimiter=separator),
                pyarrow.csv.ConvertOptions(column_types=types, null_values=[""]),
            )
            return (table.columns, places) if len(table) == len(places) else None
    return None


def _any_rows(path: Path, separator: str, first: int, names: Sequence[str]) -> tuple[list[pa.Array], Array]:
    """Read row by row, where cells span lines or rows differ in length."""
    needed = max((at + 1 for at, name in enumerate(names) if name.strip()), default=0)
    records = (record for record in _records(_lines(path), separator) if record[0] >= first)
    blocks, places = [], list[int]()
    while block := list(itertools.islice(records, 1 + _BLOCK_CELLS // len(names))):
        for line, row in block:
            if len(row) < needed or any(map(str.strip, row[len(names) :])):
                raise FileError(
                    f"{path}, line {line}: {separator.join(row)[:60]!r} has {counted(len(row), 'cell')}, but "
                    f"the table has {counted(needed, 'column')}. Complete or remove the line, and put quotes "
                    f"round any cell that holds {separator!r}."
                )
        places += (line for line, _ in block)
        enforce_size(len(places), len(names))
        blocks.append(layout.as_columns([row for _, row in block], len(names)))
    return [pa.chunked_array(pieces) for pieces in zip(*blocks, strict=True)], np.array(places)
