"""The findings, and the differences that the report's sections state: what is beyond noise in a study."""

from reliaudit.diagnostics.context import FindingContext
from reliaudit.diagnostics.differences import variant_differences
from reliaudit.diagnostics.examining import ERROR_BUDGET, examine, worst_first
from reliaudit.diagnostics.mistakes import mistakes_in

__all__ = [
    "BUILTINS",
    "ERROR_BUDGET",
    "FindingContext",
    "examine",
    "mistakes_in",
    "variant_differences",
    "worst_first",
]

BUILTINS = {
    name: f"reliaudit.diagnostics.{home}"
    for name, home in {
        "labels_not_random": "labels:not_at_random",
        "misnamed_labels": "labels:misnamed",
        "operating_point": "gate:operating_point",
        "harmful_threshold": "no_skill:harmful_threshold",
        "scores_shifted": "drops:scores_shifted",
        "cost_rise": "drops:cost_rise",
        "accuracy_drop": "drops:accuracy_drop",
        "auroc_drop": "ranking:auroc_drop",
        "required_class_drop": "drops:required_class_drop",
        "class_drop": "drops:class_drop",
        "outside_classes": "labels:outside_classes",
        "stage_differs": "calibration:stage_differs",
        "accepted_errors": "gate:accepted_errors",
        "accepted_on_source": "gate:accepted_on_source",
        "overconfidence": "calibration:overconfidence",
        "risks_off": "calibration:risks_off",
        "certified_gate": "gate:certified_gate",
        "coverage": "calibration:under_coverage",
        "accepted_ood": "gate:accepted_ood",
        "no_skill": "no_skill:no_skill",
        "poor_ranking": "ranking:poor_ranking",
        "missingness_leak": "subgroups:missingness_leak",
        "worst_slice": "subgroups:worst_slice",
        "worst_ranked_slice": "ranking:worst_ranked_slice",
        "slice_coverage": "subgroups:slice_coverage",
        "shift": "labels:shifted_outputs",
        "assumption": "labels:estimates",
        "fewer_accepted": "gate:fewer_accepted",
        "changes": "differences:changes",
        "class_mix": "differences:class_mix",
        "benefit": "differences:benefit",
    }.items()
}
"""The built-in questions. Findings of equal severity keep this order."""
