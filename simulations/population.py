"""A large population under a fixed policy. Its own figures are the exact truth for samples drawn from it."""

from functools import cached_property

import numpy as np

from reliaudit.analyses import Sample
from reliaudit.arrays import Array
from reliaudit.plugins import Registry
from reliaudit.policy import fit_policy
from reliaudit.settings import PolicySettings, validated
from reliaudit.splitting import FITTING
from simulations.worlds import World


class Population:
    """``patients`` of a world, under a policy that leaves the classifier's miscalibration in place."""

    def __init__(self, world: World, patients: int, rng: np.random.Generator) -> None:
        settings = validated(PolicySettings, {"calibrator": "none"})
        policy = fit_policy({name: world.draw(1000, rng) for name in FITTING}, settings, Registry(installed=False))
        rows = world.draw(patients, rng)
        self.everyone = Sample(rows, policy.decide(rows), resamples=2)
        self._rng = rng

    @cached_property
    def _rows_of_patients(self) -> list[Array]:
        units = self.everyone.predictions.units
        return np.split(np.argsort(units), np.bincount(units).cumsum()[:-1])

    def sample(self, patients: int) -> Sample:
        """Draw patients with replacement, each with all their rows."""
        drawn = [self._rows_of_patients[i] for i in self._rng.integers(len(self._rows_of_patients), size=patients)]
        part = self.everyone.subset(np.concatenate(drawn))
        part.predictions.units = np.repeat(np.arange(patients), [len(rows) for rows in drawn])
        return Sample(part.predictions, part.decisions, seed=int(self._rng.integers(2**31)))
