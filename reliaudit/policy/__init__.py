"""What gets deployed: a calibrator, a conformal predictor, a risk score and a gate."""

from reliaudit.policy.decisions import Decisions
from reliaudit.policy.fitting import fit_policy
from reliaudit.policy.policy import Policy

__all__ = ["Decisions", "Policy", "fit_policy"]
