"""An evaluation's figures and conclusions: all that is needed to show it again."""

import dataclasses
import datetime
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, Self, TypedDict

import pandas as pd

from reliaudit.analyses.interface import Analysis
from reliaudit.evaluation.metric import Better, Metric
from reliaudit.explanations import GalleryCase
from reliaudit.formatting import Unit
from reliaudit.outcomes import Check, Finding, Mistake, Outcome, RepairSummary, Status, overall
from reliaudit.table import CALIBRATED, RAW

Command = Literal["audit", "validate"]


@dataclass(frozen=True)
class Description:
    """What a report needs of a plugin's metric, kept so that it can be shown without the plugin."""

    label: str
    meaning: str
    unit: Unit
    better: Better

    @classmethod
    def of(cls, metric: Metric) -> Self:
        return cls(metric.label, metric.meaning, metric.unit, metric.better)


class Provenance(TypedDict, total=False):
    """What was judged, and how. Keys from ``components`` on need a policy, a protocol or several labels."""

    seed: int
    kind: str
    ranks_only: bool
    rule: str
    likeliest: Sequence[str]  # the tasks that answer their likeliest class: labels, or "" for the only one
    thresholds: Mapping[str, float]
    merge: Mapping[str, Any]
    aggregate: str | None
    weighted: bool
    policy: Mapping[str, Any]
    analysis: dict[str, Any]
    versions: Mapping[str, str]
    components: Mapping[str, Mapping[str, Any]]
    signals: Mapping[str, float]
    idle_signals: Sequence[str]
    fitted_on: Mapping[str, str]
    protocol: Mapping[str, Any]
    inputs: Mapping[str, str]
    jobs: Sequence[Mapping[str, Any]]
    composition: Mapping[str, Mapping[str, int]]
    rules: Mapping[str, str]


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Record:
    """An audit's figures and conclusions.

    Attributes
    ----------
    source : str
        The dataset that the targets are set against. It is empty in a validation without a reference.
    multilabel : bool
        Whether each of ``classes`` is a yes-or-no question of its own.
    table : DataFrame
        Every figure, in the columns of ``metrics.csv``. Its first variant and seed are the main run.
    checks, findings, repairs
        The judged requirements; the plain sentences, worst first; and the ladder of fixes for each target.
    conclusions : tuple of Outcome
        The differences beyond noise that the report states.
    cases : tuple of Mistake
        The first of the accepted mistakes, and of the most confident ones.
    notes : tuple of str
        What was pooled, left out or too thin, and the data's own caveats.
    remarks : tuple of Outcome
        The evaluation's own notes again, each as a ``code`` and its ``numbers``.
    provenance : Provenance
        The settings, the policy's components, package versions and input hashes.
    descriptions : dict
        The labels and units of the metrics that came from plugins.
    attachments : dict
        What the analyses kept, by name.
    sections : dict or None
        Once saved, a copy of each plugin's section of the report. Until then the plugins make them.
    analyses : dict of name to Analysis
        Those that ran. They are not saved.
    """

    name: str
    source: str
    targets: tuple[str, ...]
    classes: tuple[str, ...]
    table: pd.DataFrame
    command: Command = "audit"
    date: str = field(default_factory=lambda: datetime.date.today().isoformat())
    multilabel: bool = False
    checks: tuple[Check, ...] = ()
    findings: tuple[Finding, ...] = ()
    conclusions: tuple[Outcome, ...] = ()
    cases: tuple[Mistake, ...] = ()
    repairs: tuple[RepairSummary, ...] = ()
    galleries: tuple[GalleryCase, ...] = ()
    notes: tuple[str, ...] = ()
    remarks: tuple[Outcome, ...] = ()
    synthetic: bool = False
    provenance: Provenance = field(default_factory=Provenance)
    descriptions: Mapping[str, Description] = field(default_factory=dict)
    attachments: Mapping[str, Any] = field(default_factory=dict)
    sections: Mapping[str, Any] | None = None
    analyses: Mapping[str, Analysis] = field(default_factory=dict)

    @property
    def verdict(self) -> Status | None:
        """The worst of the checks: "pass", "fail" or "inconclusive", or None without requirements."""
        return overall(self.checks)

    @property
    def datasets(self) -> tuple[str, ...]:
        """The source, if there is one, and then the targets."""
        return (self.source, *self.targets) if self.source else self.targets

    @cached_property
    def stage(self) -> str:
        """What was judged: "calibrated" under a policy, and "raw" for the model as it is."""
        return CALIBRATED if (self.table["stage"] == CALIBRATED).any() else RAW

    def __repr__(self) -> str:
        datasets = ", ".join(self.datasets)
        return f"<{type(self).__name__} of {datasets}: {len(self.table):,} figures, verdict {self.verdict}>"

    def fields(self) -> dict[str, Any]:
        """Give the record's own fields by name."""
        return {item.name: getattr(self, item.name) for item in dataclasses.fields(Record)}
