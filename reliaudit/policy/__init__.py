"""What gets deployed: a calibrator, a decision rule, a conformal predictor, a risk score and a gate."""

from reliaudit.policy.decisions import Decisions
from reliaudit.policy.fitting import fit_policy
from reliaudit.policy.policy import AnyPolicy, MultilabelPolicy, Policy, prepared
from reliaudit.policy.stages import Head

__all__ = [
    "AnyPolicy",
    "Decisions",
    "Head",
    "MultilabelPolicy",
    "Policy",
    "fit_policy",
    "prepared",
]
