import numpy as np
import pytest
from scipy.special import expit

import reliaudit as ra
from reliaudit.evaluation.frame import Frame


@pytest.fixture(scope="session")
def screened():
    """Draw synthetic cases whose true log-odds are ``slope`` times the stated ones, plus ``shift``."""

    def draw(rows=600, seed=0, slope=1.0, shift=0.0, centre=-1.0, **arguments):
        rng = np.random.default_rng(seed)
        log_odds = rng.normal(centre, 1.5, rows)
        labels = (rng.random(rows) < expit(slope * log_odds + shift)).astype(int)
        probs = np.column_stack([expit(-log_odds), expit(log_odds)])
        return ra.Predictions(
            **{"probabilities": probs, "labels": labels, "classes": ["well", "ill"], **arguments}
        )

    return draw


@pytest.fixture(scope="session")
def framed():
    def frame(predictions, name="clinic", resamples=200, **arguments):
        return Frame(predictions, name=name, resamples=resamples, **arguments)

    return frame
