"""A repair's points, arranged for curves and tables."""

from reliaudit import table
from reliaudit.decision.conclusions import FIXES, RepairSummary
from reliaudit.record import Record
from reliaudit.report.cell import Cell, cell_of
from reliaudit.report.names import label, unit_of
from reliaudit.storage import file_names
from reliaudit.wording import subgroup

Key = tuple[str, str]
Ladder = dict[Key, dict[str, dict[int, Cell]]]

FIX_NAMES = FIXES | {"conformal": "and new thresholds", "gate": "and a new gate"}
"""Short names, for where the fixes stand in their order."""


def ladder(summary: RepairSummary) -> Ladder:
    """Index the points by (metric, class), then by fix, then by the number of labelled groups."""
    steps: Ladder = {}
    for point in summary.points:
        fixes = steps.setdefault((point.metric, point.class_), {})
        fixes.setdefault(point.fix, {})[point.labels] = cell_of(point, unit_of(point.metric))
    return steps


def heading(key: Key) -> str:
    """Name a metric with its class or slice."""
    metric, class_ = key
    return ", ".join(filter(None, (label(metric), class_, subgroup(table.Key.parse(metric).qualifier))))


def required_limits(record: Record, summary: RepairSummary, key: Key) -> list[float]:
    """Give the limit that a requirement sets for a figure, where there can be no doubt which it is."""
    required = {(point.metric, point.class_) for point in summary.points if point.required}
    checks = (check for check in record.checks if check.dataset == summary.dataset)
    limits = {check.limit for check in checks if check.metric == table.Key.parse(key[0]).metric}
    return list(limits) if key in required and len(limits) == 1 else []


def advice(record: Record, summary: RepairSummary) -> str:
    """Give the recommendation, and where its policy is saved."""
    if summary.fix in (None, "none"):
        return summary.recommendation
    folder = file_names((record.source, *record.targets))[summary.dataset]
    return f"{summary.recommendation} The repaired policy is repaired/{folder}/policy.json."
