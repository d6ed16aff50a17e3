"""What gets deployed: a calibrator, a decision rule, a conformal predictor, a risk score and a gate."""

from reliaudit.policy.decisions import Decisions
from reliaudit.policy.fitting import fit_policy
from reliaudit.policy.head import Head
from reliaudit.policy.multilabel import MultilabelPolicy, settings_by_label
from reliaudit.policy.policy import Policy
from reliaudit.policy.shipped import AsShipped, prepared

__all__ = [
    "AsShipped",
    "Decisions",
    "Head",
    "MultilabelPolicy",
    "Policy",
    "fit_policy",
    "prepared",
    "settings_by_label",
]
