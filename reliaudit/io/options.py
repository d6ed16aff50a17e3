"""What a user can say about a predictions file, and the account of how it was then read."""

import csv
import dataclasses
from collections.abc import Sequence
from typing import Annotated, Any, Literal, Protocol, Self

from pydantic import BeforeValidator

from reliaudit.data.merging import Merges
from reliaudit.settings import Settings


def _listed(given: Any) -> Any:
    if isinstance(given, str):  # quotes protect a comma in a name
        parts = next(csv.reader([" ".join(given.splitlines())], skipinitialspace=True))
        return [part.strip() for part in parts if part.strip()]
    if hasattr(given, "tolist"):
        return given.tolist()
    return [given] if isinstance(given, int) else given


def _as_text(given: Any) -> Any:
    return str(given) if hasattr(given, "__fspath__") else given


Names = Annotated[tuple[str, ...], BeforeValidator(_listed)]


class ReadOptions(Settings):
    """How to read a predictions file. Each is also a flag; what is not given is looked for by name."""

    label: Names = ()
    """The column of true classes, or several one-hot columns (names or a glob)."""
    scores: Names = ()
    """The score columns (names or a glob): one a class, one that holds lists, or one for a binary task."""
    kind: Literal["confidence", "score", "logits", "probabilities", "percentages"] | None = None
    """Log-probabilities are logits. A confidence is in the predicted class. A score only ranks the cases."""
    classes: Names = ()
    """The class names, in the order of the scores. One score column is the second class's."""
    id: str | None = None
    """The column that names each row."""
    group: str | None = None
    """The column of the patient, or other unit whose rows belong together."""
    domain: str | None = None
    """The column of the site or device."""
    partition: str | None = None
    """The column that assigns each row to calibration, conformal, threshold or test."""
    weight: str | None = None
    """The column that says how many cases each row stands for."""
    by: Names = ()
    """The columns to audit subgroups on. By default, the leftover columns that look like attributes."""
    labels_file: Annotated[str | None, BeforeValidator(_as_text)] = None
    """A second file that holds the labels, joined by id."""
    first_label: Literal[0, 1] | None = None
    """The number that stands for the first class, where the labels are numbers."""
    predicted: str | None = None
    """The column of the model's own answers. A single score beside it may be the confidence in them."""
    sheet: str | None = None
    """The sheet of a workbook."""
    drop_unscored: bool = False
    """Leave out, and count, the rows that have no score at all."""
    multilabel: bool = False
    """Each score column is a yes-or-no question of its own, so a case may have several labels."""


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

    @classmethod
    def of(cls, like: Any, merges: Merges | None) -> Self:
        """Take the classes of a `Like`, and its kind if it has one."""
        kind = "score" if getattr(like, "ranks_only", False) else getattr(like, "kind", None)
        return cls(() if like is None else tuple(getattr(like, "classes", like)), kind, merges or {})


@dataclasses.dataclass
class Account:
    """How a file is being read: every choice made, and the caveats among them that the report must carry."""

    lines: list[str] = dataclasses.field(default_factory=list)
    notes: list[str] = dataclasses.field(default_factory=list)
    used: set[str] = dataclasses.field(default_factory=set)
    """The columns that have been given a role."""

    def say(self, line: str) -> None:
        """Record a choice."""
        self.lines.append(line)

    def warn(self, caveat: str) -> None:
        """Record something that bears on how far the figures can be trusted."""
        self.lines.append(f"Note: {caveat}")
        self.notes.append(caveat)
