"""How often a repair's PASS is false, and how often a true one is found.

The truth is the recommended policy's own figure on a population of 40,000 new patients.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from reliaudit.analyses import Sample, Study
from reliaudit.auditing import prepare
from reliaudit.cases import silent
from reliaudit.decision import parse_requirements
from reliaudit.decision.claims import claims_of
from reliaudit.decision.conclusions import overall
from reliaudit.decision.label_free import Reference
from reliaudit.decision.repair import RepairSettings, required
from reliaudit.decision.repair.advice import SAVED_DRAW, Scores
from reliaudit.decision.repair.curves import scored
from reliaudit.decision.repair.ladder import Ladder
from reliaudit.decision.repair.steps import NONE, Step, steps_for, worth_trying
from reliaudit.plugins import Registry
from reliaudit.policy import Policy
from reliaudit.predictions import Predictions
from simulations.worlds import World

REPEATS = 400
_DRAWS = 5
_SOURCE = World(prevalence=(0.05, 0.15, 0.3, 0.5), rows=2)
# Another class mix, with a rare class, and a device that takes away a third of the evidence.
_SHIFTED = World(prevalence=(0.5, 0.3, 0.15, 0.05), rows=2, skill_lost=0.6, trained_on=_SOURCE.prevalence)


class Case(NamedTuple):
    """A target, and requirements on one metric. ``{best}`` limits are offsets from the best accuracy there is."""

    target: World
    patients: int
    metric: str
    limits: tuple[float, ...]
    repeats: float = 1.0


CASES = {
    "shift": Case(_SHIFTED, 600, "accuracy", (0.08, 0.0, -0.01, -0.05, -0.08)),
    "shift, few labels": Case(_SHIFTED, 80, "accuracy", (0.0, -0.08)),
    "no shift": Case(_SOURCE, 600, "accuracy", (0.0,)),
    "shift, coverage": Case(_SHIFTED, 600, "coverage[class=A]", (0.85,), repeats=0.5),
    "shift, gate": Case(_SHIFTED, 600, "accepted_accuracy", (0.8,), repeats=0.5),
}


def table(repeats: int = REPEATS, seed: int = 0, cases: Sequence[str] = tuple(CASES)) -> pd.DataFrame:
    """Give, for each case and limit, the share of repeats with each outcome."""
    outcomes = pd.DataFrame([row for name in cases for row in _outcomes(name, repeats, seed)])
    by_limit = outcomes.groupby(["case", "requirement"], sort=False)
    return by_limit.mean().assign(repeats=by_limit.size()).reset_index()


def _outcomes(name: str, repeats: int, seed: int) -> Iterator[dict[str, object]]:
    case, registry = CASES[name], Registry(installed=False)
    rng = np.random.default_rng([seed, list(CASES).index(name)])
    population = case.target.draw(40_000, rng)
    best = _best_accuracy(case.target, population) if case.metric == "accuracy" else 0.0
    for repeat in range(round(repeats * case.repeats)):
        study, _ = prepare(
            _SOURCE.draw(800, rng),
            {"target": case.target.draw(case.patients, rng)},
            analysis={"resamples": 100},  # rates take exact bounds, so these decide nothing
            seed=repeat,
            registry=registry,
        )
        ladders = _ladders(study, [f"{case.metric}>={best + limit:.4f}" for limit in case.limits])
        steps = steps_for("logits", case.patients, RepairSettings().budgets)
        scores = scored(ladders[0], [NONE, *worth_trying(steps, ladders[0].claims)], _DRAWS, silent)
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


class _Truth(dict[Step, float]):
    """Each step's saved fit, measured on the population when first asked for."""

    def __init__(self, ladder: Ladder, population: Predictions) -> None:
        self.ladder, self.population = ladder, population

    def __missing__(self, step: Step) -> float:
        policy: Policy = self.ladder.fit(step, self.ladder.drawn(SAVED_DRAW))
        sample = Sample(self.population, policy.decide(self.population), resamples=2)
        self[step] = self.ladder.claims[0].estimate(sample).value
        return self[step]


def _judged(ladder: Ladder, scores: Scores, truth: _Truth) -> dict[str, bool]:
    advice, limit = required.advise(ladder, scores), ladder.claims[0].requirement.limit
    places = ladder.drawn(SAVED_DRAW)
    # What a plain 5% test of every step in turn would have recommended.
    uncorrected = (
        step
        for step in scores
        if overall(ladder.judged(ladder.fit(step, places), np.flatnonzero(places >= step.labels))) == "pass"
    )
    plain = next(uncorrected, None)
    return {
        "pass": advice.status == "pass",
        "retrain": advice.status == "fail",
        "too few": advice.status == "inconclusive",
        "false pass": advice.status == "pass" and advice.step is not None and truth[advice.step] < limit,
        "false pass, uncorrected": plain is not None and truth[plain] < limit,
    }


def _best_accuracy(world: World, population: Predictions) -> float:
    """Measure the Bayes rule, which temperature plus bias reaches with unlimited labels."""
    evidence = (
        population.logits / world.sharpness - np.log(world.trained_on or world.prevalence)
    ) / world.skill
    posterior = (world.skill - world.skill_lost) * evidence + np.log(world.prevalence)
    return float(np.mean(posterior.argmax(axis=1) == population.labels))
