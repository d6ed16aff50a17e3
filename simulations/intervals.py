"""How often the 95% intervals hold the truth, and what the verdict says at the limit and away from it."""

import dataclasses
from collections.abc import Iterator

import numpy as np
import pandas as pd

from reliaudit.analyses import benefit
from reliaudit.decision.claims import Claim, claims_of
from reliaudit.decision.requirements import parse_requirements
from reliaudit.decision.verdict import judge, measured
from reliaudit.evaluation.catalogue import built_in_catalogue
from reliaudit.evaluation.estimates.drops import cause_of_drop
from reliaudit.evaluation.estimates.gated import risk_ranking
from reliaudit.evaluation.study import Study
from reliaudit.table import Figure, Row
from simulations.population import Population, uncalibrated_study
from simulations.worlds import Scenario

MARGIN = 0.1
"""How far the limit lies from the truth where power is measured."""

_HAIR = 1e-9
# The noise floor is no estimate of a figure of the population.
_OVERALL = [
    name
    for name, metric in built_in_catalogue().items()
    if metric.has_overall
    and metric.judgeable
    and not (metric.argument or metric.sees_all_rows)
    and name != "accuracy_at_target_prevalence"
]
_OF_RAREST = ("sensitivity", "specificity", "precision", "f1", "auroc", "prevalence", "coverage")


def simulate(scenario: Scenario, repeats: int, seed: int = 0, population: int = 100_000) -> pd.DataFrame:
    """Give, for each metric, the share of datasets in which each thing happens.

    ``covered`` counts the datasets that give an interval. ``false_pass`` has the limit a hair past the truth,
    and is for whichever of >= and <= passes more often. ``passes`` and ``fails`` have it `MARGIN` away.
    """
    rng, world = np.random.default_rng(seed), scenario.world
    fitted = uncalibrated_study(world, rng)
    reordered = (world.prevalence[1], world.prevalence[0], *world.prevalence[2:])
    shifted = dataclasses.replace(world, prevalence=reordered, trained_on=world.prevalence, skill_lost=0.6)
    source, target = (Population(fitted, each, population, rng) for each in (world, shifted))
    truth = {name: figure.value for name, figure in _figures(source.whole(), target.whole())}
    records = []
    for _ in range(repeats):
        study = source.drawn(scenario.patients)
        verdicts = dict(_verdicts(study, truth))
        for name, figure in _figures(study, target.drawn(scenario.patients)):
            covered = np.nan if np.isnan(figure.low) else float(figure.low <= truth[name] <= figure.high)
            width = figure.high - figure.low
            records.append({"metric": name, "covered": covered, "width": width, **verdicts.get(name, {})})
        records.append({"metric": "all at once", "false_fail": _any_fails(study, truth)})
    shares = pd.DataFrame(records).groupby("metric", sort=False).mean().dropna(how="all")
    return shares.assign(false_pass=shares[["above", "below"]].max(axis=1)).drop(columns=["above", "below"])


def _claims(study: Study) -> list[Claim]:
    subjects = [*_OVERALL, *(f"{name}[class={study.classes[-1]}]" for name in _OF_RAREST)]
    return claims_of(study, parse_requirements(f"{subject}>=0.5" for subject in subjects))


def _name(claim: Claim) -> str:
    return claim.requirement.metric + ("" if claim.class_ is None else ", rarest class")


def _figures(study: Study, target: Study) -> Iterator[tuple[str, Figure | Row]]:
    sample = study.source.measured
    yield from ((_name(claim), claim.estimate(sample)) for claim in _claims(study))
    detection = risk_ranking(sample)
    yield "error_auroc", detection.auroc()
    yield "error_average_precision", detection.average_precision()
    yield "fpr95", detection.fpr95()
    for row in benefit.net_benefit(study):
        if (row.key.name, row.key.class_) == ("net_benefit[0.1]", study.classes[-1]):
            yield "net_benefit, rarest class", row
    cause = cause_of_drop(dataclasses.replace(target.source, reference=sample))
    yield "accuracy_drop", cause.drop
    yield "accuracy_drop[prevalence]", cause.prevalence
    yield "accuracy_drop[cases]", cause.cases


def _with_limit(claim: Claim, limit: float, at_least: bool) -> Claim:
    requirement = dataclasses.replace(claim.requirement, limit=limit, at_least=at_least)
    return dataclasses.replace(claim, requirement=requirement)


def _wants_more(claim: Claim) -> bool:
    return built_in_catalogue()[claim.requirement.metric].better != "lower"


def _verdicts(study: Study, truth: dict[str, float]) -> Iterator[tuple[str, dict[str, float]]]:
    sample = study.source.measured
    for claim in _claims(study):
        if np.isnan(true := truth[_name(claim)]):
            continue
        more = _wants_more(claim)
        margin = MARGIN if more else -MARGIN
        verdicts = {
            "above": measured(_with_limit(claim, true + _HAIR, True), sample).passes(),
            "below": measured(_with_limit(claim, true - _HAIR, False), sample).passes(),
            "passes": measured(_with_limit(claim, true - margin, more), sample).passes(),
            "fails": measured(_with_limit(claim, true + margin, more), sample).fails(),
        }
        yield _name(claim), {key: float(happened) for key, happened in verdicts.items()}


def _any_fails(study: Study, truth: dict[str, float]) -> float:
    """Judge every metric together, each with its limit at the truth, so that any FAIL is false."""
    measurable = (claim for claim in _claims(study) if not np.isnan(truth[_name(claim)]))
    claims = [_with_limit(claim, truth[_name(claim)], _wants_more(claim)) for claim in measurable]
    return float(any(check.status == "fail" for check in judge(study, claims)))
