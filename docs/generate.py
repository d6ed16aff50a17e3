"""Rewrites the parts of the reference pages that are made from the code. Run ``python docs/generate.py``."""

import ast
import inspect
import itertools
import json
import re
from collections import ChainMap, Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import yaml
from pydantic import BaseModel
from pydantic.fields import FieldInfo
from pydantic_core import to_jsonable_python

from reliaudit import limits
from reliaudit.analyses.explanations import ExplanationSettings
from reliaudit.cli.commands import command_of
from reliaudit.cli.flags import GROUPS, Option, options_of
from reliaudit.cli.main import COMMANDS
from reliaudit.evaluation.catalogue import built_in_catalogue
from reliaudit.formatting import joined
from reliaudit.policy.schema import json_schema
from reliaudit.protocol.datasets import TableFile
from reliaudit.protocol.schema import Partitions, Protocol, Validation, Variant
from reliaudit.report.wording.codes import KINDS
from reliaudit.settings import (
    AnalysisSettings,
    Choice,
    Flag,
    MonitorSettings,
    PolicySettings,
    ReadOptions,
    RepairSettings,
)
from reliaudit_torch.rehearsal import wording as rehearsal

_SECTIONS: dict[str, type[BaseModel]] = {
    "Top level": Protocol,
    "`columns`": ReadOptions,
    "`partitions`": Partitions,
    "`variants.NAME`": Variant,
    "`policy`": PolicySettings,
    "`analysis`": AnalysisSettings,
    "`explanations`": ExplanationSettings,
    "`repair`": RepairSettings,
    "`validation`": Validation,
    "`monitor`": MonitorSettings,
    "The dataset `table`": TableFile,
}
_KIND_PREFACES = {
    "Checks": "A check is the judgement of one [requirement](glossary.md#requirement) on one dataset. Its "
    "status is PASS, FAIL or INCONCLUSIVE. These codes are its `remarks`, which say why it got its status "
    "and what it leaves out. An option such as `rows=all` goes in the requirement's square brackets, as in "
    "`accuracy[rows=all]>=0.7`.",
    "Findings": "A [finding](glossary.md#finding) is something that reliaudit noticed without being asked.",
    "Repairs": "These codes are the advice that a [repair](../repair.md) gives. A repair tries fixes, which "
    "are changes to the policy such as a new threshold. It fits a fix on some of the target's labelled "
    "cases and tests it on the others, which are called held out.",
    "Differences beyond noise": "These are the differences that the report marks as larger than chance "
    "explains. They are listed under `conclusions` in `results.json`.",
    "Notes": "A note says how the data were handled, where that bears on how you read the figures.",
    "Notes on a policy": "These say what was met in fitting a [policy](glossary.md#policy), and where its "
    "promises hold. You meet them in a report, in `policy.notes` and in `policy.caveats`.",
    "Comparisons": "These codes make up the conclusion of [`compare`](../compare.md). The deciding figure is "
    "the one by which a model is called better. It is the accuracy, unless you name another.",
    "The monitor": "These codes make up the alarms, signals and advice of [`monitor`](../monitoring.md). An "
    "[alarm](glossary.md#alarm) says that a requirement has broken. A signal is a change that is seen "
    "without labels, and breaks no requirement. The monitor takes the cases in "
    "[periods](glossary.md#period), which are days by default, and keeps them in a folder from one run to "
    "the next.",
    "Plans": "These codes make up the answer of [`plan`](../labels.md), which says how many cases to label. "
    "A pilot is a file of labelled predictions on cases like those that you will collect, which you give "
    "with `--pilot`.",
    "Findings about changed images": "These come from the plugin reliaudit-torch, when it "
    "[tests a model on changed images](../stress.md).",
}

_REFERENCE = Path(__file__).parent / "reference"
_SCHEMA = _REFERENCE / "policy.schema.json"
PAGES = [*sorted(_REFERENCE.glob("*.md")), _SCHEMA]
_PART = re.compile(r"<!-- generated: (\w+) -->\n.*?<!-- end -->", re.DOTALL)


def current(page: Path) -> str:
    """Give a page's text as the code would have it."""
    if page == _SCHEMA:
        return json.dumps(json_schema(), indent=1) + "\n"
    makers = {
        "commands": _commands,
        "protocol": _protocol,
        "limits": _limits,
        "metrics": _metrics,
        "outcomes": _outcomes,
    }

    def part(match: re.Match[str]) -> str:
        return "\n\n".join([f"<!-- generated: {match[1]} -->", *makers[match[1]](), "<!-- end -->"])

    return _PART.sub(part, page.read_text(encoding="utf-8"))


def _commands() -> Iterator[str]:
    """List each command's own flags, and once those that several share."""
    commands = {name: command_of(function) for name, function in COMMANDS.items()}
    uses = Counter((each.name, each.help) for command in commands.values() for each in command.params)
    shared: dict[str, dict[tuple[str, str], Any]] = {group.title: {} for group in GROUPS.values()}
    sizes = {group.title: len(list(options_of(name))) for name, group in GROUPS.items()}
    for name, command in commands.items():
        own, taken = [], defaultdict(list)
        for each in command.params:
            common = uses[each.name, each.help] > 1 and each.param_type_name == "option"
            if title := each.rich_help_panel or (GROUPS["common"].title if common else ""):
                shared[title][each.opts[0], each.help] = each
                taken[title].append(f"`{each.opts[0]}`")
            else:
                own.append(each)
        also = [
            _taken(title, flags, whole=len(flags) == sizes[title] and title != GROUPS["common"].title)
            for title, flags in taken.items()
        ]
        yield f"## `{name}`"
        yield _marked_up(inspect.cleandoc(command.help))
        yield from [_flags(own)] * bool(own)
        yield from ["It also takes these flags:", "\n".join(f"- {each}" for each in also)] * bool(also)
    for group in GROUPS.values():
        yield f"## {group.title}"
        yield from filter(None, [_marked_up(group.preface), _flags(shared[group.title].values())])


