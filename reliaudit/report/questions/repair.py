"""The ladder of fixes."""

from functools import partial

from reliaudit.decision.conclusions import FIXES, RepairSummary
from reliaudit.report import plots
from reliaudit.report.cell import Cell
from reliaudit.report.overview import requirements_table
from reliaudit.report.questions.parts import Rows, filled
from reliaudit.report.repairs import Key, Ladder, advice, heading, ladder
from reliaudit.report.section import Section
from reliaudit.report.tables import Table, tabulate
from reliaudit.report.view import View
from reliaudit.wording import counted, sentences

_MOST_PLOTS = 3
_MOST_COLUMNS = 7


def repair(view: View) -> Section:
    """Show what each fix gives on held-out target groups, against the number of labels."""
    title, repairs = "What is the cheapest fix?", view.record.repairs
    if not repairs:
        return Section(
            title, "This needs a labelled target, and the command reliaudit repair or a protocol's repair."
        )
    figures, tables = {}, {}
    for summary in repairs:
        name, steps = summary.dataset, ladder(summary)
        keys = _by_interest(summary, steps)
        for key in keys[:_MOST_PLOTS]:
            figures["-".join(filter(None, (name, *key)))] = plots.repair(view, name, *key)
        for page, start in enumerate(range(0, len(keys), _MOST_COLUMNS), start=1):
            tables[f"{name}-{page}"] = _table(summary, steps, keys[start : start + _MOST_COLUMNS], page)
        tables[f"{name}-checks"] = requirements_table(
            f"The repaired policy on held-out groups of {name}", summary.checks
        )
    return Section(
        title + view.of_first_run,
        sentences(*(advice(view.record, summary) for summary in repairs)),
        sentences(
            "Each fix is fitted on some labelled groups of the target and scored on the others. A band is "
            "the range",
            "to expect of one such fit. A repaired policy enters no other figure of this report.",
            *dict.fromkeys(note for summary in repairs for note in summary.notes),
        ),
        figures,
        filled(tables),
    )


def _by_interest(summary: RepairSummary, steps: Ladder) -> list[Key]:
    """Put first accuracy, the least covered class and what is required; last, the other classes."""
    before = {key: cell for key, fixes in steps.items() if not (cell := fixes["none"][0]).missing}
    covered = sorted(
        (key for key in before if key[0] == "coverage" and key[1]), key=lambda key: before[key].high
    )
    required = {(point.metric, point.class_) for point in summary.points if point.required}
    lowest = sorted(required & before.keys(), key=lambda key: (before[key].value, key))
    overall = [key for key in steps if not key[1]]
    first = [("accuracy", ""), *covered[:1], *lowest[:2], ("accept_rate", ""), ("accepted_accuracy", "")]
    return [key for key in dict.fromkeys([*first, *overall, *steps]) if key in steps]


def _table(summary: RepairSummary, steps: Ladder, keys: list[Key], page: int) -> Table:
    def lookup(fix: str, labels: int, column: str) -> Cell:
        return steps[columns[column]].get(fix, {}).get(labels, Cell())

    columns = {heading(key): key for key in keys}
    rungs = sorted({(point.fix, point.labels) for point in summary.points}, key=_cost)
    rows: Rows = {(FIXES[fix], f"{labels:,}"): partial(lookup, fix, labels) for fix, labels in rungs}
    title = f"Each fix on {summary.dataset}" + f", part {page}" * (page > 1)
    note = f"Means of {counted(summary.draws, 'draw')} from {counted(summary.groups, 'labelled group')}."
    return tabulate(
        title, ["Fix", "Labelled groups"], {name: name for name in columns}, rows, note * bool(summary.draws)
    )


def _cost(rung: tuple[str, int]) -> tuple[int, int]:
    return list(FIXES).index(rung[0]), rung[1]
