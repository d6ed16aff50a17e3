"""What is followed, and its values on some rows: requirements, shares, drift and other figures."""

import dataclasses
import hashlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from reliaudit.arrays import Array
from reliaudit.data.labels import UNLABELLED
from reliaudit.data.predictions import Predictions
from reliaudit.errors import InputError, NotAvailable
from reliaudit.evaluation.frame import Frame
from reliaudit.evaluation.study import Study
from reliaudit.monitoring.deployment import Deployment, blocks_of, periods_of, times_of
from reliaudit.monitoring.folder import Columns
from reliaudit.monitoring.stream import taken
from reliaudit.monitoring.times import BLOCKS, DAYS
from reliaudit.requirements import PendingCheck, faulty
from reliaudit.selective import QuantileGate
from reliaudit.selective.base import ACCEPT, DEFER
from reliaudit.selector import Selector
from reliaudit.shift.drift import drift
from reliaudit.workflows.evaluating import pending_of

MOST_POINTS = 104
"""A figure that is measured on whole blocks is given for so many of the last."""
BASELINE_BLOCKS = {"day": 7, "week": 4, "month": 1}

# A quantile gate does not say how many rows it was fitted on, so its shares are taken to be this rough.
_GATE_MARGIN = 0.04
_MOST_CLASSES, _MOST_LABELS_DRAWN, _MOST_ROWS_A_POINT = 10, 20, 20_000
Studies = Mapping[str, Study]


@dataclass(frozen=True, kw_only=True)
class Followed:
    """One figure that is followed. ``span`` is the least and the most that a row's value can be.

    A requirement has ``limits``, and its ``place`` among the requirements. A share has its ``usual`` value
    and bounds from the reference or the gate, as ``baseline`` says, or else from its first periods.
    """

    name: str
    role: Literal["requirement", "share", "drift", "drawn"]
    about: Selector
    label: str = ""
    place: int = 0
    limits: tuple[float | None, float | None] = (None, None)
    span: tuple[float, float] = (0.0, 1.0)
    needs_labels: bool = False
    usual: tuple[float, float, float] | None = None
    baseline: str = "start"


@dataclass(frozen=True)
class Counted:
    """A figure's ``values`` on the ``rows`` of a frame that count toward it, as positions.

    ``could`` has the rows that could count, whatever their labels turn out to be. For a precision those are
    the flagged cases, so labelling only them does it no harm. ``members`` has all the rows of its slice.
    Of ``rows``, ``first`` marks those of new groups.
    """

    figure: Followed
    frame: Frame
    rows: Array
    values: Array
    could: Array
    members: Array
    first: Array | None = None
    unscored: bool = False


class Baseline(NamedTuple):
    """The cases that later ones may drift from: the reference's, or else those of the first blocks."""

    cases: Predictions | None
    last_block: float
    digest: str


def required(deployment: Deployment, studies: Studies) -> Iterator[Counted]:
    """Spell the requirements out, as every command does, and give each one's value row by row."""
    places = {each.text: place for place, each in enumerate(deployment.requirements)}
    for check in pending_of([*studies.values()], deployment.requirements) if studies else ():
        try:
            yield _counted(check, places[check.requirement.text])
        except InputError as error:
            raise faulty(check.requirement.text, error) from None


def required_of_unscored(deployment: Deployment, rows: Columns) -> Iterator[Counted]:
    """Count the cases without a score as errors, or as referred, unless a requirement says ``rows=known``."""
    if not len(rows["time"]):
        return
    studies = deployment.studies(deployment.with_stand_in_scores(rows))
    for each in required(deployment, studies):
        figure, metric = each.figure, each.frame.catalogue[each.figure.about.metric]
        if figure.needs_labels and metric.moved_by != "gate" and figure.about.option("rows") != "known":
            worst = np.full(len(each.rows), figure.span[figure.limits[0] is None])
            as_answered = deployment.analysis.refer_unscored or (
                each.frame.k == 2 and not metric.needs_policy
            )
            yield dataclasses.replace(each, values=each.values if as_answered else worst, unscored=True)


