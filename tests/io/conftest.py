import json

import pytest
from typer.testing import CliRunner

from reliaudit.cli.main import app
from reliaudit.errors import InputError
from reliaudit.io import ReadOptions, read


@pytest.fixture
def write(tmp_path):
    """Save text or bytes as a file, exactly as given."""

    def write(content, name="file.csv"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.fixture
def reading(write):
    """Read a file, or text that is saved as one first."""

    def reading(source, like=None, **options):
        path = write(source) if isinstance(source, str | bytes) else source
        return read(path, ReadOptions(**options), like=like)

    return reading


@pytest.fixture
def cases(reading):
    return lambda source, **options: reading(source, **options).predictions


@pytest.fixture
def account(reading):
    return lambda source, **options: "\n".join(reading(source, **options).lines)


@pytest.fixture
def refusal(reading):
    def refusal(source, **options):
        with pytest.raises(InputError) as error:
            reading(source, **options)
        return str(error.value)

    return refusal


@pytest.fixture
def run():
    return lambda *arguments: CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture
def inspected(run):
    def inspected(*arguments):
        result = run("inspect", *arguments, "--json")
        assert result.exit_code == 0, result.output
        return json.loads(result.stdout, parse_constant=pytest.fail)

    return inspected
