"""PASS, FAIL or INCONCLUSIVE for each claim."""

import bisect
import dataclasses
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from reliaudit import wording
from reliaudit.decision.claims import Claim
from reliaudit.decision.conclusions import Check, Status, finite
from reliaudit.decision.requirements import Requirement
from reliaudit.evaluation.catalogue import built_in_catalogue
from reliaudit.evaluation.frame import Frame
from reliaudit.evaluation.study import Study
from reliaudit.labels import UNLABELLED
from reliaudit.stats import Estimate
from reliaudit.stats.binomial import exact_bounds

LEVEL = 0.05
_MOST_GROUPS_ASKED = 1_000_000
_NO_LABELS = "nothing passes without labels"


class Measured(NamedTuple):
    """A requirement's figure. ``bar`` says why it cannot pass whatever its value, if it cannot."""

    requirement: Requirement
    estimate: Estimate
    bar: str = ""
    # How far classes without rows could move the figure.
    slack: float = 0.0
    pass_tail: float = LEVEL

    def clears(self, value: float) -> bool:
        return (
            value >= self.requirement.limit if self.requirement.at_least else value <= self.requirement.limit
        )

    def worst(self, tail: float | None = None) -> float:
        return self.estimate.bounds(tail or self.pass_tail)[0 if self.requirement.at_least else 1]

    def best(self, tail: float = LEVEL) -> float:
        low, high = self.estimate.bounds(tail)
        return high + self.slack if self.requirement.at_least else low - self.slack

    def passes(self) -> bool:
        return not self.bar and self.clears(self.worst())

    def fails(self, tail: float = LEVEL) -> bool:
        return not math.isnan(best := self.best(tail)) and not self.clears(best)


def measured(claim: Claim, part: Frame) -> Measured:
    """Measure a claim on its own rows, noting what rules out a PASS."""
    requirement, estimate = claim.requirement, claim.estimate(part)
    if len(part) and not part.labelled:
        return Measured(requirement, estimate, _NO_LABELS)
    if part.catalogue[requirement.metric].over_classes and len(part):
        classes = part.predictions.classes
        absent = np.flatnonzero(np.bincount(part.predictions.labels, minlength=len(classes)) == 0)
        if absent.size:
            names = wording.joined([classes[index] for index in absent], "or")
            bar = f"it is a mean over classes, and no row is labelled {names}"
            return Measured(requirement, estimate, bar, absent.size / len(classes))
    return Measured(requirement, estimate)


def judge(study: Study, claims: Sequence[Claim], tries: int = 1) -> tuple[Check, ...]:
    """Judge claims together.

    The verdict passes only if every claim does, so each PASS needs no correction. Any one FAIL fails it, so
    the FAILs share one error rate, by Holm's method. Where this is one of several ``tries`` at a PASS, the
    tries share its error rate.
    """
    figures: list[Measured] = []
    for previous, claim in zip([None, *claims], claims, strict=False):
        # The claims of `class=*` share their rows, and one estimate serves them all.
        if previous is None or _scope(previous) != _scope(claim):
            part = claim.part_of(claim.dataset.measured)
        figures.append(measured(claim, part)._replace(pass_tail=LEVEL / tries))
    tails = _holm_tails(figures)
    return tuple(_check(study, *parts) for parts in zip(claims, figures, tails, strict=True))


def growth_to_settle(figure: Measured, fail_tail: float = LEVEL) -> float:
    """Give how many times the groups would bring a bound to the limit, if the figure stayed where it is."""
    estimate, limit = figure.estimate, figure.requirement.limit
    hopeful = figure.clears(estimate.value)
    if estimate.value == limit:
        return math.inf
    if (size := estimate.effective_size) is None:
        bound = figure.worst() if hopeful else figure.best(fail_tail)
        return ((bound - estimate.value) / (limit - estimate.value)) ** 2

    def settled(rows: int) -> bool:
        larger = dataclasses.replace(estimate, bounds=exact_bounds(estimate.value, rows))
        return (
            figure._replace(estimate=larger).passes()
            if hopeful
            else figure._replace(estimate=larger).fails(fail_tail)
        )

    return (1 + bisect.bisect(range(1, 100 * _MOST_GROUPS_ASKED), False, key=settled)) / size


def _scope(claim: Claim) -> tuple[int, int, str]:
    return id(claim.dataset), id(claim.rows), claim.requirement.stage


