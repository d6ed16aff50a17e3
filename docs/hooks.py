"""MkDocs hook: replaces ``<!-- generated: NAME -->`` in a page with a reference made from the code."""

import ast
import inspect
import itertools
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import typer.main
from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from reliaudit import limits
from reliaudit.analyses.explanations import ExplanationSettings
from reliaudit.cli.main import app
from reliaudit.decision import RepairSettings
from reliaudit.io import ReadOptions
from reliaudit.protocol.files import TableFile
from reliaudit.protocol.schema import Partitions, Protocol, Variant
from reliaudit.settings import AnalysisSettings, Choice, PolicySettings

_SECTIONS: dict[str, type[BaseModel]] = {
    "Top level": Protocol,
    "`partitions`": Partitions,
    "`variants.NAME`": Variant,
    "`policy`": PolicySettings,
    "`analysis`": AnalysisSettings,
    "`explanations`": ExplanationSettings,
    "`repair`": RepairSettings,
    "The dataset `predictions`, beside its `path`": ReadOptions,
    "The dataset `table`": TableFile,
}


def on_page_markdown(markdown: str, **_: Any) -> str:
    references = {"commands": _commands, "protocol": _protocol, "limits": _limits}
    return re.sub(r"<!-- generated: (\w+) -->", lambda match: "\n\n".join(references[match[1]]()), markdown)


def _commands() -> Iterator[str]:
    group: Any = typer.main.get_command(app)
    shared: dict[str, Any] = {}
    for name, command in group.commands.items():
        columns = [each for each in command.params if each.name in ReadOptions.model_fields]
        takes_columns = len(columns) == len(ReadOptions.model_fields)
        shared |= {each.name: each for each in columns if takes_columns}
        yield f"## `{name}`"
        yield inspect.cleandoc(command.help)
        yield _flags(each for each in command.params if not (takes_columns and each in columns))
        if takes_columns:
            yield "It also takes the [column flags](#column-flags)."
    yield "## Column flags"
    yield _flags(shared.values())


def _flags(parameters: Iterable[Any]) -> str:
    def usage(each: Any) -> str:
        value = "" if getattr(each, "is_flag", False) else each.metavar or each.name.upper()
        return f"{each.opts[0]} {value}".strip() if each.param_type_name == "option" else value

    def default(each: Any) -> str:
        return "" if each.default is None or each.default is False else f"`{each.default}`"

    return _table(
        ("Argument", "Default", "Meaning"), ((f"`{usage(p)}`", default(p), p.help) for p in parameters)
    )


def _protocol() -> Iterator[str]:
    for title, model in _SECTIONS.items():
        yield f"## {title}"
        yield inspect.getdoc(model) or ""
        yield _table(
            ("Key", "Default", "Meaning"),
            (
                (
                    f"`{key}`",
                    "required" if field.is_required() else _shown(field.default),
                    field.description or "",
                )
                for key, field in model.model_fields.items()
            ),
        )


def _shown(default: Any) -> str:
    if isinstance(default, tuple):
        default = [each.name if isinstance(each, Choice) else each for each in default]
    if isinstance(default, BaseModel) or default in (None, "", [], {}):
        return ""
    if isinstance(default, dict):
        default = {key: {} if isinstance(value, BaseModel) else value for key, value in default.items()}
    return "`" + json.dumps(to_jsonable_python(default)).replace('"', "") + "`"


def _limits() -> Iterator[str]:
    rows = []
    for statement, following in itertools.pairwise(ast.parse(inspect.getsource(limits)).body):
        match statement, following:
            case ast.Assign([ast.Name(name)]), ast.Expr(ast.Constant(str(meaning))):
                value = getattr(limits, name)
                rows.append((meaning, f"{value // 2**20:,} MiB" if name.endswith("BYTES") else f"{value:,}"))
    yield _table(("What", "At most"), rows)


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(" ".join(cell.split()) for cell in line) + " |" for line in lines)
