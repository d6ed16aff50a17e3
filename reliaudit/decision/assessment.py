"""TEMPORARY placeholder, not committed: owner "decision" replaces it."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from reliaudit.analyses import Study
from reliaudit.cases import Progress
from reliaudit.decision.conclusions import Check, Finding, RepairSummary
from reliaudit.policy import Policy
from reliaudit.settings import Settings
from reliaudit.table import Row


class RepairSettings(Settings):
    pass


@dataclass(frozen=True)
class Assessment:
    checks: tuple[Check, ...] = ()
    findings: tuple[Finding, ...] = ()
    rows: tuple[Row, ...] = ()
    notes: tuple[str, ...] = ()
    repairs: tuple[RepairSummary, ...] = ()
    repaired: Mapping[str, Policy] = field(default_factory=dict)


def parse_requirements(texts: list[str]) -> list[str]:
    return texts


def assess(study: Study, requirements: list[str], repair: RepairSettings | None, progress: Progress) -> Assessment:
    return Assessment()
