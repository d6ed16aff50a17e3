"""What is known of a predictions file beforehand, and the account of how it was then read."""

import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol, Self

import numpy as np

from reliaudit.arrays import Array
from reliaudit.data.labelsets import Dataset, Tasks, as_dataset, as_tasks, by_label
from reliaudit.data.merging import Merges
from reliaudit.data.predictions import Predictions
from reliaudit.errors import InputError, listing
from reliaudit.formatting import counted
from reliaudit.settings import ReadOptions


class Model(Protocol):
    """Predictions or a policy."""

    @property
    def classes(self) -> Sequence[str]: ...
    @property
    def kind(self) -> str | None: ...


Like = Sequence[str] | Model


@dataclasses.dataclass(frozen=True)
class Expected:
    """What is known of a file beforehand, from the source or the policy that it goes with."""

    classes: tuple[str, ...]
    kind: str | None
    merges: Merges
    by_label: bool | None = None
    """Whether each of the classes is a yes-or-no label of its own. None leaves that to the options."""

    @classmethod
    def of(cls, like: Any, merges: Merges | None) -> Self:
        """Take the classes of a `Like`, and its kind if it has one."""
        if isinstance(like, cls):
            return dataclasses.replace(like, merges=merges or like.merges)
        kind = "score" if getattr(like, "ranks_only", False) else getattr(like, "kind", None)
        classes = () if like is None else tuple(getattr(like, "classes", like))
        return cls(classes, kind, merges or {}, like.expects.by_label if hasattr(like, "expects") else None)

    @classmethod
    def of_tasks(cls, tasks: Sequence[str], classes: Sequence[str], kind: str) -> Self:
        """Expect more of the predictions that have these tasks, each with these classes."""
        return cls(tuple(tasks), kind, {}, by_label=True) if any(tasks) else cls(tuple(classes), kind, {})

    def labels_alone(self, labels: Any, ids: Any) -> Tasks:
        """Take the labels of such cases as predictions whose scores mean nothing."""
        given: dict[str, Any] = {"logits": np.zeros((len(ids), len(self.classes))), "classes": self.classes}
        return as_tasks((by_label if self.by_label else Predictions)(labels=labels, ids=ids, **given))

    def options(self, stated: ReadOptions | None = None) -> ReadOptions:
        """Give the stated options, with several labels a case if these are expected."""
        stated = stated or ReadOptions()
        if stated.multilabel and self.by_label is False:
            raise InputError("This policy is for one label a case. Leave out --multilabel.")
        return stated.model_copy(update={"multilabel": True}) if self.by_label else stated


@dataclasses.dataclass
class Account:
    """How a file is being read: every choice made, and the caveats among them that the report must carry."""

    lines: list[str] = dataclasses.field(default_factory=list)
    notes: list[str] = dataclasses.field(default_factory=list)
    guesses: list[str] = dataclasses.field(default_factory=list)
    """Those of the lines that a user should check."""
    used: set[str] = dataclasses.field(default_factory=set)
    """The columns that have been given a role."""

    def say(self, line: str) -> None:
        """Record a choice."""
        self.lines.append(line)

    def guess(self, line: str) -> None:
        """Record a choice that the file left open."""
        self.say(line)
        self.guesses.append(line)

    def warn(self, caveat: str) -> None:
        """Record something that bears on how far the figures can be trusted."""
        self.guess(f"Note: {caveat}")
        self.notes.append(caveat)


@dataclasses.dataclass(frozen=True)
class Reading:
    """A file's predictions, and how they were read."""

    predictions: Predictions
    lines: tuple[str, ...]
    """Plain sentences on the format, each column's role, and anything converted or left out."""
    columns: tuple[str, ...]
    """The names of all the file's columns."""
    places: Array
    """Each row's line in the file; in a format without lines, its row number or index."""
    kept: Mapping[str, Array] = dataclasses.field(default_factory=dict)
    """The text of each column that was asked for with ``keep``."""
    by_label: Mapping[str, Predictions] = dataclasses.field(default_factory=dict)
    """In a multi-label file, each label's binary task. ``predictions`` is then only the first."""
    guesses: tuple[str, ...] = ()
    """Those of the ``lines`` that tell of a guess or a caveat."""
    with_unscored: "Reading | None" = None
    """Where some rows have no score: all the rows, with other rows' outputs standing in for theirs."""

    @property
    def dataset(self) -> Dataset:
        """What `audit` and `validate` take: the predictions or, in a multi-label file, each label's."""
        return as_dataset(self.tasks)

    @property
    def tasks(self) -> Tasks:
        """The predictions of each label. Those of an ordinary classifier stand under the empty name."""
        return self.by_label or {"": self.predictions}

    @property
    def expects(self) -> Expected:
        """What to pass as ``like`` to read another file in the light of this one."""
        first = Expected.of(self.predictions, None)
        return dataclasses.replace(first, classes=tuple(self.by_label)) if self.by_label else first

    @property
    def known(self) -> Like:
        """What to pass as ``like`` for a file that may have very few rows.

        Of several labels it gives only the names, or a few probabilities could pass for this file's logits.
        """
        return tuple(self.by_label) or self.predictions

    def told(self, path: str | Path, *, details: bool = False) -> list[str]:
        """Say what was read in one line, and then what was guessed. With ``details``, give all the lines."""
        if details:
            return [str(path), *self.lines]
        cases = self.predictions
        groups = int(cases.units.max(initial=-1)) + 1
        size = counted(len(cases), "row") + f" in {counted(groups, 'group')}" * (groups < len(cases))
        if self.by_label:
            scores = counted(len(self.by_label), "yes-or-no label")
        elif len(cases.classes) == 2:
            scores = f"classes {listing(cases.classes)}"
        else:
            scores = counted(len(cases.classes), "class", "classes")
        if not self.by_label and (outside := int(cases.outside.sum())):
            scores += f" ({outside:,} rows in none)"
        return [f"Read {Path(path).name}: {size}, {scores}.", *self.guesses]
