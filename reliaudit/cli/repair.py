"""``reliaudit repair``: the cheapest fix on a target."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from reliaudit.cli import Out, takes
from reliaudit.cli.audit import Targets
from reliaudit.cli.printing import Printing
from reliaudit.errors import InputError
from reliaudit.report.closing import policies_saved, where_saved

if TYPE_CHECKING:
    from reliaudit.cli.stated import Stated


@takes("protocol", "set", "common", "columns", "answers", "fitting", "analysis", "repair")
def repair(
    stated: "Stated",
    printing: Printing,
    file: Annotated[
        Path,
        typer.Argument(
            metavar="FILE",
            help="The predictions from where the model fails. If you give those with --target instead, FILE "
            "is the source: the predictions from where the model is known to work.",
        ),
    ],
    targets: Targets = None,
    policy: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="Repair this saved policy.json. By default the model is taken as it is."
        ),
    ] = None,
    reference: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="Predictions from where the model is known to work. You need this file only for the "
            "fixes that work without labels on the new cases.",
        ),
    ] = None,
    out: Out = Path("reliaudit-repair"),
) -> None:
    """Find the cheapest fix for a model that fails on new cases.

    The command tries fixes that need no retraining, such as a new threshold. It tests each on labelled cases
    that the fix was not fitted on, and saves the one that it recommends as policy.json. A fix counts as
    cheaper if it needs fewer labelled cases.

    It starts from what you have deployed: the model as it is, or a saved --policy. With --target and no
    --policy, it first fits a policy on FILE as audit does, and then repairs that policy for each target.

    It exits with 1 in three cases: the requirements do not pass after the repair, there are no labels to
    judge the repair by, or a guarantee that you asked for cannot be given on the new cases. An example of
    such a guarantee is the limit on errors that --certify sets.
    """
    from reliaudit.report.repair_summary import repair_summary  # slow to import, and --help does without
    from reliaudit.results.stored import as_json
    from reliaudit.storage import OutputFolder
    from reliaudit.workflows.repairing import write_repair

    if targets and reference:
        raise InputError(
            "With --target, FILE is the source already. Leave out either --reference or --target."
        )
    if targets and not policy:
        experiment = stated.audit(file, targets, repair=True)
    else:
        experiment = stated.validation(targets or [file], file if targets else reference, policy, repair=True)
    with OutputFolder(out) as folder:
        result, asked = experiment.run(out=None), experiment.protocol
        with folder.publishing() as staging:
            policies = write_repair(result, staging, report=asked.report, exports=asked.exports)
    summary = repair_summary(result)
    saved = policies_saved({target: out / path for target, path in policies.items()}, result.repaired)
    where = where_saved(out, out / "audit" / "report.html" if asked.report else None)
    printing.show(summary, as_json(result) | {"verdict": summary.status}, *saved, where)
    if summary.status not in (None, "pass"):
        raise typer.Exit(1)
