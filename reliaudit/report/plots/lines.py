"""Curves: reliability, risk against coverage, ROC, net benefit, ranked classes and repair."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from reliaudit.decision.conclusions import FIXES
from reliaudit.errors import InputError, unknown_name
from reliaudit.record import Record
from reliaudit.report.cell import Cell
from reliaudit.report.names import label, unit_of
from reliaudit.report.plots.canvas import (
    BAND,
    DASHED,
    REFERENCE,
    STYLES,
    Style,
    figure_of,
    mark,
    panel,
    scale,
    style_of,
    swatch,
)
from reliaudit.report.plots.intervals import chosen, known, nothing_to_draw
from reliaudit.report.plots.lettering import MUTED
from reliaudit.report.plots.marks import Series, curves, diagonal, legend_of
from reliaudit.report.repairs import FIX_NAMES, heading, ladder, required_limits
from reliaudit.report.view import View
from reliaudit.table import CALIBRATED, RAW
from reliaudit.wording import spoken

_HEIGHT = 2.1
_MOST_RANKS = 200


def reliability(result: Record | View, dataset: str) -> Figure:
    """Draw accuracy against confidence, raw and calibrated, over the calibrated confidences' counts."""
    view = View.of(result)
    chosen(view, dataset)
    bins, series = sorted(view.qualifiers("bin_accuracy"), key=int), []
    for stage, style in ((RAW, REFERENCE), (CALIBRATED, style_of(view, dataset)._replace(line="-"))):
        accuracy, confidence = (
            [view.get(dataset, metric, stage=stage, qualifier=index) for index in bins]
            for metric in ("bin_accuracy", "bin_confidence")
        )
        name = f"{stage}, ECE {view.get(dataset, 'ece', stage=stage).text}"
        series.append(Series(name, style, accuracy, [cell.value for cell in confidence]))
    counts = np.array([cell.n or 0 for cell in series[-1].cells])
    legend = {**legend_of(series), f"cases in each bin, up to {counts.max(initial=0):,}": swatch(BAND)}
    axes = panel(view, f"Reliability on {dataset}{_count(view, dataset)}", 2.4, legend=legend)
    scale(axes, "x", "Stated confidence", "share", [], 0, 1)
    scale(axes, "y", "Answers that are right", "share", [], 0, 1)
    if counts.any():
        width = 1 / view.record.provenance["analysis"]["bins"]
        starts, heights = width * np.array(bins, dtype=float), 0.2 * counts / counts.max()
        bars = [
            [(x, 0), (x, y), (x + width, y), (x + width, 0)] for x, y in zip(starts, heights, strict=True)
        ]
        axes.add_collection(
            PolyCollection(bars, facecolor=BAND, edgecolor="white", zorder=0.7), autolim=False
        )
    diagonal(axes)
    curves(axes, series, bands=False)
    return figure_of(axes)


def risk_coverage(result: Record | View, *, datasets: Sequence[str] | None = None) -> Figure:
    """Draw the error rate among the least risky cases against their share, with a star for the gate."""
    view = View.of(result)
    points = view.qualifiers("selective_risk", "coverage=")
    x = [float(point.removeprefix("coverage=")) for point in points]
    series = {
        name: Series(
            name + _count(view, name),
            style_of(view, name)._replace(marker=""),
            [view.get(name, "selective_risk", qualifier=point) for point in points],
            x,
        )
        for name in chosen(view, datasets)
    }
    star: dict[str, Any] = {
        "marker": "*",
        "markersize": 10,
        "linestyle": "",
        "markeredgecolor": "black",
        "markeredgewidth": 0.5,
    }
    legend = {**legend_of(list(series.values())), "the gate": Style(MUTED, "*", "", hollow=True, size=9)}
    axes = panel(view, "Errors against the share accepted", _HEIGHT, legend=legend)
    gates = {
        name: (view.get(name, "accept_rate").value, view.get(name, "selective_risk").value) for name in series
    }
    cells = [cell for each in series.values() for cell in each.cells]
    scale(axes, "x", "Cases accepted, least risky first", "share", [], 0, 1)
    scale(axes, "y", "Errors among them", "share", cells, 0, *(risk for _, risk in gates.values()))
    curves(axes, list(series.values()))
    for name, (share, risk) in gates.items():
        axes.add_line(Line2D([share], [risk], color=series[name].style.colour, zorder=3, **star))
    return figure_of(axes)


