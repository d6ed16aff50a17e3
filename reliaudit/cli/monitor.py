"""``reliaudit monitor``: alarms after launch."""

import dataclasses
import tempfile
from collections.abc import Sequence
from pathlib import Path
from types import SimpleNamespace
from typing import TYPE_CHECKING, Annotated, Any

import typer

from reliaudit.cli.apply import expected_by, load_policy
from reliaudit.cli.columns import Columns, printable, show_reading
from reliaudit.cli.policy_flags import AnswerFlags, with_flags
from reliaudit.errors import InputError, RowError

if TYPE_CHECKING:
    from reliaudit.io import Reading, ReadOptions
    from reliaudit.monitoring.stream import Stream, Tasks
    from reliaudit.settings import MonitorSettings


def _flag(metavar: str, text: str, *names: str) -> Any:
    return typer.Option(*names, help=text, metavar=metavar, show_default=False)


@dataclasses.dataclass(frozen=True)
class MonitorFlags:
    """The protocol's ``monitor``. Each field becomes a flag."""

    time: Annotated[str | None, _flag("COLUMN", "When each prediction was made.")] = None
    time_format: Annotated[str | None, _flag("PATTERN", "For ambiguous dates, as in %d/%m/%Y.")] = None
    period: Annotated[
        str | None,
        _flag("hour|day|week|month", "The span within which cases may be alike. By default a day."),
    ] = None
    false_alarm: Annotated[
        float | None, _flag("SHARE", "The chance of any false alarm within the horizon. By default 0.05.")
    ] = None
    horizon: Annotated[float | None, _flag("DAYS", "By default 365.")] = None


@with_flags
def monitor(
    columns: Columns,
    answering: AnswerFlags,
    timing: MonitorFlags,
    files: Annotated[
        list[Path] | None, typer.Argument(metavar="FILE...", help="Time-stamped predictions, new or not.")
    ] = None,
    require: Annotated[list[str] | None, _flag("RULE", "Such as 'accuracy>=0.8'. Repeatable.")] = None,
    policy: Annotated[Path | None, _flag("FILE", "A policy.json. Without it, the model as it is.")] = None,
    reference: Annotated[Path | None, _flag("FILE", "Outputs from where the model is known to work.")] = None,
    metric: Annotated[list[str] | None, _flag("NAME", "Another figure to draw. Repeatable.")] = None,
    protocol: Annotated[
        Path | None, _flag("FILE", "Take require, monitor and analysis from a protocol. Flags come first.")
    ] = None,
    out: Annotated[Path, typer.Option(metavar="FOLDER", help="Keeps the rows for the next run.")] = Path(
        "monitor"
    ),
) -> None:
    """Follow a deployed model, and exit with 1 when a requirement breaks.

    Run it again into the same folder with new files, and it continues. Labels that come late go in any number
    of --labels-file, which are joined by id to all rows so far.
    """
    from reliaudit import io
    from reliaudit.monitoring import folder
    from reliaudit.monitoring.following import follow
    from reliaudit.plugins import Registry
    from reliaudit.policy import MultilabelPolicy
    from reliaudit.settings import MonitorSettings, validated

    stated, sections = answering.section(), _sections(protocol)
    if policy is not None and stated:
        raise InputError(
            f"A saved policy has its own rule, so --{next(iter(stated))} cannot go with --policy."
        )
    given = {name: value for name, value in dataclasses.asdict(timing).items() if value is not None}
    settings = validated(MonitorSettings, {**(sections.get("monitor") or {}), **given}, "monitor")
    analysis = {**(sections.get("analysis") or {}), **({"metrics": metric} if metric else {})}
    fitted = None if policy is None else load_policy(policy)
    several = columns.multilabel or isinstance(fitted, MultilabelPolicy)
    plain = dataclasses.replace(columns, labels_file=None, multilabel=several)
    with folder.opened(out) as stream:
        how: dict[str, Any] = {"merge": stated.get("merge")} if fitted is None else expected_by(fitted)
        how |= {"multilabel_ok": True} | ({"like": _like(stream)} if len(stream) else {})
        if files and settings.time is None:
            raise InputError("Name the column that says when each prediction was made, with --time.")
        # Where the labels come apart, --label names a column that the predictions may lack.
        late = [] if not columns.labels_file else columns.labels_file
        readings = []
        for position, path in enumerate(files or ()):
            options = plain.options(position)
            if late and "like" not in how:
                how["like"] = io.read(path, options.model_copy(update={"label": ()}), scores_only=True, **how)
                how["like"] = tuple(how["like"].by_label) or how["like"].predictions
            readings.append(reading := io.read(path, options, keep=[str(settings.time)], **how))
            how.setdefault("like", tuple(reading.by_label) or reading.predictions)
            if not position or any(line.startswith("Note:") for line in reading.lines):
                show_reading(path, reading)
        _add(stream, files or (), readings, settings)
        for name in late if len(stream) else ():
            _add_labels(stream, Path(name), plain.options())
        baseline = None
        if reference is not None:
            baseline = _tasks(io.read(reference, plain.options(), **how))
        outcome = follow(
            stream,
            settings,
            require or sections.get("require") or (),
            baseline,
            out,
            policy=fitted or stated or None,
            analysis=analysis,
            registry=Registry(),
        )
    typer.echo(outcome.summary())
    typer.echo(printable(f"Report: {out / 'report.html'}"))
    raise typer.Exit(int(outcome.needs_attention))


