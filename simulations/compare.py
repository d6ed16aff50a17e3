"""How often the paired intervals hold the true difference, and how often a model is wrongly called better."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from reliaudit.data.predictions import Predictions
from reliaudit.workflows.comparing import compare
from simulations.worlds import SCENARIOS, World

REPEATS = 500
_POPULATION = 100_000
_NOISE = 0.6
_SKILL_GAINED = 0.3


def table(repeats: int = REPEATS, seed: int = 0, scenarios: Sequence[str] = tuple(SCENARIOS)) -> pd.DataFrame:
    """Give each scenario's coverage by metric (of the worst class), its false claims and its power."""
    return pd.DataFrame({name: dict(_figures(name, repeats, seed)) for name in scenarios}).reset_index(
        names="figure"
    )


def _figures(name: str, repeats: int, seed: int) -> Iterator[tuple[str, float]]:
    world, patients = SCENARIOS[name]
    rng = np.random.default_rng([seed, list(SCENARIOS).index(name)])
    truth = compare(*_models(world, _POPULATION, _SKILL_GAINED, rng), analysis={"resamples": 100}).table
    unequal = [compare(*_models(world, patients, _SKILL_GAINED, rng), seed=n) for n in range(repeats)]
    lows, highs = (
        pd.DataFrame([each.table[side].to_numpy() for each in unequal]) for side in ("low", "high")
    )
    covered = ((lows <= truth["difference"]) & (truth["difference"] <= highs)).sum() / lows.count()
    yield from covered.groupby(truth["metric"], sort=False).min().add_prefix("coverage of ").items()
    yield "better model found", float(np.mean([each.better == "B" for each in unequal]))
    equal = [compare(*_models(world, patients, 0.0, rng, attributes=True), seed=n) for n in range(repeats)]
    yield "equal models: one called better", float(np.mean([each.better is not None for each in equal]))
    yield "equal models: any other claim", float(np.mean([any(each.table["better"][1:]) for each in equal]))


def _models(
    world: World, patients: int, gain: float, rng: np.random.Generator, *, attributes: bool = False
) -> Iterator[Predictions]:
    """Draw two models that share most of their errors. Each adds its own, alike within a patient."""
    rows = world.draw(patients, rng, attributes=attributes)
    for skill in (0.0, gain):
        own = _NOISE * rng.normal(size=(patients, len(rows.classes)))[rows.units]
        evidence = own + skill * np.eye(len(rows.classes))[rows.labels]
        yield rows.replace(logits=rows.logits + world.sharpness * world.skill * evidence)