def shares(studies: Studies) -> Iterator[Counted]:
    """Give what shows without labels: the gate's shares, and the model's outputs against a reference."""
    for label, study in studies.items():
        frame, everyone = study.targets[0], np.arange(len(study.targets[0]))
        for about, trait in _traits(frame):
            name = about._replace(class_=label or about.class_).written()
            figure = Followed(
                name=name, role="share", about=about, label=label, **_usual(frame, about, trait)
            )
            yield Counted(figure, frame, everyone, trait(frame).astype(float), everyone, everyone)


def of_blocks(
    deployment: Deployment, studies: Studies, baseline: Baseline
) -> Iterator[tuple[Followed, dict[str, Any]]]:
    """Measure the drift, and the figures that are only drawn, on each of the last blocks."""
    frames = {label: study.targets[0] for label, study in [*studies.items()][:_MOST_LABELS_DRAWN]}
    if not frames:
        return
    first = next(iter(frames.values()))
    for block in np.intersect1d(blocks_of(first), deployment.stream.facts.blocks[-MOST_POINTS:]).tolist():
        rows = np.flatnonzero(blocks_of(first) == block)
        rows = rows[_sample(first.predictions.subset(rows))]
        when = {"block": block, "first": times_of(first)[rows].min(), "last": times_of(first)[rows].max()}
        when |= {"moved": False, "level": "", "before": np.nan, "after": np.nan}
        found = [each for label in frames for each in _drawn(studies[label], rows)]
        found += _drifts(deployment, baseline, first.where(rows)) if block > baseline.last_block else []
        for figure, estimate, more in found:
            if np.isfinite([estimate.value, estimate.low, estimate.high]).all():
                yield (
                    figure,
                    when | {key: getattr(estimate, key) for key in ("value", "low", "high", "n")} | more,
                )


def baseline_of(deployment: Deployment) -> Baseline:
    stream, store = deployment.stream, deployment.stream.store
    if (reference := deployment.reference) is not None:
        digest = hashlib.sha256(b"".join(rows.scores.tobytes() for rows in reference.values()))
        cases = next(iter(reference.values()))
        digest.update(_fingerprints(cases).tobytes())
        return Baseline(cases, -np.inf, digest.hexdigest())
    if not (deployment.attributes or "features" in stream.facts.columns):
        return Baseline(None, np.inf, "")
    blocks = stream.facts.blocks[: BASELINE_BLOCKS[BLOCKS[stream.settings.period]]]
    if "baseline" not in store or stream.changed.intersection(blocks):
        rows = {name: column for name, column in stream.rows(blocks).items() if "labels:" not in name}
        rows.pop("weights", None)
        rows = taken(rows, _sample(next(iter(stream.tasks(rows).values()))))
        store.write("baseline", taken(rows, np.argsort(rows["time"], kind="stable")))
    cases = next(iter(stream.tasks(store.read("baseline")).values()))
    return Baseline(cases, blocks[-1], hashlib.sha256(_fingerprints(cases).tobytes()).hexdigest())


def attributes_of_cases(deployment: Deployment, frame: Frame, before: Predictions | None) -> list[str]:
    """Leave out attributes of the calendar, such as a season, unless they were asked for by name.

    Such an attribute is the same for all of a period's cases, and stood in long runs before too.
    """
    if deployment.analysis.by is not None:
        return deployment.attributes

    def of_the_calendar(name: str) -> bool:
        if name not in frame.predictions.attributes:
            return False
        codes = pd.factorize(frame.predictions.attributes[name])[0]
        earlier = pd.factorize((before.attributes if before else {}).get(name, codes[:1]))[0]
        changes_by_chance = len(earlier) - (np.bincount(earlier + 1) ** 2).sum() / len(earlier)
        in_runs = np.count_nonzero(np.diff(earlier)) <= changes_by_chance / 4
        return bool(in_runs and pd.Series(codes).groupby(periods_of(frame)).nunique().max() == 1)

    return [name for name in deployment.attributes if not of_the_calendar(name)]


