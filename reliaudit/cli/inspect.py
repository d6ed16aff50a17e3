"""``reliaudit inspect``: how a file is read, and its raw metrics."""

import json
import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from reliaudit.cli.columns import Columns, printable, show_reading, with_columns

if TYPE_CHECKING:
    from reliaudit.io import Reading
    from reliaudit.predictions import Predictions
    from reliaudit.stats import Estimate


@with_columns
def inspect(
    file: Annotated[Path, typer.Argument(help="A file of predictions.", show_default=False)],
    columns: Columns,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON instead of a table.")] = False,
    bins: Annotated[int, typer.Option(min=1, max=1000, help="Equal confidence bins for ECE.")] = 15,
) -> None:
    """Show how a file of predictions is read, and its metrics before any calibration."""
    (reading,) = columns.read([file], show=False)
    if as_json:
        typer.echo(json.dumps(_as_json(reading, _measure(reading.predictions, bins), bins), indent=1))
    else:
        show_reading(file, reading, err=False)
        _show(reading.predictions, _measure(reading.predictions, bins), bins)


def _measure(predictions: "Predictions", bins: int) -> "dict[str, Estimate]":
    from reliaudit.analyses.performance import overall_metrics
    from reliaudit.evaluation.frame import Frame
    from reliaudit.settings import AnalysisSettings, validated

    frame = Frame(predictions, settings=validated(AnalysisSettings, {"bins": bins}))
    estimates = {name: frame.estimate(name) for name in overall_metrics(frame.k)}
    if predictions.known.any() and predictions.outside.any():
        estimates["ood_auroc"] = _ood_auroc(predictions)
    return estimates


def _ood_auroc(predictions: "Predictions") -> "Estimate":
    from reliaudit.arrays import row_max
    from reliaudit.evaluation.estimates.detection import Detection
    from reliaudit.stats import Resampler

    rows = predictions.subset(predictions.known | predictions.outside)
    confidence = rows.scores if rows.kind == "top1" else row_max(rows.probabilities)
    return Detection(-confidence, rows.outside, Resampler(rows.units, 1000, 0)).auroc()


def _as_json(reading: "Reading", estimates: "dict[str, Estimate]", bins: int) -> dict[str, Any]:
    def number(value: float) -> float | None:
        return value if math.isfinite(value) else None

    predictions = reading.predictions
    return {
        "rows": len(predictions),
        "classes": list(predictions.classes),
        "kind": predictions.kind,
        "labelled": int(predictions.known.sum()),
        "outside_labels": predictions.outside_labels,
        "attributes": list(predictions.attributes),
        "bins": bins,
        "metrics": {name: number(each.value) for name, each in estimates.items()},
        "intervals": {name: [number(each.low), number(each.high)] for name, each in estimates.items()},
        "reasons": {name: each.note for name, each in estimates.items() if each.note},
        "how_read": list(reading.lines),
    }


def _show(predictions: "Predictions", estimates: "dict[str, Estimate]", bins: int) -> None:
    from rich.console import Console
    from rich.table import Table

    meanings = {
        "ece": f"top-label, {bins} bins",
        "ece_positive": f"of the probability of class {predictions.classes[-1]!r}",
        "ood_auroc": "of the top probability, for labels outside the classes",
    }
    table = Table("Raw metric", "Value", "95% interval", "Rows", "", box=None, pad_edge=False)
    for column in table.columns[1:4]:
        column.justify = "right"
    for column in table.columns[:4]:
        column.no_wrap = True
    missing: dict[str, list[str]] = {}
    for name, each in estimates.items():
        if each.missing:
            missing.setdefault(each.note, []).append(name)
            continue
        interval = "" if math.isnan(each.low) else f"{each.low:.4f} to {each.high:.4f}"
        remark = "; ".join(filter(None, (meanings.get(name), each.note)))
        table.add_row(name, f"{each.value:.4f}", interval, f"{each.n:,}", printable(remark))
    console = Console(markup=False, highlight=False, emoji=False)
    console.print()
    if table.rows:
        console.print(table)
    for reason, names in missing.items():
        console.print(printable(f"Missing ({reason}): {', '.join(names)}."))
