"""How often the certified gate breaks its promise, and how much it accepts."""

from collections.abc import Iterator

import numpy as np

from reliaudit.data.predictions import Predictions
from reliaudit.policy import fit_policy
from reliaudit.settings import PolicySettings, validated
from reliaudit.splitting import FITTING
from simulations import Measured
from simulations.population import BUILT_INS
from simulations.worlds import SCENARIOS, World

_CASES = {
    "a good model, 300 patients": (World(skill=2.5), 300),
    "a good model, 1,000 patients": (World(skill=2.5), 1000),
    "a fair model, 1,000 patients": (World(), 1000),
    "a rare class, 1,000 patients": (SCENARIOS["rare"].world, 1000),
    "a poor model, 1,000 patients": (World(prevalence=(0.25,) * 4, skill=0.8), 1000),
    "a good model, 50 patients": (World(skill=2.5), 50),
}


def simulate(
    world: World,
    patients: int,
    repeats: int,
    seed: int = 0,
    population: int = 30_000,
    outside: float = 0.0,
    threshold: dict[str, float] | None = None,
    **gate: object,
) -> dict[str, float]:
    """Fit whole policies on ``patients`` a partition, and apply each to a population.

    ``accepted`` is the mean share that is accepted, and ``possible`` the most that the limit would allow if
    the truth were known. The share ``outside`` of the patients has a label outside the classes.
    """
    rng = np.random.default_rng(seed)
    settings = validated(PolicySettings, {"gate": {"name": "certified", **gate}, "threshold": threshold})

    def draw(count: int) -> Predictions:
        rows = world.draw(count, rng)
        if not outside:
            return rows
        return rows.replace(
            labels=np.where((rng.random(count) < outside)[rows.units], "other", rows.label_names)
        )

    # Groups' sizes have nothing to do with their outputs, so one row of each stands for all.
    everyone = draw(population)
    everyone = everyone.subset(np.unique(everyone.units, return_index=True)[1])
    outcomes = []
    for _ in range(repeats):
        policy = fit_policy({name: draw(patients) for name in FITTING}, settings, BUILT_INS)
        certified, decisions = policy.gate.component, policy.decide(everyone)
        errors = certified.errors(everyone.labels, decisions.predicted, everyone.classes)
        # Entry i: the error rate among the i + 1 safest.
        rates = errors[decisions.risk.argsort()].cumsum() / np.arange(1, population + 1)
        accepted = np.count_nonzero(decisions.risk <= certified.accept_)
        possible = np.flatnonzero(np.r_[True, rates <= certified.max_error])[-1]
        broken = accepted > 0 and rates[accepted - 1] > certified.max_error
        outcomes.append((broken, certified.valid_, accepted / population, possible / population))
    return dict(
        zip(("broken", "valid", "accepted", "possible"), np.mean(outcomes, axis=0).tolist(), strict=True)
    )


def results(scale: float = 1.0) -> Iterator[Measured]:
    """Run each case, and two in which the errors are not those of argmax among the classes."""
    repeats, good = max(round(300 * scale), 1), World(skill=2.5)
    runs = {name: simulate(world, patients, repeats) for name, (world, patients) in _CASES.items()}
    runs["3% outside the classes, 1,000 patients"] = simulate(good, 1000, repeats, outside=0.03)
    runs["a threshold of 0.02, 1,000 patients"] = simulate(good, 1000, repeats, threshold={"D": 0.02})
    for scenario, outcome in runs.items():
        for measure, value in outcome.items():
            yield Measured(scenario, "certified gate", measure, value, repeats)
