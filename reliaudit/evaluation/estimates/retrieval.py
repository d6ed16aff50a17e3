"""How well a class's score brings its cases to the top."""

from typing import TYPE_CHECKING

import numpy as np

from reliaudit.evaluation.estimates.detection import Detection
from reliaudit.evaluation.metric import Metric
from reliaudit.stats import Estimate

if TYPE_CHECKING:
    from reliaudit.evaluation.frame import Frame


def average_precision(frame: "Frame") -> list[Estimate]:
    lacking = "needs rows of this class and of another"
    return [
        Detection(
            np.asarray(frame.probs[:, c]), frame.labels == c, frame.resampler, lacking
        ).average_precision()
        for c in range(frame.k)
    ]


METRICS = {
    "average_precision": Metric(
        label="Average precision",
        meaning="The mean precision at the scores of a class's cases. Guessing gives the class's share.",
        also_called=("AP", "AUPRC", "area under the precision-recall curve"),
        span=(0, 1),
        moved_by="model",
        by_class=average_precision,
    ),
}
