"""Estimates of a target's accuracy from confidence alone.

All assume that confidence means on the target what it means on the source, which a new device often breaks.
"""

from typing import Any

import numpy as np

from reliaudit.shift.outputs import top_of, tops_of


def atc(source_probs: Any, source_labels: Any, target_probs: Any) -> float:
    """Estimate accuracy by average thresholded confidence (Garg et al. 2022).

    The threshold is the confidence that as many source rows exceed as are right. The estimate is the share of
    target rows above it; rows at the threshold count in part. It assumes that the threshold carries over.

    Parameters
    ----------
    source_probs : array-like of shape (n, k)
        Calibrated probabilities on rows that the calibrator has not seen.
    source_labels : array-like of shape (n,)
        Class indices.
    target_probs : array-like of shape (m, k)

    Examples
    --------
    >>> atc([[0.9, 0.1], [0.6, 0.4]], [0, 1], [[0.95, 0.05], [0.55, 0.45], [0.5, 0.5], [0.5, 0.5]])
    0.25
    """
    source, target = tops_of(source_probs, target_probs)
    right = np.count_nonzero(source.predicted == source.checked(source_labels))
    if right in (0, len(source.confidence)):
        return float(right > 0)
    threshold = np.partition(source.confidence, -right - 1)[-right - 1]
    tied_share = (right - np.sum(source.confidence > threshold)) / np.sum(source.confidence == threshold)
    return float(
        np.mean(target.confidence > threshold) + tied_share * np.mean(target.confidence == threshold)
    )


def difference_of_confidences(source_probs: Any, source_labels: Any, target_probs: Any) -> float:
    """Estimate accuracy as the source's, less the fall in mean confidence (Guillory et al. 2021).

    Arguments are as in `atc`. It assumes that accuracy and confidence fall alike.

    Examples
    --------
    >>> difference_of_confidences([[1, 0], [1, 0]], [0, 1], [[0.75, 0.25]])
    0.25
    """
    source, target = tops_of(source_probs, target_probs)
    accuracy = np.mean(source.predicted == source.checked(source_labels))
    return float(np.clip(accuracy - source.confidence.mean() + target.confidence.mean(), 0, 1))


def mean_confidence(target_probs: Any) -> float:
    """Estimate accuracy as the mean top probability, of shape (m, k). It assumes that these are calibrated.

    Examples
    --------
    >>> mean_confidence([[1, 0], [0.5, 0.5]])
    0.75
    """
    return float(top_of(target_probs, "target_probs").confidence.mean())
