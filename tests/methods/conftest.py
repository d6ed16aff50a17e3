import json
import warnings

import numpy as np
import pytest

from reliaudit import Registry, ThinDataWarning
from reliaudit.plugins.state import Named


@pytest.fixture(scope="session")
def registry():
    return Registry(installed=False)


@pytest.fixture(scope="session")
def draw():
    """Synthetic logits whose labels follow their softmax exactly."""

    def draw(rows, classes, seed=0, spread=2.0, offsets=0.0):
        rng = np.random.default_rng(seed)
        logits = spread * rng.standard_normal((rows, classes)) + offsets
        return logits, (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)

    return draw


@pytest.fixture(scope="session")
def reloaded(registry):
    """A fitted `Named` component after a trip through standard JSON."""

    def reloaded(named, kind):
        text = json.dumps(named.to_json(), allow_nan=False)
        return Named.from_json(json.loads(text), registry, kind).component

    return reloaded


@pytest.fixture
def thin_data():
    """Lets a test fit on too few rows where warnings are errors."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ThinDataWarning)
        yield
