"""From figures to a decision: the verdict, its causes, and the cheapest repair."""

from reliaudit.decision.assessment import Assessment, RepairSettings, assess, parse_requirements

__all__ = ["Assessment", "RepairSettings", "assess", "parse_requirements"]