def _holm_tails(figures: Sequence[Measured]) -> list[float]:
    """Give the tail at which each figure was last tested for a FAIL."""
    tails = [LEVEL] * len(figures)
    open_ = {index for index, figure in enumerate(figures) if not math.isnan(figure.best())}
    while open_:
        tail = LEVEL / len(open_)
        for index in open_:
            tails[index] = tail
        if not (failed := {index for index in open_ if figures[index].fails(tail)}):
            break
        open_ -= failed
    return tails


def _check(study: Study, claim: Claim, figure: Measured, tail: float) -> Check:
    requirement, estimate = claim.requirement, figure.estimate
    status: Status = "pass" if figure.passes() else "fail" if figure.fails(tail) else "inconclusive"
    low, high = (figure.worst(), figure.best(tail))[:: 1 if requirement.at_least else -1]
    more, reason = None, _reason(figure, status, tail)
    if status == "inconclusive" and not figure.bar and not math.isnan(low):
        groups = claim.dataset.measured.resampler.groups
        more = _rounded_up((growth_to_settle(figure, tail) - 1) * groups)
        outcome = "PASS" if figure.clears(estimate.value) else "FAIL"
        reason += (
            f" If it stays there, about {more:,} more labelled {_units(claim, more)} would give a {outcome}."
            if more
            else " It is so close to the limit that no practical number of labels would settle it."
        )
    elif (
        status == "inconclusive"
        and not claim.dataset.measured.labelled
        and (more := _as_on_source(study, claim))
    ):
        reason += (
            f" If it is as on the source, about {more:,} labelled {_units(claim, more)} would settle it."
        )
    if claim.dataset.measured.labelled and (
        unlabelled := int((claim.dataset.predictions.labels == UNLABELLED).sum())
    ):
        reason += f" This leaves out {wording.counted(unlabelled, 'unlabelled row')}."
    return Check(
        requirement=claim.text,
        dataset=claim.dataset.name,
        status=status,
        limit=requirement.limit,
        value=finite(estimate.value),
        low=finite(low),
        high=finite(high),
        n=estimate.n,
        groups=estimate.groups,
        more_groups=more,
        reason=reason,
        metric=requirement.metric,
    )


def _reason(figure: Measured, status: Status, tail: float) -> str:
    estimate, requirement = figure.estimate, figure.requirement
    if estimate.missing and figure.bar == _NO_LABELS:
        return f"There are no labels to measure it on, and {_NO_LABELS}."
    if estimate.missing:
        return f"It cannot be measured: {estimate.note}."
    value, worst, best = (
        wording.figure(number, built_in_catalogue().describe(requirement.metric).unit)
        for number in (estimate.value, figure.worst(), figure.best(tail))
    )
    seen = f"It is {value} on {wording.size(estimate)}"
    if status == "pass":
        return f"{seen}, and at {'least' if requirement.at_least else 'most'} {worst} with 95% confidence."
    if status == "fail":
        return f"{seen}, and at {'most' if requirement.at_least else 'least'} {best} with 95% confidence."
    if figure.bar:
        return f"{seen}, but {figure.bar}."
    if math.isnan(figure.worst()):
        return f"{seen}, but has no bounds: {estimate.note}."
    low, high = (worst, best) if requirement.at_least else (best, worst)
    return f"{seen}, but the data are too few to tell: it could lie anywhere from {low} to {high}."


def _as_on_source(study: Study, claim: Claim) -> int | None:
    """Plan the labelling of a target that has none, from the source's figure."""
    if claim.rows is not None:
        return None
    figure = measured(claim, claim.part_of(study.source.measured))
    if figure.bar or math.isnan(figure.worst()):
        return None
    return _rounded_up(growth_to_settle(figure) * study.source.measured.resampler.groups)


def _units(claim: Claim, count: int) -> str:
    noun = "case" if claim.dataset.predictions.groups is None else "group"
    return noun if count == 1 else f"{noun}s"


def _rounded_up(groups: float) -> int | None:
    """Round up to two digits, which is all that such a forecast is worth."""
    if not groups <= _MOST_GROUPS_ASKED:
        return None
    whole = max(math.ceil(groups - 1e-9), 1)
    step: int = 10 ** max(len(str(whole)) - 2, 0)
    return math.ceil(whole / step) * step
