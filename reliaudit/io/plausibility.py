"""Signs that a file, though sound in form, does not mean what it was read as."""

from collections.abc import Iterator

import numpy as np

from reliaudit.arrays import Array
from reliaudit.errors import listing
from reliaudit.predictions import Predictions

_ROWS_A_CLASS = 5
_ROWS = 30


def doubts(cases: Predictions, *, one_column: bool) -> Iterator[str]:
    """Word what makes a reading doubtful. A poor or perfect model can cause each, so none is an error."""
    labels, predicted = cases.labels[cases.known], cases.predicted[cases.known]
    if cases.outside.any() and not len(labels):
        yield "No label is one of the classes. If they are spelled another way, rename them or see --classes."
    if len(labels) >= _ROWS and np.array_equal(labels, predicted):
        yield "Every label equals the predicted class. If that column is no ground truth, see --label."
    if swaps := swapped_classes(labels, predicted):
        pairs = listing(f"{cases.classes[a]} as {cases.classes[b]}" for a, b in swaps.items())
        yield (
            f"Whole classes are predicted as each other ({pairs}), as if the scores were in another order. "
            "--classes gives their order."
        )
    if one_column and cases.kind != "top1" and len(cases) >= _ROWS and cases.probabilities[:, 1].min() >= 0.5:
        yield "No probability is under 0.5. If it is the confidence in a predicted class, see --predicted."


def swapped_classes(labels: Array, predicted: Array) -> dict[int, int]:
    """Find classes that trade places: over two thirds of each are predicted as another of them."""
    if not len(labels):
        return {}
    count = max(labels.max(), predicted.max()) + 1
    pairs, rows = np.unique(labels * count + predicted, return_counts=True)
    true, taken_for = np.divmod(pairs, count)
    mostly = (true != taken_for) & (rows >= _ROWS_A_CLASS) & (3 * rows > 2 * np.bincount(labels)[true])
    swaps = dict(zip(true[mostly].tolist(), taken_for[mostly].tolist(), strict=True))
    while unpaired := swaps.keys() - swaps.values():
        swaps = {label: other for label, other in swaps.items() if label not in unpaired}
    return swaps
