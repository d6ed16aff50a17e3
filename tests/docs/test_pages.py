"""Run the code in the docs, each page from top to bottom in an empty folder.

A comment on the line above a block changes that: ``<!-- file: NAME -->`` saves the block as a file, and
``<!-- not-run: reason -->`` skips it. Of a shell block, the ``reliaudit`` and ``cd`` commands are run.
"""

import re
import shlex
import sys
import textwrap
from pathlib import Path

import pytest
from typer.testing import CliRunner

from reliaudit.cli.main import app

ROOT = Path(__file__).parents[2]
PATTERNS = ("README.md", "docs/**/*.md", "plugins/*/README.md", "examples/*/README.md")
BLOCK = re.compile(
    r"(?:<!-- (?P<marker>file|not-run): (?P<argument>[^\n]*?) -->\s*\n)?"
    r"^ *```(?P<language>\w*)[^\n]*\n(?P<code>.*?)^ *```$",
    re.MULTILINE | re.DOTALL,
)


def commands(script):
    for line in re.split(r"\n|&&", script.replace("\\\n", " ")):
        if line.split()[:1] in (["reliaudit"], ["cd"]):
            yield shlex.split(line, comments=True)


def steps(page):
    for block in BLOCK.finditer(page.read_text(encoding="utf-8")):
        code = textwrap.dedent(block["code"])
        if block["marker"] == "file":
            yield "file", (Path(block["argument"]), code)
        elif block["marker"] is None and block["language"] == "python":
            yield "python", code
        elif block["marker"] is None and block["language"] in ("sh", "bash"):
            yield from (("command", words) for words in commands(code))


PAGES = [page for pattern in PATTERNS for page in sorted(ROOT.glob(pattern)) if any(steps(page))]


@pytest.fixture
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    yield
    for name, module in list(sys.modules.items()):  # two pages may each have their own model.py
        if str(vars(module).get("__file__")).startswith(str(tmp_path)):
            del sys.modules[name]


@pytest.mark.usefixtures("empty_folder")
@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_the_code_on_a_page_runs(page, monkeypatch):
    names = {"__name__": "__main__"}
    for kind, step in steps(page):
        if kind == "file":
            path, content = step
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(content, encoding="utf-8")
        elif kind == "python":
            exec(compile(step, str(page), "exec"), names)
        elif step[0] == "cd":
            monkeypatch.chdir(step[1])
        else:
            outcome = CliRunner().invoke(app, step[1:], catch_exceptions=False)
            assert outcome.exit_code in (0, 1), f"{shlex.join(step)}\n{outcome.output}"
