"""Reading the scores that a user's function returns."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from reliaudit.arrays import SUM_TOLERANCE, as_array, as_floats, safe_log
from reliaudit.data.cases import Context
from reliaudit.data.predictions import Predictions
from reliaudit.errors import InputError, listing


def read_returned(output: Any, context: Context) -> Predictions:
    """Take a function's output as predictions, with a note that says how its scores were read."""
    if isinstance(output, Predictions):
        return output
    classes = list(getattr(output, "columns", context.classes))
    return _label_logits(output, classes) if context.multilabel else _read_scores(output, classes)


def _label_logits(output: Any, labels: Sequence[Any]) -> Predictions:
    scores = as_floats(output, "The function's output", ndim=2)
    if scores.min() < 0 or scores.max() > 1:
        return Predictions(logits=scores, classes=labels)
    note = "The function's output was read as each label's probability."
    return Predictions(logits=safe_log(scores) - safe_log(1 - scores), classes=labels, notes=[note])


def _read_scores(output: Any, classes: Sequence[Any]) -> Predictions:
    name = "The function's output"
    array = as_array(output, name)
    one_column = array.shape[1:] in ((), (1,))
    if one_column and (len(classes) != 2 or array.dtype.kind != "f"):
        raise InputError(f"{name} looks like predicted classes. Return a score for each class instead.")
    scores = as_floats(array, name, ndim=1 if array.ndim == 1 else 2)
    kind = "probabilities" if scores.min() >= 0 and scores.max() <= 1 + 1e-6 else "logits"
    if kind == "probabilities" and not one_column and np.abs(scores.sum(axis=1) - 1).max() > SUM_TOLERANCE:
        raise InputError(
            f"{name} lies between 0 and 1, but its rows do not sum to 1. To say what it is, return "
            "reliaudit.Predictions(logits=...) or reliaudit.Predictions(probabilities=...)."
        )
    note = f"{name} was read as {kind} of {listing(classes[1:] if one_column else classes)}."
    given: dict[str, Any] = {kind: scores}
    return Predictions(classes=classes, notes=[note], **given)
