"""The report's own sections, in the order in which they appear."""

BUILTINS = {
    name: f"{__name__}.{home}"
    for name, home in {
        "labels": "labels:labels",
        "binary": "binary:separation",
        "thresholds": "thresholds:thresholds",
        "risks": "binary:risks",
        "binary_subgroups": "binary:by_subgroup",
        "classes": "classes:class_mix",
        "accuracy": "accuracy:accuracy",
        "calibration": "calibration:calibration",
        "errors": "calibration:error_detection",
        "coverage": "policy:coverage",
        "gate": "policy:gate",
        "cases": "cases:cases",
        "benefit": "thresholds:net_benefit",
        "drift": "drift:drift",
        "label_free": "label_free:label_free",
        "sites": "sites:sites",
        "subgroups": "subgroups:subgroups",
        "ood": "ood:ood",
        "measures": "measures:measures",
        "explanations": "explanations:explanations",
        "variants": "experiments:ablations",
        "seeds": "experiments:seeds",
        "probes": "experiments:probes",
        "methods": "policy:alternatives",
        "repair": "repair:repair",
        "run": "run:run",
    }.items()
}
