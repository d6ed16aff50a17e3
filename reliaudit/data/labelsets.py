"""Tasks in which a case may have several labels: each label is a yes-or-no task of its own."""

import difflib
import re
from collections import Counter
from collections.abc import Container, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from reliaudit import arrays, limits
from reliaudit.arrays import Array
from reliaudit.data.column_names import bare, column_names, column_order, fold
from reliaudit.data.labels import as_names, as_text, class_names
from reliaudit.data.predictions import Predictions, pandas_index
from reliaudit.errors import InputError, RowError, listing

ANSWERS = ("no", "yes")
_FLAGS = {"": np.nan, "0": 0, "1": 1, "false": 0, "true": 1, "no": 0, "yes": 1}
_NOT = ("no", "not", "non", "without")
_MOST_WORDS = 8


class ByLabel(dict[str, Predictions]):
    """One dataset's labels. The type tells it from a mapping of several datasets."""


Dataset = Predictions | Mapping[str, Predictions]
"""One label a case, or a binary task for each label."""

Tasks = Mapping[str, Predictions]
"""A dataset's predictions by task. The only task of an ordinary classifier has the empty name."""


def as_tasks(dataset: Any) -> Tasks:
    """Give a dataset's tasks, so that one loop serves either kind of dataset."""
    return dataset if isinstance(dataset, Mapping) else {"": dataset}


def as_dataset(tasks: Tasks) -> Dataset:
    """Undo `as_tasks`."""
    return tasks.get("", ByLabel(tasks))


def is_dataset(given: Any) -> bool:
    """Tell one dataset from a mapping of several."""
    return isinstance(given, Predictions | ByLabel)


def by_task(datasets: Mapping[str, Dataset]) -> dict[str, dict[str, Predictions]]:
    """Regroup datasets by task. Each needs the labels of the first, in any letter case."""
    if len({isinstance(dataset, Mapping) for dataset in datasets.values()}) > 1:
        raise InputError(f"Either all of {listing(datasets)} have several labels, or none has.")
    labels = list(as_tasks(next(iter(datasets.values()))))
    tasks: dict[str, dict[str, Predictions]] = {label: {} for label in labels}
    for name, own in zip(datasets, map(as_tasks, datasets.values()), strict=True):
        given = {label.casefold(): rows for label, rows in own.items()} | dict(own)
        keys = {label: label if label in given else label.casefold() for label in labels}
        if len(own) != len(labels) or not given.keys() >= set(keys.values()):
            raise InputError(f"{name} has scores for {listing(own)}, but {listing(labels)} are needed.")
        sizes, classes = {len(rows) for rows in own.values()}, {rows.classes for rows in own.values()}
        if labels != [""] and (len(sizes) > 1 or classes != {ANSWERS}):
            raise InputError(
                f"{name} must hold the same cases for each label, as reliaudit.by_label gives them."
            )
        for label, key in keys.items():
            tasks[label][name] = given[key]
    return tasks


