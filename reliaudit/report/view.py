"""Looking figures up in a record's table, over all its seeds."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from reliaudit.data.labelsets import ANSWERS
from reliaudit.errors import unknown_name
from reliaudit.evaluation.catalogue import built_in_catalogue
from reliaudit.formatting import Unit, class_named
from reliaudit.outcomes import Outcome, Status, overall
from reliaudit.report.cell import Cell, Tally, is_count
from reliaudit.report.wording.vocabulary import plural, singular
from reliaudit.results import Description, Record
from reliaudit.selector import Selector
from reliaudit.table import CALIBRATED, RAW

MOST_CLASSES = 12
_MOST_SPOKEN_OF = 2
_KEY = ["dataset", "stage", "slice", "class", "metric"]
_SUMMARIES = ("mean", "sd", "test")
_WORST_FIRST = {"fail": 0, "inconclusive": 1, "pass": 2, None: 2}
# Among several labels, a label's count of rows is that of its positives. This counts all that it judges.
_OF_A_LABEL = {"rows": "labelled_rows", "site_rows": "labelled_rows"}
_Cells = dict[tuple[str, str, str, str, str], Cell]


class View:
    """The figures of one variant of a result, by default the main one, averaged over its seeds.

    Attributes
    ----------
    record : Record
        The result that it shows.
    task : str
        The one of several labels that `of_label` picked, or else empty.
    classes : tuple of str
        The record's classes, or that label alone.
    source : str
        Empty in a validation without a reference.
    stage : {"calibrated", "raw"}
        What was judged: the model under a policy, or as it is.
    datasets : tuple of str
        The names of the datasets, with the source first.
    variants : tuple of str
        The names of the variants, with the main one first.
    seeds : tuple of str
        The seeds that were run.

    Examples
    --------
    >>> import numpy as np, reliaudit as ra
    >>> labels = np.arange(400) % 2
    >>> result = ra.audit(ra.Predictions(logits=2 * np.eye(2)[labels], labels=labels))
    >>> View(result).get("source", "accuracy").text
    '100.0%'
    """

    def __init__(self, record: Record, variant: str | None = None, task: str = "") -> None:
        if task and task not in record.classes:
            raise unknown_name("label", task, record.classes)
        self.record, self.task = record, task
        self.classes = (task,) if task else record.classes
        self.source = record.source
        self.datasets = record.datasets
        self.stage = record.stage
        self.stages = tuple(dict.fromkeys((RAW, record.stage)))
        self.variants: tuple[str, ...] = tuple(record.table["variant"].unique())
        if variant is not None and variant not in self.variants:
            raise unknown_name("variant", variant, self.variants)
        self.variant = self.variants[0] if variant is None else variant
        self._rows = record.table[record.table["variant"] == self.variant]
        if task:
            self._rows = _of_task(self._rows, task)
        self.seeds: tuple[str, ...] = tuple(s for s in self._rows["seed"].unique() if s not in _SUMMARIES)
        self._by_seed: dict[str | None, _Cells] = {}
        self._described: dict[str, Description] = {}

    @classmethod
    def of(cls, result: "Record | View") -> "View":
        """Take a view as it is, or make one of a result."""
        return result if isinstance(result, View) else cls(result)

    def of_label(self, label: str) -> "View":
        """Look at one of several labels as a yes-or-no task of its own, as its sections and plots need."""
        return View(self.record, self.variant, label)

    def of_each_variant(self) -> list["View"]:
        """List a view of every variant, the main one first."""
        return [
            self if name == self.variant else View(self.record, name, self.task) for name in self.variants
        ]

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
        if self.task and not class_:
            name = _OF_A_LABEL.get(metric, metric)
            return self.get(dataset, name, stage=stage, slice=slice, class_=self.task, seed=seed)
        return Cell(unit=self.unit_of(metric))

    def figures(self) -> pd.DataFrame:
        """Give all the figures as rows. ``judged`` is False for a raw one beside its calibrated twin."""
        rows = self._rows_of(None)
        twinned = rows.duplicated([column for column in _KEY if column != "stage"], keep=False)
        return rows.assign(judged=~twinned | (rows["stage"] == self.stage))

    def tally(self, dataset: str, metric: str, **where: Any) -> Cell:
        """Look a rate up, to be shown as a count. One that is no plain count stays a share.

        That is so of a weighted rate, a mean of seeds, and an estimate that draws on unlabelled cases.
        """
        cell = self.get(dataset, metric, **where)
        one_run = where.get("seed") in self.seeds or not self.seeds[1:]
        return (
            Tally(*cell) if one_run and not self.weighted and is_count(cell.value, cell.n or np.nan) else cell
        )

    def of_positive(self, dataset: str, metric: str, stage: str | None = None) -> Cell:
        """Look up a figure of a yes-or-no task's positive class, or the task's own where it has no class."""
        class_ = "" if metric == "brier_binary" else self.positive
        return self.get(dataset, metric, class_=class_, stage=stage or self.stage)

    def difference(self, dataset: str, metric: str, seed: str | None = None) -> Cell:
        """Give this variant's raw paired difference from its baseline."""
        return self.get(dataset, f"{metric}_difference", stage=RAW, qualifier=self.baseline, seed=seed)

    def chosen(self, datasets: Sequence[str] | str | None) -> Sequence[str]:
        """Check the names of some datasets. None stands for all."""
        names = self.datasets if datasets is None else [datasets] if isinstance(datasets, str) else datasets
        for name in names:
            if name not in self.datasets:
                raise unknown_name("dataset", name, self.datasets)
        return names

    def known(self, metric: str) -> str:
        """Check a metric's name."""
        if metric not in self.metrics:
            raise unknown_name("metric", metric, self.metrics)
        return metric

    def describe(self, metric: str) -> Description:
        """Give a metric's ``label``, ``meaning``, ``unit`` and which way is ``better``."""
        if metric not in self._described:
            name = Selector.parse(metric).metric
            stored = self.record.descriptions.get(name)
            self._described[metric] = stored or Description.of(built_in_catalogue().describe(name))
        return self._described[metric]

    def label(self, metric: str) -> str:
        """Give a metric's name in words."""
        return self.describe(metric).label

    def unit_of(self, metric: str) -> Unit:
        """Tell how a metric's values are written."""
        return self.describe(metric).unit

    def shown(self, class_: str) -> str:
        """Give a class's name for a table or a plot: the one that the user chose, if any."""
        return str(self.setting("class_names", {}).get(class_, class_))

    def shown_in(self, task: str, class_: str) -> str:
        """Do the same for a class of a task. One of several labels calls its two classes by its own name."""
        if task:
            return self.shown(task) if class_ == ANSWERS[1] else f"non-{self.shown(task)}"
        return self.shown(class_)

    def is_outside(self, truth: str) -> bool:
        """Say whether a case's true label is none of the classes."""
        return truth not in self.classes and not self.record.multilabel

    def spoken(self, class_: str) -> str:
        """Give a class's name for a sentence."""
        return class_named(class_, self.setting("class_names", {}))

    def setting(self, name: str, default: Any) -> Any:
        """Give one of the analysis's settings. One that was not set has the default."""
        value = self.record.provenance.get("analysis", {}).get(name)
        return default if value is None else value

    def conclusions(self, kind: str, dataset: str) -> list[Outcome]:
        """List the differences of one kind that were found beyond noise on a dataset."""
        found = (each for each in self.record.conclusions if (each.code, each.dataset) == (kind, dataset))
        return [each for each in found if not self.task or each.about.class_ == self.task]

    def side(
        self, kind: str, dataset: str, metric: str, class_: str = "", slice: str = "", run: str = ""
    ) -> int:
        """Give 1 or -1 if a figure was found to lie above or below, beyond noise, and else 0."""
        for each in self.conclusions(kind, dataset):
            about = (each.about.name, each.about.class_, each.about.slice_name, each.numbers.get("run", ""))
            if about == (metric, class_, slice, run):
                return int(each["side"])
        return 0

    @property
    def has_policy(self) -> bool:
        """Whether there are conformal sets and a gate."""
        return self.stage == CALIBRATED

    @property
    def answers_likeliest(self) -> bool:
        """Whether the answer is always the likeliest class."""
        return self.task in self.record.provenance.get("likeliest", [""])

    @property
    def rule_fitted_on(self) -> str:
        """Where the rule that answers comes from: "stated", "source", or "target:" and a name."""
        return str(self.record.provenance.get("fitted_on", {}).get("rule", "stated"))

    @property
    def weighted(self) -> bool:
        """Whether rows stand for different numbers of cases."""
        return bool(self.record.provenance.get("weighted"))

    @property
    def unit(self) -> str:
        """What to call a group, such as "patient"."""
        return singular(self.setting("unit", "group"))

    @property
    def units(self) -> str:
        """The same in the plural."""
        return plural(self.unit)

    @property
    def unit_to_label(self) -> str:
        """What a number of labels is counted in. Where every row is a group of its own, that is cases."""
        grouped = any(self.get(name, "groups").value < self.get(name, "rows").value for name in self.datasets)
        return self.unit if grouped or self.setting("unit", None) else "case"

    @property
    def several_labels(self) -> bool:
        """Whether each of the classes is a yes-or-no task of its own."""
        return self.record.multilabel and not self.task

    @cached_property
    def positive(self) -> str:
        """The class that a labelled yes-or-no task looks for. It is empty in any other task."""
        if self.record.multilabel or not self.keys("brier_binary"):
            return self.task
        return next((class_ for _, _, class_ in self.first_run("positive_likelihood_ratio")), "")

    @property
    def negative(self) -> str:
        """The other class of a yes-or-no task."""
        others = (class_ for class_ in self.classes if class_ != self.positive)
        return next(others, f"non-{self.shown(self.positive)}")

    @property
    def has_answers(self) -> bool:
        """Whether a yes-or-no task has answers. A score that only ranks has none without a threshold."""
        return bool(self.keys("answered"))

    def has_risks(self, stage: str) -> bool:
        """Say whether a yes-or-no task's scores at a stage are probabilities."""
        return any(not self.get(name, "brier_binary", stage=stage).missing for name in self.labelled)

    @property
    def thresholds(self) -> Mapping[str, float]:
        """The thresholds in use, by class. Where the likelier of two classes is answered, that is 0.5."""
        stated = self.record.provenance.get("thresholds", {})
        likelier = self.positive and self.answers_likeliest and self.has_risks(self.stage)
        return stated or ({self.positive: 0.5} if likelier else {})

    def thresholds_tried(self, dataset: str) -> dict[str, float]:
        """Map each qualifier of a dataset's figures by threshold to that threshold, in rising order."""
        points = {name: float(value) for name, value in self.options("sensitivity", "threshold").items()}
        tried = (n for n in points if (dataset, "", self.positive) in self.first_run(f"sensitivity[{n}]"))
        return {name: points[name] for name in sorted(tried, key=points.__getitem__)}

    def benefit_thresholds(self, dataset: str, class_: str) -> dict[str, float]:
        """Map each qualifier of a class's decision curve to its threshold, in rising order.

        The curve is that at the stated class mix, if there is one.
        """
        keys = [
            key
            for key in self.keys("net_benefit")
            if key.argument and not self.get(dataset, key.name, class_=class_).missing
        ]
        stated = [key for key in keys if key.options == (("mix", "stated"),)]
        curve = stated or [key for key in keys if not key.options]
        return {key.qualifier: float(key.argument) for key in sorted(curve, key=lambda k: float(k.argument))}

    @cached_property
    def baseline(self) -> str:
        """The variant that this one is compared with, if any."""
        return next((name for name in self.qualifiers("accuracy_difference") if name in self.variants), "")

    @property
    def source_role(self) -> str:
        """What to call the dataset that the others are set against."""
        return "reference" if self.record.command == "validate" else "source"

    def having(self, metric: str, *, class_: str = "") -> list[str]:
        """List the datasets that have a value of a metric."""
        return [name for name in self.datasets if not self.get(name, metric, class_=class_).missing]

    def qualifiers(self, name: str, prefix: str = "") -> list[str]:
        """List what stands in brackets after a metric's name: of ``error_auroc[entropy]``, "entropy"."""
        insides = (key.qualifier for key in self.keys(name))
        return [inside for inside in insides if inside and inside.startswith(prefix)]

    def options(self, name: str, option: str) -> dict[str, str]:
        """Map each qualifier that holds just this option to its value: "gate=entropy" to "entropy"."""
        keys = (key for key in self.keys(name) if not key.argument and len(key.options) == 1)
        return {key.qualifier: key.options[0][1] for key in keys if key.options[0][0] == option}

    def keys(self, name: str) -> list[Selector]:
        """List the forms in which the table holds a metric."""
        return self._keys.get(name, [])

    @cached_property
    def _keys(self) -> dict[str, list[Selector]]:
        keys: dict[str, list[Selector]] = {}
        for key in map(Selector.parse, self.metrics):
            keys.setdefault(key.metric, []).append(key)
        return keys

    @cached_property
    def metrics(self) -> tuple[str, ...]:
        """Every metric's name, with its qualifier."""
        return tuple(self._rows["metric"].unique())

    @cached_property
    def slices(self) -> dict[str, list[str]]:
        """The subgroups, each written ``attribute=level``, by attribute."""
        found: dict[str, list[str]] = {}
        for name in self._rows.loc[self._rows["metric"] == "groups", "slice"].unique():
            for attribute, _ in Selector.parse("groups", slice_name=name).slice[:1]:
                found.setdefault(attribute, []).append(name)
        return found

    @cached_property
    def labelled(self) -> list[str]:
        """The datasets that have labels."""
        tasks = self.classes if self.several_labels else [""]
        return [
            n for n in self.datasets if any(self.get(n, "labelled_rows", class_=c).value > 0 for c in tasks)
        ]

    @cached_property
    def labelled_targets(self) -> list[str]:
        """The same, without the source."""
        return [name for name in self.labelled if name != self.source]

    @cached_property
    def with_outside(self) -> list[str]:
        """The datasets in which some labels lie outside the classes."""
        return [name for name in self.datasets if self.get(name, "ood_rows").value > 0]

    @cached_property
    def focus(self) -> list[str]:
        """What sentences speak of: the two labelled targets that do worst, or else the first dataset."""

        def rank(name: str) -> tuple[float, ...]:
            if self.record.multilabel:
                return min(self._rank(name, label) for label in self.classes)
            return (self.get(name, "accuracy").value,)

        return sorted(self.labelled_targets, key=rank)[:_MOST_SPOKEN_OF] or [self.datasets[0]]

    @cached_property
    def spoken_of(self) -> list[str]:
        """The source, if there is one, and then the datasets in `focus`."""
        return [name for name in dict.fromkeys((self.source, *self.focus)) if name]

    @property
    def of_first_run(self) -> str:
        """What to add to the title of something that only the first seed gave."""
        return f" (seed {self.seeds[0]})" if self.seeds[1:] else ""

    def first_run(self, metric: str) -> dict[tuple[str, str, str], Cell]:
        """Give the first seed's figures of a metric, by dataset, slice and class.

        It serves what each run picks for itself, such as its worst slices, where a mean would be biased.
        """
        return dict(self._first_run.get(metric, {}))

    @cached_property
    def _first_run(self) -> dict[str, dict[tuple[str, str, str], Cell]]:
        by_metric: dict[str, dict[tuple[str, str, str], Cell]] = {}
        for (name, _, slice_, class_, metric), cell in self._cells(self.seeds[0]).items():
            by_metric.setdefault(metric, {})[name, slice_, class_] = cell
        return by_metric

    def classes_by(self, rank: Callable[[str], float], most: int | None = MOST_CLASSES) -> list[str]:
        """List all classes or, where there are many, the ``most`` of the lowest rank. NaN comes last."""
        classes = self.classes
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

    def commonest_mistakes(self, dataset: str, stage: str) -> dict[tuple[str, str], Cell]:
        """Give the most frequent mistakes, keyed by true and predicted class.

        With many classes each seed lists only its own most frequent, and a mean of those would be too high.
        """
        seed = self.seeds[0] if len(self.classes) > MOST_CLASSES else None
        listed = ((key.argument, self.first_run(key.name)) for key in self.keys("confusion"))
        cells = {
            (true, taken): self.tally(
                dataset, "confusion", stage=stage, class_=true, qualifier=taken, seed=seed
            )
            for taken, rows in listed
            for name, _, true in rows
            if name == dataset and true != taken
        }
        wrong = [pair for pair, cell in cells.items() if cell.value > 0]
        wrong.sort(key=lambda pair: -cells[pair].value * (cells[pair].n or 0))
        return {pair: cells[pair] for pair in wrong[:MOST_CLASSES]}

    def worst_labels(self, dataset: str) -> list[str]:
        """Order several labels by their requirements' status, and then by AUROC."""
        return sorted(self.classes, key=lambda label: self._rank(dataset, label))

    def status(self, dataset: str, class_: str) -> Status | None:
        """Give the worst status among the requirements on one class or label."""
        return overall(tuple(c for c in self.record.checks if (c.dataset, c.class_) == (dataset, class_)))

    def _rank(self, dataset: str, label: str) -> tuple[int, float]:
        """A label whose AUROC cannot be measured comes after those that can be shown."""
        auroc = self.get(dataset, "auroc", class_=label)
        return _WORST_FIRST[self.status(dataset, label)], 2 if auroc.missing else auroc.value

    def _cells(self, seed: str | None) -> _Cells:
        if seed is None and len(self.seeds) == 1:
            seed = self.seeds[0]
        if seed not in self._by_seed:
            self._by_seed[seed] = _indexed(self._rows_of(seed), self.unit_of)
        return self._by_seed[seed]

    def _rows_of(self, seed: str | None) -> pd.DataFrame:
        rows = self._rows[self._rows["seed"].isin(self.seeds if seed is None else [seed])]
        return _averaged(rows, len(self.seeds)) if seed is None and self.seeds[1:] else rows


def _of_task(rows: pd.DataFrame, label: str) -> pd.DataFrame:
    """Keep one label's rows, and the datasets' sizes. A figure over all its cases loses its class again."""
    sizes = (rows["class"] == "") & rows["metric"].isin(("rows", "groups", "sites"))
    rows = rows[sizes | (rows["class"] == label)]
    metrics = rows["metric"].str.replace(r"\[truth=any\]$|,truth=any", "", regex=True)
    return rows.assign(metric=metrics, **{"class": rows["class"].where(metrics == rows["metric"], "")})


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


def _indexed(rows: pd.DataFrame, unit_of: Callable[[str], Unit]) -> _Cells:
    keys = zip(*(rows[column].tolist() for column in _KEY), strict=True)
    cells = map(
        Cell,
        *(rows[column].tolist() for column in ("value", "low", "high")),
        rows["n"].to_numpy(object, na_value=None),
        rows["note"].tolist(),
        map(unit_of, rows["metric"].tolist()),
        rows["sd"].tolist() if "sd" in rows else [np.nan] * len(rows),
    )
    return dict(zip(keys, cells, strict=True))
