"""Everything that the analyses of one audit share."""

from collections.abc import Mapping
from dataclasses import dataclass

from reliaudit.analyses.sample import Sample
from reliaudit.analyses.slices import Slicer
from reliaudit.errors import InputError
from reliaudit.plugins.registry import Registry
from reliaudit.policy import Decisions, Policy
from reliaudit.predictions import Predictions
from reliaudit.settings import AnalysisSettings, PolicySettings


@dataclass(frozen=True, eq=False)
class Audited:
    """One dataset under the policy: all its rows, the decisions on them, and the calibrated sample."""

    name: str
    predictions: Predictions
    decisions: Decisions
    sample: Sample

    @classmethod
    def of(
        cls, name: str, rows: Predictions, policy: Policy, settings: AnalysisSettings, seed: int
    ) -> "Audited":
        try:
            rows = policy.accepted(rows)
        except InputError as error:
            raise InputError(f"{name}: {error}") from None
        decisions = policy.decide(rows)
        sample = Sample.of(rows, decisions, resamples=settings.resamples, seed=seed, bins=settings.bins)
        return cls(name, rows, decisions, sample)


@dataclass(frozen=True, kw_only=True, eq=False)
class Study:
    """A policy, the source's test rows and the targets.

    Attributes
    ----------
    fitting : mapping of partition name to Predictions
        The labelled source rows of the calibration, conformal and threshold partitions.
    """

    policy: Policy
    source: Audited
    targets: tuple[Audited, ...]
    fitting: Mapping[str, Predictions]
    slicer: Slicer
    policy_settings: PolicySettings
    settings: AnalysisSettings
    registry: Registry
    seed: int

    @property
    def datasets(self) -> tuple[Audited, ...]:
        return (self.source, *self.targets)
