"""What a section of the report is made of, and what many share: rows, plots in batches, and phrases."""

import dataclasses
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any

from reliaudit.formatting import joined, sentences
from reliaudit.report.cell import Cell, Tally
from reliaudit.report.tables import Lookup, Table
from reliaudit.report.view import View

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Figures = dict[str, "Figure"]
Rows = dict[tuple[str, ...], Lookup]

_TARGETS_PER_PLOT = 3
_OWN_CLASSES = "This leaves out the cases outside the classes. Every answer to those is wrong."


@dataclass(frozen=True)
class Section:
    """One question and its answer. All text is plain: the report escapes it.

    A plugin registers a function that takes a `View` and returns a section, or None to be left out.

    Attributes
    ----------
    title : str
        The question that the section answers.
    sentence : str
        What this audit shows or, in a section without data, what input would fill it.
    guide : str
        How to read the pictures and tables.
    figures : mapping of name to matplotlib Figure
        Each is shown about 3.6 inches wide, and exported to ``figures/``. Its label is its alternative text.
    tables : mapping of name to Table
        The first is shown open and the others folded. Each is exported to ``tables/``.

    Examples
    --------
    >>> def size(view):
    ...     return Section("How large is the source?", f"{view.get(view.source, 'rows')} test cases.")
    """

    title: str
    sentence: str
    guide: str = ""
    figures: Mapping[str, "Figure"] = field(default_factory=dict)
    tables: Mapping[str, Table] = field(default_factory=dict)


def dataset_rows(view: View, datasets: Iterable[str], **where: Any) -> Rows:
    """Give a table a row for each dataset. ``where`` is passed on to `View.get`."""
    return {(name,): partial(view.get, name, **where) for name in datasets}


def rows_by(view: View, datasets: Iterable[str], key: str, values: dict[str, str], **where: Any) -> Rows:
    """Give a table a row for each dataset and each value of one of `View.get`'s keys, mapped to its name."""
    return {
        (name, shown): partial(view.get, name, **where, **{key: value})
        for name in datasets
        for value, shown in values.items()
    }


def stage_rows(view: View, datasets: Iterable[str], **where: Any) -> Rows:
    """Give a table a row for each dataset before calibration and, under a policy, one after."""
    if not view.has_policy:
        return dataset_rows(view, datasets, **where)
    return rows_by(view, datasets, "stage", {stage: stage for stage in view.stages}, **where)


def stage_keys(view: View) -> list[str]:
    """Give the headings for `stage_rows`."""
    return ["Dataset", "Stage"] if view.has_policy else ["Dataset"]


def class_rows(view: View, dataset: str, weakest_by: str, **where: Any) -> Rows:
    """Give a table a row for each class: where there are many, the weakest first."""
    classes = view.weakest_classes(weakest_by, [dataset], most=None)
    return {(view.shown(class_),): partial(view.get, dataset, class_=class_, **where) for class_ in classes}


def batched(view: View, name: str, plot: Callable[..., "Figure"], datasets: Sequence[str]) -> Figures:
    """Draw the datasets a few targets to a plot, each time beside the source."""
    source = [view.source] if view.source in datasets else []
    targets = [dataset for dataset in datasets if dataset != view.source]
    batches = [
        targets[i : i + _TARGETS_PER_PLOT] for i in range(0, len(targets) or len(source), _TARGETS_PER_PLOT)
    ]
    return {
        f"{name}-{index}" if batches[1:] else name: plot(view, datasets=source + batch)
        for index, batch in enumerate(batches, start=1)
    }


def filled(tables: dict[str, Table]) -> dict[str, Table]:
    """Leave out the tables that have no rows."""
    return {name: table for name, table in tables.items() if table.rows}


def of_own_classes(view: View, tables: dict[str, Table], but: Collection[str] = ()) -> dict[str, Table]:
    """Leave out the tables that have no rows, and say under the others which cases they do not count."""
    return {
        name: table
        if name in but or not view.with_outside
        else dataclasses.replace(table, note=sentences(_OWN_CLASSES, table.note))
        for name, table in filled(tables).items()
    }


def share_of(cell: Cell, noun: str) -> str:
    """Write "5 of 1,366 cases (0.4%)" or, for a share that is no count, "0.4% (0.1 to 0.9) of the cases"."""
    if isinstance(cell, Tally):
        return f"{cell.text} of {cell.n:,} {noun} ({Cell(*cell).text})"
    return f"{cell} of the {noun}"


def quoted(view: View, metric: str, **where: Any) -> str:
    """Write a figure on the source and on the targets in focus, as in "81% on a and 50% on b"."""
    cells = {name: view.get(name, metric, **where) for name in view.spoken_of}
    return joined(f"{cell} on {name}" for name, cell in cells.items() if not cell.missing)
