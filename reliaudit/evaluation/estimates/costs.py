"""What the answers cost."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from reliaudit.arrays import Array
from reliaudit.errors import NotAvailable
from reliaudit.evaluation.metric import Metric
from reliaudit.stats import Estimate

if TYPE_CHECKING:
    from reliaudit.evaluation.frame import Frame


def costs_of(frame: "Frame") -> Array:
    """Give the table of costs, true by answered."""
    if frame.policy is None or frame.policy.costs is None:
        raise NotAvailable("needs costs: give --cost or --costs")
    return frame.policy.costs


def row_costs(frame: "Frame") -> Array:
    return np.asarray(costs_of(frame)[frame.labels, frame.predicted])


def cost_span(frame: "Frame") -> tuple[float, float]:
    return float(costs_of(frame).min()), float(costs_of(frame).max())


def expected_cost(frame: "Frame") -> Estimate:
    return frame.resampler.mean(row_costs(frame), cost_span(frame))


def constant_cost(frame: "Frame") -> Estimate:
    costs = costs_of(frame)
    counts = frame.resampler.sums(None, frame.labels, frame.k)
    always = counts @ costs / counts.sum(axis=1, keepdims=True)
    best = int(always[0].argmin())
    span = (float(costs[:, best].min()), float(costs[:, best].max()))
    return frame.interval(always.min(axis=1), span).noted(f"always answering {frame.classes[best]}")


_cost = partial(Metric, better="lower")

METRICS = {
    "expected_cost": _cost(
        label="Cost a case",
        meaning="The mean cost of the answers, by the costs that were given.",
        overall=expected_cost,
        row_values=row_costs,
        row_span=cost_span,
    ),
    "constant_cost": _cost(
        label="Cost a case, with no model",
        meaning="The mean cost of giving every case the same answer, the cheapest one. A model must beat it.",
        moved_by=None,
        overall=constant_cost,
    ),
}
