"""Figures of a rule that rules out, rules in, or is unsure."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from reliaudit.arrays import Array
from reliaudit.errors import NotAvailable
from reliaudit.evaluation.metric import Metric, Rate
from reliaudit.rules.interface import RULE_IN, RULE_OUT, UNSURE

if TYPE_CHECKING:
    from reliaudit.evaluation.frame import Frame


def in_zone(zone: int, frame: "Frame") -> Array:
    if frame.decisions is None or frame.decisions.zones is None:
        raise NotAvailable("needs a rule that can be unsure: give --operate twice")
    return np.asarray(frame.decisions.zones == zone)


def positive(frame: "Frame") -> Array:
    """Mark the rows that truly have the class which is ruled in or out."""
    return np.asarray(frame.labels == getattr(getattr(frame.policy, "rule", None), "column_", frame.k - 1))


_ruled_out, _unsure, _ruled_in = (partial(in_zone, zone) for zone in (RULE_OUT, UNSURE, RULE_IN))
_share = partial(Metric, unit="share")

METRICS = {
    "rule_out_rate": _share(
        label="Ruled out",
        meaning="The share of cases below the lower threshold.",
        needs_labels=False,
        rate=Rate(_ruled_out),
    ),
    "unsure_rate": _share(
        label="Unsure",
        meaning="The share of cases between the two thresholds, which are neither ruled out nor ruled in.",
        better="lower",
        needs_labels=False,
        rate=Rate(_unsure),
    ),
    "rule_in_rate": _share(
        label="Ruled in",
        meaning="The share of cases at or above the upper threshold.",
        needs_labels=False,
        rate=Rate(_ruled_in),
    ),
    "rule_out_sensitivity": _share(
        label="Sensitivity of ruling out",
        meaning="Of the cases that have the class, the share that is not ruled out.",
        rate=Rate(lambda frame: ~_ruled_out(frame), positive),
    ),
    "rule_out_npv": _share(
        label="Right if ruled out",
        meaning="Of the cases that are ruled out, the share that does not have the class.",
        rate=Rate(lambda frame: ~positive(frame), _ruled_out, "no case was ruled out"),
    ),
    "rule_in_specificity": _share(
        label="Specificity of ruling in",
        meaning="Of the cases that do not have the class, the share that is not ruled in.",
        rate=Rate(lambda frame: ~_ruled_in(frame), lambda frame: ~positive(frame)),
    ),
    "rule_in_precision": _share(
        label="Right if ruled in",
        meaning="Of the cases that are ruled in, the share that has the class.",
        rate=Rate(positive, _ruled_in, "no case was ruled in"),
    ),
}
