"""A third party's plugin, as small as one can be."""

import numpy as np
from scipy.special import softmax

from reliaudit import hookimpl


class Divided:
    def __init__(self, *, by=2.0):
        self.by = by

    def fit(self, logits, labels):
        self.rows_ = len(labels)
        return self

    def predict_proba(self, logits):
        return softmax(np.asarray(logits, dtype=float) / self.by, axis=1)


@hookimpl
def register_calibrators(register):
    register("tiny_divided", Divided)
