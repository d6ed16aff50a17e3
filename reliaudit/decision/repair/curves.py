"""Scoring each step on held-out groups, over repeated draws of the groups to label."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from reliaudit.arrays import Array
from reliaudit.cases import Progress
from reliaudit.decision.claims import Claim
from reliaudit.decision.conclusions import RepairPoint, finite
from reliaudit.decision.repair.ladder import Ladder
from reliaudit.decision.repair.steps import Step
from reliaudit.evaluation.catalogue import built_in_catalogue
from reliaudit.evaluation.frame import Frame
from reliaudit.stats import Estimate

Key = tuple[str, str]
"""A metric, and a class or ""."""

_OVERALL = (
    "accuracy",
    "balanced_accuracy",
    "ece",
    "coverage",
    "set_size",
    "accept_rate",
    "accepted_accuracy",
)
_BY_CLASS = ("coverage", "sensitivity")
_MOST_CLASSES = 20
_DRAWS, _FEWEST_DRAWS = 30, 5
# The draws' margins are averaged, so each needs few resamples.
_RESAMPLES = 100
_MOST_ROWS, _MOST_CELLS, _FEWEST_GROUPS = 20_000, 2_000_000, 500
_CELLS_IN_ALL_DRAWS = 8_000_000


@dataclass(frozen=True)
class Score:
    """One step over all draws.

    Attributes
    ----------
    figures : dict of `Key` to Estimate
        The mean, with an interval that holds both which groups were labelled and the held-out sampling error.
    values : dict of `Key` to array of shape (draws,)
    """

    figures: dict[Key, Estimate]
    values: dict[Key, Array]

    def meets(self, claims: Sequence[Claim]) -> bool:
        """Tell whether the mean figures lie inside the claims' limits."""
        return all(_inside(self.figures[key_of(claim)].value, claim) for claim in claims)

    def share_meeting(self, claims: Sequence[Claim]) -> float:
        """Give the share of draws in which all figures do."""
        inside = np.array([_inside(self.values[key_of(claim)], claim) for claim in claims])
        return float(inside.all(axis=0).mean())


def default_draws(ladder: Ladder) -> int:
    """Draw less often where each draw is much work."""
    scored_share = min(_groups_scored(ladder) / ladder.groups, 1)
    cells = int(scored_share * ladder.rows.scores.size) + 2 * ladder.study.fitting["conformal"].scores.size
    return max(min(_CELLS_IN_ALL_DRAWS // cells, _DRAWS), _FEWEST_DRAWS)


def usual_keys(classes: Sequence[str]) -> list[Key]:
    """List the figures that are scored whatever is required."""
    by_class = [(metric, class_) for metric in _BY_CLASS for class_ in classes]
    return [*((metric, "") for metric in _OVERALL), *(by_class if len(classes) <= _MOST_CLASSES else ())]


def scored(
    ladder: Ladder, steps: Sequence[Step], keys: Sequence[Key], draws: int, progress: Progress
) -> dict[Step, Score]:
    """Score every step on ``keys`` and the claims. One that needs no labels is scored once, on all groups."""
    task, scores = f"Repairing {ladder.target.name}", {}
    for done, step in enumerate(steps):
        progress(task, done, len(steps))
        figures = []
        for draw in range(draws if step.labels else 1):
            places = ladder.drawn(draw)
            unseen = (places >= step.labels) & (places < step.labels + _groups_scored(ladder))
            held_out = np.flatnonzero(unseen) if step.labels else np.arange(len(places))
            sample = ladder.sample(ladder.fit(step, places), held_out, _RESAMPLES if step.labels else None)
            figures.append(dict(_figures(sample, keys, ladder.claims, held_out)))
        means = {key: _over_draws([each[key] for each in figures], key[0]) for key in figures[0]}
        scores[step] = Score(means, {key: np.array([each[key].value for each in figures]) for key in means})
    progress(task, len(steps), len(steps))
    return scores


def points_of(scores: dict[Step, Score], claims: Sequence[Claim]) -> tuple[RepairPoint, ...]:
    """Lay the scores out as plain data, leaving out what no step could measure."""
    required = set(map(key_of, claims))
    measurable = {
        key for score in scores.values() for key, figure in score.figures.items() if not figure.missing
    }
    return tuple(
        RepairPoint(
            fix=step.fix,
            labels=step.labels,
            metric=metric,
            class_=class_,
            value=finite(figure.value),
            low=finite(figure.low),
            high=finite(figure.high),
            n=figure.n,
            required=(metric, class_) in required,
        )
        for step in sorted(scores, key=lambda step: (step.rung, step.labels))
        for (metric, class_), figure in scores[step].figures.items()
        if (metric, class_) in measurable
    )


def key_of(claim: Claim) -> Key:
    """Name a claim's figure. A slice or the raw stage becomes the metric's qualifier."""
    requirement = claim.requirement
    if claim.rows is not None or requirement.stage != claim.dataset.measured.stage:
        return requirement.metric + claim.subject[claim.subject.index("[") :].rstrip(), ""
    return requirement.metric, "" if claim.class_ is None else claim.dataset.predictions.classes[claim.class_]


def _groups_scored(ladder: Ladder) -> int:
    """Limit the held-out groups in one draw, where there are very many."""
    share = min(_MOST_ROWS / len(ladder.rows), _MOST_CELLS / ladder.rows.scores.size)
    return max(int(share * ladder.groups), _FEWEST_GROUPS)


def _figures(
    sample: Frame, keys: Sequence[Key], claims: Sequence[Claim], positions: Array
) -> Iterator[tuple[Key, Estimate]]:
    def bare(estimate: Estimate) -> Estimate:
        return Estimate(estimate.value, estimate.low, estimate.high, estimate.n, bounds=estimate.bounds)

    for metric, class_ in keys:
        if class_:
            yield (
                (metric, class_),
                bare(sample.estimate_by_class(metric)[sample.predictions.classes.index(class_)]),
            )
        else:
            yield (metric, ""), bare(sample.estimate(metric))
    parts: dict[tuple[int, str], Frame] = {}
    for claim in claims:
        if (scope := (id(claim.rows), claim.requirement.stage)) not in parts:
            parts[scope] = claim.part_of(sample, positions)
        yield key_of(claim), bare(claim.estimate(parts[scope]))


def _inside(values: Array | float, claim: Claim) -> Array | bool:
    limit = claim.requirement.limit
    return values >= limit if claim.requirement.at_least else values <= limit


def _over_draws(estimates: Sequence[Estimate], metric: str) -> Estimate:
    """Average the draws, and add their spread to the sampling margins in quadrature."""
    found = [estimate for estimate in estimates if not estimate.missing]
    if len(estimates) == 1:
        return estimates[0]
    if 2 * len(found) < len(estimates):
        return Estimate()
    values, lows, highs, rows = np.array([(each.value, each.low, each.high, each.n) for each in found]).T
    mean = float(values.mean())
    spread = float(stdtrit(len(values) - 1, 0.975) * values.std(ddof=1))
    low, high = mean - math.hypot(mean - lows.mean(), spread), mean + math.hypot(highs.mean() - mean, spread)
    least, most = built_in_catalogue().describe(metric.partition("[")[0]).limits
    low, high = max(low, least), min(high, most)
    return Estimate(mean, low, high, round(rows.mean()))
