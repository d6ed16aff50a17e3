"""How often a repair's PASS is false, and how often a true one is found.

The truth is the recommended policy's own figure on a population of 20,000 new patients.
"""

import dataclasses
import functools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from reliaudit.cases import silent
from reliaudit.decision import parse_requirements
from reliaudit.decision.claims import claims_of
from reliaudit.decision.conclusions import overall
from reliaudit.decision.label_free import Reference
from reliaudit.decision.repair import RepairSettings, required
from reliaudit.decision.repair.advice import SAVED_DRAW, Scores
from reliaudit.decision.repair.curves import key_of, scored
from reliaudit.decision.repair.ladder import Ladder
from reliaudit.decision.repair.steps import NONE, Step, steps_for, worth_trying
from reliaudit.evaluation.frame import Frame
from reliaudit.evaluation.study import Study
from reliaudit.plugins import Registry
from reliaudit.policy import Policy
from reliaudit.predictions import Predictions
from reliaudit.workflows.auditing import prepare
from simulations.worlds import World

REPEATS = 300
_DRAWS = 5
_RANGE_CHECKED_AT = 300
SOURCE = World(prevalence=(0.05, 0.15, 0.3, 0.5), rows=2)


class Site(NamedTuple):
    """A world, seen through a device that adds ``bias`` to the logits."""

    world: World
    bias: tuple[float, ...] = (0, 0, 0, 0)

    def draw(self, patients: int, rng: np.random.Generator, *, attributes: bool = False) -> Predictions:
        rows = self.world.draw(patients, rng, attributes=attributes)
        return rows.replace(logits=rows.logits + self.bias)

    def best_accuracy(self, rows: Predictions) -> float:
        """Measure the Bayes rule, which temperature plus bias reaches with unlimited labels."""
        world = self.world
        trained_on = np.log(world.trained_on or world.prevalence)
        evidence = ((rows.logits - self.bias) / world.sharpness - trained_on) / world.skill
        posterior = (world.skill - world.skill_lost) * evidence + np.log(world.prevalence)
        return float(np.mean(posterior.argmax(axis=1) == rows.labels))


NEW_MIX = Site(dataclasses.replace(SOURCE, prevalence=(0.5, 0.3, 0.15, 0.05), trained_on=SOURCE.prevalence))
NEW_DEVICE = Site(dataclasses.replace(NEW_MIX.world, skill_lost=0.6), bias=(-3, 0, 3, 0))


class Case(NamedTuple):
    """A target, and limits on one metric. Those on accuracy count from the best that a repair can reach."""

    target: Site
    patients: int
    metric: str
    limits: tuple[float, ...]
    repeats: float = 1.0


CASES = {
    "new device": Case(NEW_DEVICE, 600, "accuracy", (0.08, 0.0, -0.02, -0.05, -0.08)),
    "new device, 80 patients": Case(NEW_DEVICE, 80, "accuracy", (0.0, -0.08)),
    "new class mix": Case(NEW_MIX, 600, "accuracy", (0.0, -0.05)),
    "no shift": Case(Site(SOURCE), 600, "accuracy", (0.0,)),
    "new device, sets": Case(NEW_DEVICE, 600, "coverage[class=A]", (0.85,), repeats=0.5),
    "new device, gate": Case(NEW_DEVICE, 600, "accepted_accuracy", (0.8,), repeats=0.5),
}


def table(repeats: int = REPEATS, seed: int = 0, cases: Sequence[str] = tuple(CASES)) -> pd.DataFrame:
    """Give, for each case and limit, the share of repeats with each outcome."""
    outcomes = pd.DataFrame([row for name in cases for row in _outcomes(name, repeats, seed)])
    by_limit = outcomes.groupby(["case", "requirement"], sort=False)
    return by_limit.mean().assign(repeats=by_limit.size()).reset_index()


def _outcomes(name: str, repeats: int, seed: int) -> Iterator[dict[str, object]]:
    case, registry = CASES[name], Registry(installed=False)
    rng = np.random.default_rng([seed, list(CASES).index(name)])
    population = case.target.draw(20_000, rng)
    best = case.target.best_accuracy(population) if case.metric == "accuracy" else 0.0
    for repeat in range(round(repeats * case.repeats)):
        study, _ = prepare(
            SOURCE.draw(600, rng),
            {"target": case.target.draw(case.patients, rng)},
            analysis={"resamples": 100},  # rates take exact bounds, so these decide nothing
            seed=repeat,
            registry=registry,
        )
        ladders = _ladders(study, [f"{case.metric}>={best + limit:.4f}" for limit in case.limits])
        steps = steps_for("logits", case.patients, RepairSettings().budgets)
        scores = scored(ladders[0], [NONE, *worth_trying(steps, ladders[0].claims)], (), _DRAWS, silent)
        truth = _Truth(ladders[0], population)
        for limit, ladder in zip(case.limits, ladders, strict=True):
            requirement = f"{case.metric} >= {f'best {limit:+.2f}' if best else limit}"
            yield {"case": name, "requirement": requirement, **_judged(ladder, scores, truth)}


def _ladders(study: Study, texts: list[str]) -> list[Ladder]:
    reference = Reference(study)
    return [
        Ladder(study, study.targets[0], claims_of(study, parse_requirements([text])), reference)
        for text in texts
    ]


class _Truth:
    """Each step's saved fit, and its figure on the population."""

    def __init__(self, ladder: Ladder, population: Predictions) -> None:
        self._ladder, self._population = ladder, population
        self.policy, self.figure = functools.cache(self._policy), functools.cache(self._figure)

    def _policy(self, step: Step) -> Policy:
        return self._ladder.fit(step, self._ladder.drawn(SAVED_DRAW))

    def _figure(self, step: Step) -> float:
        sample = Frame(self._population, self.policy(step).decide(self._population), resamples=2)
        return self._ladder.claims[0].estimate(sample).value


def _judged(ladder: Ladder, scores: Scores, truth: _Truth) -> dict[str, bool]:
    advice, limit = required.advise(ladder, scores), ladder.claims[0].requirement.limit
    places = ladder.drawn(SAVED_DRAW)
    # What a plain 5% test of every step in turn would have recommended.
    uncorrected = (
        step
        for step in scores
        if overall(ladder.judged(truth.policy(step), np.flatnonzero(places >= step.labels))) == "pass"
    )
    plain = next(uncorrected, None)
    step = next(step for step in reversed(list(scores)) if step.labels <= _RANGE_CHECKED_AT)
    figure = scores[step].figures[key_of(ladder.claims[0])]
    return {
        "pass": advice.status == "pass",
        "retrain": advice.status == "fail",
        "too few": advice.status == "inconclusive",
        "false pass": advice.status == "pass"
        and advice.step is not None
        and truth.figure(advice.step) < limit,
        "false pass, uncorrected": plain is not None and truth.figure(plain) < limit,
        "range holds": figure.low <= truth.figure(step) <= figure.high,
    }
