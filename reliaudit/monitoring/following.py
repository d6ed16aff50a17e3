"""The whole monitor, from time-stamped predictions to alarms."""

import dataclasses
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from reliaudit import storage
from reliaudit.data.labelsets import Tasks, as_tasks
from reliaudit.data.predictions import Predictions
from reliaudit.errors import InputError, listing, unknown_name
from reliaudit.evaluation.catalogue import Catalogue
from reliaudit.monitoring import alarms, folder, sums
from reliaudit.monitoring.causes import Causes, breach
from reliaudit.monitoring.deployment import Deployment
from reliaudit.monitoring.repairing import Repair
from reliaudit.monitoring.results import Monitoring, Timeline
from reliaudit.monitoring.stream import Stream
from reliaudit.monitoring.times import iso
from reliaudit.outcomes import Outcome
from reliaudit.plugins.registry import Registry
from reliaudit.report import monitor as views
from reliaudit.requirements import Requirement, faulty
from reliaudit.settings import MonitorSettings, ReadOptions, validated
from reliaudit.workflows.labels import problem_of
from reliaudit.workflows.studies import checked_policy, checked_settings

_LABELS_TO_TELL = 20
# A signal calls for labels unless a requirement is judged on so many since it began.
_ENOUGH_LABELS = 100


def monitor(
    predictions: Predictions | Tasks | None,
    time: Any = None,
    *,
    require: str | Iterable[str] = (),
    policy: Any = None,
    reference: Predictions | Tasks | None = None,
    labels: Any = None,
    corrections: bool = False,
    out: str | os.PathLike[str] | None = None,
    period: str = "day",
    false_alarm: float = 0.05,
    horizon: float = 365,
    settle: float = 42,
    time_format: str | None = None,
    timezone: str | None = None,
    analysis: Any = None,
    registry: Registry | None = None,
) -> Monitoring:
    """Follow time-stamped predictions, and raise an alarm when a requirement breaks.

    While the requirements hold, the chance of any alarm within ``horizon`` days is at most ``false_alarm``,
    however often this is called. That assumes that a period varies no more than the stream's past suggests,
    that luck lasts two weeks at most, and that labels which come after ``settle`` days favour no outcome.

    Parameters
    ----------
    predictions : Predictions, dict of Predictions, or None
        The new predictions or, for several labels, what `by_label` gives. Give None to add only ``labels``.
    time : array-like of shape (n,) or str
        When each prediction was made, or the name of the attribute that says so.
    require : str or list of str
        Requirements on rates and bounded means, such as ``"sensitivity[class=MEL, site=*]>=0.8"``.
    policy : Policy, path or dict, optional
        As in `validate`.
    reference : Predictions, optional
        Outputs from where the model is known to work. A change from them is a signal, not an alarm.
    labels : mapping or Series of id to label, optional
        Labels for these rows, for earlier ones, or for rows that are still to come.
    corrections : bool
        Whether labels may replace earlier ones for the same cases. If not, they must agree.
    out : path, optional
        The folder that keeps the rows for the next call. It also gets ``monitor.json`` and ``report.html``.
    period : {"day", "hour", "week", "month"}
        The span of time whose cases are taken together as one piece of evidence.
    false_alarm : float
        The largest chance that you accept of any false alarm within ``horizon`` days.
    horizon : float
        The number of days for which that limit holds.
    settle : float
        The longest time, in days, that a period waits for its labels before it is judged. The wait doubles if
        earlier periods show that the last few labels come later than this.
    time_format : str, optional
        A strftime pattern, for dates that are ambiguous.
    timezone : str, optional
        The time zone in which days begin, such as "Asia/Tokyo". By default each time belongs to the date that
        is written in it.
    analysis : dict, optional
        As in `audit`. ``metrics`` names more figures to draw, and ``by`` the attributes to look at.
    registry : Registry, optional
        The components to choose from. By default these are the built-ins and all installed plugins.

    Examples
    --------
    >>> day = np.repeat(np.arange(120), 50)
    >>> right = np.random.default_rng(0).random(6000) < np.where(day < 60, 0.9, 0.6)
    >>> stream = Predictions(probabilities=np.full(6000, 0.9), labels=right)
    >>> (alarm,) = monitor(stream, np.datetime64("2025-01-01") + day, require="accuracy>=0.8").alarms
    >>> alarm.since[:10], alarm.time[:7]
    ('2025-03-02', '2025-03')
    """
    given = {"period": period, "false_alarm": false_alarm, "horizon": horizon, "settle": settle}
    reading = {"time_format": time_format, "timezone": timezone, "corrections": corrections}
    settings = validated(MonitorSettings, given | reading | {"time": time if isinstance(time, str) else None})
    registry = registry or Registry()
    stated = checked_settings(analysis, 0, registry)
    with folder.opened(None if out is None else Path(out)) as store:
        stream = Stream(store, settings)
        if predictions is not None:
            tasks = _checked_tasks(predictions, "predictions")
            column = _times(next(iter(tasks.values())), time)
            refuse_repeats(tasks, stated.independent)
            stream.settle_date_order([column])
            stream.add(tasks, stream.times(column))
        if labels is not None and stream and len(labels):
            stream.label(_late_labels(labels, stream))
        requirements = sound_requirements(require, registry, stream.expects.options())
        baseline = None if reference is None else _checked_tasks(reference, "reference")
        return follow(
            Deployment(stream, checked_policy(policy, registry), requirements, baseline, stated, registry)
        )


