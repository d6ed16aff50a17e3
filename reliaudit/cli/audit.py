"""``reliaudit audit`` and ``validate``: the flags become a protocol, for the runner of ``reliaudit run``."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from reliaudit.cli.analysis_flags import AnalysisFlags, flag
from reliaudit.cli.columns import Columns
from reliaudit.cli.policy_flags import AnswerFlags, PolicyFlags, with_flags
from reliaudit.cli.run import RESULTS, NoReport, Out, Overrides, Require, conclude
from reliaudit.errors import InputError

if TYPE_CHECKING:
    from reliaudit.protocol.experiment import Experiment


Source = Annotated[Path, typer.Argument(metavar="SOURCE", help="Labelled predictions to fit the policy on.")]
Targets = Annotated[
    list[Path] | None,
    typer.Option("--target", metavar="FILE", help="Predictions from a new site or device. Repeatable."),
]
Seed = Annotated[int, typer.Option(metavar="N", help="Drives the split and the resampling.")]


@with_flags
def audit(
    source: Source,
    columns: Columns,
    analysis: AnalysisFlags,
    policy: PolicyFlags,
    targets: Targets = None,
    require: Require = None,
    out: Out = RESULTS,
    repair: Annotated[
        bool, typer.Option("--repair", help="Also try the ladder of repairs on each labelled target.")
    ] = False,
    no_report: NoReport = False,
    seed: Seed = 0,
    overrides: Overrides = None,
) -> None:
    """Fit a policy on a classifier's predictions, and audit it.

    The policy is fitted on the source alone. Without --partition, the source is split by group into four
    equal parts: calibration, conformal, threshold and test.
    """
    experiment = file_experiment(
        source,
        targets,
        columns,
        overrides,
        policy=policy.section(),
        analysis=analysis.section(),
        require=require,
        repair=repair,
        report=not no_report,
        seeds=[seed],
    )
    conclude(lambda: experiment.run(out=out), out)


@with_flags
def validate(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="The predictions to judge.")],
    columns: Columns,
    analysis: AnalysisFlags,
    answers: AnswerFlags,
    policy: Annotated[
        Path | None, flag("FILE", "A saved policy.json to judge, in place of the bare model.")
    ] = None,
    reference: Annotated[Path | None, flag("FILE", "Predictions to measure drops and shift against.")] = None,
    require: Require = None,
    out: Out = RESULTS,
    no_report: NoReport = False,
    seed: Annotated[int, typer.Option(metavar="N", help="Drives the resampling.")] = 0,
    overrides: Overrides = None,
) -> None:
    """Judge the model exactly as it is, or a saved policy, on every row.

    Nothing is fitted or split. The outputs and exit codes are those of audit. --labels-file and --sheet go
    with the files in their order, and then with the reference.
    """
    experiment = file_experiment(
        reference,
        files,
        columns,
        overrides,
        validation={"policy": policy and str(policy)},
        policy=answers.section(),
        analysis=analysis.section(),
        require=require,
        report=not no_report,
        seeds=[seed],
    )
    conclude(lambda: experiment.run(out=out), out)


def file_experiment(
    source: Path | None, targets: Targets, columns: Columns, overrides: Overrides, **keys: Any
) -> "Experiment":
    """State files of predictions and further ``keys`` as a protocol, and check it."""
    from rich.console import Console

    from reliaudit.plugins import Registry
    from reliaudit.protocol import loading
    from reliaudit.protocol.experiment import Experiment
    from reliaudit.protocol.monitor import Monitor
    from reliaudit.protocol.schema import SOURCE

    # A validation's reference comes last, as on its command line.
    paths, at = list(targets or ()), len(targets or ()) if "validation" in keys else 0
    paths[at:at] = [source] if source else []
    if len(columns.labels_file or []) > len(paths):
        raise InputError("--labels-file is given more often than there are files of predictions.")
    names = dataset_names(paths, source=at if source else None)
    datasets = {
        name: {
            "name": "predictions",
            "path": str(path),
            **columns.options(position).model_dump(exclude_defaults=True),
        }
        for position, (name, path) in enumerate(zip(names, paths, strict=True))
    }
    source_name = names[at] if source else SOURCE
    content = {
        "name": names[0],
        "multilabel": columns.multilabel,
        SOURCE: source and datasets.pop(source_name),
    }
    registry = Registry()
    protocol = loading.checked(
        content | {"targets": datasets} | keys, loading.parsed(overrides or ()), Path.cwd(), registry
    )
    return Experiment(protocol, Path.cwd(), registry, Monitor(Console(stderr=True)), source_name)


def dataset_names(paths: Sequence[Path], source: int | None = 0) -> list[str]:
    """Name each file by its stem or, where stems clash, by as much more of its path as tells them apart."""
    names = [path.stem for path in paths]
    for longer_names in (
        [f"{path.absolute().parent.name}_{path.stem}" for path in paths],
        [path.name for path in paths],
        [f"{path.stem}_{number}" for number, path in enumerate(paths, start=1)],
    ):
        counts = Counter(name.casefold() for name in names)
        names = [
            # In results, only the source is ever called "source".
            longer if counts[name.casefold()] > 1 or (position != source and name == "source") else name
            for position, (name, longer) in enumerate(zip(names, longer_names, strict=True))
        ]
    return names