def _counted(check: PendingCheck, place: int) -> Counted:
    metric, frame, requirement = check.metric, check.frame, check.requirement
    key = check.key
    options = [*requirement.options, *(option for each in check.keys for option in each.options)]
    if others := [name for name, _ in options if name != "rows"]:
        raise InputError(f"With {others[0]}= it is no plain rate, so it cannot be monitored.")
    if requirement.min_n:
        raise InputError("The monitor follows a slice however small it is, so leave min_n= out.")
    if metric.moved_by == "rule" and not frame.has_answers:
        raise NotAvailable("The score is no probability, so its answers need a --threshold.")
    if metric.moved_by == "calibrator" and frame.decisions is None and frame.predictions.ranks_only:
        raise NotAvailable("It needs probabilities, and this score is none.")
    span = (0.0, 1.0) if metric.rate else metric.row_span(frame) if metric.row_span else metric.limits
    if not metric.rate and (key.class_ or not np.isfinite(span).all()):
        raise InputError("Only a rate, or a mean of bounded values over all classes, can be monitored.")
    of_true_class = bool(key.class_) and (metric.rate is None or metric.rate.by != "answer")
    figure = Followed(
        name=check.text,
        role="requirement",
        about=key,
        label=check.label,
        place=place,
        limits=(requirement.limit, None) if requirement.at_least else (None, requirement.limit),
        span=(float(span[0]), float(span[1])),
        needs_labels=metric.needs_labels or of_true_class,
    )
    inside = np.flatnonzero(frame.slicer.mask(frame.predictions, key.slice))
    part = frame.where(inside) if key.slice else frame
    # As in an audit, accepted cases outside the classes count as errors.
    usable = np.flatnonzero(_usable(part, check.keys[-1].option("rows"), figure.needs_labels))
    values, among = _values(part if len(usable) == len(part) else part.where(usable), key)
    could = _could_count(part, key) if figure.needs_labels else slice(None)
    return Counted(figure, frame, inside[usable[among]], values[among], inside[could], inside)


def _usable(frame: Frame, choice: str, needs_labels: bool) -> Array:
    """Mark the rows that a figure is over. One that needs no labels does not change as they come."""
    rows, unlabelled = frame.predictions, frame.labels == UNLABELLED
    choices: dict[str, Array] = {"ood": rows.outside, "unlabelled": unlabelled, "known": ~rows.outside}
    if needs_labels:
        choices |= {"": rows.known, "known": rows.known, "all": ~unlabelled}
    return choices.get(choice, np.ones(len(frame), dtype=bool))


def _values(frame: Frame, key: Selector) -> tuple[Array, Array]:
    """Give each row's value, and mark the rows that count."""
    if not len(frame):
        return np.empty(0), np.empty(0, dtype=bool)
    metric, given = frame.catalogue[key.metric], frame.arguments_for(key)[0]
    if metric.rate is not None:
        hits, among = metric.rate.counted(
            frame, frame.classes.index(key.class_) if key.class_ else None, *given
        )
        return hits.astype(float), among
    assert metric.row_values is not None
    return np.asarray(metric.row_values(frame, *given), dtype=float), np.ones(len(frame), dtype=bool)


def _could_count(frame: Frame, key: Selector) -> Array:
    if frame.catalogue[key.metric].rate is None:
        return np.ones(len(frame), dtype=bool)
    labels = {0, frame.k - 1, frame.classes.index(key.class_) if key.class_ else 0}
    imagined = (frame.relabelled(np.full(len(frame), label)) for label in labels)
    return np.asarray(np.any([_values(each, key)[1] for each in imagined], axis=0))


