"""Two models on the same cases."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from reliaudit import storage
from reliaudit.arrays import checked_number
from reliaudit.decision.comparison import METRICS, concluded, contrasts_of, on_same_cases, table_of
from reliaudit.errors import InputError, unknown_name
from reliaudit.evaluation.frame import Frame
from reliaudit.evaluation.slices import Slicer
from reliaudit.io import write_csv
from reliaudit.predictions import Predictions
from reliaudit.settings import AnalysisSettings, validated

FORMAT, FORMAT_VERSION = "reliaudit-comparison", 1


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Comparison:
    """What `compare` found. Every difference is the second model's figure less the first's.

    Attributes
    ----------
    names : tuple of two str
    metric : str
        The one that decides.
    better : str or None
        The name of the model that is better on it, or None where the data cannot tell.
    conclusion : str
        That in words, with what else differs beyond chance.
    table : DataFrame
        A row for each ``slice``, ``class`` and ``metric``: ``first``, ``second``, their ``difference`` with
        its 95% interval (``low``, ``high``), the rows ``n``, and any model that is ``better`` beyond chance.
    notes : tuple of str
    """

    names: tuple[str, str]
    metric: str
    better: str | None
    conclusion: str
    table: pd.DataFrame
    notes: tuple[str, ...] = ()
    synthetic: bool = False

    def __repr__(self) -> str:
        return f"<Comparison: {self.conclusion}>"

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write ``comparison.csv`` and ``comparison.json``. Results that were there move to ``earlier/``."""
        content = {name: value for name, value in vars(self).items() if name != "table"}
        table = self.table.assign(data="synthetic") if self.synthetic else self.table
        with storage.OutputFolder(Path(folder)).publishing() as staging:
            write_csv(table, staging / "comparison.csv")
            storage.write_json(
                staging / "comparison.json", {"format": FORMAT, "format_version": FORMAT_VERSION, **content}
            )


def compare(
    first: Predictions,
    second: Predictions,
    *,
    names: Sequence[str] = ("A", "B"),
    metric: str = "accuracy",
    analysis: object = None,
    seed: int = 0,
) -> Comparison:
    """Compare two models' raw outputs on the same labelled cases: overall, for each class, and by slice.

    Both models get the same resamples of whole groups, so what they share cancels out of each difference.

    Parameters
    ----------
    first, second : Predictions
        Rows are joined by id and classes by name. Without ids on both, the rows must be in the same order.
        Labels, groups and attributes may come from either; labels and groups must agree where both have them.
    names : two str
        What to call the models.
    metric : str
        What decides, by its 95% interval: accuracy, balanced_accuracy, macro_f1, macro_auroc, nll, brier or
        ece. Choose it beforehand. All other differences share one 5% chance of a false claim (Bonferroni).
    analysis : dict, optional
        The protocol's section of that name, of which ``by``, ``bands``, ``bins`` and ``resamples`` apply.
    seed : int

    Examples
    --------
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> labels, noise = rng.integers(3, size=500), rng.normal(size=(500, 3))
    >>> old, new = (Predictions(logits=noise + gain * np.eye(3)[labels], labels=labels) for gain in (1.5, 2))
    >>> compare(old, new, names=["old", "new"]).better
    'new'
    """
    named = () if isinstance(names, str) else tuple(map(str, names))
    if len(named) != 2 or named[0] == named[1] or not all(named):
        raise InputError(f"names must be two different names; got {names!r}.")
    if metric not in METRICS:
        raise unknown_name("metric to compare on:", metric, METRICS)
    settings = validated(AnalysisSettings, analysis, "analysis")
    checked_number("seed", seed, 0, 2**63 - 1, inclusive=True, whole=True)
    *models, notes = on_same_cases(first, second, named)
    slicer = Slicer.fit(models[:1], settings)
    one, other = (Frame(rows, settings=settings, resamples=settings.resamples, seed=seed) for rows in models)
    contrasts = contrasts_of(one, other, slicer, metric)
    better, conclusion = concluded(contrasts, named, one)
    return Comparison(
        names=named,
        metric=metric,
        better=better,
        conclusion=conclusion,
        table=table_of(contrasts, named),
        notes=(*notes, *slicer.notes),
        synthetic=first.synthetic or second.synthetic,
    )
