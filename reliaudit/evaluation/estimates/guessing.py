"""What a guess that never looks at the case would score."""

from typing import TYPE_CHECKING

from reliaudit import wording
from reliaudit.evaluation.metric import Metric
from reliaudit.stats import Estimate

if TYPE_CHECKING:
    from reliaudit.evaluation.frame import Frame


def commonest_class(frame: "Frame") -> int:
    return int(frame.counts.actual[0].argmax())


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
