"""``reliaudit audit``: the flags become a protocol, for the same runner as ``reliaudit run``."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from reliaudit.cli.columns import Columns, with_columns
from reliaudit.cli.run import RESULTS, Out, Overrides, conclude
from reliaudit.cli.run import Require as Require
from reliaudit.errors import InputError

if TYPE_CHECKING:
    from reliaudit.protocol.experiment import Experiment


def _methods(text: str) -> Any:
    return typer.Option(metavar="NAMES", help=f"{text} Several, with commas between, are shown side by side.")


Source = Annotated[Path, typer.Argument(metavar="SOURCE", help="Labelled predictions to fit the policy on.")]
Targets = Annotated[
    list[Path] | None,
    typer.Option("--target", metavar="FILE", help="Predictions from a new site or device. Repeatable."),
]
Alpha = Annotated[
    float | None,
    typer.Option(metavar="SHARE", help="How often a set may miss the true class. By default 0.1."),
]
Calibrator = Annotated[list[str] | None, _methods("A calibrator, such as temperature.")]
Conformal = Annotated[list[str] | None, _methods("A conformal method: aps, '{name: lac, by: class}'.")]
Gate = Annotated[list[str] | None, _methods("A gate, such as min_risk.")]
Certify = Annotated[
    float | None,
    typer.Option(
        metavar="MAX_ERROR",
        help="Certify the gate: at most this share of errors among accepted cases, with 95% confidence.",
    ),
]
Seed = Annotated[int, typer.Option(metavar="N", help="Drives the split and the resampling.")]


@with_columns
def audit(
    source: Source,
    columns: Columns,
    targets: Targets = None,
    require: Require = None,
    out: Out = RESULTS,
    alpha: Alpha = None,
    calibrator: Calibrator = None,
    conformal: Conformal = None,
    gate: Gate = None,
    certify: Certify = None,
    repair: Annotated[
        bool, typer.Option("--repair", help="Also try the ladder of repairs on each labelled target.")
    ] = False,
    seed: Seed = 0,
    overrides: Overrides = None,
) -> None:
    """Audit a classifier from files of its predictions.

    The policy is fitted on the source alone. Without --partition, the source is split by group into four
    equal parts: calibration, conformal, threshold and test.
    """
    experiment = file_experiment(
        source,
        targets,
        columns,
        policy=policy_section(alpha, calibrator, conformal, gate, certify),
        require=require,
        repair={} if repair else None,
        seed=seed,
        overrides=overrides,
    )
    conclude(lambda: experiment.run(out=out), out)


def policy_section(
    alpha: Alpha, calibrator: Calibrator, conformal: Conformal, gate: Gate, certify: Certify
) -> dict[str, Any]:
    """Turn the policy's flags into the protocol's ``policy``."""
    from reliaudit.protocol import document

    policy: dict[str, Any] = {} if alpha is None else {"alpha": alpha}
    for kind, texts in {"calibrator": calibrator, "conformal": conformal, "gate": gate}.items():
        choices = [choice for text in texts or () for choice in document.parse_list(text, f"--{kind}")]
        if kind == "gate" and certify is not None:
            choices.insert(0, {"name": "certified", "max_error": certify})
        if choices:  # a lone one stands outside a list, where `--set policy.gate.KEY=VALUE` reaches it
            policy[kind] = choices if len(choices) > 1 else choices[0]
    return policy


def file_experiment(
    source: Source,
    targets: Targets,
    columns: Columns,
    *,
    policy: dict[str, Any],
    require: Require,
    repair: dict[str, Any] | None,
    seed: Seed,
    overrides: Overrides,
) -> "Experiment":
    """State an audit of predictions files as a protocol, and check it."""
    from rich.console import Console

    from reliaudit.plugins import Registry
    from reliaudit.protocol import loading
    from reliaudit.protocol.experiment import Experiment
    from reliaudit.protocol.monitor import Monitor

    paths = [source, *(targets or [])]
    if len(columns.labels_file or []) > len(paths):
        raise InputError("--labels-file is given more often than there are files of predictions.")
    source_name, *target_names = dataset_names(paths)
    datasets = [
        {
            "name": "predictions",
            "path": str(path),
            **columns.options(position).model_dump(exclude_defaults=True),
        }
        for position, path in enumerate(paths)
    ]
    content = {
        "name": source_name,
        "seeds": [seed],
        "source": datasets[0],
        "targets": dict(zip(target_names, datasets[1:], strict=True)),
        "policy": policy,
        "require": require or [],
        "repair": repair,
    }
    registry = Registry()
    protocol = loading.checked(content, loading.parsed(overrides or ()), Path.cwd(), registry)
    return Experiment(protocol, Path.cwd(), registry, Monitor(Console(stderr=True)), source_name)


def dataset_names(paths: Sequence[Path]) -> list[str]:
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
            longer if counts[name.casefold()] > 1 or (position and name == "source") else name
            for position, (name, longer) in enumerate(zip(names, longer_names, strict=True))
        ]
    return names
