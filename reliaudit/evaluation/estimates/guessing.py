"""What a guess that never looks at the case would score."""

from typing import TYPE_CHECKING

import numpy as np

from reliaudit import wording
from reliaudit.arrays import Array
from reliaudit.evaluation.metric import Metric
from reliaudit.stats import Estimate

if TYPE_CHECKING:
    from reliaudit.evaluation.frame import Frame


def class_shares(frame: "Frame") -> Array:
    counts = np.bincount(frame.labels, frame.weights, frame.k)
    return np.asarray(counts / counts.sum())


def commonest_class(frame: "Frame") -> int:
    return int(class_shares(frame).argmax())


def constant_accuracy(frame: "Frame") -> Estimate:
    commonest = commonest_class(frame)
    share = frame.resampler.rate(frame.labels == commonest)
    return share.noted(f"always answering {wording.spoken(frame.classes[commonest])}")


METRICS = {
    "accuracy_no_skill": Metric(
        label="Constant guess",
        meaning="The accuracy of always answering the commonest class.",
        phrase="Always answering the commonest class would be right on {count} {cases}",
        unit="share",
        better=None,
        moved_by=None,
        overall=constant_accuracy,
    )
}
