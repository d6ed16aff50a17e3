"""All that a check says beside its status. A remark that is more than "info" is a caution."""

import dataclasses
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from reliaudit.evaluation.frame import Frame
from reliaudit.evaluation.mix import depends_on_mix
from reliaudit.outcomes import Outcome, Severity
from reliaudit.requirements.figures import LEVEL, Measured, measured, missing_from
from reliaudit.requirements.pending import PendingCheck, at_mix
from reliaudit.requirements.rows import basis_of
from reliaudit.selector import Pairs, Selector
from reliaudit.stats import Estimate
from reliaudit.stats.power import forecast
from reliaudit.table import RAW

# A gate that accepts less than this meets limits on its errors by hardly being used.
_HARDLY_ANY = 0.05
_MOST_CLASSES = 4

Remarks = Iterator[Outcome]


def remarks_on(
    check: PendingCheck,
    figure: Measured,
    tail: float,
    further: Sequence[Measured],
    other_stage: Measured | None,
) -> tuple[Outcome, ...]:
    """Give the ``figure`` that decides a check, then the grounds of its status, then all else."""
    status, requirement = figure.status(tail), check.requirement
    limit: dict[str, Any] = {"limit": requirement.limit, "at_least": requirement.at_least}
    return (
        _stated("measured", check, figure.key, figure.estimate, at_worst=figure.worst(), **limit),
        *_grounds(check, figure, tail),
        *_missing(check, figure, status),
        *(_outlook(check, figure, tail) if status == "inconclusive" else ()),
        *(_also(check, each) for each in further if not each.estimate.missing),
        *(
            _beside(check, figure)
            if status != "fail" or check.metric.needs_policy or check.key.option("vs")
            else ()
        ),
        *_class_mix(check, figure),
        *_left_out(check, figure),
        *_on_all_rows(check, figure),
        *_which_model(check, figure, other_stage, tail),
    )


def model_parts(frame: Frame) -> list[str]:
    """List what sets a frame's model apart from the one handed in: "policy", then each part it fitted."""
    policy = frame.policy
    if frame.stage == RAW or policy is None:
        return []
    fitted = {
        "head": policy.head is not None and policy.head.weights is not None,
        "calibrator": policy.calibrator is not None and policy.calibrator.name != "none",
        "rule": policy.parts_fitted_on.get("rule", "stated") != "stated",
    }
    return ["policy", *(part for part, there in fitted.items() if there)]


def _remark(code: str, check: PendingCheck, severity: Severity = "info", **numbers: Any) -> Outcome:
    return Outcome(code, severity, check.where, check.key, numbers)


def _stated(
    code: str,
    check: PendingCheck,
    key: Selector,
    estimate: Estimate,
    severity: Severity = "info",
    **numbers: Any,
) -> Outcome:
    """Build a remark that states a figure. With weights, a share of the rows is not what it estimates."""
    countable = estimate.effective_size is not None and not basis_of(check, key).weighted
    numbers |= {"estimate": estimate, "countable": countable, "label": check.label}
    return Outcome(code, severity, check.where, key, numbers)


def _grounds(check: PendingCheck, figure: Measured, tail: float) -> Remarks:
    estimate, status, obstacle = figure.estimate, figure.status(tail), figure.obstacle
    if estimate.missing:
        if obstacle is None or obstacle.code != "needs_labels":
            yield _remark("not_measurable", check, note=estimate.note)
        if obstacle is not None:
            yield obstacle
    elif obstacle is not None and status != "fail":
        yield _remark("cannot_pass", check, "warning", may_fail=math.isfinite(figure.slack))
        yield dataclasses.replace(obstacle, severity="serious")
    elif status == "inconclusive" and _held_back(figure):
        return
    elif math.isnan(figure.worst()):
        yield _remark("no_bounds", check, note=estimate.note)
    else:
        low, high = figure.between(tail)
        bounds: dict[str, Any] = {"low": low, "high": high, "estimate": estimate, "note": estimate.note}
        if figure.key.option("sites") == "new":
            # The good end is the report's, which the test for a FAIL would widen for the other checks.
            bounds |= {"high": estimate.high} if check.requirement.at_least else {"low": estimate.low}
            yield _remark("new_site_range", check, **bounds)
        elif status == "inconclusive":
            yield _remark("too_few_to_tell", check, **bounds)
        else:
            side = "low" if check.requirement.at_least == (status == "pass") else "high"
            yield _remark(
                "bound",
                check,
                **bounds,
                side=side,
                shared=(tail if status == "fail" else figure.pass_tail) < LEVEL,
            )


