"""How often the certified gate breaks its promise, and how much it accepts."""

import numpy as np

from reliaudit.policy import fit_policy
from reliaudit.settings import PolicySettings, validated
from reliaudit.splitting import FITTING
from simulations.population import BUILT_INS
from simulations.worlds import World


def simulate(
    world: World, patients: int, repeats: int, seed: int = 0, population: int = 30_000, **gate: object
) -> dict[str, float]:
    """Fit whole policies on ``patients`` a partition, and apply each to a population.

    ``accepted`` is the mean share that is accepted, and ``possible`` the most that the limit would allow if
    the truth were known.
    """
    rng = np.random.default_rng(seed)
    settings = validated(PolicySettings, {"gate": {"name": "certified", **gate}})
    # Groups' sizes have nothing to do with their outputs, so one row of each stands for all.
    everyone = world.draw(population, rng)
    everyone = everyone.subset(np.unique(everyone.units, return_index=True)[1])
    outcomes = []
    for _ in range(repeats):
        policy = fit_policy({name: world.draw(patients, rng) for name in FITTING}, settings, BUILT_INS)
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
