"""A large population under a fixed policy. Its own figures are the exact truth for samples drawn from it."""

import dataclasses

import numpy as np

from reliaudit.evaluation.frame import Frame
from reliaudit.evaluation.study import Study
from reliaudit.plugins import Registry
from reliaudit.workflows.auditing import prepare
from simulations.worlds import World

BUILT_INS = Registry(installed=False)


def uncalibrated_study(world: World, rng: np.random.Generator) -> Study:
    """Fit a policy that leaves the classifier's miscalibration in place."""
    return prepare(world.draw(4000, rng), policy={"calibrator": "none"}, registry=BUILT_INS)[0]


class Population:
    """``patients`` of a world, under a study's policy."""

    def __init__(self, study: Study, world: World, patients: int, rng: np.random.Generator) -> None:
        rows = world.draw(patients, rng)
        self._study, self._rng = study, rng
        self._everyone = Frame(
            rows, study.policy.decide(rows), name="source", policy=study.policy, resamples=2
        )
        self._rows_of_patients = np.split(np.argsort(rows.units), np.bincount(rows.units).cumsum()[:-1])

    def whole(self) -> Study:
        return self._study_of(self._everyone)

    def drawn(self, patients: int) -> Study:
        """Draw patients with replacement, each with all their rows."""
        chosen = self._rng.integers(len(self._rows_of_patients), size=patients)
        drawn = [self._rows_of_patients[patient] for patient in chosen]
        part = self._everyone.where(np.concatenate(drawn))
        part.predictions.units = np.repeat(np.arange(patients), [len(rows) for rows in drawn])
        return self._study_of(dataclasses.replace(part, resamples=1000, seed=int(self._rng.integers(2**31))))

    def _study_of(self, sample: Frame) -> Study:
        return dataclasses.replace(self._study, source=sample)
