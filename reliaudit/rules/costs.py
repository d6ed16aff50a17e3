"""What each mistake costs, as a table of true classes by answers."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from reliaudit.arrays import Array
from reliaudit.errors import InputError, listing
from reliaudit.rules.interface import class_index

Table = Mapping[str, Mapping[str, float]]
LAYOUT = "It needs a row for each true class, named in the first column, and a column for each answer."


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
        raise InputError(f"The table of costs has none for {missing}. {LAYOUT}")
    if len(odd := np.argwhere(costs < costs.diagonal()[:, None])):
        true, answer = (classes[index] for index in odd[0])
        raise InputError(
            f"In the table of costs, taking {true} for {answer} costs less than the right answer. "
            "Larger must be worse: if these are gains, change their signs."
        )
    return costs
