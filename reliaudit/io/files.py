"""Reading a file of predictions: whole, label by label, or in batches."""

import dataclasses
import itertools
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa

from reliaudit.data.labelsets import by_label
from reliaudit.data.merging import Merges
from reliaudit.data.predictions import Predictions
from reliaudit.errors import InputError, unknown_name
from reliaudit.io.account import Expected, Like, Reading
from reliaudit.io.multilabel import MultilabelReader
from reliaudit.io.naming import fits_glob, fold, is_id_name
from reliaudit.io.reader import Reader
from reliaudit.io.tables import open_sheet, open_sheets
from reliaudit.io.tables.records import parse_frame
from reliaudit.io.tables.sheet import NoRows
from reliaudit.settings import ReadOptions, validated

Table: TypeAlias = str | os.PathLike[str] | pd.DataFrame


def read_predictions(path: Table, **options: Any) -> Predictions:
    r"""Read a classifier's outputs from CSV, TSV, Parquet, xlsx, JSON lines, NPZ or NPY.

    Parameters
    ----------
    path : path or DataFrame
        The file to read, or a table that is in memory already.
    **options
        The fields of `ReadOptions`, which are also the command line's flags. A clean file, with ``label`` and
        ``logit_*`` or ``prob_*`` columns, needs none. `read` also tells how the file was read.

    Raises
    ------
    InputError
        Where the file is faulty or ambiguous, naming the line, the cause and the option that settles it.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "pets.csv")
    ...     _ = path.write_text("animal;prob_cat;prob_dog\ncat;0,9;0,1\nDog;0,3;0,7\n")
    ...     read_predictions(path, label="animal")
    <Predictions: 2 rows of probabilities, classes cat, dog>
    """
    return read(path, validated(ReadOptions, options)).predictions


def read_multilabel(path: Table, **options: Any) -> dict[str, Predictions]:
    """Read a file in which a case may have several labels, as one yes-or-no task for each.

    It takes the options of `read_predictions`. The truth is a column of 1, 0 or nothing (unknown) for each
    label, or one column of cells such as ``A|B``.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "scans.csv")
    ...     _ = path.write_text("label,prob_mass,prob_edema\\nmass|edema,0.9,0.8\\nnone,0.1,0.3\\n")
    ...     read_multilabel(path)["edema"].label_names.tolist()
    ['yes', 'no']
    """
    settings = validated(ReadOptions, options | {"multilabel": True})
    return dict(read_any(path, settings).by_label)


def read(
    path: Table,
    options: ReadOptions | None = None,
    *,
    like: Like | None = None,
    merge: Merges | None = None,
    scores_only: bool = False,
    keep: Sequence[str] = (),
    may_lack: Sequence[str] = (),
    attributes: Sequence[str] = (),
    multilabel_ok: bool = False,
    name: str = "DataFrame",
) -> Reading:
    """Read predictions, with an account of how.

    Parameters
    ----------
    path : path or DataFrame
        The file to read, or a table that is in memory already.
    options : ReadOptions, optional
        Which columns have which role. By default they are looked for by their usual names.
    like : Predictions, Policy or sequence of class names, optional
        The source or the policy, where this file is a target or holds new cases. Its scores are then matched
        to those classes by name and put in their order, and it may lack labels and partitions. Scores of no
        clear kind are taken to be of that kind.
    merge : mapping, optional
        What will be given to `Predictions.merged`. The classes then need only be ``like`` those once merged.
    scores_only : bool
        Read only the ids, the groups and the model's outputs, which is all that a policy decides on.
    keep : sequence of column names
        Columns to give as text in `Reading.kept`, such as a time.
    may_lack : sequence of str
        The options, such as "domain", whose column this file need not have. Any other is an error.
    attributes : sequence of column names
        Attributes to read beside those of ``by``, where the file has them.
    multilabel_ok : bool
        Whether the caller looks at `Reading.by_label`. If not, the option ``multilabel`` is refused.
    name : str
        What messages call a DataFrame.
    """
    options = options or ReadOptions()
    if options.multilabel and not multilabel_ok:
        raise InputError("This takes one label a case, not --multilabel. In Python, see io.read_multilabel.")
    reader = _reader(options, Expected.of(like, merge), scores_only, keep, may_lack, attributes)
    if isinstance(path, pd.DataFrame):
        reading = reader.read(parse_frame(name, path))
    else:
        reading = reader.read(
            open_sheet(Path(name := os.fspath(path)), reader.expected_names(), options.sheet)
        )
    if reading is None:
        raise InputError(f"{name}: No row has a score. Check which columns hold them, with --scores.")
    if not scores_only:
        with reader.sheet.blamed():
            check_attributes(options, [reading])
    if isinstance(path, pd.DataFrame):
        for cases in (reading.predictions, *reading.by_label.values()):
            cases.index = path.index[reading.places]
    del reader
    pa.default_memory_pool().release_unused()  # the parsed columns, which are as large as the scores
    return reading


