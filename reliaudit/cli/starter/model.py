"""The classifier. Return any scikit-learn estimator, or a function from inputs to scores."""

from sklearn.linear_model import LogisticRegression


def build(C: float = 1.0) -> LogisticRegression:
    """Build the untrained model. The arguments come from `classifier:` in protocol.yaml."""
    return LogisticRegression(C=C, max_iter=2000)