def by_label(
    *,
    logits: Any = None,
    probabilities: Any = None,
    labels: Any = None,
    classes: Any = None,
    predicted: Any = None,
    passes: Any = None,
    **shared: Any,
) -> dict[str, Predictions]:
    """Split a multi-label model's outputs into one binary `Predictions` for each label.

    Parameters
    ----------
    logits : array-like of shape (n, L), optional
        Each label's log-odds. Give either these or ``probabilities``.
    probabilities : array-like of shape (n, L), optional
        Each label's probability, as a sigmoid gives it.
    labels : array-like of shape (n, L) or (n,), optional
        The truth. Give either 1, 0 or a missing value (unknown) for each label, or one cell for each case
        that lists its labels, as ``"A|B"`` or a list. A missing cell is an unlabelled case. For a case that
        has none of the labels, give an empty list, or any other name, such as "No Finding".
    predicted : array-like of shape (n, L) or (n,), optional
        The model's own decisions, in the same forms as ``labels``.
    classes : sequence of L names, optional
        The labels' names. By default a frame's own, or else "0", "1", ...
    passes : array-like of shape (n, passes, L), optional
        The outputs of repeated runs with dropout on, of the same kind as the scores.
    **shared
        Other arguments of `Predictions`, such as ``ids`` and ``groups``, which all the labels share.

    Returns
    -------
    dict of str to Predictions
        Each has the classes "no" and "yes".

    Examples
    --------
    >>> scores, truth = [[0.9, 0.8], [0.1, 0.7], [0.2, 0.1]], ["mass|edema", "edema", "none"]
    >>> tasks = by_label(probabilities=scores, labels=truth, classes=["mass", "edema"])
    >>> tasks["edema"].label_names.tolist()
    ['yes', 'yes', 'no']
    """
    if (logits is None) == (probabilities is None):
        raise InputError("Give exactly one of logits and probabilities.")
    kind, given = ("logits", logits) if probabilities is None else ("probabilities", probabilities)
    scores, columns = arrays.as_floats(given, kind, ndim=2, empty=True), column_names(given)
    refuse_many_labels(scores.shape[1])
    names = class_names(bare(columns) if classes is None and columns else classes, scores.shape[1])
    order = column_order(columns, names) or list(range(len(names)))
    truth, notes = label_flags(labels, names, len(scores), "labels")
    answers = None if predicted is None else label_flags(predicted, names, len(scores), "predicted")[0]
    repeats = None if passes is None else arrays.as_floats(passes, "passes", ndim=3)
    if repeats is not None and repeats.shape[::2] != scores.shape:
        raise InputError(f"passes must have the shape (rows, passes, labels); got {repeats.shape}.")
    shared["notes"] = (*shared.get("notes", ()), *notes)
    tasks = ByLabel()
    for at, (name, column) in enumerate(zip(names, order, strict=True)):
        own: dict[str, Any] = {kind: scores[:, column, None], "labels": truth[:, at], "classes": ANSWERS}
        if answers is not None:
            own["predicted"] = answers[:, at]
        if repeats is not None:
            yes = repeats[:, :, column]
            own["passes"] = np.stack([np.zeros_like(yes) if kind == "logits" else 1 - yes, yes], axis=-1)
        tasks[name] = Predictions(**own, **shared)
        tasks[name].units, tasks[name].index = tasks[names[0]].units, pandas_index(given)
    return tasks


def refuse_many_labels(count: int) -> None:
    """Refuse more labels than can be judged at once."""
    limits.enforce("Labels", count, limits.LABELS, "Keep the labels that matter, or judge them in batches.")


def label_flags(values: Any, names: Sequence[str], rows: int, what: str) -> tuple[Array, list[str]]:
    """Give 1, 0 or NaN for each row and label, and any caveats."""
    if values is None:
        return np.full((rows, len(names)), np.nan), []
    cells = _listed_names(values)
    table = arrays.as_array(values, what) if cells is None else cells
    if table.shape == (rows,) and (len(names) > 1 or not set(as_names(table)) <= _FLAGS.keys()):
        return _from_cells(as_names(arrays.as_column(values if cells is None else cells, rows, what)), names)
    if table.shape not in ((rows, len(names)), (rows,)):
        raise InputError(
            f"{what} needs a cell such as 'A|B' for each of the {rows:,} rows, or a 0 or 1 for each of the "
            f"{len(names)} labels; got shape {table.shape}."
        )
    table = table.reshape(rows, len(names))
    order = column_order(column_names(values), names) or list(range(len(names)))
    flags = np.empty(table.shape)
    for at, column in enumerate(order):
        codes, seen = pd.factorize(as_names(table[:, column]))
        if odd := [code for code, value in enumerate(seen) if value.casefold() not in _FLAGS]:
            raise RowError(
                f"the label {names[at]!r} is {seen[odd[0]]!r}, but must be 1, 0, or empty for unknown. "
                "Correct it, or name other columns with --label.",
                int((codes == odd[0]).argmax()),
            )
        flags[:, at] = np.array([_FLAGS[value.casefold()] for value in seen])[codes]
    return flags, []


def notes_together(notes: Mapping[str, Iterable[str]]) -> tuple[str, ...]:
    """Give each of the labels' notes once, naming its labels unless it is about all."""
    labels: dict[str, list[str]] = {}
    for label, own in notes.items():
        for note in dict.fromkeys(own):
            labels.setdefault(note, []).append(label)
    return tuple(
        note if len(own) == len(notes) else f"{listing(own)}: {note}" for note, own in labels.items()
    )


