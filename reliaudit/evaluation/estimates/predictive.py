"""How far an answer can be believed."""

from reliaudit.evaluation.metric import Metric, Rate

METRICS = {
    "precision": Metric(
        label="Precision",
        meaning="Of the cases that get a class as their answer, the share that truly is of it.",
        also_called=("PPV", "positive predictive value"),
        unit="share",
        rate=Rate(lambda frame: frame.right, empty="never predicted", by="answer", overall=False),
    ),
}
