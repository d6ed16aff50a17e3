import pytest

import reliaudit as ra
from reliaudit.policy import fit_policy
from reliaudit.settings import PolicySettings, validated
from reliaudit.splitting import source_partitions


@pytest.fixture(scope="session")
def fit():
    """Fit a policy on a source, with the given settings."""
    registry = ra.Registry(installed=False)
    return lambda source, **settings: fit_policy(
        source_partitions(source, 0)[0], validated(PolicySettings, settings), registry
    )


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Run the command line in an empty folder."""
    from typer.testing import CliRunner

    from reliaudit.cli.main import app

    monkeypatch.chdir(tmp_path)
    return lambda *arguments, **more: CliRunner().invoke(app, list(map(str, arguments)), **more)