def _listed_names(values: Any) -> Array | None:
    """Spell lists of names as "A|B" cells. An empty list is a lone bar, as an empty cell means unknown."""
    if getattr(values, "ndim", 1) != 1 or hasattr(values, "columns") or hasattr(values, "detach"):
        return None
    cells = list(values.to_list() if hasattr(values, "to_list") else values)
    lists = [cell for cell in cells if isinstance(cell, list | tuple | set | frozenset | np.ndarray)]
    if not lists or not all(isinstance(name, str) for cell in lists for name in cell):
        return None
    spelled = [
        "|".join(["", *cell, ""]) if np.iterable(cell) and not isinstance(cell, str) else cell
        for cell in cells
    ]
    return np.array(spelled, dtype=object)


def names_in_cells(cells: Sequence[str], known: Container[str] = ()) -> list[list[str]]:
    """Split cells at bars, semicolons and commas, and at spaces where those part labels too.

    ``known`` are the labels, folded. They stay whole, whatever they have in them.
    """
    marked = [_marked_names(cell, known, "|;,") for cell in cells]
    runs = {name: _run_together(name, known) for names in marked for name in names}
    found = {name: [fold(part) in known for part in parts] for name, parts in runs.items() if parts[1:]}
    spaced = any(map(all, found.values()))
    split = {name for name, own in found.items() if spaced and any(own) and fold(runs[name][0]) not in _NOT}
    if not (spaced or any(re.search("[|;,]", cell) for cell in cells)):
        for name in (name for name, own in found.items() if any(own) and fold(runs[name][0]) not in _NOT):
            raise InputError(
                f"The label {name!r} could be one name or several. Put | between a case's labels, or after "
                "a name that has a space in it."
            )
    return [
        [part for name in names for part in (runs[name] if name in split else [name])] for names in marked
    ]


def _marked_names(cell: str, known: Container[str], marks: str) -> list[str]:
    if fold(cell := as_text(cell)) in known:
        return [cell]
    cell = cell.strip("[]{}'\" ")  # as where a list was saved as text
    if not marks or fold(cell) in known:
        return [cell] if cell else []
    return [name for part in cell.split(marks[0]) for name in _marked_names(part, known, marks[1:])]


def _run_together(text: str, known: Container[str]) -> list[str]:
    """Split at spaces and the like, taking the longest labels first."""
    names, rest = [], [text] if fold(text) in known else re.findall(r"[^\s/+&'\"]+", text)
    while rest:
        lengths = range(min(len(rest), _MOST_WORDS), 0, -1)
        length = next((length for length in lengths if fold(" ".join(rest[:length])) in known), 1)
        names.append(" ".join(rest[:length]))
        rest = rest[length:]
    return names


def _from_cells(cells: Array, names: Sequence[str]) -> tuple[Array, list[str]]:
    index = {fold(name): at for at, name in enumerate(names)}
    codes, seen = pd.factorize(cells)
    flags, others = np.zeros((len(seen), len(names))), Counter[str]()
    rows = np.bincount(codes).tolist()
    for code, pieces in enumerate(names_in_cells(seen.tolist(), index)):
        for piece in pieces:
            if fold(piece) in index:
                flags[code, index[fold(piece)]] = 1
            elif fold(piece) != "none":
                others[piece] += rows[code]
    never = [name for name, column in zip(names, flags.T, strict=True) if not column.any()]
    if others and len(never) == len(names) and len(others) > 1:
        raise InputError(f"No label ({listing(others)}) is among {listing(names)}. Spell them alike.")
    for name in never:
        for near in difflib.get_close_matches(name, list(others)[:1000], n=1, cutoff=0.85):
            if re.sub(r"\D", "", near) == re.sub(r"\D", "", name):  # or they are two of a series
                raise InputError(f"No case has the label {name!r}, but some have {near!r}. Spell them alike.")
    notes = []
    if others:
        counts = listing(f"{name} ({count:,})" for name, count in others.most_common())
        slip = f" No case has {listing(never)}: check that they are spelled alike." if never else ""
        notes.append(f"These labels have no score, and count as none of the scored ones: {counts}.{slip}")
    if (empty := seen == "").any():
        if flags[~empty].any(axis=1).all() and not empty.all():
            notes.append(
                f"Empty label cells ({int(empty[codes].sum()):,}) were taken as unlabelled, and every other "
                "case has a label. If an empty cell means that the case has none, write 'none' in it."
            )
        flags[empty] = np.nan
    return flags[codes], notes
