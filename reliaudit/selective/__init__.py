"""Gates: rules that turn a risk score into accept, review or defer."""

from reliaudit.selective.base import ACTIONS, Gate, ThresholdGate
from reliaudit.selective.certified import CertifiedGate
from reliaudit.selective.closed import ClosedGate
from reliaudit.selective.min_risk import MinRiskGate
from reliaudit.selective.quantile import QuantileGate

__all__ = ["ACTIONS", "CertifiedGate", "ClosedGate", "Gate", "MinRiskGate", "QuantileGate", "ThresholdGate"]

BUILTINS = {
    "quantile": "reliaudit.selective.quantile:QuantileGate",
    "min_risk": "reliaudit.selective.min_risk:MinRiskGate",
    "closed": "reliaudit.selective.closed:ClosedGate",
    "certified": "reliaudit.selective.certified:CertifiedGate",
}
