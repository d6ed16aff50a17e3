"""CI runs with --no-skips, so that it cannot stay green by skipping."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

SKIPPING = {
    "a module": "import pytest\npytest.importorskip('no_such_browser')\ndef test(): pass",
    "a test": "import pytest\ndef test(): pytest.skip('needs chromium')",
    "real data": "def test(shared): pass",
    "real data, said wrongly": "import pytest\ndef test(): pytest.skip('needs the real data in ../shared')",
}


@pytest.mark.parametrize(
    ("what", "has_shared", "passes"),
    [
        ("a module", False, False),
        ("a test", False, False),
        ("real data", False, True),
        ("real data, said wrongly", True, False),
    ],
)
def test_only_the_want_of_real_data_may_skip(what, has_shared, passes, tmp_path):
    (project := tmp_path / "project").mkdir()
    if has_shared:
        (tmp_path / "shared").mkdir()
    shutil.copy(Path(__file__).parents[2] / "conftest.py", project)
    (project / "test_it.py").write_text(SKIPPING[what])
    command = [sys.executable, "-m", "pytest", "--no-skips", "--disable-plugin-autoload"]
    done = subprocess.run(command, cwd=project, capture_output=True, text=True)
    assert (done.returncode == 0) == passes
    assert ("Nothing may skip here" in done.stdout) != passes
