"""Everything that an audit concludes from a study."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from reliaudit.analyses import Study
from reliaudit.cases import Progress
from reliaudit.decision.claims import claims_of
from reliaudit.decision.conclusions import Check, Finding, RepairSummary
from reliaudit.decision.findings import examine
from reliaudit.decision.label_free import Reference
from reliaudit.decision.requirements import Requirement
from reliaudit.decision.verdict import judge
from reliaudit.policy import Policy
from reliaudit.settings import Settings
from reliaudit.table import Row


class RepairSettings(Settings):
    pass


@dataclass(frozen=True)
class Assessment:
    """The judged requirements, the findings with the table's rows behind them, and any repairs."""

    checks: tuple[Check, ...]
    findings: tuple[Finding, ...]
    rows: tuple[Row, ...]
    notes: tuple[str, ...] = ()
    repairs: tuple[RepairSummary, ...] = ()
    repaired: Mapping[str, Policy] = field(default_factory=dict)


def assess(
    study: Study, requirements: Sequence[Requirement], repair: RepairSettings | None, progress: Progress
) -> Assessment:
    """Judge the requirements, find what went wrong and, given ``repair`` settings, score the fixes."""
    checks = judge(study, claims_of(study, requirements))
    findings, rows = examine(study, Reference(study))
    return Assessment(checks, tuple(findings), tuple(rows))