def _outlook(check: PendingCheck, figure: Measured, tail: float) -> Remarks:
    """Forecast the labels that would settle an open check, where labels are what it lacks."""
    dataset, reference = check.dataset, check.dataset.reference
    if check.key.option("sites"):
        return
    if check.key.option("vs") == "baseline" and (readers := len(dataset.baselines)) > 1:
        yield _remark("more_readers", check, readers=readers)
        return
    as_on = reference if not dataset.labelled_groups and not check.key.slice else None
    if as_on is not None:
        dataset, figure, tail = as_on, measured(dataclasses.replace(check, dataset=as_on)), LEVEL
    if figure.obstacle is not None or math.isnan(figure.worst()) or _held_back(figure):
        return
    clears = figure.clears(figure.estimate.value)
    groups, tail = dataset.labelled_groups, figure.pass_tail if clears else tail
    if (
        plan := forecast(
            figure.to_pass if clears else figure.estimate, check.requirement.limit, groups, tail=tail
        )
    ) is not None:
        step = 10 ** max(len(str(plan.groups)) - 2, 0)
        yield _remark(
            "more_labels",
            check,
            more=plan.more if as_on is None else math.ceil(plan.groups / step) * step,
            status="pass" if clears else "fail",
            chance=plan.chance,
            as_on="" if as_on is None else as_on.name,
        )
    elif as_on is None:
        yield _remark("too_close_to_settle", check)


def _also(check: PendingCheck, figure: Measured) -> Outcome:
    """State a further figure that the check had to meet."""
    return _stated(
        "also_measured", check, figure.key, figure.estimate, own="classes" * (figure.key == check.key)
    )


def _held_back(figure: Measured) -> bool:
    """Say whether the missing cases alone put a figure on the wrong side of its limit."""
    return figure.clears(figure.estimate.value) and not figure.clears(figure.to_pass.value)


def _missing(check: PendingCheck, figure: Measured, status: str) -> Remarks:
    """Count the cases whose outcome is unknown, and give the figure with them as errors."""
    missing = missing_from(check, figure.key)
    if not missing.total:
        return
    numbers: dict[str, Any] = {
        **missing._asdict(),
        "referred_as": check.dataset.settings.refer_unscored or "",
    }
    if figure.at_worst is None:
        yield _remark("missing_referred" if figure.referred else "missing_left_out", check, **numbers)
        return
    would_pass = figure._replace(at_worst=None).passes()
    decisive = status == "inconclusive" and (would_pass or _held_back(figure))
    numbers |= {"value": figure.at_worst.value, "refer": check.dataset.classes[check.dataset.positive]}
    yield _remark("missing_as_errors", check, "serious" if decisive else "info", **numbers)


def _class_mix(check: PendingCheck, figure: Measured) -> Remarks:
    """Give the sample's class mix where the figure depends on it, or else its figure at that mix."""
    key, frame = figure.key, check.frame
    if key.option("mix") == "stated" or key.option("prevalence"):
        own = key.without("mix", "prevalence")
        if not (estimate := check.estimate(own)).missing:
            yield _stated("also_measured", check, own, estimate, own="mix")
    elif frame.labelled and not figure.estimate.missing and check.pool is None and depends_on_mix(frame, key):
        shares = frame.shared(_shares, key.slice)
        first = [frame.classes[frame.positive]] if frame.k == 2 else [key.class_] if key.class_ else shares
        yield _remark(
            "sample_mix", check, shares={name: shares[name] for name in list(first)[:_MOST_CLASSES]}
        )


def _shares(frame: Frame, levels: Pairs) -> dict[str, float]:
    """Give each class's share of a slice's labelled cases, the commonest first."""
    part = (frame.sliced(levels) if levels else frame).measured
    counts = np.bincount(
        part.labels[part.predictions.known], part.weights if part.labelled else None, frame.k
    )
    shares = counts / (counts.sum() or 1)
    return {frame.classes[c]: float(shares[c]) for c in np.argsort(-shares, kind="stable")}


