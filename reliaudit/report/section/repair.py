"""The ladder of fixes."""

import math

from reliaudit.formatting import counted, sentences
from reliaudit.outcomes import RepairSummary
from reliaudit.report import plots
from reliaudit.report.cell import Cell, cell_of
from reliaudit.report.repairs import (
    Column,
    Ladder,
    full_title,
    heading,
    ladder,
    rungs_of,
    subject_of,
    worst_first,
)
from reliaudit.report.section.base import Section, filled
from reliaudit.report.section.run import requirements_table
from reliaudit.report.tables import Table
from reliaudit.report.view import View
from reliaudit.report.wording.vocabulary import plural

# With more targets or labels, each gets only its gain and its harm, and only the worst few get pictures.
_MOST_IN_FULL, _MOST_DRAWN = 2, 6
_MOST_PLOTS, _MOST_COLUMNS = 4, 3


def repair(view: View) -> Section:
    """Show what each fix gains and harms on held-out target groups, against the number of labels."""
    title, repairs = "What is the cheapest fix?", worst_first(view.record)
    if not repairs:
        return Section(
            title, "This needs a labelled target, and the command reliaudit repair or a protocol's repair."
        )
    figures, tables = {}, dict[str, Table]()
    for at, summary in enumerate(repairs):
        name = "-".join(filter(None, (summary.dataset, summary.label)))
        columns = _by_interest(summary, ladder(view, summary)) if summary.groups and at < _MOST_DRAWN else []
        for column in columns[: 2 if repairs[_MOST_IN_FULL:] else _MOST_PLOTS]:
            figure = plots.repair(view, summary.dataset, *column, label=summary.label)
            figures["-".join(filter(None, (name, *column)))] = figure
        tables |= {f"{name}-{key}": table for key, table in ladder_tables(view, summary).items()}
        tables[f"{name}-checks"] = requirements_table(
            f"Requirements after repair, held out on {_place(view, summary)}", summary.checks, view
        )
    return Section(
        title + view.of_first_run,
        "\n".join(subject_of(view, each) + line for each in repairs for line in each.lines),
        sentences(
            "Each fix is fitted on some of the target's labels and tested on the others. That is tried "
            "several times, with other cases drawn each time. A curve is the mean of those tries, and its "
            "band is where one try may fall. The saved policy is the first try's. All other sections are "
            "before repair." * any(each.draws for each in repairs),
            *(subject_of(view, each) + note for each in repairs[:_MOST_DRAWN] for note in each.notes),
        ),
        figures,
        filled(tables),
    )


def ladder_tables(view: View, summary: RepairSummary) -> dict[str, Table]:
    """Give the saved policy's figures before and after, and then every fix's in the figures that say most."""
    steps = ladder(view, summary)
    columns = _by_interest(summary, steps)[:_MOST_COLUMNS] if summary.groups else []
    return filled({"saved": _saved(view, summary, steps), "fixes": _fixes(view, summary, steps, columns)})


def _place(view: View, summary: RepairSummary) -> str:
    return summary.dataset + f", for {view.shown(summary.label)}" * bool(summary.label)


def _by_interest(summary: RepairSummary, steps: Ladder) -> list[Column]:
    """Put first the gain and the harm, then what the recommended fix moves; last, the other classes."""
    chosen = [column for rung in summary.rungs if rung.fix == summary.fix for column in rung.figures]
    required = [(point.metric, point.class_) for point in summary.points if point.required]
    overall = [column for column in steps if not column[1]]
    columns = dict.fromkeys([summary.gain, summary.harm, *chosen, *required[:2], *overall, *steps])
    return [column for column in columns if column is not None and column in steps]


def _fixes(view: View, summary: RepairSummary, steps: Ladder, columns: list[Column]) -> Table:
    rows = [
        (
            full_title(rung) + " (saved)" * ((rung.fix, labels) == (summary.fix, summary.labels)),
            f"{labels:,}",
            *(steps[column][rung.fix][labels].bare for column in columns),
        )
        for rung in (rungs_of(summary) if columns else ())
        for labels in steps[columns[0]][rung.fix]
    ]
    draws = (
        f"A fix that uses labels has the mean of {counted(summary.draws, 'try', 'tries')}, with the range in "
        "which 95 in 100 tries should fall."
    )
    return Table(
        f"Each fix on {_place(view, summary)}",
        [
            "Fix",
            f"Labelled {plural(view.unit_to_label)}",
            *(heading(view, column, summary.label) for column in columns),
        ],
        rows,
        sentences(draws * bool(summary.draws), "repair.csv has the other figures."),
    )


def _saved(view: View, summary: RepairSummary, steps: Ladder) -> Table:
    """Set the saved policy's own figures beside the mean over all draws."""
    rows, drawn = [], bool(summary.labels)
    for change in summary.changes if summary.fix != "none" else ():
        column, unit = (change.metric, change.class_), view.unit_of(change.metric)
        mean = steps.get(column, {}).get(summary.fix or "", {}).get(summary.labels or 0, Cell())
        before = Cell(math.nan if change.before is None else change.before, unit=unit)
        if change.value is not None:
            means = [Cell(mean.value, unit=unit)] * drawn
            rows.append((heading(view, column, summary.label), before, cell_of(change, unit), *means))
    return Table(
        f"The saved policy, held out on {_place(view, summary)}",
        ["Figure", "Before", "After", *["Mean of the tries"] * drawn],
        rows,
    )
