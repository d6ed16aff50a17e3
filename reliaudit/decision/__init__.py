"""From figures to a decision: the verdict, its causes, and the cheapest repair."""

from reliaudit.decision.assessment import Assessment, assess
from reliaudit.decision.claims import check_requirements, parse_figure
from reliaudit.decision.findings import FindingContext
from reliaudit.decision.repair import RepairSettings
from reliaudit.decision.requirements import parse_requirements
from reliaudit.decision.variants import variant_conclusions

__all__ = [
    "Assessment",
    "FindingContext",
    "RepairSettings",
    "assess",
    "check_requirements",
    "parse_figure",
    "parse_requirements",
    "variant_conclusions",
]