def ood_roc(result: Record | View, dataset: str, *, against_source: bool = False) -> Figure:
    """Draw each score's ROC curve for a dataset's unknown classes, against its known ones or the source's."""
    view = View.of(result)
    chosen(view, dataset)
    prefix, series = "ood_vs_source" if against_source else "ood", []
    if dataset not in view.having(f"{prefix}_base_rate"):
        raise nothing_to_draw(f"{dataset} has no cases outside the classes to set against known ones")
    for index, score in enumerate(view.qualifiers(f"{prefix}_auroc")):
        points = view.qualifiers(f"{prefix}_tpr", f"{score}@")
        cells = [view.get(dataset, f"{prefix}_tpr", qualifier=point) for point in points]
        name = f"{label(score)}, AUROC {view.get(dataset, f'{prefix}_auroc', qualifier=score)}"
        x = [float(point.rpartition("@")[2]) for point in points]
        series.append(Series(name, STYLES[(index + 2) % len(STYLES)]._replace(marker=""), cells, x))
    against = f"known cases of {view.source}" if against_source else "its own known cases"
    count = _count(view, dataset, f"{prefix}_base_rate")
    axes = panel(
        view, f"Unknown classes in {dataset} against {against}{count}", _HEIGHT, legend=legend_of(series)
    )
    scale(axes, "x", "Known cases flagged", "share", [], 0, 1)
    scale(axes, "y", "Unknown cases flagged", "share", [], 0, 1)
    diagonal(axes)
    curves(axes, series)
    return figure_of(axes)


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
        view, f"Acting on {spoken(class_)} in {dataset}{_count(view, dataset)}", 1.5, legend=legend_of(series)
    )
    top = max((cell.high for cell in (*model, *everyone) if not cell.missing), default=1)
    scale(axes, "x", "Probability at which one acts", "share", [], 0, *x)
    scale(axes, "y", "Net benefit", "number", model, -0.15 * top, top)
    curves(axes, series)
    return figure_of(axes)


def ranked_classes(
    result: Record | View, metric: str = "sensitivity", *, datasets: Sequence[str] | None = None
) -> Figure:
    """Draw a metric over many classes, from the lowest to the highest in each dataset."""
    view = View.of(result)
    known(view, metric)
    series = []
    for name in chosen(view, datasets):
        cells = [view.get(name, metric, class_=class_) for class_ in view.record.classes]
        cells = sorted((cell for cell in cells if not cell.missing), key=lambda cell: cell[:2])
        ranks = np.unique(np.linspace(0, len(cells) - 1, min(len(cells), _MOST_RANKS)).round().astype(int))
        style = style_of(view, name)._replace(marker="")
        series.append(
            Series(name + _count(view, name), style, [cells[r] for r in ranks], (ranks + 1).tolist())
        )
    total = len(view.record.classes)
    axes = panel(view, f"{label(metric)} over all {total:,} classes", _HEIGHT, legend=legend_of(series))
    scale(axes, "x", "Classes, lowest first", "count", [], 0, total)
    scale(axes, "y", label(metric), unit_of(metric), [cell for each in series for cell in each.cells])
    curves(axes, series)
    return figure_of(axes)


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


def _count(view: View, dataset: str, metric: str = "accuracy") -> str:
    n = view.get(dataset, metric).n
    return f", n = {n:,}" if n else ""
