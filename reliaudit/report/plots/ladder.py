"""The repair's curves."""

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from reliaudit.errors import InputError, unknown_name
from reliaudit.report.cell import Cell, cell_of
from reliaudit.report.plots.canvas import DASHED, REFERENCE, STYLES, Style, figure_of, mark, panel, scale
from reliaudit.report.plots.marks import Series, curves, legend_of
from reliaudit.report.repairs import heading, ladder, required_limits, rungs_of
from reliaudit.report.view import View
from reliaudit.report.wording.vocabulary import plural
from reliaudit.results import Record

_RECOMMENDED = Style("#000000", "o", "", hollow=True, size=9)


def repair(
    result: Record | View,
    dataset: str,
    metric: str = "accuracy",
    class_: str = "",
    *,
    label: str = "",
    ax: Axes | None = None,
) -> Figure:
    """Draw a metric on held-out target groups against the number of labelled groups, for each fix.

    With several labels, ``label`` picks one, and its classes are "no" and "yes".
    """
    view, column = View.of(result), (metric, class_)
    summaries = {summary.dataset: summary for summary in view.record.repairs if summary.label == label}
    if dataset not in summaries:
        if tasks := [summary.label for summary in view.record.repairs if summary.dataset == dataset]:
            raise unknown_name("label", label, tasks)
        raise InputError(
            f"This result has no repair of {dataset!r}. Audit with repair={{}} and a labelled target."
        )
    summary = summaries[dataset]
    steps, rungs = ladder(view, summary), rungs_of(summary)
    if column not in steps:
        raise unknown_name("repaired metric", " ".join(column).strip(), (" ".join(c).strip() for c in steps))
    fixes = steps[column]
    budgets = sorted({labels for cells in fixes.values() for labels in cells})
    # Stacked fixes would only repeat the curve of the fix that they stand on.
    about_it = {rung.fix for rung in rungs if column in rung.figures} or set(fixes)
    series = []
    for index, rung in enumerate(rungs):
        if rung.fix not in (*about_it, "none", summary.fix):
            continue
        cells, style = fixes[rung.fix], STYLES[(index - 1) % len(STYLES)] if index else REFERENCE
        if list(cells) == [0]:  # it needs no labels, and is the level to beat at every budget
            cells, style = dict.fromkeys(budgets, cells[0]), style._replace(marker="" if budgets[1:] else "o")
        # More than two bands would hide one another.
        banded = len(about_it) <= 2 or rung.fix in ("none", summary.fix)
        drawn = [cell if banded else Cell(cell.value, unit=cell.unit) for cell in cells.values()]
        series.append(Series(rung.title, style, drawn, [*map(budgets.index, cells)]))
    title = f"{label and view.shown(label) + ': '}{heading(view, column, label)} on {dataset} after each fix"
    limits = required_limits(summary, view.record, column)
    saved = (each for each in summary.changes if (each.metric, each.class_) == column)
    chosen = next((cell_of(each, view.unit_of(metric)) for each in saved), Cell())
    legend = legend_of(series) | ({"required": DASHED} if limits else {})
    axes = panel(
        view, ax, title, 1.8, legend=legend | ({} if chosen.missing else {"the saved policy": _RECOMMENDED})
    )
    units = plural(view.unit_to_label)
    mark(axes, "x", f"Labelled {units} to fit on", {at: f"{n:,}" for at, n in enumerate(budgets)})
    axes.set_xlim(-0.2, len(budgets) - 0.8)
    scale(
        axes,
        "y",
        "Held out",
        view.unit_of(metric),
        [cell for each in series for cell in each.cells] + [Cell(chosen.value)],
        *limits,
    )
    for limit in limits:
        axes.axhline(limit, **DASHED.keywords(linewidth=0.8))
    curves(axes, series)
    if not chosen.missing:
        ring = _RECOMMENDED.keywords(markerfacecolor="none", clip_on=False)
        axes.plot([budgets.index(summary.labels or 0)], [chosen.value], **ring)
    return figure_of(axes)
