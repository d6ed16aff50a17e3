"""The repair's curves."""

from matplotlib.figure import Figure

from reliaudit.decision.conclusions import FIXES
from reliaudit.errors import InputError, unknown_name
from reliaudit.record import Record
from reliaudit.report.names import unit_of
from reliaudit.report.plots.canvas import (
    DASHED,
    REFERENCE,
    STYLES,
    figure_of,
    mark,
    panel,
    scale,
)
from reliaudit.report.plots.lettering import MUTED
from reliaudit.report.plots.marks import Series, curves, legend_of
from reliaudit.report.repairs import FIX_NAMES, heading, ladder, required_limits
from reliaudit.report.view import View


def repair(result: Record | View, dataset: str, metric: str = "accuracy", class_: str = "") -> Figure:
    """Draw a metric on held-out target groups against the number of labelled groups, for each fix."""
    view = View.of(result)
    summaries = {summary.dataset: summary for summary in view.record.repairs}
    if dataset not in summaries:
        raise InputError(
            f"This result has no repair of {dataset!r}. Audit with repair={{}} and a labelled target."
        )
    steps = ladder(summaries[dataset])
    if (metric, class_) not in steps:
        raise unknown_name(
            "repaired metric", f"{metric} {class_}".strip(), (" ".join(key).strip() for key in steps)
        )
    fixes = steps[metric, class_]
    budgets = sorted({labels for cells in fixes.values() for labels in cells})
    series = []
    for fix, cells in fixes.items():
        style = (REFERENCE, *STYLES)[list(FIXES).index(fix)]
        if list(cells) == [0]:  # it needs no labels, and is the level to beat at every budget
            cells, style = dict.fromkeys(budgets, cells[0]), style._replace(marker="")
        series.append(Series(FIX_NAMES[fix], style, list(cells.values()), [*map(budgets.index, cells)]))
    count = next(iter(fixes["none"].values())).n
    title = f"{heading((metric, class_))} on {dataset} after each fix{f', n = {count:,}' if count else ''}"
    limits = required_limits(view.record, summaries[dataset], (metric, class_))
    legend = {**legend_of(series), **({"required": DASHED} if limits else {})}
    axes = panel(view, title, 1.8, legend=legend)
    mark(axes, "x", "Labelled groups", {index: f"{labels:,}" for index, labels in enumerate(budgets)})
    axes.set_xlim(-0.2, len(budgets) - 0.8)
    drawn = [cell for each in series for cell in each.cells]
    scale(axes, "y", "On held-out groups", unit_of(metric), drawn, *limits)
    for limit in limits:
        axes.axhline(limit, color=MUTED, linewidth=0.8, linestyle="--")
    curves(axes, series)
    return figure_of(axes)
