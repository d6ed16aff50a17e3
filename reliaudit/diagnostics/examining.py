"""Asking every registered question of every dataset, under one error budget, and reading any silence."""

import dataclasses
from collections.abc import Callable, Iterable, Iterator, Sequence, Set

import numpy as np

from reliaudit.data.labels import UNLABELLED
from reliaudit.diagnostics.context import (
    Answers,
    FindingContext,
    by_accuracy,
    compared,
    deployed,
    has_costs,
    has_source,
)
from reliaudit.diagnostics.differences import DIFFERENCES
from reliaudit.errors import InputError, NotAvailable
from reliaudit.evaluation.frame import Frame
from reliaudit.evaluation.study import Study
from reliaudit.outcomes import Check, Finding, Outcome
from reliaudit.requirements import biased_labels, obstacles
from reliaudit.selector import Selector

ERROR_BUDGET = 0.05
"""The chance of any false finding or difference. Each question asked of each dataset has a share."""

_SEVERITIES = ("serious", "warning", "info")
# These say how far the others can be believed, so each comes first among those of its severity.
_CAVEATS = ("labels_not_random", "misnamed_labels", "too_few")
_ACCURACY, _COST = Selector("accuracy"), Selector("expected_cost")
# An accuracy, or a change in it, that is not known to within this is not known.
_WIDEST_MARGIN = 0.10
_FEWEST_CLASS_GROUPS = 10

_Question = Callable[[FindingContext], Iterable[Finding | Outcome] | None]


def examine(
    study: Study, checks: Sequence[Check] = (), budget: float = ERROR_BUDGET
) -> tuple[list[Finding], list[Outcome]]:
    """Ask each question of each dataset, the least accurate target first.

    Returns
    -------
    findings : list of Finding
        The worst first. Only those of plugins have a text yet.
    differences : list of Outcome
        What the report's sections may call higher or lower.
    """
    datasets = [*sorted(study.targets, key=_accuracy), *([] if study.source is None else [study.source])]
    contexts = [
        FindingContext(
            study=study,
            dataset=dataset,
            kind="no_change",
            checks=tuple(check for check in checks if check.dataset == dataset.name),
            named=frozenset(check.class_ for check in checks),
        )
        for dataset in datasets
    ]
    asked = [dict(_questions(context)) for context in contexts]
    share = budget / max(sum(_shares(ask) for questions in asked for ask in questions.values()), 1)
    findings: list[Finding] = []
    differences: list[Outcome] = []
    for context, questions in zip(contexts, asked, strict=True):
        found: list[Finding] = []
        for name, ask in questions.items():
            for answer in _answers(ask, dataclasses.replace(context, kind=name, tail=share * _shares(ask))):
                if isinstance(answer, Finding):
                    found.append(answer)
                elif answer.code not in DIFFERENCES:
                    found.append(Finding.of(answer))
                elif answer not in differences and _may_stand_alone(answer, context.dataset):
                    differences.append(answer)
        findings += found
        if deployed(context):
            findings += map(Finding.of, _nothing_found(context, {each.kind for each in found}))
    return worst_first(findings), differences


def worst_first(findings: Iterable[Finding]) -> list[Finding]:
    def rank(each: Finding) -> tuple[int, bool, bool]:
        against_a_pass = each.kind == "worst_slice" and "limit" in each.numbers
        return _SEVERITIES.index(each.severity), each.kind not in _CAVEATS, not against_a_pass

    return sorted(findings, key=rank)


def _questions(context: FindingContext) -> Iterator[tuple[str, _Question]]:
    registry = context.study.registry
    for name in registry.names("finding"):
        ask = registry.entry("finding", name).load()
        if all(applies(context) for applies in getattr(ask, "conditions", ())):
            yield name, ask


def _shares(ask: _Question) -> int:
    return getattr(ask, "shares", 1)


def _answers(ask: _Question, context: FindingContext) -> Iterator[Finding | Outcome]:
    try:
        with context.study.registry.entry("finding", context.kind).blamed():
            answers = list(ask(context) or ())
        for answer in answers:
            if getattr(answer, "severity", None) not in _SEVERITIES:
                raise InputError(
                    f"The finding {context.kind!r} must yield context.finding(severity, text), with a "
                    f"severity of serious, warning or info; got {answer!r:.80}."
                )
            yield answer
    except NotAvailable:
        return  # the dataset lacks what the question needs, such as labels or a policy


def _may_stand_alone(difference: Outcome, dataset: Frame) -> bool:
    """A finding has the caveat on picked labels beside it, but a section's "better" would have none."""
    picked = any(biased_labels(frame) for frame in (dataset, dataset.reference) if frame is not None)
    return not picked or difference.code == "assumption_fails"


def _accuracy(target: Frame) -> float:
    accuracy = target.estimate("accuracy")
    return 1.0 if accuracy.missing else accuracy.value


def _nothing_found(context: FindingContext, found: Set[str]) -> Answers:
    """Say what can be made of the silence on a dataset, given the codes that were ``found`` there."""
    frame = context.measured
    if not frame.labelled:
        if "no_labels" not in found:
            yield _without_labels(context)
        return
    numbers = {"after": frame.estimate(_ACCURACY)}
    if numbers["after"].missing:
        return
    if compared(context):
        numbers = context.both(_ACCURACY) | {"drop": frame.estimate("accuracy_drop")}
    question = numbers.get("drop", numbers["after"])
    if (question.high - question.low) / 2 > _WIDEST_MARGIN:
        yield context.outcome("info", _ACCURACY, "too_few", dropped="accuracy_drop" in found, **numbers)
        return
    if thin := [frame.classes[c] for c in np.flatnonzero(frame.class_groups < _FEWEST_CLASS_GROUPS)]:
        yield context.outcome("info", Selector(), "too_few", classes=thin, fewest=_FEWEST_CLASS_GROUPS)
    if obstacles(context.dataset) or not by_accuracy(context):
        return  # silence on such labels is no comfort, nor is an accuracy that says little
    if compared(context) and has_costs(context):
        if "cost_rise" not in found:
            drop = frame.estimate("expected_cost_drop")
            yield context.outcome("info", _COST, "no_change", **context.both(_COST), largest_rise=-drop.low)
    elif "accuracy_drop" not in found if compared(context) else not found:
        yield context.outcome("info", _ACCURACY, "no_change", **numbers)


def _without_labels(context: FindingContext) -> Outcome:
    rows = context.dataset.predictions
    if (rows.labels == UNLABELLED).any():
        return context.outcome("info", Selector(), "no_labels", has_source=has_source(context))
    return context.outcome("info", Selector(), "no_labels", outside=list(rows.outside_labels))
