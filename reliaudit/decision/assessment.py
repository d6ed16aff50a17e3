"""Everything that an audit concludes from a study."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from reliaudit.cases import Progress
from reliaudit.decision.claims import claims_of
from reliaudit.decision.conclusions import Check, Finding, RepairSummary
from reliaudit.decision.findings import examine
from reliaudit.decision.label_free import Reference
from reliaudit.decision.repair import RepairSettings, repair_targets
from reliaudit.decision.requirements import Requirement
from reliaudit.decision.verdict import judge
from reliaudit.evaluation.study import Study
from reliaudit.policy import Policy
from reliaudit.table import Row


@dataclass(frozen=True)
class Assessment:
    """The judged requirements, the findings with the table's rows behind them, and any repairs."""

    checks: tuple[Check, ...]
    findings: tuple[Finding, ...]
    rows: tuple[Row, ...]
    repairs: tuple[RepairSummary, ...]
    repaired: Mapping[str, Policy]


def assess(
    study: Study, requirements: Sequence[Requirement], repair: RepairSettings | None, progress: Progress
) -> Assessment:
    """Judge the requirements, find what went wrong and, given ``repair`` settings, score the fixes."""
    checks = judge(study, claims_of(study, requirements))
    findings, rows = examine(study, Reference(study))
    repairs, repaired = ((), {}) if repair is None else repair_targets(study, requirements, repair, progress)
    return Assessment(checks, tuple(findings), tuple(rows), repairs, repaired)