def _traits(frame: Frame) -> Iterator[tuple[Selector, Callable[[Frame], Array]]]:
    def answered(class_: int) -> Callable[[Frame], Array]:
        return lambda each: each.predicted == class_

    if frame.decisions is not None:
        yield Selector("share_accepted"), lambda each: each.decided.actions == ACCEPT
        yield Selector("share_deferred"), lambda each: each.decided.actions == DEFER
    if (reference := frame.reference) is None:
        return
    if frame.has_answers:
        commonest = np.argsort(-np.bincount(reference.predicted, minlength=frame.k), kind="stable")
        for class_ in [1] if frame.k == 2 else sorted(commonest[:_MOST_CLASSES].tolist()):
            yield Selector("share_answered", frame.classes[class_]), answered(class_)
    if frame.k == 2 and frame.predictions.kind != "top1":
        middle = np.median(np.diff(reference.predictions.logits))
        yield Selector("share_of_high_scores"), lambda each: np.diff(each.predictions.logits)[:, 0] > middle
    if not frame.predictions.ranks_only:
        least = np.quantile(reference.confidence, 0.25)
        yield Selector("share_of_low_confidences"), lambda each: each.confidence < least


def _usual(frame: Frame, about: Selector, trait: Callable[[Frame], Array]) -> dict[str, Any]:
    if frame.reference is not None:
        rate = frame.reference.resampler.rate(trait(frame.reference))
        return {"usual": (rate.value, *rate.bounds(0.001)), "baseline": "reference"}
    gate = frame.policy and frame.policy.gate.component
    if not isinstance(gate, QuantileGate) or frame.decided.zones is not None:
        return {}
    share = gate.accept if about.metric == "share_accepted" else 1 - gate.review
    return {"usual": (share, max(share - _GATE_MARGIN, 0), min(share + _GATE_MARGIN, 1)), "baseline": "gate"}


def _drawn(study: Study, rows: Array) -> Iterator[tuple[Followed, Any, dict[str, Any]]]:
    frame, label = study.targets[0].where(rows), study.label
    ranking = Selector("auroc", frame.classes[1]) if frame.k == 2 else Selector("macro_auroc")
    keys = dict.fromkeys([ranking, *[Selector("ece")] * (study.main_metric == "accuracy"), *study.further])
    for place, key in enumerate(keys if frame.labelled else ()):
        about = key._replace(class_="") if key == ranking else key
        name = about._replace(class_=label or about.class_).written()
        yield (
            Followed(name=name, role="drawn", about=about, label=label, place=place),
            frame.estimate(key),
            {},
        )


def _drifts(
    deployment: Deployment, baseline: Baseline, frame: Frame
) -> Iterator[tuple[Followed, Any, dict[str, Any]]]:
    assert baseline.cases is not None
    settings, names = deployment.stream.settings, attributes_of_cases(deployment, frame, baseline.cases)
    tail = settings.false_alarm * min(DAYS[BLOCKS[settings.period]] / settings.horizon, 1)
    source = "start" if deployment.reference is None else "reference"
    later = frame.predictions.replace()  # its units anew, so that the order in which the rows came is lost
    for each in drift(baseline.cases, later, tail=tail, attributes=names):
        figure = Followed(name=each.key.name, role="drift", about=each.key, baseline=source)
        yield figure, each.auroc, {"n": len(frame), "moved": each.moved, **each.change}


def _sample(cases: Predictions) -> Array:
    """Pick so many rows as a point needs, the same ones in whatever order they came."""
    return np.argsort(_fingerprints(cases), kind="stable")[:_MOST_ROWS_A_POINT]


def _fingerprints(cases: Predictions) -> Array:
    table = {"": cases.scores.reshape(len(cases), -1)[:, -1]} | dict(sorted(cases.attributes.items()))
    return np.asarray(pd.util.hash_pandas_object(pd.DataFrame(table), index=False))
