"""``reliaudit compare``: two models on the same cases."""

import dataclasses
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from reliaudit.cli.audit import dataset_names
from reliaudit.cli.columns import Columns, with_columns
from reliaudit.cli.run import Out
from reliaudit.errors import InputError

if TYPE_CHECKING:
    import pandas as pd
    from rich.console import RenderableType

    from reliaudit.workflows.comparing import Comparison

_MOST_ROWS = 16


@with_columns
def compare(
    first: Annotated[Path, typer.Argument(metavar="A", help="One model's predictions.")],
    second: Annotated[Path, typer.Argument(metavar="B", help="Another's, on the same cases.")],
    columns: Columns,
    metric: Annotated[
        str,
        typer.Option(metavar="NAME", help="What decides: accuracy, balanced_accuracy, macro_auroc, nll, ..."),
    ] = "accuracy",
    names: Annotated[
        str | None, typer.Option(metavar="A,B", help="What to call the models. By default, after the files.")
    ] = None,
    second_scores: Annotated[
        str | None, typer.Option(metavar="COLUMNS", help="B's scores, where they are not named as A's are.")
    ] = None,
    out: Out = Path("reliaudit-comparison"),
    seed: Annotated[int, typer.Option(metavar="N", help="Drives the resampling.")] = 0,
) -> None:
    """Tell which of two models is better on the same cases, with paired intervals.

    Rows are joined by id and classes by name. For two models in one file, give it twice, with --scores and
    --second-scores.
    """
    from rich.console import Console

    from reliaudit.workflows import comparing

    if second_scores is None:
        if first.exists() and second.exists() and first.samefile(second):
            raise InputError(
                "A and B are the same file. Name each model's columns: --scores, --second-scores."
            )
        one, other = columns.read([first, second])
    else:
        files = columns.labels_file or []
        (one,) = dataclasses.replace(columns, labels_file=files[:1]).read([first])
        own = dataclasses.replace(columns, scores=second_scores, labels_file=files[1:], by=None)
        (other,) = own.read([second], like=one.predictions.classes)
    called = dataset_names([first, second])
    if first.samefile(second):
        called = [columns.scores or "A", second_scores or "B"]
    elif first.stem == second.stem:  # the folders tell them apart
        called = [name.removesuffix(f"_{first.stem}") or name for name in called]
    comparison = comparing.compare(
        one.predictions,
        other.predictions,
        names=[str(name).strip() for name in (called if names is None else names.split(","))],
        metric=metric,
        seed=seed,
    )
    comparison.save(out)
    console = Console()
    for part in _shown(comparison):
        console.print()
        console.print(part)
    typer.echo(f"Saved in {out}: comparison.csv has every figure.")


def _shown(comparison: "Comparison") -> "Iterator[RenderableType]":
    from rich.console import Group
    from rich.text import Text

    from reliaudit.report.console import listed, text
    from reliaudit.report.names import label
    from reliaudit.report.overview import SYNTHETIC

    table, (first, second) = comparison.table, comparison.names
    yield text(f"A is {first}, and B is {second}.")
    yield _table(comparison, "Overall", table[(table["slice"] + table["class"]) == ""])
    yield _table(
        comparison,
        "By class",
        table[(table["class"] != "") & ((table["metric"] == "sensitivity") | (table["better"] != ""))],
    )
    if len(slices := table[table["slice"] != ""]):
        yield _table(comparison, f"{label(comparison.metric)} by slice", slices)
    key = (
        "Raw outputs, with paired 95% intervals. A or B marks the better model where that is beyond chance, "
        "allowing for the number of comparisons."
    )
    notes = [*comparison.notes, *([SYNTHETIC] if comparison.synthetic else [])]
    yield Group(text(key, "dim"), *listed((Text("-"), text(note)) for note in notes))
    yield text(comparison.conclusion, "bold")


def _table(comparison: "Comparison", title: str, rows: "pd.DataFrame") -> "RenderableType":
    """Show the rows or, of many, those whose interval lies furthest from 0."""
    from rich.console import Group

    from reliaudit.report.cell import Cell
    from reliaudit.report.console import grid, text
    from reliaudit.report.names import label, unit_of

    clearest = (rows["difference"].abs() / (rows["high"] - rows["low"])).fillna(-1).nlargest(_MOST_ROWS)
    marks, lines = dict(zip(comparison.names, "AB", strict=True)), []
    for row in rows.loc[sorted(clearest.index)].to_dict("records"):
        unit, name = unit_of(row["metric"]), label(row["metric"])
        lines.append(
            [
                row["slice"] or (f"{name}, {row['class']}" if row["class"] else name),
                Cell(row["first"], unit=unit),
                Cell(row["second"], unit=unit),
                Cell(row["difference"], row["low"], row["high"], unit=unit_of(f"{row['metric']}_difference")),
                f"{row['n']:,}",
                marks.get(row["better"], ""),
            ]
        )
    shown = grid([title, "A", "B", "B - A", "n", ""], [lines])
    hidden = len(rows) - len(lines)
    return Group(shown, text(f"and {hidden:,} that differ less clearly", "dim")) if hidden else shown
