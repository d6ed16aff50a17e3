"""Conformal predictors turn probabilities into sets of classes that hold the true one at a promised rate."""

from reliaudit.conformal.clustered import ClusteredConformal
from reliaudit.conformal.interface import ConformalPredictor
from reliaudit.conformal.split import SplitConformal
from reliaudit.conformal.variants import GroupWeightedConformal

__all__ = ["ClusteredConformal", "ConformalPredictor", "GroupWeightedConformal", "SplitConformal"]

BUILTINS = {
    "lac": "reliaudit.conformal.variants:LacConformal",
    "aps": "reliaudit.conformal.variants:ApsConformal",
    "raps": "reliaudit.conformal.variants:RapsConformal",
    "split": "reliaudit.conformal:SplitConformal",
    "group_weighted": "reliaudit.conformal:GroupWeightedConformal",
    "clustered": "reliaudit.conformal:ClusteredConformal",
}
