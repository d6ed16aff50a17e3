"""The rules that have no settings."""

from reliaudit.arrays import Array


class Argmax:
    """Answer the likeliest class.

    Examples
    --------
    >>> import numpy as np
    >>> Argmax().choose(np.array([[0.2, 0.7, 0.1]])).tolist()
    [1]
    """

    def choose(self, probs: Array) -> Array:
        """Return each row's class index."""
        answers: Array = probs.argmax(axis=1)
        return answers

    def describe(self) -> str:
        """Put the rule in words."""
        return "the likeliest class"


class OwnAnswers(Argmax):
    """Keep the decisions that came with the scores. A policy reads them from ``Predictions.answers``.

    Examples
    --------
    >>> OwnAnswers().describe()
    "the model's own decision"
    """

    def describe(self) -> str:
        """Put the rule in words."""
        return "the model's own decision"
