"""What one run leaves beside its figures: the policy, and its decision on each case."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from reliaudit.arrays import pick
from reliaudit.evaluation.frame import Frame
from reliaudit.io import write_csv
from reliaudit.policy import AnyPolicy
from reliaudit.policy.policy import side_by_side
from reliaudit.storage import file_names

# Beyond this, the saved decisions leave out the probability of each class; `Policy.apply` gives them.
_MOST_CLASSES_SAVED = 100


@dataclass(frozen=True, eq=False)
class Run:
    """One variant and seed: any policy, each task's datasets by its label, and any repaired policies."""

    variant: str
    seed: int
    policy: AnyPolicy | None
    tasks: Mapping[str, tuple[Frame, ...]] = field(default_factory=dict)
    repaired: Mapping[str, AnyPolicy] = field(default_factory=dict)

    def decisions(self) -> Iterator[tuple[str, pd.DataFrame]]:
        """Give each dataset's name, and the truth and the decision for each of its cases."""
        for frames in zip(*self.tasks.values(), strict=True):
            columns = dict(zip(self.tasks, map(_columns, frames), strict=True))
            yield frames[0].name, _table(frames[0], side_by_side(columns))

    def save(self, folder: Path) -> None:
        if self.policy is not None:
            self.policy.save(folder / "policy.json")
        names = file_names(frame.name for frames in self.tasks.values() for frame in frames)
        for name, table in self.decisions():
            write_csv(table, folder / "decisions" / f"{names[name]}.csv")
        for target, policy in self.repaired.items():
            policy.save(folder / "repaired" / names[target] / "policy.json")


def _columns(dataset: Frame) -> dict[str, Any]:
    rows, few_classes = dataset.predictions, dataset.k <= _MOST_CLASSES_SAVED
    columns = ({} if rows.ids is None else {"id": rows.ids}) | {"label": rows.label_names}
    if dataset.policy is not None and dataset.decisions is not None:
        return columns | dataset.decisions.columns(
            rows, dataset.policy.triage, with_probabilities=few_classes
        )
    return columns | _answers(dataset, with_probabilities=few_classes)


def _answers(dataset: Frame, *, with_probabilities: bool) -> dict[str, Any]:
    """Give what the model says with no policy. A score that is no probability has no confidence."""
    rows = dataset.predictions
    if not dataset.has_answers:
        return {"score": rows.scores[:, 1]}
    columns: dict[str, Any] = {"class": np.array(rows.classes, dtype=object)[dataset.predicted]}
    if rows.ranks_only:
        return columns
    if rows.kind == "top1":
        return columns | {"confidence": dataset.confidence}
    columns["confidence"] = pick(dataset.lazy_probs, dataset.predicted)
    if with_probabilities:
        columns |= {f"prob_{name}": own for name, own in zip(rows.classes, rows.probabilities.T, strict=True)}
    return columns


def _table(dataset: Frame, columns: dict[str, Any]) -> pd.DataFrame:
    table = pd.DataFrame(columns, index=getattr(dataset.predictions, "index", None), copy=False)
    return table.assign(data="synthetic") if dataset.predictions.synthetic else table
