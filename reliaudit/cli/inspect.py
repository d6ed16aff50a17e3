"""``reliaudit inspect``: how a file is read, and its raw metrics."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from reliaudit.cli import takes

if TYPE_CHECKING:
    from reliaudit.cli.stated import Stated


@takes("columns")
def inspect(
    stated: "Stated",
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A file of predictions.", show_default=False)],
    as_json: Annotated[
        bool, typer.Option("--json", help="Print the figures as JSON, for a script to read.")
    ] = False,
    bins: Annotated[
        int,
        typer.Option(
            min=1,
            max=1000,
            metavar="N",
            help="The number of bins for the calibration error (ECE). The cases are sorted into this many "
            "equally wide ranges of confidence, and the confidence is compared with the accuracy in each.",
        ),
    ] = 15,
) -> None:
    """Show how a file of predictions is read, and its main figures.

    Use it to check that the right columns are taken for the labels and the scores. The figures are those of
    the model as it is. No file is written.
    """
    from reliaudit.analyses.performance import raw_metrics  # slow to import, and --help does without
    from reliaudit.report.inspection import inspection_json, print_inspection

    (reading,) = stated.columns.read([file], show=False)
    by_task = {name: raw_metrics(task, bins) for name, task in reading.tasks.items()}
    if as_json:
        typer.echo(json.dumps(inspection_json(reading, by_task, bins), indent=1))
    else:
        print_inspection(file, reading, by_task)
