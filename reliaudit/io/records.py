"""JSON lines and Parquet: formats whose values have types, and may be nested."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet

from reliaudit import limits
from reliaudit.errors import InputError
from reliaudit.io.sheet import FileError, Sheet, enforce_size


def parse_json_lines(path: Path) -> Sheet:
    """Read one JSON object a line, or one array of objects. ``{"a": {"b": 1}}`` has the column ``a.b``."""
    text = path.read_text(encoding="utf-8-sig")
    if re.match(r"\s*\[\s*{", text):
        records, place, form = dict(enumerate(_decoded(path, text, 1), 1)), "record", "a JSON array"
    else:
        lines = enumerate(text.split("\n"), 1)
        records = {number: _decoded(path, line, number) for number, line in lines if line.strip()}
        place, form = "line", "JSON lines"
    columns: dict[str, list[Any]] = {}
    for row, record in enumerate(records.values()):
        for name, value in _flat(record if isinstance(record, dict) else {"0": record}):
            if name not in columns:
                enforce_size(len(records), 8 * (len(columns) + 1))
                columns[name] = [None] * len(records)
            columns[name][row] = value
    arrays = ((name, _as_arrow(values)) for name, values in columns.items())
    return Sheet.of(path, arrays, np.array(list(records)), place, [form])


def parse_parquet(path: Path) -> Sheet:
    """Read a Parquet file, once its own description of itself is within the limits."""
    about = pyarrow.parquet.read_metadata(path)
    groups = [about.row_group(at) for at in range(about.num_row_groups)]
    chunks = [group.column(at) for group in groups for at in range(group.num_columns)]
    unpacked = sum(max(chunk.total_uncompressed_size, 8 * chunk.num_values) for chunk in chunks)
    limits.enforce("Bytes once unpacked", unpacked, limits.UNPACKED_BYTES)
    enforce_size(about.num_rows, about.num_columns)
    # A text that many rows share is stored once, so it is measured before it is spelled out.
    flat = [column.path for column in about.schema if not column.max_repetition_level]
    with pyarrow.parquet.ParquetFile(path, metadata=about, read_dictionary=flat, pre_buffer=False) as file:
        table = file.read().flatten()
    table.validate(full=True)
    for part in (part for column in table.columns for part in column.chunks):
        if pa.types.is_dictionary(part.type):
            unpacked += pc.sum(pc.binary_length(part.dictionary).take(part.indices), min_count=0).as_py()
    limits.enforce("Bytes once unpacked", unpacked, limits.UNPACKED_BYTES)
    columns = zip(table.column_names, table.columns, strict=True)
    return Sheet.of(path, columns, np.arange(len(table)) + 1, "row", ["Parquet"])


def _decoded(path: Path, text: str, line: int) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise FileError(
            f"{path}, line {line + error.lineno - 1}: this is not JSON ({error.msg}, at "
            f"{text[max(error.pos - 10, 0) : error.pos + 30]!r}). Each line must be one whole JSON object."
        ) from None
    except RecursionError:
        raise InputError(f"Line {line} is nested too deeply.") from None


def _flat(record: dict[str, Any], prefix: str = "", depth: int = 1) -> Iterator[tuple[str, Any]]:
    limits.enforce("Levels of nesting", depth, limits.NESTING)
    for name, value in record.items():
        if isinstance(value, dict):
            yield from _flat(value, f"{prefix}{name}.", depth + 1)
        else:
            yield prefix + name, value


def _as_arrow(values: list[Any]) -> pa.Array:
    try:
        column = pa.array(values)
    except (pa.ArrowException, OverflowError):  # values of mixed types are read as a CSV file's would be
        return pa.array([value if isinstance(value, str | None) else json.dumps(value) for value in values])
    limits.enforce("Levels of nesting", str(column.type).count("list<"), limits.NESTING)
    return column
