"""The size of the conformal set."""

import numpy as np

from reliaudit.arrays import Array
from reliaudit.errors import NotAvailable
from reliaudit.uncertainty.interface import TOP1_ONLY, Evidence


class SetSize:
    """The number of classes in the conformal set. An empty set fits no class, so it counts as all of them.

    Examples
    --------
    >>> from reliaudit import Predictions
    >>> sets = np.array([[True, False, False], [False, False, False]])
    >>> SetSize().score(Evidence(Predictions(logits=np.zeros((2, 3))), sets=sets))
    array([1., 3.])
    """

    def score(self, evidence: Evidence) -> Array:
        """Return a value from 1 to k for each row."""
        if evidence.sets is None:
            raise NotAvailable(TOP1_ONLY if evidence.predictions.kind == "top1" else "needs conformal sets")
        sizes = np.count_nonzero(evidence.sets, axis=1)
        return np.asarray(np.where(sizes == 0, evidence.sets.shape[1], sizes), np.float64)
