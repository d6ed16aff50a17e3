"""A repair's advice and points, arranged for a first screen, for curves and for tables."""

from collections.abc import Container

from reliaudit.formatting import subgroup
from reliaudit.outcomes import RepairSummary, Rung
from reliaudit.report.cell import Cell, cell_of
from reliaudit.report.view import View
from reliaudit.results import Record
from reliaudit.selector import Selector

Column = tuple[str, str]
"""A metric as ``repair.csv`` spells it, and a class or ""."""
Ladder = dict[Column, dict[str, dict[int, Cell]]]

_MOST_IN_BRIEF = 6


def ladder(view: View, summary: RepairSummary) -> Ladder:
    """Index the points by metric and class, then by fix, then by the number of labelled groups."""
    steps: Ladder = {}
    for point in summary.points:
        fixes = steps.setdefault((point.metric, point.class_), {})
        fixes.setdefault(point.fix, {})[point.labels] = cell_of(point, view.unit_of(point.metric))
    return steps


def rungs_of(summary: RepairSummary) -> tuple[Rung, ...]:
    """List the fixes that have points, in the ladder's order."""
    fixes = {point.fix for point in summary.points}
    return tuple(rung for rung in summary.rungs if rung.fix in fixes)


def full_title(rung: Rung) -> str:
    """Name a fix, after those that it stands on."""
    return ", then ".join((*rung.after, rung.title))


def heading(view: View, column: Column, label: str = "") -> str:
    """Name a metric with its class or slice."""
    metric, class_ = column
    qualifier = Selector.parse(metric).qualifier
    return ", ".join(
        filter(None, (view.label(metric), class_ and view.shown_in(label, class_), subgroup(qualifier)))
    )


def required_limits(summary: RepairSummary, record: Record, column: Column) -> list[float]:
    """Give the limit that a requirement sets for a figure, where there can be no doubt which it is."""
    required = {(point.metric, point.class_) for point in summary.points if point.required}
    limits = {
        check.limit
        for check in record.checks
        if (check.dataset, check.metric) == (summary.dataset, Selector.parse(column[0]).metric)
        and check.class_ in ("", summary.label or column[1])
    }
    return list(limits) if column in required and len(limits) == 1 else []


def worst_first(record: Record) -> list[RepairSummary]:
    """Order the repairs by their status, and put those that change nothing last."""
    order = ("fail", "inconclusive", "pass", None)
    return sorted(record.repairs, key=lambda each: (order.index(each.status), each.fix == "none"))


def subject_of(view: View, summary: RepairSummary) -> str:
    """Give the words that open a line about one of several targets or labels."""
    names = [view.shown(summary.label)] * bool(summary.label) + [summary.dataset] * bool(
        view.record.targets[1:]
    )
    return " on ".join(names) + ": " * bool(names)


def advice(view: View, codes: Container[str] | None = None) -> str:
    """Give the recommendation line by line, with the ``codes`` that go with it or else with all its warnings.

    Of several targets or labels, the worst few get their recommendation alone.
    """
    first, *others = repairs = worst_first(view.record)
    if not others and codes is None:
        return "\n".join(subject_of(view, first) + line for line in first.lines)
    if not others:
        recommendation, *rest = first.advice
        return "\n".join((recommendation.text, *(each.text for each in rest if each.kind in (codes or ()))))
    lines = [subject_of(view, each) + each.lines[0] for each in repairs[:_MOST_IN_BRIEF]]
    more = len(repairs) - len(lines)
    return "\n".join([*lines, *[f"The report has the advice for {more:,} more."] * bool(more)])
