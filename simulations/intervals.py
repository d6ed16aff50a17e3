"""How often each metric's 95% interval holds the truth, how wide it is, and how often a bound misleads."""

import dataclasses
from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.special import ndtri

from reliaudit.evaluation.estimates.gated import risk_ranking
from reliaudit.evaluation.frame import Frame
from reliaudit.stats import Estimate
from reliaudit.table import Key
from simulations import Measured
from simulations.population import PREDICTIONS, Population
from simulations.worlds import SCENARIOS, Scenario

REPEATS = 1000
RESAMPLES = 400
ALL_AT_ONCE = "all at once"
# Each real population, and the groups that are drawn from it.
_REAL = (("skin", 150), ("skin", 600), ("phone", 600), ("cifar10", 600), ("isic", 600), ("census", 600))
_LEVEL = 0.05


def results(scale: float = 1.0) -> Iterator[Measured]:
    repeats = round(REPEATS * scale)
    for name, scenario in SCENARIOS.items():
        yield from _rows(
            f"synthetic {name}, {scenario.patients} groups", simulate(scenario, repeats), repeats
        )
    for name, groups in _REAL if PREDICTIONS.exists() else ():
        population = Population.real(name, np.random.default_rng(groups))
        yield from _rows(f"{name}, {groups} groups", measure(population, groups, repeats), repeats)


def simulate(scenario: Scenario, repeats: int, seed: int = 0, population: int = 100_000) -> pd.DataFrame:
    """Do as `measure` does in a synthetic world, with the drop from one of another class mix."""
    rng, world = np.random.default_rng(seed), scenario.world
    reordered = (world.prevalence[1], world.prevalence[0], *world.prevalence[2:])
    other = dataclasses.replace(world, prevalence=reordered, trained_on=world.prevalence, skill_lost=-0.3)
    here, reference = (Population.of_world(each, population, rng) for each in (world, other))
    return measure(here, scenario.patients, repeats, reference)


def measure(
    population: Population, groups: int, repeats: int, reference: Population | None = None
) -> pd.DataFrame:
    """Give, for each metric, what happens over datasets of that many groups.

    Among those that give a value: ``covered``, which a missing interval is not; ``false pass``, where the
    limit is the truth, for whichever of >= and <= passes more often; and ``width over spread``, the mean
    width over 3.92 standard deviations of the value. ``width over error`` counts the value's bias too.
    ``false fail`` has every metric required at once, at its truth.
    """
    everyone = dataclasses.replace(population.everyone, reference=reference and reference.everyone)
    rarest = everyone.classes[np.bincount(everyone.labels).argmin()]
    truth = {name: figure.value for name, figure in _figures(everyone, rarest) if not np.isnan(figure.low)}
    records, failed = [], []
    for _ in range(repeats):
        frame = population.drawn(groups, RESAMPLES)
        if reference is not None:
            source = dataclasses.replace(reference.drawn(groups, RESAMPLES), seed=frame.seed)
            frame = dataclasses.replace(frame, reference=source)
        found = {name: each for name, each in _figures(frame, rarest) if name in truth and not each.missing}
        records += [
            (name, truth[name], each.value, each.low, each.high, *each.bounds(_LEVEL))
            for name, each in found.items()
        ]
        # Holm's method gives its first FAIL where Bonferroni's does.
        sides = {
            name: frame.catalogue.describe(Key.parse(name.split(",")[0]).metric).better for name in found
        }
        bounds = {name: each.bounds(_LEVEL / len(found)) for name, each in found.items()}
        failed.append(
            any(
                low > truth[name] if sides[name] == "lower" else high < truth[name]
                for name, (low, high) in bounds.items()
            )
        )
    table = pd.DataFrame(records, columns=["metric", "truth", "value", "low", "high", "least", "most"])
    summary = table.groupby("metric", sort=False).apply(_summary, include_groups=False)
    summary.loc[ALL_AT_ONCE, "false fail"] = np.mean(failed)
    return summary


def _summary(rows: pd.DataFrame) -> pd.Series:
    truth, width = rows["truth"], (rows["high"] - rows["low"]).mean() / (2 * ndtri(0.975))
    spread, error = rows["value"].std(), np.sqrt(((rows["value"] - truth) ** 2).mean())
    wrong = max((rows["least"] > truth).sum(), (rows["most"] < truth).sum())
    return pd.Series(
        {
            "covered": ((rows["low"] <= truth) & (truth <= rows["high"])).mean(),
            "false pass": wrong / len(rows),
            "width over spread": width / spread if spread else np.nan,
            "width over error": width / error if error else np.nan,
            "datasets": len(rows),
        }
    )


def _figures(frame: Frame, rarest: str) -> Iterator[tuple[str, Estimate]]:
    for name, metric in frame.catalogue.items():
        if not metric.judgeable or metric.sees_all_rows:
            continue
        needs = metric.argument is not None and metric.argument.default is None
        argument = "" if not needs else frame.classes[0] if metric.argument.kind == "class" else "0.1"
        key = Key(name, argument=argument)
        if metric.has_overall:
            yield key.name, frame.estimate(key)
        if not metric.has_overall or name == "coverage":
            yield f"{key.name}, rarest class", frame.estimate(key._replace(class_=rarest))
    for key in (Key("accuracy_drop", argument=part) for part in ("prevalence", "cases")):
        yield key.name, frame.estimate(key)
    # The OOD figures are these of the errors, with other positives.
    yield "error_fpr95", frame.shared(risk_ranking).fpr95()


def _rows(scenario: str, summary: pd.DataFrame, repeats: int) -> Iterator[Measured]:
    for metric, row in summary.iterrows():
        datasets = repeats if metric == ALL_AT_ONCE else int(row["datasets"])
        for name, value in row.drop("datasets").dropna().items():
            yield Measured(scenario, str(metric), str(name), value, datasets)