def _taken(title: str, flags: list[str], *, whole: bool) -> str:
    link = f"[{title.lower()}](#{title.lower().replace(' ', '-')})"
    return f"All the {link}." if whole else f"Of the {link}: {', '.join(flags)}."


def _metrics() -> Iterator[str]:
    """Give each metric a heading of its own, which the glossary and the search lead to."""
    for name, metric in sorted(built_in_catalogue().items()):
        sentences = [f"This is {metric.meaning[0].lower()}{metric.meaning[1:]}"]
        if metric.also_called:
            sentences.append(f"It is also called {' or '.join(metric.also_called)}.")
        scopes = {"over all classes": metric.has_overall, "for one class": metric.has_classes}
        if metric.judgeable:
            sentences.append(f"You can require it {' or '.join(filter(scopes.get, scopes))}.")
        yield f"### `{name}`"
        yield " ".join(sentences)


def _outcomes() -> Iterator[str]:
    """Give each code a heading of its own, whose anchor the report links to."""
    for title, parts in {**KINDS, "Findings about changed images": (rehearsal.WORDINGS,)}.items():
        yield f"## {title}"
        yield _KIND_PREFACES[title]
        for code, wording in sorted(ChainMap(*parts).items()):
            yield f"### `{code}`"
            yield wording.meaning
            yield f"**What to do.** {wording.advice or 'This is for your information, and needs no action.'}"


def _flags(parameters: Iterable[Any]) -> str:
    def usage(each: Any) -> str:
        value = "" if getattr(each, "is_flag", False) else each.metavar or each.name.upper()
        return f"{each.opts[0]} {value}".strip() if each.param_type_name == "option" else value

    def meaning(each: Any) -> str:
        shown = each.default not in (None, False) and each.name != "out"
        return _marked_up(each.help) + f" The default is `{each.default}`." * shown

    return _table(("Argument", "Meaning"), ((f"`{usage(each)}`", meaning(each)) for each in parameters))


def _marked_up(text: str) -> str:
    """Put the flags in a text of the help into code type, where they are not in it already."""
    return re.sub(
        r"`[^`]*`|(--[a-z-]+(?: '[^']*')?)", lambda match: f"`{match[1]}`" if match[1] else match[0], text
    )


def _protocol() -> Iterator[str]:
    for title, model in _SECTIONS.items():
        yield f"## {title}"
        yield inspect.getdoc(model) or ""
        yield _table(("Key", "Default", "Meaning"), itertools.starmap(_key, model.model_fields.items()))


def _key(key: str, field: FieldInfo) -> tuple[str, str, str]:
    """Describe a key, with its flag's choices, and its flag's example written as YAML."""
    meaning = field.description or ""
    for flag in (each for each in field.metadata if isinstance(each, Flag)):
        option = Option(GROUPS["common"], key, field, flag)
        if option.metavar and not flag.value:
            meaning += f" The choices are {joined(f'`{choice}`' for choice in option.metavar.split('|'))}."
        if flag.example:
            value = option.read([flag.example])
            value = value[0] if isinstance(value, list) and len(value) == 1 else value
            written = yaml.safe_dump({key: value}, default_flow_style=True, sort_keys=False).strip()[1:-1]
            meaning += f" An example is `{written}`."
    return f"`{key}`", "required" if field.is_required() else _shown(field.default), meaning


def _shown(default: Any) -> str:
    if isinstance(default, tuple):
        default = [each.name if isinstance(each, Choice) else each for each in default]
    if isinstance(default, BaseModel) or default in (None, "", [], {}):
        return ""
    if isinstance(default, dict):
        default = {key: {} if isinstance(value, BaseModel) else value for key, value in default.items()}
    return "`" + json.dumps(to_jsonable_python(default)).replace('"', "") + "`"


def _docstrings(module: Any) -> dict[str, str]:
    """Read the text under each of a module's constants."""
    found = {}
    for pair in itertools.pairwise(ast.parse(inspect.getsource(module)).body):
        match pair:
            case ast.Assign([ast.Name(name)]), ast.Expr(ast.Constant(str(text))):
                found[name] = inspect.cleandoc(text)
    return found


def _limits() -> Iterator[str]:
    rows = []
    for name, meaning in _docstrings(limits).items():
        value = getattr(limits, name)
        rows.append((meaning, f"{value // 2**20:,} MiB" if name.endswith("BYTES") else f"{value:,}"))
    yield _table(("What", "At most"), rows)


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    cells = ([" ".join(cell.replace("|", "\\|").split()) for cell in line] for line in lines)
    return "\n".join(f"|{'|'.join(line)}|" for line in cells)


if __name__ == "__main__":
    for each in PAGES:
        each.write_text(current(each), encoding="utf-8")
