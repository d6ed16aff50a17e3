"""What a model is run on, and what reliaudit asks of datasets and classifiers."""

import dataclasses
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

import numpy as np

from reliaudit.arrays import Array, as_column
from reliaudit.data.predictions import Predictions
from reliaudit.errors import InputError

Progress = Callable[[str, int, int], None]
"""Told what is being done, how many steps are done, and how many there are."""

_COLUMNS = ("labels", "ids", "groups", "domains", "partitions")


def silent(task: str, done: int, total: int) -> None:
    """Show no progress."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Cases:
    """A dataset's rows, before any model has seen them.

    Parameters
    ----------
    inputs : numpy array, sparse matrix or pandas DataFrame with n rows
        Whatever the classifier takes: features, images, or a table of file paths and metadata.
    labels : array-like of shape (n,), optional
        The name of each row's true class. A name outside the classes marks an out-of-distribution row.
    ids : array-like of shape (n,), optional
        A unique name for each row.
    groups : array-like of shape (n,), optional
        The patient, or other unit whose rows belong together.
    domains : array-like of shape (n,), optional
        The site or device that each row comes from.
    partitions : array-like of shape (n,), optional
        Your own split: the name of each row's partition, such as "train" or "test".
    attributes : mapping of name to array-like of shape (n,), optional
        The columns that form the subgroups, such as sex or age.
    synthetic : bool
        Whether the rows were made up. Every output then says so.
    notes : tuple of str
        Caveats that belong beside any figure from these rows.
    absent : mapping of label to int, optional
        How many cases of each label the dataset lists but could not supply, such as images whose files are
        missing. A protocol reports them as a finding.
    fingerprint : str, optional
        A hash of the inputs' content, for the job cache. Without one, a protocol hashes the inputs and any
        files that they name.

    Examples
    --------
    >>> cases = Cases(inputs=np.eye(3), labels=["cat", "dog", "cat"])
    >>> cases.subset([0, 2]).labels.tolist()
    ['cat', 'cat']
    """

    inputs: Any
    labels: Any = None
    ids: Any = None
    groups: Any = None
    domains: Any = None
    partitions: Any = None
    attributes: Mapping[str, Any] = field(default_factory=dict)
    synthetic: bool = False
    notes: tuple[str, ...] = ()
    absent: Mapping[str, int] = field(default_factory=dict)
    fingerprint: str | None = None

    def __post_init__(self) -> None:
        if not hasattr(self.inputs, "__len__"):
            raise InputError(f"inputs must be an array or a DataFrame; got {type(self.inputs).__name__}.")
        if isinstance(self.inputs, list | tuple):
            object.__setattr__(self, "inputs", np.asarray(self.inputs))
        if hasattr(self.inputs, "tocsr"):  # the sparse format whose rows can be picked
            object.__setattr__(self, "inputs", self.inputs.tocsr())
        for name in _COLUMNS:
            if (column := getattr(self, name)) is not None:
                object.__setattr__(self, name, as_column(column, len(self), name))
        names = getattr(self.attributes, "columns", self.attributes)
        attributes = {name: as_column(self.attributes[name], len(self), name) for name in names}
        object.__setattr__(self, "attributes", attributes)

    def __len__(self) -> int:
        return int(self.inputs.shape[0]) if hasattr(self.inputs, "shape") else len(self.inputs)

    def subset(self, rows: Any) -> "Cases":
        """Keep the rows that a mask or a list of positions selects."""
        positions: Array = np.arange(len(self))[rows]
        columns = {
            name: getattr(self, name)[positions] for name in _COLUMNS if getattr(self, name) is not None
        }
        return dataclasses.replace(
            self,
            inputs=getattr(self.inputs, "iloc", self.inputs)[positions],
            attributes={name: column[positions] for name, column in self.attributes.items()},
            **columns,
        )


@dataclass(frozen=True, kw_only=True)
class Context:
    """What a job hands its classifier.

    Parameters
    ----------
    classes : tuple of str
        The class names, in the order that score columns must have.
    seed : int
        Drives all of the classifier's randomness.
    folder : Path
        Belongs to this training alone and outlives it: the place for checkpoints and weights.
    shared_folder : Path
        Common to all jobs: the place for decoded images and the like, written atomically.
    progress : callable
        Takes a task's name, the steps done and the number of steps.
    multilabel : bool
        Whether each class is a yes-or-no question of its own. Labels are then "A|B" cells, and ``predict``
        returns one raw logit for each class.
    """

    classes: tuple[str, ...]
    seed: int
    folder: Path
    shared_folder: Path
    progress: Progress = silent
    multilabel: bool = False


@runtime_checkable
class Dataset(Protocol):
    """A source of cases. Its settings are keyword-only constructor arguments."""

    def load(self, folder: Path) -> Cases:
        """Read the cases from the protocol's data folder, or raise `InputError` saying what is missing."""


@runtime_checkable
class Classifier(Protocol):
    """A model under audit. Its settings are keyword-only constructor arguments.

    These further members are used where they exist:

    ``check()``
        Raises `InputError` if something that training needs, such as weights, is missing. All classifiers
        are checked before any is trained.
    ``fingerprint()``
        Plain values that join the cache key, such as a hash of the weights.
    ``trains = False``
        It is trained already, so the source needs no train partition.
    ``probe(cases) -> dict[str, Predictions]``
        The same cases under named changes, such as masked metadata. Each is compared with ``predict``.
    ``explainable(cases)``
        The model and its images, for the explanation audit: see `reliaudit.explanations`.
    """

    def fit(self, train: Cases, validation: Cases, context: Context) -> object:
        """Train, or take up what an earlier call left in ``context.folder``. Labels are class names."""

    def predict(self, cases: Cases) -> Predictions:
        """Score the cases, with features and passes if there are any. The runner adds labels and ids."""
