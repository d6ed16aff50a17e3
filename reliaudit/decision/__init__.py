"""From figures to a decision: the verdict, its causes, and the cheapest repair."""

from reliaudit.decision.assessment import Assessment, assess
from reliaudit.decision.claims import check_requirements
from reliaudit.decision.repair import RepairSettings
from reliaudit.decision.requirements import parse_requirements

__all__ = ["Assessment", "RepairSettings", "assess", "check_requirements", "parse_requirements"]
