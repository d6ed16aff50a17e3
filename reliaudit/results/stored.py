"""``results.json``: writing a record, reading it again, and bringing older files up to date."""

import json
import os
import typing
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pandas as pd
from pydantic import TypeAdapter

from reliaudit import storage
from reliaudit.errors import InputError
from reliaudit.explanations import GalleryCase
from reliaudit.plugins.state import decode, encode
from reliaudit.results.record import Record
from reliaudit.selector import Selector
from reliaudit.settings import AnalysisSettings
from reliaudit.table import COLUMNS, frame_of

FORMAT, FORMAT_VERSION = "reliaudit-results", 3

# The fields that are stored as their types say. The provenance is stored whole, whatever keys it has.
_FORMS: dict[str, Any] = {
    name: dict[str, Any] if name == "provenance" else form
    for name, form in typing.get_type_hints(Record).items()
    if name not in ("table", "galleries", "attachments", "sections", "analyses")
}


_LIKELIEST = "the likeliest class"
_UNTESTED = "An early version saved this result without testing differences, so its sections mark none."
_OUTCOMES = ("name", "command", "synthetic", "source", "targets", "checks", "findings", "repairs", "notes")
_VERSION_1_RUNGS = [
    {"fix": "none", "title": "no repair"},
    {"fix": "prior", "title": "prior correction"},
    {"fix": "calibration", "title": "temperature plus bias"},
    {"fix": "conformal", "title": "new conformal thresholds", "after": ["temperature plus bias"]},
    {"fix": "gate", "title": "a new gate", "after": ["the cheaper fixes"]},
]


def as_json(record: Record, keys: Iterable[str] = _OUTCOMES) -> dict[str, Any]:
    """Give the verdict and some keys of ``results.json``: by default, those that ``--json`` prints."""
    stored = {key: json.loads(TypeAdapter(_FORMS[key]).dump_json(getattr(record, key))) for key in keys}
    return {"verdict": record.verdict} | stored


def save_record(record: Record, path: Path) -> None:
    """Write ``results.json``, with one line for each row of the table."""
    content = {"format": FORMAT, "format_version": FORMAT_VERSION} | as_json(record, _FORMS)
    content |= {
        "attachments": {name: _stored(each) for name, each in record.attachments.items()},
        "sections": record.sections,
        "galleries": [case.to_dict() for case in record.galleries],
        "columns": COLUMNS,
    }
    head = json.dumps(content, indent=1, allow_nan=False).removesuffix("\n}")
    cells = zip(*(_plain(record.table[column]) for column in COLUMNS), strict=True)
    rows = ",\n  ".join(map(json.JSONEncoder(allow_nan=False).encode, cells))
    with storage.atomic_path(path) as partial:
        partial.write_text(f'{head},\n "table": [\n  {rows}\n ]\n}}\n', encoding="utf-8")


def load_record(path: str | os.PathLike[str]) -> Record:
    """Read ``results.json``, given itself or its folder."""
    path = Path(path) / "results.json" if Path(path).is_dir() else Path(path)
    content = storage.read_versioned_json(path, FORMAT, FORMAT_VERSION)
    try:
        for migrated in (_from_version_1, _from_version_2)[content["format_version"] - 1 :]:
            content = migrated(content)
        _mark_likeliest(content["provenance"])
        return Record(
            table=frame_of(content["table"]),
            attachments={name: _restored(each) for name, each in content["attachments"].items()},
            sections=content["sections"],
            galleries=tuple(map(GalleryCase.from_dict, content["galleries"])),
            **{name: TypeAdapter(form).validate_python(content[name]) for name, form in _FORMS.items()},
        )
    except (KeyError, TypeError, ValueError, AttributeError, OverflowError) as error:
        raise InputError(f"The results file {path} is damaged ({type(error).__name__}: {error}).") from error


def _plain(column: "pd.Series[Any]") -> list[Any]:
    return list(column.to_numpy(object, na_value=None).tolist())


def _stored(attachment: Any) -> Any:
    if isinstance(attachment, pd.DataFrame):
        return {"$table": encode({name: _plain(column) for name, column in attachment.items()})}
    return encode(attachment)


def _restored(stored: Any) -> Any:
    is_table = isinstance(stored, dict) and "$table" in stored
    return pd.DataFrame(decode(stored["$table"])) if is_table else decode(stored)


def _from_version_1(content: dict[str, Any]) -> dict[str, Any]:
    """Version 1 held only audits of one label a case, under the plain rule. It tested no differences."""
    plain = {"ranks_only": False, "rule": _LIKELIEST, "thresholds": {}, "weighted": False}
    provenance = plain | {"merge": {}, "aggregate": None} | content["provenance"]
    provenance["analysis"] = AnalysisSettings().model_dump(mode="json") | provenance.get("analysis", {})
    for check in _checks_in(content):
        check |= {"text": f"{check['requirement']}: {check['reason']}", "caution": "", "details": ""}
    for repair in content["repairs"]:
        repair |= {"rungs": _VERSION_1_RUNGS}
    absent: dict[str, Any] = {"date": "", "conclusions": None, "cases": [], "descriptions": {}}
    return content | absent | {"command": "audit", "multilabel": False, "provenance": provenance}


def _from_version_2(content: dict[str, Any]) -> dict[str, Any]:
    """Version 2 kept a check's details inside its reason, and a conclusion in fields of its own."""
    for check in _checks_in(content):
        rest = check["reason"].removeprefix(check["text"]).strip()
        check.setdefault("details", rest.removeprefix(check["caution"]).strip())
    for repair in content["repairs"]:
        repair["lines"] = repair.get("lines") or [repair["recommendation"]]
        said = {"severity": "info", "kind": "", "dataset": repair["dataset"]}
        repair["advice"] = [said | {"text": line} for line in repair["lines"]]
    if content["conclusions"] is None:
        content["notes"] = [*content["notes"], _UNTESTED]
    conclusions = [*map(_as_outcome, content["conclusions"] or ())]
    return content | {"conclusions": conclusions, "remarks": [], "attachments": {}, "sections": None}


def _mark_likeliest(provenance: dict[str, Any]) -> None:
    """A file may name its rules only in words."""
    rules = provenance.get("rules") or {"": provenance.get("rule", _LIKELIEST)}
    provenance.setdefault("likeliest", [task for task, rule in rules.items() if rule == _LIKELIEST])


def _checks_in(content: dict[str, Any]) -> list[dict[str, Any]]:
    return [*content["checks"], *(check for repair in content["repairs"] for check in repair["checks"])]


def _as_outcome(old: dict[str, Any]) -> dict[str, Any]:
    facts = ("side", "stage", "run", "thresholds")
    return {
        "code": {"coverage": "under_covered", "assumption": "assumption_fails"}.get(old["kind"], old["kind"]),
        "dataset": old["dataset"],
        "about": Selector.parse(old["metric"], old["class_"], old["slice"]),
        "numbers": {name: old[name] for name in facts if old[name] is not None},
    }
