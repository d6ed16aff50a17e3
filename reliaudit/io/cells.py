"""Turning a column of cells into numbers, lists of numbers, or names."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reliaudit.arrays import Array
from reliaudit.errors import InputError, RowError
from reliaudit.io.spelling import NO_VALUE

NUMBER = r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?"
LIST_START = r"^(tensor|array|c)?\(?[\[({]\s*[-+.\d\[n]"


def is_text(column: pa.Array) -> bool:
    """Tell whether the cells are text, whatever it spells."""
    return bool(pa.types.is_large_string(column.type))


def is_list(column: pa.Array) -> bool:
    """Tell whether each cell is a list, or the text of one."""
    if not is_text(column):
        return _is_nested(column)
    first = column.drop_null()[:20]
    return bool(pc.any(pc.match_substring_regex(first, LIST_START)).as_py())


def tidy(column: Any) -> pa.Array:
    """Bring a column into one piece, its text stripped and its empty cells null."""
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    if any(word in str(column.type).partition("<")[0] for word in ("string", "binary", "null")):
        text = pc.utf8_trim(column.cast(pa.large_string()), " \t\r\n\0\xa0\u200b\u3000\ufeff")
        empty = pc.equal(text, "")
        column = pc.if_else(empty, None, text) if pc.any(empty).as_py() else text
    return column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column


def as_numbers(column: pa.Array, *, decimal_comma: bool = False) -> Array:
    """Read floats of shape (n,), or (n, k) from lists. Missing cells are NaN; anything else is a `RowError`."""
    if is_list(column):
        return _rectangle(column if _is_nested(column) else _split_lists(column))
    if is_text(column):
        return _parse(column, decimal_comma)
    try:
        narrow = column.type in (pa.float16(), pa.float32())
        floats = column if narrow else column.cast(pa.float64(), safe=False)
    except pa.ArrowException:
        raise InputError(f"it holds {column.type}, not numbers.") from None
    numbers: Array = floats.to_numpy(zero_copy_only=False)
    return numbers


def as_names(column: pa.Array) -> pa.Array:
    """Read text, with 2.0 as "2" and "" for an empty cell."""
    if pa.types.is_floating(column.type):
        column = column.cast(pa.float32()) if column.type == pa.float16() else column
        whole = pc.and_(pc.equal(pc.floor(column), column), pc.less(pc.abs(column), 2.0**63))
        integers = pc.if_else(whole, column, None).cast(pa.int64(), safe=False)
        others = pc.if_else(pc.is_nan(column), None, column)
        return pc.coalesce(integers.cast(pa.large_string()), others.cast(pa.large_string())).fill_null("")
    try:
        text = column.cast(pa.large_string())
    except pa.ArrowException:
        raise InputError(f"it holds {column.type}, not one name or number a row.") from None
    if pc.any(pc.ends_with(text, "0")).as_py():
        text = pc.replace_substring_regex(text, r"^(-?[0-9]+)[.,]00?$", r"\1")
    return text.fill_null("")


def _is_nested(column: pa.Array) -> bool:
    return isinstance(column, pa.ListArray | pa.LargeListArray | pa.FixedSizeListArray) and not (
        pa.types.is_map(column.type)
    )


def _parse(text: pa.Array, decimal_comma: bool) -> Array:
    if decimal_comma and pc.any(pc.match_substring(text, ",")).as_py():
        _refuse_first(text, pc.match_substring(text, "."), "has a point, but other cells have decimal commas")
        plain = pc.replace_substring(text, ",", ".")
    else:
        plain = text
    try:
        numbers: Array = plain.cast(pa.float64()).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        plain = pc.replace_substring(pc.utf8_lower(pc.utf8_normalize(plain, "NFKC")), "\N{MINUS SIGN}", "-")
        plain = pc.if_else(pc.is_in(plain, pa.array(sorted(NO_VALUE), plain.type)), None, plain)
        readable = pc.match_substring_regex(plain, rf"^({NUMBER}( ?%)?|[-+]?inf(inity)?)$")
        _refuse_first(text, pc.invert(readable), "is not a number")
        percent = pc.ends_with(plain, "%").fill_null(False).to_numpy(zero_copy_only=False)
        numbers = pc.utf8_rtrim(plain, " %").cast(pa.float64()).to_numpy(zero_copy_only=False)
        numbers = np.where(percent, numbers / 100, numbers)
    return numbers


def _refuse_first(text: pa.Array, faulty: pa.Array, problem: str) -> None:
    if (row := pc.index(faulty, True).as_py()) >= 0:
        raise RowError(f"{text[row].as_py()[:60]!r} {problem}.", row)


def _split_lists(text: pa.Array) -> pa.Array:
    """Split lists as Python, numpy, torch, R and JSON print them."""
    text = pc.if_else(pc.is_in(pc.utf8_lower(text), pa.array(sorted(NO_VALUE), text.type)), None, text)
    inner = pc.replace_substring_regex(text, r"^(tensor|array|c)|np\.float\d+|,\s*\w+=.*$", "")
    inner = pc.replace_substring_regex(inner, r"""[\[\](){}"']""", "")
    if pc.any(pc.match_substring(inner, ";")).as_py():  # where the comma is the decimal mark
        inner = pc.replace_substring(pc.replace_substring(inner, ",", "."), ";", ",")
    return pc.utf8_split_whitespace(pc.utf8_trim_whitespace(pc.replace_substring(inner, ",", " ")))


def _rectangle(lists: pa.Array) -> Array:
    filled = np.flatnonzero(lists.is_valid().to_numpy(zero_copy_only=False))
    lengths = pc.list_value_length(lists).drop_null().to_numpy()
    if not lengths.any():
        raise InputError("its lists are empty.")
    if (odd := np.flatnonzero(lengths != lengths[0])).size:
        problem = f"the lists have {lengths[0]} and {lengths[odd[0]]} numbers, but must be of one length."
        raise RowError(problem, filled[0], filled[odd[0]])
    try:
        values = as_numbers(tidy(lists.flatten()))
    except RowError as error:
        raise RowError(error.problem, *filled[np.array(error.rows) // lengths[0]]) from None
    values = values.reshape(len(filled), lengths[0], *values.shape[1:])
    if len(filled) == len(lists):
        return values
    padded = np.full((len(lists), *values.shape[1:]), np.nan, dtype=values.dtype)
    padded[filled] = values
    return padded
