"""The tasks that a model is judged on: how its data becomes tasks, and how their results become one."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from reliaudit.analyses.interface import Analysis
from reliaudit.data.labelsets import Dataset
from reliaudit.data.predictions import Predictions
from reliaudit.diagnostics import mistakes_in
from reliaudit.evaluation.catalogue import Catalogue
from reliaudit.evaluation.study import Study
from reliaudit.outcomes import Check, Finding, Mistake, Outcome
from reliaudit.plugins import Registry
from reliaudit.policy import AnyPolicy, Policy
from reliaudit.policy.fitting import check_policy_settings
from reliaudit.report.wording.codes import note_text
from reliaudit.requirements import PendingCheck, Requirement, parse_figure, parse_requirements, pending_checks
from reliaudit.results import Provenance
from reliaudit.selector import Selector
from reliaudit.settings import AnalysisSettings, PolicySettings
from reliaudit.table import Row

_Value = TypeVar("_Value")


@dataclass(frozen=True, eq=False)
class Task:
    """One question that the model answers: its datasets, its saved or stated policy, and its settings."""

    datasets: Mapping[str, Predictions]
    policy: Policy | PolicySettings
    settings: AnalysisSettings
    label: str = ""
    main_metric: str = "accuracy"


@dataclass
class Measured:
    """What the analyses gave for one task."""

    rows: list[Row] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    attachments: dict[str, Any] = field(default_factory=dict)


class Problem:
    """A kind of classification problem. This is the ordinary one, with a single task and nothing to join.

    Each method is a step at which another kind may differ. `workflows.labels` has that other kind.
    """

    def refuse(self, feature: str) -> None:
        """Raise `InputError` if this kind has to do without a feature, such as "probes"."""

    def check_policy(self, settings: PolicySettings, registry: Registry) -> None:
        """Refuse, before there is any data, settings with which no policy could be fitted."""
        check_policy_settings(settings, registry)

    # Into tasks

    def requirements(self, texts: str | Iterable[str], catalogue: Catalogue) -> list[Requirement]:
        """Read requirements."""
        return parse_requirements(texts, catalogue)

    def split(self, source: Dataset, seed: int) -> tuple[Dataset, list[Outcome]]:
        """Give the source any partitions that its tasks must share. A lone task splits it for itself."""
        return source, []

    def tasks(
        self,
        datasets: Mapping[str, Any],
        policy: Any,
        settings: AnalysisSettings,
        catalogue: Catalogue,
    ) -> list[Task]:
        """Give each task its datasets, its policy and its settings."""
        return [Task(datasets, policy, settings)]

    def pending(
        self, study: Study, studies: Sequence[Study], requirements: Sequence[Requirement]
    ) -> list[PendingCheck]:
        """Spell out the requirements that are about one of the studies."""
        return pending_checks(study, requirements)

    def keys(self, study: Study, studies: Sequence[Study], figure: str) -> list[Selector]:
        """Read a figure's name, as the keys that it has in one of the studies."""
        return parse_figure(figure, study.catalogue, study.classes)

    def in_full(self, studies: Sequence[Study], checks: Sequence[Check]) -> Sequence[Study]:
        """Mark which studies are to be measured in full."""
        return studies

    def analyses(self, analyses: Mapping[str, Analysis]) -> Mapping[str, Analysis]:
        """Keep the analyses that suit these tasks."""
        return analyses

    # Into one result

    def named(self, study: Study, key: Selector) -> Selector | None:
        """Give a task's figure the name that it has in the result, or None if it has no place there."""
        return key

    def rows(self, measured: Mapping[Study, Measured]) -> list[Row]:
        return _only(measured).rows

    def shared_rows(self, studies: Sequence[Study]) -> list[Row]:
        """Give the figures that are about all tasks at once."""
        return []

    def findings(self, found: Mapping[Study, Sequence[Finding]]) -> list[Finding]:
        return list(_only(found))

    def shared_findings(self, studies: Sequence[Study], budget: float) -> tuple[list[Outcome], float]:
        """Give the findings on all tasks at once, and the error budget that is left for each task."""
        return [], budget

    def conclusions(self, study: Study, conclusions: Sequence[Outcome]) -> Sequence[Outcome]:
        return conclusions

    def mistakes(self, study: Study) -> list[Mistake]:
        return [case for dataset in study.targets or study.datasets for case in mistakes_in(dataset)]

    def attachments(self, measured: Mapping[Study, Measured]) -> dict[str, Any]:
        return _only(measured).attachments

    def notes(self, studies: Sequence[Study]) -> tuple[str, ...]:
        """Put the notes into words, each once."""
        (study,) = studies
        return tuple(dict.fromkeys(note_text(note, study.settings.class_names) for note in study.notes))

    def remarks(self, studies: Sequence[Study]) -> tuple[Outcome, ...]:
        """Give the notes that have a code."""
        return tuple(note for note in studies[0].notes if isinstance(note, Outcome))

    def policy(self, policies: Mapping[Study, Policy | None]) -> AnyPolicy | None:
        """Give the tasks' policies as the one that is deployed, if they have any."""
        return _only(policies)

    def described(self, provenance: Mapping[Study, Provenance]) -> dict[str, Any]:
        """Give the fields of the record that say what was judged."""
        return {"classes": next(iter(provenance)).classes, "provenance": _only(provenance)}


def _only(by_study: Mapping[Study, _Value]) -> _Value:
    (value,) = by_study.values()
    return value
