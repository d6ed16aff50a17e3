"""Metrics on plain arrays. None depends on the row order, and all accumulate in float64."""

from reliaudit.metrics.calibration import brier, ece, nll
from reliaudit.metrics.confusion import accuracy, balanced_accuracy, macro_f1, mcc, weighted_f1
from reliaudit.metrics.ranking import augrc, aurc, auroc, average_precision, fpr_at_tpr, macro_auroc

__all__ = [
    "accuracy",
    "augrc",
    "aurc",
    "auroc",
    "average_precision",
    "balanced_accuracy",
    "brier",
    "ece",
    "fpr_at_tpr",
    "macro_auroc",
    "macro_f1",
    "mcc",
    "nll",
    "weighted_f1",
]