def read_any(path: Table, options: ReadOptions | None = None, *, like: Any = None, **how: Any) -> Reading:
    """Do as `read` does, with one label a case or with several, as the options or a policy ``like`` say."""
    return read(path, Expected.of(like, None).options(options), like=like, multilabel_ok=True, **how)


def read_batches(
    path: str | os.PathLike[str],
    options: ReadOptions | None = None,
    *,
    like: Like,
    merge: Merges | None = None,
) -> Iterator[Reading]:
    """Read new cases' ids and scores a few megabytes at a time, as `read` does with ``scores_only``.

    The first batch settles the layout. Ids are checked for repeats within a batch only. A file with no rows
    gives one empty batch. The ``path`` "-" is standard input; NPZ, NPY, xlsx and a JSON array are one batch.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "new.csv")
    ...     _ = path.write_text("id,prob_dog,prob_cat\\na,0.9,0.1\\n")
    ...     [batch.predictions for batch in read_batches(path, like=["cat", "dog"])]
    [<Predictions: 1 rows of probabilities, classes cat, dog>]
    """
    expected = Expected.of(like, merge)
    options = expected.options(options)
    reader, columns, empty = _reader(options, expected, True, (), ()), tuple[str, ...](), True
    skipped: tuple[str, ...] = ()
    try:
        for sheet in open_sheets(Path(path), reader.expected_names(), options.sheet, batches=True):
            if (reading := reader.read(sheet)) is None:
                columns, skipped = tuple(sheet.columns), (*skipped, reader.account.lines[-1])
                continue
            yield dataclasses.replace(reading, lines=(*skipped, *reading.lines))
            empty, skipped = False, ()
    except NoRows as error:
        columns = error.columns
    if empty or skipped:
        has_ids = "ids" in reader.columns or bool(options.id) or any(map(is_id_name, columns))
        yield _empty(expected, options, skipped or ("It has no rows.",), columns, has_ids=has_ids)


def check_attributes(options: ReadOptions, readings: Sequence[Reading]) -> None:
    """Refuse a column of ``options.by`` that one of the readings lacks. `read` checks its own."""
    for reading, wanted in itertools.product(readings, options.by):
        if not any(fold(name) == fold(wanted) or fits_glob(name, wanted) for name in reading.columns):
            raise InputError(
                f"{unknown_name('--by column', wanted, reading.columns)} Every file needs the columns that "
                "--by names. Without --by, each file's own leftover columns are taken."
            )


def _reader(options: ReadOptions, *settings: Any) -> Reader:
    return (MultilabelReader if options.multilabel else Reader)(options, *settings)


def _empty(
    like: Expected, options: ReadOptions, lines: tuple[str, ...], columns: tuple[str, ...], *, has_ids: bool
) -> Reading:
    given: dict[str, Any] = {"classes": like.classes, "ids": [] if has_ids else None}
    given["groups"] = [] if options.group else None
    if like.kind == "top1":
        given |= {"confidence": [], "predicted": []}
    else:
        given["probabilities" if like.kind == "probabilities" else "logits"] = np.empty(
            (0, len(like.classes))
        )
        given["ranks_only"] = like.kind == "score"
    tasks = by_label(**given) if options.multilabel else {}
    cases = next(iter(tasks.values())) if tasks else Predictions(**given)
    return Reading(cases, lines, columns, np.empty(0, np.intp), by_label=tasks)
