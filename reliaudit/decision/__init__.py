"""From figures to a decision: the verdict, its causes, and the cheapest repair."""

from reliaudit.decision.assessment import Assessment, assess, assess_labels, settings_for_label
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
    "assess_labels",
    "check_requirements",
    "parse_figure",
    "parse_requirements",
    "settings_for_label",
    "variant_conclusions",
]
