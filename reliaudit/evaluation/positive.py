"""Which of a binary task's classes is the one that is looked for."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from reliaudit.evaluation.frame import Frame


def positive_class(frame: "Frame") -> int:
    """Give the index of the one class that has a threshold, or else a stated prevalence, or else the last."""
    thresholds = {} if frame.policy is None else frame.policy.thresholds
    for named in (thresholds, frame.settings.prevalence):
        if len(found := named.keys() & set(frame.classes)) == 1:
            return frame.classes.index(found.pop())
    return frame.k - 1
