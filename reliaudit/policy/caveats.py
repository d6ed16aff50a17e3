"""What whoever deploys a policy must know of it."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from reliaudit.outcomes import Outcome
from reliaudit.plugins.state import Named
from reliaudit.policy.answering import is_built_in, terms_of
from reliaudit.selective import CertifiedGate, ClosedGate

if TYPE_CHECKING:
    from reliaudit.policy.policy import Policy


def caveats_of(policy: "Policy") -> Iterator[Outcome | str]:
    """Give each promise that does not hold where the policy is meant for, or that could not be made."""
    if not policy.fitted:
        return
    if stray := stray_certificate(policy):
        yield stray
    gate, places, here = policy.gate.component, policy.parts_fitted_on, policy.fitted_on
    parts = ("rule", "conformal") if stray else ("rule", "conformal", "gate")
    if elsewhere := [part for part in parts if places.get(part, "stated") not in ("stated", here)]:
        yield _caveat("parts_from_elsewhere", parts=elsewhere, place=here)
    if lacking := remarks_of(policy.rule):
        yield from lacking
    elif getattr(policy.rule.component, "promise", "") and places["rule"] == here:
        yield _caveat("rule_promise", rule=terms_of(policy.rule), place=here)
    if isinstance(gate, ClosedGate | CertifiedGate) and not stray:
        yield from remarks_of(policy.gate)
    if isinstance(gate, CertifiedGate) and gate.valid_ and not gate.counted_outside_:
        yield _caveat("certificate_without_outside")
    if policy.assumed_mix:
        yield _caveat("aligned_scores", mix=policy.assumed_mix)
    if policy.synthetic:
        yield _caveat("synthetic_policy")


def stray_certificate(policy: "Policy") -> Outcome | None:
    """Warn of a gate that was certified somewhere other than the policy is meant for."""
    gate, place = policy.gate.component, policy.parts_fitted_on["gate"]
    if not (isinstance(gate, CertifiedGate) and gate.valid_) or place == policy.fitted_on:
        return None
    return _caveat(
        "certificate_from_elsewhere", limit=gate.max_error, place=place, meant_for=policy.fitted_on
    )


def remarks_of(part: Named) -> list[Outcome | str]:
    """Give what a fitted rule or gate has to say of itself, if anything."""
    if not (note := getattr(part, "note_", "")):
        return []
    return [getattr(part.component, "remark", note) if is_built_in(part) else note]


def _caveat(code: str, **numbers: Any) -> Outcome:
    return Outcome(code, numbers=numbers)
