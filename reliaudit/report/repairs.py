"""A repair's points, arranged for curves and tables."""

import math

from reliaudit.decision.conclusions import RepairSummary
from reliaudit.report.cell import Cell
from reliaudit.report.wording import unit_of

Ladder = dict[tuple[str, str], dict[str, dict[int, Cell]]]


def ladder(summary: RepairSummary) -> Ladder:
    """Index the points by (metric, class), then by fix, then by the number of labelled groups."""
    steps: Ladder = {}
    for point in summary.points:
        value, low, high = (
            math.nan if each is None else each for each in (point.value, point.low, point.high)
        )
        fixes = steps.setdefault((point.metric, point.class_), {})
        fixes.setdefault(point.fix, {})[point.labels] = Cell(value, low, high, unit=unit_of(point.metric))
    return steps
