import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from reliaudit.cli.main import app
from simulations.repair import NEW_DEVICE, SOURCE


@pytest.fixture(scope="session")
def source():
    return SOURCE.draw(1200, np.random.default_rng(1), attributes=True)


@pytest.fixture(scope="session")
def alike():
    return SOURCE.draw(600, np.random.default_rng(2), attributes=True)


@pytest.fixture(scope="session")
def target():
    """Another class mix on a worse device: accuracy is near 0.4, and temperature plus bias can reach 0.7."""
    return NEW_DEVICE.draw(900, np.random.default_rng(3), attributes=True)


@pytest.fixture(scope="session")
def new_patients():
    return NEW_DEVICE.draw(10_000, np.random.default_rng(4))


@pytest.fixture
def command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "100")
    return lambda *arguments: CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture
def written(tmp_path):
    """Save predictions as a CSV file, with an id and a patient for each row."""

    def write(name, rows):
        table = pd.DataFrame(rows.logits, columns=[f"logit_{class_}" for class_ in rows.classes])
        table.assign(id=range(len(rows)), patient=rows.groups, label=rows.label_names).to_csv(
            tmp_path / name, index=False
        )
        return tmp_path / name

    return write
