"""``reliaudit run``, and how it and ``audit`` end."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from reliaudit.result import Result

RESULTS = Path("reliaudit-results")
Out = Annotated[
    Path, typer.Option(metavar="DIR", help="The folder for the results. Those it held move to earlier/.")
]
Overrides = Annotated[
    list[str] | None,
    typer.Option(
        "--set", metavar="KEY=VALUE", help="Change a protocol key, as in policy.alpha=0.05. Repeatable."
    ),
]
NoReport = Annotated[
    bool, typer.Option("--no-report", help="Skip the HTML, figures and tables. All else is written.")
]
Require = Annotated[
    list[str] | None,
    typer.Option(
        metavar="RULE",
        help="A requirement, in quotes: 'accuracy>=0.8', 'sensitivity[class=MEL]>=90%'. Repeatable.",
    ),
]


def run(
    protocol: Annotated[Path, typer.Argument(metavar="PROTOCOL", help="The YAML file, or its folder.")],
    profile: Annotated[
        str | None, typer.Option(metavar="NAME", help="One of the protocol's profiles.")
    ] = None,
    overrides: Overrides = None,
    require: Require = None,
    out: Out = RESULTS,
    cache: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR", help="Where jobs are kept. By default .reliaudit-cache, beside the protocol."
        ),
    ] = None,
    jobs: Annotated[int, typer.Option(metavar="N", help="Train in this many processes.")] = 1,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Train on the Dask cluster at this address.")
    ] = None,
    no_report: NoReport = False,
) -> None:
    """Run a whole experiment from a YAML protocol.

    Each variant and seed is a job, and jobs are cached: the same command resumes a stopped run.
    """
    from rich.console import Console

    from reliaudit.protocol import run_protocol

    conclude(
        lambda: run_protocol(
            protocol / "protocol.yaml" if protocol.is_dir() else protocol,
            profile=profile,
            overrides=[*(overrides or ()), *["report=false"] * no_report],
            require=require or (),
            out=out,
            cache=cache,
            jobs=jobs,
            scheduler=scheduler,
            console=Console(stderr=True),
        ),
        out,
    )


def conclude(work: Callable[[], "Result"], out: Path) -> None:
    """Do the work and show its result, even a partial one. Exit with 1 unless every requirement passed."""
    from reliaudit.protocol import IncompleteRun

    try:
        result = work()
    except IncompleteRun as incomplete:
        _show(incomplete.result, out)
        raise
    _show(result, out)
    if note := result.provenance["protocol"]["closing_note"]:
        typer.echo(note.strip())
    if result.verdict not in (None, "pass"):
        raise typer.Exit(1)


def _show(result: "Result", out: Path) -> None:
    from rich.console import Console

    from reliaudit.report import print_result

    print_result(result, Console())
    report = out / "report.html"
    typer.echo(f"Saved in {out}. Open {report}" if report.exists() else f"Saved in {out}.")