def _sections(protocol: Path | None) -> dict[str, Any]:
    from reliaudit.protocol import document

    return {} if protocol is None else dict(document.read(protocol))


def _tasks(reading: "Reading") -> "Tasks":
    return reading.by_label or {"": reading.predictions}


def _like(stream: "Stream") -> Any:
    facts = stream.facts
    classes = facts.classes if facts.tasks == [""] else facts.tasks
    return SimpleNamespace(classes=tuple(classes), kind=facts.kind, ranks_only=facts.ranks_only)


def _add(
    stream: "Stream", paths: Sequence[Path], readings: Sequence["Reading"], settings: "MonitorSettings"
) -> None:
    from reliaudit.monitoring.times import as_times, date_order

    texts = [reading.kept[str(settings.time)] for reading in readings]
    if not settings.time_format:  # one file's dates may settle another's
        stream.facts.date_order = date_order(
            (text for column in texts for text in column), stream.facts.date_order
        )
    for path, reading, column in zip(paths, readings, texts, strict=True):
        try:
            repeated = stream.add(
                _tasks(reading), as_times(column, settings.time_format, stream.facts.date_order)
            )
        except RowError as error:
            raise InputError(f"{path}, line {reading.places[error.rows[0]]}: {error.problem}") from None
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
        if repeated:
            typer.echo(
                printable(f"{path}: {repeated:,} of its {len(column):,} rows were here already."), err=True
            )


def _add_labels(stream: "Stream", path: Path, options: "ReadOptions") -> None:
    """Join a file of labels to all rows so far, by the reader that joins one to any file of predictions."""
    import numpy as np
    import pandas as pd

    from reliaudit import io
    from reliaudit.monitoring.exporting import score_columns

    if "ids" not in stream.columns:
        raise InputError(
            f"{path} is joined by id, but the predictions have none. Name their column with --id."
        )
    ids = pd.Series(stream.columns["ids"])
    tasks = stream.tasks(np.flatnonzero(~ids.duplicated() & (ids != "")), ids=True)
    key, table, read_as = options.id or "id", {}, {}
    for label, rows in tasks.items():
        scores, read_as = score_columns(rows, label)
        table |= {key: rows.ids} | scores
    kept = {name: getattr(options, name) for name in ("label", "first_label", "weight", "multilabel")}
    joining = io.ReadOptions(id=key, labels_file=str(path), **kept, **read_as)
    with tempfile.TemporaryDirectory() as scratch:
        pd.DataFrame(table).to_parquet(known := Path(scratch, "the predictions"), engine="pyarrow")
        known = known.rename(known.with_suffix(".parquet"))
        reading = io.read(known, joining, like=_like(stream), may_lack=("weight",), multilabel_ok=True)
    about = tuple(line for line in reading.lines if path.name in line and " lacks " not in line)
    show_reading(path, dataclasses.replace(reading, lines=about))
    stream.label(_tasks(reading))
