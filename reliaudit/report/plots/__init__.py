"""The report's plots. Each takes a result and returns a matplotlib figure 3.6 inches wide.

They use neither pyplot nor global settings. With several seeds they show means. ``datasets`` picks the
datasets to draw, by default all. ``stage`` is "raw" or "calibrated", by default the latter if there is one.

Examples
--------
>>> import numpy as np, reliaudit as ra
>>> labels = np.arange(400) % 2
>>> result = ra.audit(ra.Predictions(logits=2 * np.eye(2)[labels], labels=labels))
>>> reliability(result, "source").get_label()
'Reliability on source, n = 100'
"""

from reliaudit.report.plots.benefit import net_benefit
from reliaudit.report.plots.binary import calibration_curve, precision_recall, roc
from reliaudit.report.plots.intervals import (
    ablations,
    by_class,
    class_mix,
    coverage,
    error_detection,
    estimated_accuracy,
    explanation_stability,
    methods,
    metrics,
    probes,
    seeds,
    subgroups,
)
from reliaudit.report.plots.ladder import repair
from reliaudit.report.plots.lines import (
    ood_roc,
    ranked_classes,
    reliability,
    risk_coverage,
)
from reliaudit.report.plots.pictures import actions, confusion, gallery
from reliaudit.report.plots.sites import sites

__all__ = [
    "ablations",
    "actions",
    "by_class",
    "calibration_curve",
    "class_mix",
    "confusion",
    "coverage",
    "error_detection",
    "estimated_accuracy",
    "explanation_stability",
    "gallery",
    "methods",
    "metrics",
    "net_benefit",
    "ood_roc",
    "precision_recall",
    "probes",
    "ranked_classes",
    "reliability",
    "repair",
    "risk_coverage",
    "roc",
    "seeds",
    "sites",
    "subgroups",
]
