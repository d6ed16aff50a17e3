"""``reliaudit apply``: a policy's decisions on new cases."""

import os
from pathlib import Path
from typing import Annotated

import typer

from reliaudit.cli.columns import Columns, printable, show_reading, with_columns
from reliaudit.errors import InputError


@with_columns
def apply(
    policy: Annotated[
        Path, typer.Argument(help="The policy.json of an audit or a repair.", show_default=False)
    ],
    file: Annotated[Path, typer.Argument(help="Predictions for new cases.", show_default=False)],
    columns: Columns,
    out: Annotated[
        Path | None, typer.Option(help="A new CSV file to write, instead of standard output.", metavar="FILE")
    ] = None,
) -> None:
    """Decide on new cases: class, probabilities, set, risk and action for each row, as CSV."""
    import numpy as np

    from reliaudit.io import read, write_csv
    from reliaudit.io.writing import stream_csv
    from reliaudit.policy import Policy

    if out is not None:
        _check_destination(out)
    fitted = Policy.load(policy)
    reading = read(file, columns.options(), like=fitted.classes, scores_only=True)
    show_reading(file, reading)
    try:
        decisions = fitted.apply(reading.predictions)
    except InputError as error:
        raise InputError(f"{file}: {error}") from None
    if "id" not in decisions and (columns.drop_unscored or np.any(np.diff(reading.places) > 1)):
        decisions.insert(0, "line", reading.places)  # the rows no longer line up with the file's
    if out is None:
        stream_csv(decisions, typer.get_binary_stream("stdout"))
    else:
        _check_destination(out)  # again, as the work may have taken a while
        write_csv(decisions, out)
    counts = decisions["action"].value_counts()
    shares = ", ".join(f"{action} {counts.get(action, 0):,}" for action in ("accept", "review", "defer"))
    typer.echo(printable(f"Decisions: {shares}.{'' if out is None else f' Written to {out}.'}"), err=True)
    if fitted.synthetic:
        typer.echo("This policy was fitted on synthetic data.", err=True)


def _check_destination(out: Path) -> None:
    if out.suffix.casefold() in (".parquet", ".xlsx", ".json", ".jsonl", ".npz", ".npy", ".tsv"):
        raise InputError(f"Decisions are written as CSV, so {out} would be misnamed. End it in .csv.")
    if os.path.lexists(out):
        raise InputError(f"{out} exists, and is not overwritten. Give --out a new file, or remove it first.")
