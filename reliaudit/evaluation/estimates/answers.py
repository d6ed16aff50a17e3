"""Rates of right and wrong answers."""

from reliaudit.evaluation.metric import Argument, Metric, Rate

METRICS = {
    "accuracy": Metric(
        label="Accuracy",
        phrase="It is right on {count} {cases}",
        beside="accuracy_no_skill",
        meaning="The share of answers that are right.",
        unit="share",
        rate=Rate(lambda frame: frame.right),
    ),
    "error_rate": Metric(
        label="Error rate",
        phrase="It is wrong on {count} {cases}",
        beside="accuracy_no_skill",
        meaning="The share of answers that are wrong.",
        unit="share",
        better="lower",
        rate=Rate(lambda frame: ~frame.right),
    ),
    "sensitivity": Metric(
        label="Sensitivity",
        phrase="It finds {count} {cases}",
        beside="specificity",
        meaning="Of the cases that truly are of a class, the share that is found.",
        also_called=("recall", "true positive rate", "TPR", "detection rate"),
        unit="share",
        rate=Rate(lambda frame: frame.right, overall=False),
    ),
    "confusion": Metric(
        label="Confusion",
        phrase="It takes {count} {cases} for {argument}",
        beside="sensitivity",
        meaning="Of the cases that truly are of a class, the share that gets the answer in brackets.",
        unit="share",
        better=None,
        argument=Argument("answer", "class"),
        rate=Rate(lambda frame, answer: frame.predicted == answer, overall=False),
    ),
}
