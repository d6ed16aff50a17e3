"""Estimates that need a policy's sets, risk and actions."""

from functools import cached_property
from typing import Any

import numpy as np

from reliaudit.arrays import Array, pick
from reliaudit.errors import NotAvailable
from reliaudit.metrics.estimates.detection import Detection
from reliaudit.metrics.estimates.discrimination import NO_ROWS
from reliaudit.metrics.estimates.outcomes import Outcomes
from reliaudit.policy import Decisions
from reliaudit.selective.base import ACCEPT, DEFER, REVIEW
from reliaudit.stats import Estimate

NONE_ACCEPTED = "no case was accepted"
NO_CONTRAST = "needs both right and wrong predictions"


class GatedOutcomes(Outcomes):
    """Outcomes with a policy's decisions on the same rows, or None at the raw stage."""

    def __init__(self, decisions: Decisions | None, **outcomes: Any) -> None:
        super().__init__(**outcomes)
        self._decisions = decisions

    @property
    def decisions(self) -> Decisions:
        if self._decisions is None:
            raise NotAvailable("needs a policy")
        return self._decisions

    @property
    def sets(self) -> Array:
        if self.decisions.sets is None:
            raise NotAvailable("needs every class's score, and only the top class's was given")
        return self.decisions.sets

    @cached_property
    def set_sizes(self) -> Array:
        sizes: Array = self.sets.sum(axis=1)
        return sizes

    @cached_property
    def risk_ranking(self) -> Detection:
        """The policy's risk as a detector of errors."""
        return Detection(self.decisions.risk, ~self.right, self.resampler, NO_CONTRAST)

    def covered(self) -> Array:
        return pick(self.sets, self.labels)

    def singleton(self) -> Array:
        return np.equal(self.set_sizes, 1)

    def accepted(self) -> Array:
        return np.equal(self.decisions.actions, ACCEPT)

    def reviewed(self) -> Array:
        return np.equal(self.decisions.actions, REVIEW)

    def deferred(self) -> Array:
        return np.equal(self.decisions.actions, DEFER)

    def rate(self, hits: Array) -> Estimate:
        return self.resampler.rate(hits)

    def class_rates(self, hits: Array) -> list[Estimate]:
        return self.resampler.rates(hits, self.labels, self.k, empty=NO_ROWS)

    def accepted_rate(self, hits: Array) -> Estimate:
        return self.resampler.rate(hits, self.accepted(), NONE_ACCEPTED)

    def accepted_class_rates(self, hits: Array) -> list[Estimate]:
        return self.resampler.rates(hits, self.labels, self.k, self.accepted(), NONE_ACCEPTED)

    def set_size(self) -> Estimate:
        sizes = self.set_sizes
        return self.resampler.mean(sizes, (max(sizes.min() - 1, 0), min(sizes.max() + 1, self.k)))
