"""What each mistake costs, as a table of true classes by answers."""

import csv
import math
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from reliaudit.arrays import Array
from reliaudit.data.labels import as_text
from reliaudit.errors import InputError, listing
from reliaudit.rules.interface import class_index

Table = Mapping[str, Mapping[str, float]]
_LAYOUT = "It needs a row for each true class, named in the first column, and a column for each answer."


def class_costs(missed: Mapping[str, float], classes: Sequence[str]) -> Array:
    """Build the table in which missing a named class costs what is given, and any other mistake 1.

    Examples
    --------
    >>> class_costs({"MEL": 20}, ["NEV", "MEL"]).tolist()
    [[0.0, 1.0], [20.0, 0.0]]
    """
    costs = 1 - np.eye(len(classes))
    for name, cost in missed.items():
        costs[class_index(name, classes, "the costs")] *= cost
    return costs


def table_costs(table: Table, classes: Sequence[str]) -> Array:
    """Put a full table in the order of the classes. A right answer that it leaves out costs nothing."""
    costs = np.where(np.eye(len(classes)), 0, math.nan)
    for true, row in table.items():
        for answer, cost in row.items():
            costs[class_index(true, classes, "the costs"), class_index(answer, classes, "the costs")] = cost
    if len(gaps := np.argwhere(np.isnan(costs))):
        missing = listing(f"{classes[true]} taken for {classes[answer]}" for true, answer in gaps)
        raise InputError(f"The table of costs has none for {missing}. {_LAYOUT}")
    if len(odd := np.argwhere(costs < costs.diagonal()[:, None])):
        true, answer = (classes[index] for index in odd[0])
        raise InputError(
            f"In the table of costs, taking {true} for {answer} costs less than the right answer. "
            "Larger must be worse: if these are gains, change their signs."
        )
    return costs


def read_costs(path: Path) -> dict[str, dict[str, float]]:
    """Read a table of costs from a delimited text file."""
    try:
        lines = [line for line in path.read_text(encoding="utf-8-sig").splitlines() if line.strip(" \t,;")]
    except OSError as error:
        raise InputError(f"Cannot read the costs in {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise InputError(f"The costs in {path} are not UTF-8 text. Save them as CSV UTF-8.") from None
    if len(lines) < 2:
        raise InputError(f"{path} holds no table of costs. {_LAYOUT}")
    header, *rows = csv.reader(lines, delimiter=max("\t;,", key=lines[0].count), skipinitialspace=True)
    answers = [as_text(name) for name in header[len(header) >= len(rows[0]) :]]  # R leaves out the corner
    trues = [as_text(row[0]) for row in rows]
    for names in (trues, [*filter(None, answers)]):
        if repeated := [name for name in names if names.count(name) > 1]:
            raise InputError(f"{path} names {repeated[0]!r} twice. {_LAYOUT}")
    table: dict[str, dict[str, float]] = {}
    for true, (_, *cells) in zip(trues, rows, strict=True):
        if any(map(str.strip, cells[len(answers) :])):
            raise InputError(f"In {path}, the row {true!r} has more cells than the header. {_LAYOUT}")
        given = [(answer, cell) for answer, cell in zip(answers, cells, strict=False) if cell.strip()]
        table[true] = {answer: _cost(cell, f"In {path}, {true} by {answer}") for answer, cell in given}
    return table


def _cost(cell: str, where: str) -> float:
    try:
        if math.isfinite(cost := float(cell)):
            return cost
    except ValueError:
        pass
    raise InputError(f"{where} is {cell!r}, but a cost is a plain number, as in 1500 or 0.5. {_LAYOUT}")
