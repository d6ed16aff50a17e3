"""The ladder of fixes."""

from reliaudit.decision.conclusions import FIXES, RepairSummary
from reliaudit.report import plots
from reliaudit.report.questions.parts import filled
from reliaudit.report.repairs import ladder
from reliaudit.report.section import Section
from reliaudit.report.tables import Table
from reliaudit.report.view import View
from reliaudit.report.wording import label, sentences


def repair(view: View) -> Section:
    """Show what each fix gives on held-out target groups, against the number of labels."""
    title, repairs = "What is the cheapest fix?", view.record.repairs
    if not repairs:
        return Section(
            title, "This needs a labelled target, and reliaudit repair or a protocol's repair section."
        )
    figures, tables = {}, {}
    for summary in repairs:
        for metric, class_ in _drawn(summary):
            name = "-".join(filter(None, (summary.dataset, metric, class_)))
            figures[name] = plots.repair(view, summary.dataset, metric, class_)
        tables |= _tables(summary)
    return Section(
        title,
        sentences(*(summary.recommendation for summary in repairs)),
        "Each fix is fitted on some labelled groups of the target and scored on the others, over repeated draws. "
        "A repaired policy is fitted on the target, and enters no other figure of this report.",
        figures,
        filled(tables),
    )


def _drawn(summary: RepairSummary) -> list[tuple[str, str]]:
    steps = ladder(summary)
    return [key for key in steps if not key[1]][:3]


def _tables(summary: RepairSummary) -> dict[str, Table]:
    steps, tables = ladder(summary), {}
    for (metric, class_), fixes in steps.items():
        budgets = sorted({labels for cells in fixes.values() for labels in cells})
        rows = [
            (FIXES.get(fix, fix), *(cells.get(labels, "") for labels in budgets))
            for fix, cells in fixes.items()
        ]
        tables["-".join(filter(None, (summary.dataset, metric, class_)))] = Table(
            f"{label(metric)}{class_ and f' of {class_}'} on {summary.dataset}, by labelled groups",
            ["Fix", *(f"{labels:,}" for labels in budgets)],
            rows,
            sentences(*summary.notes),
        )
    return tables
