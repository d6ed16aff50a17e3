"""Predictions as a table, and the flags with which that table is read back as the same predictions."""

from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from reliaudit.data.labelsets import Tasks
from reliaudit.data.predictions import Predictions
from reliaudit.selector import spelled


def reading_flags(tasks: Tasks) -> Iterator[tuple[str, ...]]:
    """Give each flag that `as_table` needs, with its value."""
    label, rows = next(iter(tasks.items()))
    if label:
        yield ("--multilabel",)
    if rows.ranks_only or rows.kind == "top1":
        yield "--kind", "score" if rows.ranks_only else "confidence"
    if not label and (rows.ranks_only or rows.kind == "top1"):
        yield "--scores", "score", f"--classes={','.join(map(spelled, rows.classes))}"
    if "predicted" in rows.outputs():
        yield "--predicted", "predicted_*" if label else "predicted"
    for role in ("group", "domain", "weight"):
        if getattr(rows, f"{role}s") is not None:
            yield f"--{role}", role


def as_table(tasks: Tasks) -> pa.Table:
    """Lay out all that an audit can use, but for the ids."""
    first = next(iter(tasks.values()))
    roles = {"group": first.groups, "domain": first.domains, "weight": first.weights}
    columns = first.attributes | {name: column for name, column in roles.items() if column is not None}
    if first.features is not None:
        columns["features"] = pa.FixedSizeListArray.from_arrays(
            first.features.ravel(), first.features.shape[1]
        )
    if first.passes is not None and "" in tasks:
        columns["passes"] = first.passes.tolist()
    for label, rows in tasks.items():
        columns |= _scores(rows, label)
        for name, column in {"label": rows.label_names, "predicted": rows.outputs().get("predicted")}.items():
            if column is not None:
                columns[f"{name}_{label}" if label else name] = column
    return pa.table(columns)


def _scores(rows: Predictions, label: str) -> dict[str, Any]:
    prefix = "logit" if rows.kind == "logits" else "prob"
    if label:
        return {f"{prefix}_{label}": rows.scores[:, 1] - (rows.scores[:, 0] if prefix == "logit" else 0)}
    if rows.kind == "top1" or rows.ranks_only:
        return {"score": rows.scores[:, 1] if rows.ranks_only else rows.scores}
    return {f"{prefix}_{name}": rows.scores[:, at] for at, name in enumerate(rows.classes)}
