"""Outside io/, only the modules that docs/architecture.md lists tell several labels a case from one."""

import ast
import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
TELLING = re.compile(r"multilabel|Multilabel\w+|several_labels|SeveralLabels|ByLabel|ANSWERS")


def names_in(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        yield from (getattr(node, part, None) for part in ("id", "attr", "arg", "name"))


def test_no_other_module_asks_whether_there_are_several_labels():
    page = (ROOT / "docs/architecture.md").read_text(encoding="utf-8")
    section = page.partition("## Several labels a case")[2].partition("\n## ")[0]
    listed = set(re.findall(r"`([\w/]+\.py)`", section))
    modules = {
        path.relative_to(ROOT / "reliaudit").as_posix(): path for path in ROOT.glob("reliaudit/**/*.py")
    }
    asking = {
        name
        for name, path in modules.items()
        if not name.startswith("io/") and path.name != "__init__.py"
        if any(isinstance(used, str) and TELLING.fullmatch(used) for used in names_in(path))
    }
    assert "workflows/labels.py" in asking
    assert asking - listed == set()
    assert listed <= modules.keys()
