"""What an audit returns, and how it is saved."""

import dataclasses
import os
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import get_args

import pandas as pd

from reliaudit import report as views
from reliaudit.errors import InputError
from reliaudit.evaluation.catalogue import Catalogue, built_in_catalogue
from reliaudit.io import write_csv
from reliaudit.outcomes import Check, Finding, Outcome, RepairPoint, Status
from reliaudit.plugins.registry import Registry
from reliaudit.policy import AnyPolicy, Policy
from reliaudit.report.ci import write_verdict
from reliaudit.report.overview import summary_of
from reliaudit.report.plugged import stored_sections
from reliaudit.report.section.thresholds import thresholds_frame
from reliaudit.report.wording.codes import note_text
from reliaudit.results import Description, Record, Run, load_record, save_record
from reliaudit.results.listing import Listing, SliceFigure, scalars, slice_figures
from reliaudit.selector import Selector
from reliaudit.storage import OutputFolder, file_names
from reliaudit.table import RAW


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Result(Record):
    """The result of an audit or a validation. In a notebook it shows itself as the report.

    Attributes
    ----------
    table : DataFrame
        Every figure, in the columns of ``metrics.csv``.
    verdict : {"pass", "fail", "inconclusive"} or None
        The worst status of the checks. It is None where nothing was required.
    checks : tuple of Check
        The judged requirements. Like ``findings`` and ``slices``, it has ``to_frame()``, and shows itself as
        a table in a notebook.
    findings : tuple of Finding
        What else was found, worst first.
    slices : tuple of SliceFigure
        Each subgroup's figures, as they were judged. With several seeds, they are their means.
    notes : tuple of str
        The caveats.
    cases : tuple
        Some of the worst mistakes: those that the gate accepted, and the most confident ones.
    policy : Policy or None
        Fitted on the source alone, or the one that was validated, if any. With several variants or seeds,
        it is the first one's.
    decisions : dict of dataset name to DataFrame
        The policy's decision on each case.
    attachments : dict
        What plugins' analyses kept, by name.
    repairs : tuple of RepairSummary
        If a repair was asked for, the fixes that were tried on each target, and the advice.
    repaired : dict of target name to Policy
        The policy that the repair fitted on each target, where it recommends one.
    """

    checks: Listing[Check] = field(default_factory=Listing)
    findings: Listing[Finding] = field(default_factory=Listing)
    runs: tuple[Run, ...]
    registry: Registry | None = None

    def __post_init__(self) -> None:
        for name in ("checks", "findings"):
            object.__setattr__(self, name, Listing(getattr(self, name)))
        if self.registry is not None:
            object.__setattr__(self, "descriptions", {**self.descriptions, **self._described(self.registry)})

    @property
    def policy(self) -> AnyPolicy | None:
        return self.runs[0].policy

    @property
    def repaired(self) -> Mapping[str, AnyPolicy]:
        return self.runs[0].repaired

    @cached_property
    def decisions(self) -> dict[str, pd.DataFrame]:
        return {name: table.copy() for name, table in self.runs[0].decisions()}

    @cached_property
    def slices(self) -> Listing[SliceFigure]:
        figures = views.View(self).figures()
        return slice_figures(figures[figures["judged"]])

    def to_frame(self) -> pd.DataFrame:
        """Give every figure, as ``metrics.csv`` has them."""
        notes = self.table["note"]
        return self.table.assign(
            note=("synthetic data; " + notes).str.removesuffix("; ") if self.synthetic else notes
        )

    def scalars(self) -> dict[str, float]:
        """Give the figures as a flat dict, with names that MLflow accepts: ``mlflow.log_metrics`` takes it.

        A name is the dataset, a slash, and then the metric, its options, its class and its slice, joined by
        dots. Under a policy, a figure of the model as it is ends in ``.raw``. The figures are the main
        variant's, averaged over its seeds, and those without a value are left out. ``checks.pass``,
        ``checks.fail`` and ``checks.inconclusive`` count the checks, and ``data.synthetic`` is 1 or 0.

        Examples
        --------
        >>> import reliaudit as ra
        >>> rows = ra.Predictions(probabilities=[[0.9, 0.1], [0.2, 0.8]] * 50, labels=[0, 1] * 50)
        >>> scalars = ra.validate({"phone": rows}, require="accuracy>=0.9").scalars()
        >>> scalars["phone/accuracy"], scalars["phone/sensitivity.class_1"], scalars["checks.pass"]
        (1.0, 1.0, 1.0)
        """
        statuses = [check.status for check in self.checks]
        counts = {f"checks.{status}": float(statuses.count(status)) for status in get_args(Status)}
        figures = scalars(views.View(self).figures())
        return counts | {"data.synthetic": float(self.synthetic)} | figures

    def save(
        self, folder: str | os.PathLike[str] | OutputFolder, *, report: bool = True, exports: bool = False
    ) -> None:
        """Write the report, ``results.json``, ``metrics.csv``, ``policy.json`` and the decisions.

        The files appear together or not at all. Results that were there move to ``earlier/``, and a file that
        reliaudit did not write is never overwritten.

        Parameters
        ----------
        folder : path
            The folder to write to.
        report : bool
            Whether to write ``report.html``, which takes most of the time.
        exports : bool
            Whether to write the report's pictures to ``figures/``, and its tables to ``tables/``.
        """
        with (folder if isinstance(folder, OutputFolder) else OutputFolder(folder)).publishing() as staging:
            self.write_into(staging, report=report, exports=exports)

    def repair_table(self) -> pd.DataFrame:
        """Give each fix's figures at each number of labels, as ``repair.csv`` has them."""
        names = [each.name.rstrip("_") for each in dataclasses.fields(RepairPoint)]
        rows = [
            (own.dataset, own.label, *dataclasses.astuple(at)) for own in self.repairs for at in own.points
        ]
        points = pd.DataFrame(rows, columns=["dataset", "label", *names])
        return self.marked(points if any(own.label for own in self.repairs) else points.drop(columns="label"))

    def marked(self, table: pd.DataFrame) -> pd.DataFrame:
        """Add a column to a table that says so, if the result is of synthetic data."""
        return table.assign(data="synthetic") if self.synthetic else table

    def write_into(self, staging: Path, *, report: bool = True, exports: bool = False) -> None:
        """Write the files into a folder that is yet to be published."""
        view = views.View(self)
        sections = stored_sections(view, self.registry or Registry())
        save_record(self.replace(sections=sections), staging / "results.json")
        write_csv(self.to_frame(), staging / "metrics.csv")
        tables = {name: each for name, each in self.attachments.items() if isinstance(each, pd.DataFrame)}
        files = file_names(tables, taken=["metrics", "thresholds", "repair"])
        if self.repairs:
            write_csv(self.repair_table(), staging / "repair.csv")
        if len(by_threshold := thresholds_frame(view)):
            write_csv(by_threshold, staging / "thresholds.csv")
        for name, table in tables.items():
            write_csv(self.marked(table), staging / f"{files[name]}.csv")
        write_verdict(summary_of(view), staging)
        # Writing many decisions frees the interpreter, which can draw the report meanwhile.
        with ThreadPoolExecutor(1) as pool:
            saving = pool.submit(self._save_runs, staging)
            if report or exports:
                views.write(view, staging, self.registry, exports=exports)
            saving.result()

    def _save_runs(self, staging: Path) -> None:
        self.runs[0].save(staging)
        variants = file_names(run.variant for run in self.runs)
        for run in self.runs if len(self.runs) > 1 else ():
            run.save(staging / "runs" / variants[run.variant] / f"seed-{run.seed}")

    @classmethod
    def load(cls, folder: str | os.PathLike[str], registry: Registry | None = None) -> "Result":
        """Read a saved result's figures, conclusions and main policy, but not its per-case decisions."""
        if not Path(folder).is_dir():
            raise InputError(
                f"{folder} is not a folder. Give the one that holds results.json and policy.json."
            )
        record = load_record(folder)
        variant, seed = record.table.iloc[0][["variant", "seed"]]
        policy = None if record.stage == RAW else Policy.load(Path(folder) / "policy.json", registry)
        return cls(**record.fields(), runs=(Run(variant, int(seed), policy),), registry=registry)

    def replace(self, **changes: object) -> "Result":
        """Copy the result with some fields changed."""
        return dataclasses.replace(self, **changes)  # type: ignore[arg-type]

    def noted(self, *remarks: Outcome) -> "Result":
        """Copy the result with some notes before its own."""
        return self.replace(notes=(*map(note_text, remarks), *self.notes), remarks=(*remarks, *self.remarks))

    def _described(self, registry: Registry) -> dict[str, Description]:
        """Describe the plugins' metrics, and the names in the table that derive from them."""
        catalogue = Catalogue(registry)
        if not catalogue.from_plugins:
            return {}
        names = [*catalogue.from_plugins, *self.table["metric"].unique(), *(c.metric for c in self.checks)]
        metrics = {name: catalogue.describe(name) for name in (Selector.parse(name).metric for name in names)}
        return {
            name: description
            for name, metric in metrics.items()
            if (description := Description.of(metric)) != Description.of(built_in_catalogue().describe(name))
        }

    def _repr_html_(self) -> str:
        return views.notebook_html(self, self.registry)
