"""``reliaudit audit``, ``validate`` and ``run``: each states a protocol, for the one runner."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import reliaudit as ra
from reliaudit.cli import RESULTS, Out, takes
from reliaudit.cli.printing import Printing
from reliaudit.report.closing import where_saved

if TYPE_CHECKING:
    from reliaudit.cli.stated import Stated

Source = Annotated[
    Path,
    typer.Argument(
        metavar="SOURCE",
        help="Labelled predictions from where the model is known to work, on cases that it was not "
        "trained on.",
    ),
]
Targets = Annotated[
    list[Path] | None,
    typer.Option(
        "--target",
        metavar="FILE",
        help="Predictions from a new site or device. You can give the flag more than once.",
    ),
]


@takes("protocol", "set", "common", "columns", "answers", "analysis")
def validate(
    stated: "Stated",
    printing: Printing,
    files: Annotated[
        list[Path],
        typer.Argument(metavar="FILE", help="One or more files with the model's scores and the true labels."),
    ],
    policy: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Judge the model together with this saved policy.json."),
    ] = None,
    reference: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="Predictions from where the model is known to work. The results then say how each FILE "
            "differs from them.",
        ),
    ] = None,
    out: Out = RESULTS,
) -> None:
    """Judge a model as it is, from a file of its predictions.

    Every row is used, and nothing is fitted. The command prints a summary and writes a report. It exits with
    1 if you gave requirements and any of them did not pass.

    Some column flags, such as --group, can be given once for each file, in the order of the files. In that
    order, the file of --reference comes last.
    """
    experiment = stated.validation(files, reference, policy)
    conclude(lambda: experiment.run(out=out), out, printing)


@takes("protocol", "set", "common", "columns", "answers", "fitting", "analysis")
def audit(
    stated: "Stated",
    printing: Printing,
    source: Source,
    targets: Targets = None,
    out: Out = RESULTS,
    repair: Annotated[
        bool,
        typer.Option(
            "--repair",
            help="Also look for the cheapest fix on each target that has labels, as the command repair does.",
        ),
    ] = False,
) -> None:
    """Fit a policy on one file, and test it on new sites or devices.

    A policy corrects the model's probabilities, gives each case a shortlist of classes, and decides which
    cases a person must see. It is fitted on SOURCE alone, tested on each --target, and saved as policy.json.

    Unless you give --partition, SOURCE is split into four equal parts. The policy is fitted on three of them.
    The fourth is kept to measure how the model and the policy do on the source. Rows with the same value in
    the --group column, such as those of one patient, stay in the same part.
    """
    experiment = stated.audit(source, targets or (), repair=repair)
    conclude(lambda: experiment.run(out=out), out, printing)


@takes("set", "common", "analysis.ids")
def run(
    stated: "Stated",
    printing: Printing,
    protocol: Annotated[
        Path,
        typer.Argument(metavar="PROTOCOL", help="The protocol's YAML file, or the folder that holds it."),
    ],
    profile: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="Use the profile of this name. A profile is a part of the protocol's file that changes some "
            "of its settings. By default the protocol's default_profile is used, if it has one.",
        ),
    ] = None,
    out: Out = RESULTS,
    cache: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR",
            help="The folder that keeps finished jobs. By default it is .reliaudit-cache, beside the "
            "protocol.",
        ),
    ] = None,
    jobs: Annotated[
        int, typer.Option(metavar="N", help="Run this many jobs at once, each in a process of its own.")
    ] = 1,
    scheduler: Annotated[
        str | None,
        typer.Option(
            metavar="ADDRESS", help="Run the jobs on the Dask cluster whose scheduler has this address."
        ),
    ] = None,
) -> None:
    """Run a whole experiment that a YAML protocol describes.

    The command trains or loads the classifier, runs it on the datasets, and audits its predictions. A
    protocol can list several versions of the model, called variants, and several random seeds. The work for
    one variant with one seed is called a job. Finished jobs are kept, so the same command resumes a run that
    was stopped. Requirements that you give with --require are judged in addition to the protocol's own.
    """
    flagged = (f"{key}={json.dumps(value)}" for key, value in stated.flagged.items() if key != "require")
    conclude(
        lambda: ra.protocol.run_protocol(
            protocol / "protocol.yaml" if protocol.is_dir() else protocol,
            profile=profile,
            overrides=[*flagged, *stated.overrides],
            require=stated.flagged.get("require", ()),
            out=out,
            cache=cache,
            jobs=jobs,
            scheduler=scheduler,
            console=printing.progress(),
        ),
        out,
        printing,
    )


def conclude(work: Callable[[], "ra.Result"], out: Path, printing: Printing) -> None:
    """Do the work and show its result, even a partial one. Exit with 1 unless every requirement passed."""
    try:
        result = work()
    except ra.protocol.IncompleteRun as incomplete:
        _show(incomplete.result, out, printing)
        raise
    _show(result, out, printing, result.provenance["protocol"]["closing_note"].strip())
    if result.verdict not in (None, "pass"):
        raise typer.Exit(1)


def _show(result: "ra.Result", out: Path, printing: Printing, closing_note: str = "") -> None:
    from reliaudit.report.overview import summary_of  # slow to import, and --help does without
    from reliaudit.results.stored import as_json

    report = out / "report.html"
    where = where_saved(out, report if report.exists() else None)
    printing.show(summary_of(result), as_json(result), where, closing_note)
