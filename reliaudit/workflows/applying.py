"""A policy's decisions on a file of any length."""

import os
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from reliaudit import io
from reliaudit.errors import InputError, located
from reliaudit.io.writing import batch_writer, form_of
from reliaudit.policy import AnyPolicy, Policy
from reliaudit.selective import ACTIONS

Tell = Callable[[Path, io.Reading], None]


def apply_to_file(
    saved: Path, file: Path, options: io.ReadOptions, *, out: Path | None, form: str | None, tell: Tell
) -> tuple[dict[str, int], list[str]]:
    """Write the decisions to a new file, or to standard output. Give each action's count, and the caveats.

    ``tell`` hears how the file was read, as soon as that is known.
    """
    form = form.casefold() if form else form_of(out)
    _refuse_existing(out)
    with warnings.catch_warnings(action="ignore"):  # its caveats say the same
        policy = Policy.load(saved)
    counts: Counter[str] = Counter()
    with warnings.catch_warnings(record=True) as caught, batch_writer(out, form) as write:
        for decisions in _decided(policy, file, options, tell):
            write(decisions)
            counts.update(decisions["action"].value_counts().to_dict())
        _refuse_existing(out)  # again, as the work may have taken a while
    caveats = [*policy.caveats, *dict.fromkeys(str(warning.message) for warning in caught)]
    return {action: counts[action] for action in ACTIONS}, caveats


def _decided(policy: AnyPolicy, file: Path, options: io.ReadOptions, tell: Tell) -> Iterator[pd.DataFrame]:
    if grouped := bool(policy.aggregate):  # a group's rows may lie far apart
        readings = iter([io.read_any(file, options, like=policy.expects, scores_only=True)])
    else:
        readings = io.read_batches(file, options, like=policy.expects)
    numbered, last = None, None
    for reading in readings:
        if numbered is None or reading.lines:
            tell(file, reading)
        with located(str(file)):
            decisions = policy.apply(reading.dataset)
        places = reading.places if last is None else np.r_[last, reading.places]
        unmatched = "id" not in decisions and not grouped
        gaps, last = bool(np.any(np.diff(places) > 1)), places[-1] if len(places) else None
        if numbered is None:
            numbered = unmatched and (options.drop_unscored or gaps)
        if numbered:  # the rows no longer line up with the file's
            decisions.insert(0, "line", reading.places)
        elif unmatched and gaps:
            warnings.warn(
                f"{file} has blank lines or cells of several lines, so the decisions line up with its rows "
                "but not with its lines. Give each row an id.",
                stacklevel=1,
            )
        yield decisions


def _refuse_existing(out: Path | None) -> None:
    if out is not None and os.path.lexists(out):
        raise InputError(f"{out} exists, and is not overwritten. Give --out a new file, or remove it first.")