def follow(deployment: Deployment) -> Monitoring:
    """Judge the stream, so that many runs give what one would. Nothing is saved unless all that succeeds."""
    stream, out = deployment.stream, deployment.stream.store.folder
    if not stream:
        raise InputError("There are no predictions to follow yet.")
    deployment.refuse_another_policy()
    found, causes = sums.updated(deployment), Causes(deployment)
    _refuse_nothing_to_judge(found, deployment)
    timelines: dict[str, list[Timeline]] = {"requirement": [], "share": [], "drift": [], "drawn": []}
    for figure, timeline in alarms.timelines(found, stream.settings):
        if figure.role == "requirement":
            explained = tuple(causes.explained(figure, alarm) for alarm in timeline.alarms)
            timeline = dataclasses.replace(timeline, alarms=explained)
        timelines[figure.role].append(timeline)
    blocks = found.tables["blocks"]
    result = Monitoring(
        start=iso(blocks["first"].min()),
        end=iso(blocks["last"].max()),
        rows=int(blocks["rows"].sum()),
        labelled=int(blocks["labelled"].sum()),
        requirements=tuple(timelines["requirement"]),
        watched=(*timelines["share"], *timelines["drift"]),
        shown=tuple(timelines["drawn"]),
        synthetic=stream.facts.synthetic,
        settings=stream.settings,
    )
    earlier, (step, repair) = folder.last_results(out), _next_step(result, deployment, blocks)
    remarks = (*step, *_notes(result, found, stream, earlier))
    result = dataclasses.replace(result, remarks=remarks, needs_attention=_needs_attention(result, earlier))
    result = views.worded(result, deployment.sample)
    if out is not None:
        with folder.publishing(out) as staging:
            views.write(result, staging)
            storage.write_json(staging / "monitor.json", result.to_json())
            if repair is not None:
                repair.write(staging)
            stream.save()
    return result


def sound_requirements(
    texts: str | Iterable[str], registry: Registry, reading: ReadOptions
) -> Sequence[Requirement]:
    """Read requirements, refusing any on a figure that is no mean of bounded values, as the bets need."""
    catalogue = Catalogue(registry)
    requirements = problem_of(reading).requirements(texts, catalogue)
    for requirement in requirements:
        metric = catalogue[requirement.metric]
        if metric.rate is None and metric.row_values is None:
            error = (
                f"{requirement.metric} is no rate or bounded mean, so its false alarms could not be limited. "
                "Require a rate such as sensitivity, or brier or expected_cost. AUROC and ECE are drawn "
                "without a requirement, and so is any other figure given with --metric."
            )
            raise faulty(requirement.text, InputError(error))
    return requirements


def refuse_repeats(tasks: Tasks, independent: bool) -> None:
    """A patient who returns carries one day's luck into the next, and a folder cannot gain groups later."""
    rows = next(iter(tasks.values()))
    if rows.repeats and rows.groups is None and not independent:
        raise InputError(
            f"The column {rows.repeats!r} repeats, so its rows may belong together. If they do, name it with "
            "--group. If they do not, give --independent."
        )


def _refuse_nothing_to_judge(found: sums.Sums, deployment: Deployment) -> None:
    if found.tables["blocks"].empty:
        raise InputError("No row has a score yet.")
    watched = [each for each in found.figures.values() if each.role != "drawn"]
    if not (watched or deployment.attributes or "features" in deployment.stream.facts.columns):
        raise InputError("There is nothing to watch. Give a requirement, a reference or a policy.")
    if (
        sum((outside := _outside(found)).values()) >= _LABELS_TO_TELL
        and not found.tables["blocks"]["known"].any()
    ):
        raise InputError(
            f"None of the labels, {listing(outside)}, is one of the classes, "
            f"{listing(deployment.stream.facts.classes)}. Spell them alike, or name the classes with "
            "--classes and start a new folder."
        )
    periods = found.of("periods")
    for figure in (each for each in found.figures.values() if each.about.slice and periods[each.name].empty):
        frame, named = deployment.sample[figure.label].targets[0], dict(figure.about.slice)
        for attribute, codes in frame.slicer.levels(frame.predictions) if len(named) == 1 else ():
            if attribute.name in named and not attribute.edges and figure.role == "requirement":
                known = [attribute.levels[code] for code in np.unique(codes)]
                raise faulty(
                    figure.name, unknown_name(f"level of {attribute.name}:", named[attribute.name], known)
                )


