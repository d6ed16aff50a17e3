"""``reliaudit apply``: a policy's decisions on new cases."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from reliaudit.cli import takes
from reliaudit.cli.printing import Printing
from reliaudit.formatting import visible
from reliaudit.report.closing import decisions_made

if TYPE_CHECKING:
    from reliaudit.cli.stated import Stated


@takes("columns")
def apply(
    stated: "Stated",
    policy: Annotated[
        Path,
        typer.Argument(
            metavar="POLICY", help="The policy.json that an audit or a repair saved.", show_default=False
        ),
    ],
    file: Annotated[
        Path,
        typer.Argument(
            metavar="FILE",
            help="The model's predictions for the new cases. Give - to read standard input.",
            show_default=False,
        ),
    ],
    out: Annotated[
        Path | None,
        typer.Option(
            help="Write the decisions to this new .csv, .parquet or .jsonl file. By default they are "
            "printed.",
            metavar="FILE",
        ),
    ] = None,
    form: Annotated[
        str | None,
        typer.Option(
            "--format",
            help="The format to write. By default it follows the ending of --out, or else is CSV.",
            metavar="csv|parquet|jsonl",
        ),
    ] = None,
) -> None:
    """Use a saved policy to decide on new cases.

    Each row gets an answer, corrected probabilities, a shortlist of classes, a risk, and an action. The
    higher the risk, the likelier the answer is to be wrong. The action is accept (let the answer stand),
    review (have a person check it) or defer (leave the case to a person).

    The file is read a few megabytes at a time, so it can be very large. Nothing is written unless every row
    can be decided.
    """
    from reliaudit.workflows.applying import apply_to_file  # slow to import, and --help does without

    stated.columns.check_count(1)
    tell = Printing(details=True).reading
    counts, caveats = apply_to_file(policy, file, stated.columns.options(), out=out, form=form, tell=tell)
    typer.echo(visible(decisions_made(counts, out)), err=True)
    for caveat in caveats:
        typer.secho(visible(caveat), fg="yellow", err=True)
