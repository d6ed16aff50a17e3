"""``reliaudit monitor``: alarms after launch."""

import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from reliaudit.cli import takes
from reliaudit.cli.printing import Printing
from reliaudit.errors import InputError

if TYPE_CHECKING:
    from reliaudit.cli.stated import Stated

_ANALYSIS = ("analysis.metrics", "analysis.independent", "analysis.refer_unscored")


def _file(text: str) -> Any:
    return typer.Option(help=text, metavar="FILE", show_default=False)


@takes("protocol", "set", "common.require", "columns", "answers", *_ANALYSIS, "monitor")
def monitor(
    stated: "Stated",
    printing: Printing,
    files: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="FILE",
            help="Files of predictions, with a column that says when each was made. A row that you already "
            "gave in an earlier run is not counted again.",
        ),
    ] = None,
    policy: Annotated[
        Path | None,
        _file("Follow the model under this saved policy.json. By default it is followed as it is."),
    ] = None,
    reference: Annotated[
        Path | None,
        _file(
            "Predictions from where the model is known to work. The monitor tells you when the new "
            "ones stop looking like them."
        ),
    ] = None,
    out: Annotated[
        Path,
        typer.Option(
            metavar="FOLDER", help="The folder that gets the report, and keeps the rows for the next run."
        ),
    ] = Path("monitor"),
) -> None:
    """Follow a deployed model, and raise an alarm when it breaks.

    The command exits with 1 when the model has stopped meeting a requirement, and the drop is more than a
    passing dip. It also exits with 1 when a requirement cannot be judged, as when the labelled cases are not
    a random sample, and on the first run that reports a recovery from an alarm. Run it again with new files
    and the same --out, and it goes on from where it stopped.

    Labels may come before or after their predictions. Give them with --labels-file, as often as you need, and
    they are joined to the predictions by id.
    """
    from reliaudit.cli.stream_files import StreamFiles
    from reliaudit.monitoring import folder
    from reliaudit.monitoring.deployment import Deployment
    from reliaudit.monitoring.following import follow
    from reliaudit.monitoring.stream import Stream
    from reliaudit.plugins import Registry
    from reliaudit.report.monitor import summary_of
    from reliaudit.settings import MonitorSettings
    from reliaudit.workflows.studies import checked_policy, checked_settings

    registry, settings = Registry(), stated.settings.monitor or MonitorSettings()
    if files and settings.time is None:
        raise InputError("Name the column that says when each prediction was made, with --time.")
    with warnings.catch_warnings(action="ignore"):  # the summary has the policy's caveats
        deployed = checked_policy(stated.saved_policy(policy) or stated.section("policy"), registry)
    analysis = checked_settings(stated.section("analysis"), 0, registry)
    with folder.opened(out) as store:
        stream = Stream(store, settings)
        reader = StreamFiles(stream, stated.columns, deployed)
        requirements = reader.requirements(stated.settings.require, registry)
        reader.add(files or (), requirements, independent=analysis.independent)
        reader.add_labels()
        analysis = analysis.model_copy(update={"by": reader.chosen_attributes() or analysis.by})
        baseline = reader.reference(reference) if reference and stream else None
        result = follow(Deployment(stream, deployed, requirements, baseline, analysis, registry))
    printing.show(summary_of(result), result.to_json(), f"Report: {out / 'report.html'}")
    raise typer.Exit(int(result.needs_attention))