def _beside(check: PendingCheck, figure: Measured) -> Remarks:
    """State what the figure may have been bought with, such as the share that the gate accepts at all."""
    own, catalogue = check.metric, check.dataset.catalogue
    name = own.beside or ("accept_rate" if own.moved_by == "gate" else "")
    if figure.key.option("vs"):
        yield from _both_sides(check, figure.key)
        return
    if not name or name not in catalogue or figure.key.option("sites"):
        return
    metric = catalogue[name]
    if figure.key.class_ and not metric.has_classes and not metric.needs_policy:
        return
    rows = tuple(option for option in figure.key.options if option[0] == "rows")
    if (rows and metric.rate is None) or not (figure.key.class_ or metric.has_overall):
        return
    key = Selector(name, figure.key.class_ if metric.has_classes else "", figure.key.slice, options=rows)
    if name == "accept_rate" and not key.class_ and check.on_accepted_cases:
        key = key._replace(options=(("rows", "all"),))
    key = at_mix(check.frame, key) if figure.key.option("mix") != "sample" else key
    if (estimate := check.estimate(key)).missing:
        return
    guess = estimate.value if own.better == "higher" else 1 - estimate.value
    vacuous = {"accept_rate": estimate.value < _HARDLY_ANY, "accuracy_no_skill": figure.clears(guess)}
    if vacuous.get(name) and figure.clears(figure.estimate.value):
        yield _stated("limit_says_little", check, key, estimate, "warning")
    else:
        yield _stated("also_measured", check, key, estimate, own="")


def _both_sides(check: PendingCheck, key: Selector) -> Remarks:
    """Give the two figures that a difference is between."""
    own, difference = check.estimate(key.without("vs")), check.estimate(key)
    if not difference.missing:
        readers = len(check.frame.baselines) if key.option("vs") == "baseline" else 0
        yield _remark("both_sides", check, own=own.value, other=own.value - difference.value, readers=readers)


def _left_out(check: PendingCheck, figure: Measured) -> Remarks:
    """Count the cases that the figure does not speak for."""
    key, basis = figure.key, basis_of(check, figure.key)
    if check.skipped:
        names = [{"class": each.class_, "slice": each.slice} for each in check.skipped]
        yield _remark("too_small_to_judge", check, skipped=names, least=check.requirement.min_n)
    if key.option("rows") in ("ood", "unlabelled"):
        return
    if basis.outside_left_out:
        yield _remark("outside_left_out", check, labels=basis.outside_left_out)
    if basis.unlabelled_left_out:
        stood_for = check.dataset.predictions.weights is not None and figure.obstacle is None
        yield _remark("unlabelled_left_out", check, rows=basis.unlabelled_left_out, stood_for=stood_for)
    if basis.absent and not (key.class_ or check.metric.over_classes or figure.obstacle):
        yield _remark("class_without_cases", check, classes=basis.absent)


def _on_all_rows(check: PendingCheck, figure: Measured) -> Remarks:
    """Give the figure with the cases outside the classes as errors, where the check leaves them out."""
    key = figure.key
    if check.metric.rate is None or check.keys != (key,) or key.options:
        return
    if not basis_of(check, key).outside_left_out:
        return
    everyone = check.estimate(key.given(rows="all"))
    if not everyone.missing and everyone.n != figure.estimate.n:
        misses = figure.clears(figure.estimate.value) and not figure.clears(everyone.value)
        yield _remark("with_outside_cases", check, "warning" if misses else "info", value=everyone.value)


def _which_model(check: PendingCheck, figure: Measured, other: Measured | None, tail: float) -> Remarks:
    """Say which model was judged, what the other would get if that differs, and what flatters it."""
    parts, status = model_parts(check.frame), figure.status(tail)
    if check.dataset.fitting and check.dataset.reference is None:
        yield _remark("judged_on_test_rows", check, rows=len(check.dataset))
    if figure.estimate.missing and (other is None or other.estimate.missing):
        return
    if other is None or other.status(tail) == status:
        yield _remark("model_judged", check, parts=parts)
    else:
        yield _remark(
            "other_model_differs",
            check,
            "warning" if status == "pass" else "info",
            parts=parts,
            other_parts=model_parts(check.dataset if check.stage == RAW else check.dataset.raw),
            value=other.estimate.value,
            status=other.status(tail),
        )
