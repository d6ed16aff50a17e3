"""Setting a repair's alpha and gate for the requirements, rather than repeating the source's settings."""

import dataclasses
import math
from collections.abc import Sequence

import numpy as np

from reliaudit.arrays import Array
from reliaudit.decision.claims import Claim
from reliaudit.decision.repair.steps import stage_of
from reliaudit.decision.verdict import Measured, measured
from reliaudit.evaluation.frame import Frame
from reliaudit.selective import QuantileGate

# Sets that promise just the limit fall short of it half the time, so they may miss only this much of it.
_ALLOWED_MISSES = 2 / 3
_LEAST_ALPHA = 0.001
_SHARES = np.arange(1, 21) / 20
# A gate set this far inside its limits, on its own rows, is likely to pass on others.
_AIMING_TAIL = 0.01


def aimed_alpha(alpha: float, claims: Sequence[Claim]) -> float:
    """Lower alpha as far as the requirements on coverage need."""
    limits = [
        c.requirement.limit for c in claims if c.requirement.metric == "coverage" and c.requirement.at_least
    ]
    return min([alpha, *(max(round((1 - limit) * _ALLOWED_MISSES, 4), _LEAST_ALPHA) for limit in limits)])


def aimed_shares(
    gate: QuantileGate, claims: Sequence[Claim], own: Frame, positions: Array
) -> dict[str, float]:
    """Move a quantile gate's two shares no further than the claims need, judging by the gate's own rows."""
    assert own.decisions is not None
    decisions, shares = own.decisions, {"accept": gate.accept, "review": gate.review}
    on_gate = [claim for claim in claims if stage_of(claim.requirement.metric) == "gate"]

    def room(tried: dict[str, float], judged: Sequence[Claim]) -> float:
        actions = QuantileGate(**tried).fit(decisions.risk).decide(decisions.risk)
        sample = own.deciding(dataclasses.replace(decisions, actions=actions))
        return min(_room(measured(claim, claim.part_of(sample, positions))) for claim in judged)

    for key in shares:
        judged = [
            c for c in on_gate if (c.requirement.metric in ("review_rate", "defer_rate")) == (key == "review")
        ]
        best, start = -math.inf, shares
        for share in (
            sorted({start[key], *_SHARES.tolist()}, key=lambda s: abs(s - start[key])) if judged else ()
        ):
            tried = start | {key: share}
            tried["review"] = max(tried.values())
            if (found := room(tried, judged)) > best:
                best, shares = found, tried
            if best >= 1:
                break
    return shares


def _room(figure: Measured) -> float:
    """Give the distance inside the limit in margins of error: 1 or more would pass, and -1 or less fail."""
    value, limit = figure.estimate.value, figure.requirement.limit
    inside = figure.clears(value)
    margin = abs((figure.worst if inside else figure.best)(_AIMING_TAIL) - value)
    return abs(value - limit) / margin * (1 if inside else -1) if margin > 0 else -math.inf
