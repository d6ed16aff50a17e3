"""Decision curves."""

from matplotlib.figure import Figure

from reliaudit.errors import unknown_name
from reliaudit.record import Record
from reliaudit.report.cell import Cell
from reliaudit.report.plots.canvas import (
    REFERENCE,
    STYLES,
    figure_of,
    panel,
    scale,
    style_of,
)
from reliaudit.report.plots.intervals import chosen
from reliaudit.report.plots.lines import count_of
from reliaudit.report.plots.marks import Series, curves, legend_of
from reliaudit.report.view import View
from reliaudit.wording import spoken


def net_benefit(result: Record | View, dataset: str, class_: str) -> Figure:
    """Draw the decision curve for one class, beside acting on every case and on none."""
    view = View.of(result)
    chosen(view, dataset)
    if class_ not in view.record.classes:
        raise unknown_name("class", class_, view.record.classes)
    points = view.qualifiers("net_benefit")
    x = [float(point) for point in points]
    model, everyone = (
        [view.get(dataset, metric, class_=class_, qualifier=point) for point in points]
        for metric in ("net_benefit", "net_benefit_all")
    )
    series = [
        Series("model", style_of(view, dataset)._replace(line="-"), model, x),
        Series("act on all", REFERENCE, everyone, x),
        Series("on none", STYLES[-1]._replace(marker="", line="-"), [Cell(0)] * len(x), x),
    ]
    axes = panel(
        view,
        f"Acting on {spoken(class_)} in {dataset}{count_of(view, dataset)}",
        1.5,
        legend=legend_of(series),
    )
    top = max((cell.high for cell in (*model, *everyone) if not cell.missing), default=1)
    scale(axes, "x", "Probability at which one acts", "share", [], 0, *x)
    scale(axes, "y", "Net benefit", "number", model, -0.15 * top, top)
    curves(axes, series)
    return figure_of(axes)
