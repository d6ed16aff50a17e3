"""Looking figures up in a record's table, over all its seeds."""

from collections.abc import Callable, Iterable
from functools import cache, cached_property

import numpy as np
import pandas as pd

from reliaudit.errors import unknown_name
from reliaudit.record import Record
from reliaudit.report.cell import Cell
from reliaudit.report.names import unit_of
from reliaudit.table import CALIBRATED, RAW, Key

MOST_CLASSES = 12
_MOST_SPOKEN_OF = 2
_KEY = ["dataset", "stage", "slice", "class", "metric"]
_SUMMARIES = ("mean", "sd", "test")
_Cells = dict[tuple[str, str, str, str, str], Cell]


class View:
    """The figures of one variant of a result, by default the main one, averaged over its seeds.

    Attributes
    ----------
    record : Record
    source : str
    datasets, variants, seeds : tuple of str
        The source comes first among the datasets, and the main variant among the variants.

    Examples
    --------
    >>> import numpy as np, reliaudit as ra
    >>> labels = np.arange(400) % 2
    >>> result = ra.audit(ra.Predictions(logits=2 * np.eye(2)[labels], labels=labels))
    >>> View(result).get("source", "accuracy").text
    '100.0%'
    """

    def __init__(self, record: Record, variant: str | None = None) -> None:
        self.record = record
        self.source = record.source
        self.datasets = (record.source, *record.targets)
        self.variants: tuple[str, ...] = tuple(record.table["variant"].unique())
        if variant is not None and variant not in self.variants:
            raise unknown_name("variant", variant, self.variants)
        self.variant = self.variants[0] if variant is None else variant
        self._rows = record.table[record.table["variant"] == self.variant]
        self.seeds: tuple[str, ...] = tuple(s for s in self._rows["seed"].unique() if s not in _SUMMARIES)
        self._by_seed: dict[str | None, _Cells] = {}

    @classmethod
    def of(cls, result: "Record | View") -> "View":
        """Take a view as it is, or make one of a result."""
        return result if isinstance(result, View) else cls(result)

    def get(
        self,
        dataset: str,
        metric: str,
        *,
        stage: str | None = None,
        slice: str = "",
        class_: str = "",
        qualifier: str = "",
        seed: str | None = None,
    ) -> Cell:
        """Look one figure up. One that the table lacks is missing.

        Without ``stage`` it is the calibrated figure, or else the raw one. ``seed`` picks one seed's rows;
        "mean" gives the t interval across seeds in place of sampling error, and "test" the tests across them.
        """
        if stage and stage not in (CALIBRATED, RAW):
            raise unknown_name("stage", stage, (CALIBRATED, RAW))
        cells, metric = self._cells(seed), f"{metric}[{qualifier}]" if qualifier else metric
        for each in (stage,) if stage else (CALIBRATED, RAW):
            if (cell := cells.get((dataset, each, slice, class_, metric))) is not None:
                return cell
        return Cell(unit=unit_of(metric))

    def having(self, metric: str, *, class_: str = "") -> list[str]:
        """List the datasets that have a value of a metric."""
        return [name for name in self.datasets if not self.get(name, metric, class_=class_).missing]

    def qualifiers(self, name: str, prefix: str = "") -> list[str]:
        """List what stands in brackets after a metric's name: of ``error_auroc[entropy]``, "entropy"."""
        parts = ((key.metric, key.qualifier) for key in map(Key.parse, self.metrics))
        return [inside for metric, inside in parts if metric == name and inside and inside.startswith(prefix)]

    @cached_property
    def metrics(self) -> tuple[str, ...]:
        """Every metric's name, with its qualifier."""
        return tuple(self._rows["metric"].unique())

    @cached_property
    def slices(self) -> dict[str, list[str]]:
        """The subgroups, each written ``attribute=level``, by attribute."""
        found: dict[str, list[str]] = {}
        for name in self._rows.loc[self._rows["metric"] == "groups", "slice"].unique():
            if name:
                found.setdefault(name.partition("=")[0], []).append(name)
        return found

    @cached_property
    def labelled(self) -> list[str]:
        """The datasets that have labels."""
        return self.having("accuracy")

    @cached_property
    def focus(self) -> list[str]:
        """What sentences speak of: the two least accurate labelled targets, or else the source."""
        targets = [name for name in self.labelled if name != self.source]
        worst = sorted(targets, key=lambda name: self.get(name, "accuracy").value)[:_MOST_SPOKEN_OF]
        return worst or [self.source]

    @property
    def of_first_run(self) -> str:
        """What to add to the title of something that only the first seed gave."""
        return f" (seed {self.seeds[0]})" if self.seeds[1:] else ""

    def first_run(self, metric: str) -> dict[tuple[str, str, str], Cell]:
        """Give the first seed's figures of a metric, by dataset, slice and class.

        It serves what each run picks for itself, such as its worst slices, where a mean would be biased.
        """
        cells = self._cells(self.seeds[0]).items()
        return {(name, s, class_): cell for (name, _, s, class_, found), cell in cells if found == metric}

    def classes_by(self, rank: Callable[[str], float], most: int | None = MOST_CLASSES) -> list[str]:
        """List all classes or, where there are many, the ``most`` of the lowest rank. NaN comes last."""
        classes = self.record.classes
        if len(classes) <= MOST_CLASSES:
            return list(classes)
        return [classes[index] for index in np.argsort([*map(rank, classes)], kind="stable")[:most]]

    def weakest_classes(
        self, metric: str, datasets: Iterable[str], most: int | None = MOST_CLASSES
    ) -> list[str]:
        """List all classes or, where there are many, those with the lowest upper bound in any dataset."""
        names = list(datasets)
        return self.classes_by(
            lambda c: np.fmin.reduce([np.nan, *(self.get(name, metric, class_=c).high for name in names)]),
            most,
        )

    def _cells(self, seed: str | None) -> _Cells:
        if seed is None and len(self.seeds) == 1:
            seed = self.seeds[0]
        if seed not in self._by_seed:
            rows = self._rows[self._rows["seed"].isin(self.seeds if seed is None else [seed])]
            self._by_seed[seed] = _indexed(_averaged(rows, len(self.seeds)) if seed is None else rows)
        return self._by_seed[seed]


def _averaged(rows: pd.DataFrame, seeds: int) -> pd.DataFrame:
    """Average the seeds' values and bounds. Seeds share cases, so more do not narrow sampling error."""
    figures = rows.assign(note=rows["note"].where(rows["note"] != "")).groupby(_KEY, sort=False)
    means = figures[["value", "low", "high", "n"]].mean()
    counts, notes = figures["value"].count(), figures["note"].first().fillna("")
    partial = f"from {{}} of {seeds} seeds; {{}}".format
    return means.assign(
        n=means["n"].round().astype("Int64"),
        sd=figures["value"].std(),
        note=[
            partial(count, note).removesuffix("; ") if 0 < count < seeds else note
            for count, note in zip(counts.tolist(), notes.tolist(), strict=True)
        ],
    ).reset_index()


def _indexed(rows: pd.DataFrame) -> _Cells:
    keys = zip(*(rows[column].tolist() for column in _KEY), strict=True)
    cells = map(
        Cell,
        *(rows[column].tolist() for column in ("value", "low", "high")),
        rows["n"].to_numpy(object, na_value=None),
        rows["note"].tolist(),
        map(cache(unit_of), rows["metric"].tolist()),
        rows["sd"].tolist() if "sd" in rows else [np.nan] * len(rows),
    )
    return dict(zip(keys, cells, strict=True))
