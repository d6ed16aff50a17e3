"""DataFrames and files, given to a workflow in place of predictions."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import pandas as pd

from reliaudit import io, selector
from reliaudit.data.predictions import Predictions
from reliaudit.errors import InputError
from reliaudit.io.account import Expected
from reliaudit.policy import AnyPolicy, Policy
from reliaudit.settings import ReadOptions, validated


def is_table(dataset: Any) -> bool:
    """Tell a DataFrame or a file's path from predictions."""
    return isinstance(dataset, pd.DataFrame | str | os.PathLike)


def read_tables(
    datasets: Mapping[str, Any], columns: Any, policy: Any = None, *, may_lack: Sequence[str] = ()
) -> dict[str, Any]:
    """Read the datasets that are tables as the command line would, and leave the others as they are.

    Classes are matched to those of a saved ``policy``, or else of the first dataset. ``may_lack`` names the
    roles that only the first needs a column for.
    """
    if not any(map(is_table, datasets.values())):
        if columns is not None:
            raise InputError(
                "columns says how to read a DataFrame or a file, but none is given. Leave it out."
            )
        return dict(datasets)
    options, read = validated(ReadOptions, columns, "columns"), dict[str, Any]()
    policy = Policy.load(policy) if isinstance(policy, str | os.PathLike) else policy
    like = policy.expects if isinstance(policy, AnyPolicy) else None
    merge = policy.get("merge") if isinstance(policy, Mapping) else getattr(policy, "merge", None)
    for name, dataset in datasets.items():
        if is_table(dataset):
            how: dict[str, Any] = {"like": like, "merge": merge, "may_lack": may_lack if read else ()}
            dataset = io.read_any(dataset, options, name=name, **how).dataset
        if like is None and isinstance(dataset, Predictions | Mapping):
            like = Expected.of(dataset, None)
        read[name] = dataset
    return read


def target_may_lack(require: Iterable[str]) -> tuple[str, ...]:
    """An audit fits its sets on the source's sites. A target needs sites only for a requirement."""
    parsed = filter(None, (selector.read(str(text)) for text in require))
    asked = {item.name.casefold() for _, items, _ in parsed for item in items}
    return () if asked & {"domain", "sites"} else ("domain",)
