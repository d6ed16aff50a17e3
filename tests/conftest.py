import numpy as np
import pytest
from hypothesis import HealthCheck, Phase, settings

import reliaudit as ra

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
    phases=[Phase.explicit, Phase.generate],  # shrinking a whole audit takes minutes
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def drawn():
    """Draw synthetic predictions whose logits favour the true class by ``skill``."""

    def draw(rows=800, classes=3, skill=2.0, seed=0, **arguments):
        rng = np.random.default_rng(seed)
        labels = rng.integers(classes, size=rows)
        logits = rng.normal(size=(rows, classes)) + skill * np.eye(classes)[labels]
        return ra.Predictions(**{"logits": logits, "labels": labels, **arguments})

    return draw


@pytest.fixture(scope="session")
def figure():
    """Find the one row of a results table that has these values; by default a whole dataset's, calibrated."""

    def find(result, dataset, metric, stage="calibrated", slice="", class_="", **others):
        table = result.table
        wanted = {"dataset": dataset, "metric": metric, "stage": stage, "slice": slice, "class": class_}
        for column, value in (wanted | others).items():
            table = table[table[column] == value]
        assert len(table) == 1, f"{len(table)} rows for {wanted}"
        return table.iloc[0]

    return find
