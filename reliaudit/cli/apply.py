"""``reliaudit apply``: a policy's decisions on new cases."""

import os
from pathlib import Path
from typing import Annotated

import typer

from reliaudit.cli.columns import Columns, printable, with_columns
from reliaudit.errors import InputError


@with_columns
def apply(
    policy: Annotated[
        Path, typer.Argument(help="The policy.json of an audit or a repair.", show_default=False)
    ],
    file: Annotated[Path, typer.Argument(help="Predictions for new cases.", show_default=False)],
    columns: Columns,
    out: Annotated[
        Path | None,
        typer.Option(
            help="The CSV file to write, instead of standard output.", metavar="FILE", show_default=False
        ),
    ] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace --out if it exists.")] = False,
) -> None:
    """Decide on new cases: class, probabilities, set, risk and action for each row, as CSV."""
    from reliaudit.io import write_csv
    from reliaudit.io.writing import stream_csv
    from reliaudit.policy import Policy

    if out is not None:
        _check_destination(out, [policy, file, *map(Path, columns.labels_file or [])], overwrite)
    fitted = Policy.load(policy)
    (reading,) = columns.read([file], like=fitted.classes)
    try:
        decisions = fitted.apply(reading.predictions)
    except InputError as error:
        raise InputError(f"{file}: {error}") from None
    if columns.drop_unscored and "id" not in decisions:  # the rows no longer line up with the file's
        decisions.insert(0, "line", reading.places)
    if out is None:
        stream_csv(decisions, typer.get_binary_stream("stdout"))
    else:
        _check_destination(out, [], overwrite)  # again, as the work may have taken a while
        write_csv(decisions, out)
    counts = decisions["action"].value_counts()
    shares = ", ".join(f"{action} {counts.get(action, 0):,}" for action in ("accept", "review", "defer"))
    typer.echo(printable(f"Decisions: {shares}.{'' if out is None else f' Written to {out}.'}"), err=True)
    if fitted.synthetic:
        typer.echo("This policy was fitted on synthetic data.", err=True)


def _check_destination(out: Path, inputs: list[Path], overwrite: bool) -> None:
    if out.suffix.casefold() in (".parquet", ".xlsx", ".json", ".jsonl", ".npz", ".npy", ".tsv"):
        raise InputError(f"Decisions are written as CSV, so {out} would be misnamed. End it in .csv.")
    if not os.path.lexists(out):
        return
    if not out.is_file():
        raise InputError(f"{out} is a folder or a device. Give --out a file, such as decisions.csv.")
    if any(path.exists() and path.samefile(out) for path in inputs):
        raise InputError(f"{out} is an input of this command. Choose another file.")
    if not overwrite:
        raise InputError(f"{out} exists. Choose another file, or add --overwrite.")
