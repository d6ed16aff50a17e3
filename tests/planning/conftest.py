import pytest
from typer.testing import CliRunner

from reliaudit.cli.main import app


@pytest.fixture
def command(tmp_path, monkeypatch):
    """Run a command in an empty folder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "300")
    return lambda *words: CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)
