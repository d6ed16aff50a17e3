"""MAPIE's scores. It is imported on first use, so that a protocol can be checked without it."""

import numpy as np

from reliaudit import InputError
from reliaudit_mapie.predictor import Array, MapieConformal


class Lac(MapieConformal):
    """The score ``1 - p_c``.

    Examples
    --------
    >>> Lac().fit([[0.7, 0.3]] * 20, [0] * 20).predict_set([[0.8, 0.2]])
    array([[ True, False]])
    """

    def scores(self, probs: Array, labels: Array) -> Array:
        from mapie.conformity_scores import LACConformityScore

        return np.ravel(LACConformityScore().get_conformity_scores(labels, probs, y_enc=labels))


class TopK(MapieConformal):
    """The score is the class's rank, so with one threshold every set has the same size."""

    def scores(self, probs: Array, labels: Array) -> Array:
        from mapie.conformity_scores import TopKConformityScore

        return np.ravel(TopKConformityScore().get_conformity_scores(labels, probs, y_enc=labels))


class Aps(MapieConformal):
    """The score is the mass of the classes down to and including this one, not randomised.

    By default MAPIE calibrates on a randomised score and then predicts with a rounded-up one, and so covers
    far more than was asked. This does not.
    """

    def scores(self, probs: Array, labels: Array) -> Array:
        return _mass_and_rank(probs, labels)[0]


class Raps(MapieConformal):
    """The `Aps` score plus ``penalty * max(0, rank - free_ranks)``."""

    def __init__(
        self, *, alpha: float = 0.1, by: str | None = None, penalty: float = 0.01, free_ranks: int = 1
    ) -> None:
        super().__init__(alpha=alpha, by=by)
        for name, value in {"penalty": penalty, "free_ranks": free_ranks}.items():
            if not (isinstance(value, int | float) and 0 <= value < np.inf):
                raise InputError(f"{name} must be a number, 0 or more; got {value!r}.")
        self.penalty = penalty
        self.free_ranks = free_ranks

    def scores(self, probs: Array, labels: Array) -> Array:
        mass, rank = _mass_and_rank(probs, labels)
        scores: Array = mass + self.penalty * np.maximum(rank - self.free_ranks, 0)
        return scores


def _mass_and_rank(probs: Array, labels: Array) -> tuple[Array, Array]:
    from mapie.conformity_scores import APSConformityScore

    # MAPIE's APS cannot take two classes. A further column that always ranks last changes no score.
    padded = np.pad(probs, ((0, 0), (0, 1)), constant_values=-1)
    mass, rank = APSConformityScore.get_true_label_cumsum_proba(labels, padded, np.arange(padded.shape[1]))
    return np.ravel(mass), rank
