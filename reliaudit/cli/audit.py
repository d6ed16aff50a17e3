"""``reliaudit audit``: the flags become a protocol, for the same runner as ``reliaudit run``."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

from reliaudit.cli.columns import Columns, with_columns
from reliaudit.cli.run import RESULTS, Out, Overrides, conclude
from reliaudit.errors import InputError


def _component(text: str) -> Any:
    return typer.Option(metavar="NAME", help=f"{text} Repeat it to see several side by side.")


@with_columns
def audit(
    source: Annotated[
        Path, typer.Argument(metavar="SOURCE", help="Labelled predictions to fit the policy on.")
    ],
    columns: Columns,
    targets: Annotated[
        list[Path] | None,
        typer.Option("--target", metavar="FILE", help="Predictions from a new site or device. Repeatable."),
    ] = None,
    require: Annotated[
        list[str] | None,
        typer.Option(metavar="RULE", help="A requirement, such as 'accuracy>=0.8'. Repeatable."),
    ] = None,
    out: Out = RESULTS,
    alpha: Annotated[
        float | None,
        typer.Option(metavar="SHARE", help="How often a set may miss the true class. By default 0.1."),
    ] = None,
    calibrator: Annotated[list[str] | None, _component("A calibrator, such as temperature.")] = None,
    conformal: Annotated[
        list[str] | None, _component("A conformal method: aps, '{name: lac, by: class}'.")
    ] = None,
    gate: Annotated[list[str] | None, _component("A gate, such as min_risk.")] = None,
    certify: Annotated[
        float | None,
        typer.Option(
            metavar="RISK", help="Use the certified gate: at most this share of errors among accepted cases."
        ),
    ] = None,
    repair: Annotated[
        bool, typer.Option("--repair", help="Also try the ladder of repairs on each labelled target.")
    ] = False,
    seed: Annotated[int, typer.Option(metavar="N", help="Drives the split and the resampling.")] = 0,
    overrides: Overrides = None,
) -> None:
    """Audit a classifier from files of its predictions.

    The policy is fitted on the source alone. Without --partition, the source is split by group into four
    equal parts: calibration, conformal, threshold and test.
    """
    from rich.console import Console

    from reliaudit.plugins import Registry
    from reliaudit.protocol import document, loading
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
    policy: dict[str, Any] = {} if alpha is None else {"alpha": alpha}
    for kind, texts in {"calibrator": calibrator, "conformal": conformal, "gate": gate}.items():
        if texts:
            policy[kind] = [document.parse(text, f"--{kind}") for text in texts]
    if certify is not None:
        policy["gate"] = [{"name": "certified", "risk": certify}, *policy.get("gate", [])]
    content = {
        "name": source_name,
        "seeds": [seed],
        "source": datasets[0],
        "targets": dict(zip(target_names, datasets[1:], strict=True)),
        "policy": {kind: _alone_if_single(given) for kind, given in policy.items()},
        "require": require or [],
        "repair": {} if repair else None,
    }
    registry = Registry()
    protocol = loading.checked(content, loading.parsed(overrides or ()), Path.cwd(), registry)
    experiment = Experiment(protocol, Path.cwd(), registry, Monitor(Console(stderr=True)), source_name)
    conclude(lambda: experiment.run(out=out), out)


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


def _alone_if_single(given: Any) -> Any:
    """Take a lone component out of its list, where ``--set policy.gate.KEY=VALUE`` can reach it."""
    return given[0] if isinstance(given, list) and len(given) == 1 else given