def _outside(found: sums.Sums) -> dict[str, int]:
    table = found.tables["outside"]
    return dict(table.groupby("label")["count"].sum().sort_values(ascending=False)) if len(table) else {}


def _next_step(
    result: Monitoring, deployment: Deployment, blocks: pd.DataFrame
) -> tuple[list[Outcome], Repair | None]:
    """An alarm calls for a repair. A signal calls for labels, or for a requirement that uses them."""
    if in_force := [alarm for alarm in result.alarms if alarm.recovered is None]:
        since, end = min(each.since for each in in_force), max(each.remarks[0]["end"] for each in in_force)
        if (out := deployment.stream.store.folder) is None:
            return [Outcome("repair_now", numbers={"since": since, "command": []})], None
        if (repair := Repair(deployment, breach(deployment, since, end), out)).possible:
            return [Outcome("repair_now", numbers={"since": since, "command": repair.command()})], repair
        return [Outcome("label_some", numbers={"since": since})], None
    if not (moved := [signal.since for signal in result.signals if signal.recovered is None]):
        return [], None
    lately = blocks[blocks["last"] >= np.datetime64(since := max(moved))]
    if lately["labelled"].sum() < min(_ENOUGH_LABELS, lately["rows"].sum()):
        return [Outcome("label_some", numbers={"since": since})], None
    return [Outcome("labels_will_tell" if result.requirements else "require_something")], None


def _notes(
    result: Monitoring, found: sums.Sums, stream: Stream, earlier: Mapping[str, Any]
) -> Iterator[Outcome]:
    broken = {alarm.requirement for alarm in result.alarms}
    in_force = (alarm["requirement"] for alarm in earlier.get("alarms", ()) if not alarm["recovered"])
    if gone := [name for name in in_force if name not in broken]:
        yield Outcome("alarm_withdrawn", "warning", numbers={"requirements": gone})
    if len(times := stream.set_aside.get("time", np.empty(0))):
        yield Outcome("rows_set_aside", "warning", numbers={"count": len(times), "time": iso(times[0])})
    if len(ids := stream.early_labels):
        yield Outcome("early_labels", "warning", numbers={"count": len(ids), "id": min(ids)})
    if outside := _outside(found):
        yield Outcome("labels_outside", dataset="the stream", numbers={"counts": outside})


def _needs_attention(result: Monitoring, earlier: Mapping[str, Any]) -> bool:
    """A recovery that an earlier run told of needs no more attention."""
    if result.status in ("alarm", "cannot tell"):
        return True
    told = [alarm for alarm in earlier.get("alarms", ()) if alarm["recovered"]]
    news = any(
        not any(
            old["requirement"] == each.requirement and old["since"] <= each.time <= old["recovered"]
            for old in told
        )
        for each in result.alarms
    )
    # The same command again, as after a crash, gives the same answer.
    same = (earlier.get("rows"), earlier.get("labelled")) == (result.rows, result.labelled)
    return bool(news or (same and result.alarms and earlier["needs_attention"]))


def _checked_tasks(given: Any, name: str) -> Tasks:
    tasks = as_tasks(given)
    if not (tasks and all(isinstance(rows, Predictions) for rows in tasks.values())):
        raise InputError(f"{name} must be reliaudit.Predictions(...); got {type(given).__name__}.")
    return tasks


def _times(rows: Predictions, time: Any) -> Any:
    if time is None:
        raise InputError(
            "Give time: when each prediction was made, or the name of the attribute that says so."
        )
    if rows.unscored:
        raise InputError(
            "The cases without a score have no times here. Give the file to `reliaudit monitor`, with "
            "--drop-unscored, or give each such case the score of what is done with it."
        )
    if isinstance(time, str):
        if time not in rows.attributes:
            raise unknown_name("attribute for time", time, rows.attributes)
        time = rows.attributes[time]
    if np.shape(time) != (len(rows),):
        raise InputError(
            f"time needs one value for each of the {len(rows):,} rows; got shape {np.shape(time)}."
        )
    return time


def _late_labels(labels: Any, stream: Stream) -> Tasks:
    table = labels if isinstance(labels, pd.DataFrame) else pd.Series(labels, dtype=object)
    return stream.expects.labels_alone(table, table.index)
