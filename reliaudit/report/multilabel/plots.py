"""Plots with a row, or a curve, for each label."""

from collections.abc import Sequence

from matplotlib.figure import Figure

from reliaudit.report.cell import Cell
from reliaudit.report.multilabel.summary import judged_datasets, positives, worst_first
from reliaudit.report.plots.canvas import figure_of, panel, scale, style_of
from reliaudit.report.plots.intervals import by_dataset
from reliaudit.report.plots.marks import Series, curves, diagonal, forest, legend_of
from reliaudit.report.view import View

MOST_LABELS = 20


def drawn_labels(view: View) -> list[str]:
    """List the labels that the pictures show, worst first."""
    return worst_first(view, (*judged_datasets(view), *view.datasets)[0])[:MOST_LABELS]


def across_labels(
    view: View,
    metric: str,
    title: str,
    reference: tuple[str, float] | None = None,
    *,
    datasets: Sequence[str],
) -> Figure:
    """Draw one figure for each label."""
    labels = drawn_labels(view)
    series = by_dataset(
        view, datasets, labels, lambda name, c: view.get(name, metric, class_=c)._replace(n=None)
    )
    total = len(view.record.classes)
    part = f" (the worst {len(labels)} of {total:,})" * (total > len(labels))
    return forest(view, f"{title}{part}", [*map(view.shown, labels)], series, reference=reference)


def roc(view: View, label: str, datasets: Sequence[str]) -> Figure | None:
    """Draw a label's ROC curve on each dataset, with a mark at its threshold."""
    points, lines, marks = sorted(view.qualifiers("roc_specificity"), key=float), [], []
    for name in datasets:
        cells = {float(p): view.get(name, "roc_specificity", class_=label, qualifier=p) for p in points}
        if not (false := {found: 1 - cell.value for found, cell in cells.items() if not cell.missing}):
            continue
        style, auroc = style_of(view, name), view.get(name, "auroc", class_=label)
        key = f"{name}: AUROC {auroc.text}, {positives(view, name, label).text} positives"
        lines.append(
            Series(key, style._replace(marker=""), [*map(Cell, (0, *false, 1))], [0, *false.values(), 1])
        )
        found, spared = (view.get(name, metric, class_=label) for metric in ("sensitivity", "specificity"))
        marks.append(Series("", style._replace(size=6), [Cell(found.value)], [1 - spared.value]))
    if not lines:
        return None
    axes = panel(view, f"ROC curve: {view.shown(label)}", 2.0, legend=legend_of(lines))
    scale(axes, "x", "False alarms (1 - specificity)", "share", [], 0, 1)
    scale(axes, "y", "Sensitivity", "share", [], 0, 1)
    diagonal(axes)
    curves(axes, lines + marks, bands=False)
    return figure_of(axes)


def calibration(view: View, label: str, datasets: Sequence[str]) -> Figure | None:
    """Draw the share of cases that have a label against its predicted risk."""
    points, series = sorted(view.qualifiers("observed_risk"), key=float), []
    for name in datasets:
        cells = {
            float(p): view.get(name, "observed_risk", stage=view.stage, class_=label, qualifier=p)
            for p in points
        }
        if cells := {risk: cell for risk, cell in cells.items() if not cell.missing}:
            series.append(Series(name, style_of(view, name)._replace(marker=""), [*cells.values()], [*cells]))
    if not series:
        return None
    top = max(max(*each.x, *(cell.value for cell in each.cells)) for each in series)
    axes = panel(view, f"Calibration: {view.shown(label)}", 2.0, legend=legend_of(series))
    scale(axes, "x", "Predicted risk", "share", [], 0, top)
    scale(axes, "y", "Observed", "share", [], 0, top)
    diagonal(axes)
    curves(axes, series)
    return figure_of(axes)
