"""The cases that the figures leave out: those outside the classes, and those without a label.

What the outputs say without labels may warn, and never passes a model.
"""

from typing import Any

import numpy as np

from reliaudit.analyses.label_free import MATERIAL_DISTANCE, LabelFree, figures_without_labels
from reliaudit.data.labels import UNLABELLED
from reliaudit.diagnostics.context import (
    MATERIAL,
    SERIOUS,
    Answers,
    FindingContext,
    asked_if,
    deployed,
    has_outside_rows,
    has_policy,
    has_source,
    labelled,
)
from reliaudit.evaluation.frame import Frame
from reliaudit.outcomes import Outcome
from reliaudit.requirements import biased_labels, suspect_labels
from reliaudit.selector import Selector

_MOST_CLASSES_NAMED, _MOST_LABELS_NAMED = 10, 3


@asked_if(labelled, lambda context: bool((context.dataset.labels == UNLABELLED).any()))
def not_at_random(context: FindingContext) -> Answers:
    yield from filter(None, [biased_labels(context.dataset, context.tail)])


@asked_if(has_outside_rows)
def misnamed(context: FindingContext) -> Answers:
    yield from suspect_labels(context.dataset)[:1]


@asked_if(deployed, labelled, has_outside_rows)
def outside_classes(context: FindingContext) -> Answers:
    """This describes the file, and tests nothing."""
    dataset, rows = context.dataset, context.dataset.predictions
    share = dataset.estimate(key := Selector("ood_base_rate"))
    if share.value < MATERIAL:
        return
    numbers = {"figure": share, "rows": rows.outside.sum(), "weighted": rows.weights is not None}
    if dataset.has_answers:
        counts = rows.outside_labels
        commonest = sorted(counts, key=lambda label: -counts[label])[:_MOST_LABELS_NAMED]
        numbers["answers"] = {label: _answers_to(dataset, label) for label in commonest}
        numbers["accuracy"] = [dataset.estimate(each).value for each in ("accuracy", "accuracy[rows=all]")]
    if has_policy(context):
        numbers["accepted"] = [
            (dataset.accepted & among).sum() for among in (rows.outside, rows.labels != UNLABELLED)
        ]
    yield context.outcome("serious" if share.value >= 2 * SERIOUS else "warning", key, **numbers)


def _answers_to(dataset: Frame, label: str) -> dict[str, int]:
    counts = np.bincount(dataset.predicted[dataset.predictions.label_names == label])
    return {dataset.classes[c]: counts[c] for c in np.argsort(-counts, kind="stable") if counts[c]}


def outputs_shifted(context: FindingContext) -> bool:
    """Say whether the outputs surely differ from the source's."""
    figures = figures_without_labels(context.dataset)
    if figures is None or isinstance(figures.shift, str):
        return False
    return figures.shift.p_value < context.tail


@asked_if(has_source)
def shifted_outputs(context: FindingContext) -> Answers:
    figures = figures_without_labels(context.dataset)
    if figures is None or isinstance(test := figures.shift, str):
        return
    if test.p_value >= context.tail or test.distance < MATERIAL_DISTANCE:
        return
    if _lacks_labels(context) or not context.source.labelled:
        about = Selector("shift_distance")
        yield context.outcome("warning", about, **test._asdict(), **_basis(context, figures))


@asked_if(has_source)
def estimates(context: FindingContext) -> Answers:
    if (figures := figures_without_labels(context.dataset)) is None:
        return
    test, fails = figures.label_shift, figures.assumption_fails(context.tail)
    if fails:
        yield context.difference("assumption_fails", -1, Selector())
    if not _lacks_labels(context):
        return
    if fails and not isinstance(test, str):
        about = Selector("label_shift_distance")
        yield context.outcome("warning", about, **test._asdict(), **_basis(context, figures))
    guesses = {method: value for method, value in figures.accuracy.items() if not isinstance(value, str)}
    if guesses and context.source.labelled:
        yield _estimated(context, figures, guesses, with_mix=not fails)


def _estimated(
    context: FindingContext, figures: LabelFree, guesses: dict[str, float], *, with_mix: bool
) -> Outcome:
    source, mix = context.source, figures.frequencies["em"]
    named = with_mix and not isinstance(mix, str) and len(mix) <= _MOST_CLASSES_NAMED
    return context.outcome(
        "info",
        Selector("accuracy_estimate"),
        "no_labels",
        estimates=guesses,
        before=source.resampler.rate(source.top_right),
        mix=dict(zip(source.classes, mix, strict=True)) if named else {},
        some_labels=context.dataset.labelled,
        ignores_rule=figures.ignores_rule,
        tested=not isinstance(figures.label_shift, str),
        **_basis(context, figures),
    )


def _basis(context: FindingContext, figures: LabelFree) -> dict[str, Any]:
    return {"source": context.source.name, "rows": figures.rows}


def _lacks_labels(context: FindingContext) -> bool:
    """Say whether most rows are unlabelled, with no weights by which the others stand for them."""
    rows = context.dataset.predictions
    weighted = rows.weights is not None and context.dataset.labelled
    return not weighted and bool(np.count_nonzero(rows.labels == UNLABELLED) > np.count_nonzero(rows.known))
