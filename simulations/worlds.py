"""Synthetic patients, each with several correlated rows."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from reliaudit.data.predictions import Predictions


@dataclass(frozen=True)
class World:
    """A classifier and the patients that it meets.

    A row's evidence is ``skill`` on its patient's class plus normal noise, of which the patient's rows share
    the part ``correlation``. The logits are the exact log-posterior times ``sharpness``, so 1 is calibrated.
    """

    prevalence: tuple[float, ...] = (0.5, 0.3, 0.15, 0.05)
    skill: float = 1.8
    rows: float = 3.0
    correlation: float = 0.7
    sharpness: float = 1.5
    # What a new device can do to the evidence, unknown to the classifier.
    skill_lost: float = 0.0
    # The class frequencies that the classifier was trained on, if they are not ``prevalence``.
    trained_on: tuple[float, ...] | None = None

    def draw(self, patients: int, rng: np.random.Generator, *, attributes: bool = False) -> Predictions:
        """Draw patients. Their attributes, and the gaps in them, have nothing to do with anything else."""
        k = len(self.prevalence)
        patient = np.repeat(np.arange(patients), rng.geometric(1 / self.rows, patients))
        labels = rng.choice(k, patients, p=self.prevalence)[patient]
        noise = np.sqrt(self.correlation) * rng.normal(size=(patients, k))[patient]
        noise += np.sqrt(1 - self.correlation) * rng.normal(size=(len(patient), k))
        evidence = noise + (self.skill - self.skill_lost) * np.eye(k)[labels]
        columns = {}
        if attributes:
            columns = {
                "sex": rng.choice(["female", "male", ""], patients, p=[0.45, 0.45, 0.1])[patient],
                "site": rng.choice(["arm", "back", "face", "foot"], patients, p=[0.5, 0.3, 0.17, 0.03])[
                    patient
                ],
            }
        classes = np.array(list("ABCDEFGHIJKLMNOPQRSTUVWXYZ")[:k])
        return Predictions(
            logits=self.sharpness * (self.skill * evidence + np.log(self.trained_on or self.prevalence)),
            labels=classes[labels],
            classes=classes,
            groups=patient + rng.integers(2**40),
            attributes=columns,
            synthetic=True,
        )


class Scenario(NamedTuple):
    """A world, and how many of its patients a dataset has."""

    world: World
    patients: int


SCENARIOS = {
    "independent": Scenario(World(prevalence=(0.4, 0.3, 0.2, 0.1), rows=1), 400),
    "correlated": Scenario(World(prevalence=(0.4, 0.3, 0.2, 0.1), rows=4), 200),
    "rare": Scenario(World(prevalence=(0.7, 0.2, 0.08, 0.02)), 300),
    "calibrated": Scenario(World(prevalence=(0.9, 0.1), skill=2.2, sharpness=1), 300),
    "many": Scenario(World(prevalence=(0.05,) * 20, skill=2.8, rows=2), 150),
    "tiny": Scenario(World(prevalence=(0.5, 0.3, 0.2), skill=2.5, rows=6, correlation=1), 40),
}
