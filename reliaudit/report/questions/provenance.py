"""What was run, and its caveats."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from reliaudit.report.names import label
from reliaudit.report.overview import SYNTHETIC, requirements_table
from reliaudit.report.questions.parts import filled
from reliaudit.report.section import Section
from reliaudit.report.tables import Table
from reliaudit.report.view import View
from reliaudit.wording import joined

_ALWAYS = (
    "An interval shows sampling error alone. It does not cover wrong labels, or cases unlike those tested.",
    "Cases are taken to be independent unless they share a group. Without groups, repeated cases of one "
    "patient make every interval too narrow.",
    "The model must not have been trained on any of these cases. The audit cannot check that.",
    "reliaudit is a research tool and no medical device.",
)


def provenance(view: View) -> Section:
    """List the caveats, the policy's parts, the settings, the inputs and the software."""
    record, run = view.record, view.record.provenance
    caveats = [*[SYNTHETIC] * record.synthetic, *record.notes, *_ALWAYS]
    components = run.get("components", {})
    policy = [
        (label(kind), ", ".join(f"{k}: {v}" for k, v in _flat(part))) for kind, part in components.items()
    ]
    policy.append(
        ("Risk signals", ", ".join(f"{name}: {weight:g}" for name, weight in run.get("signals", {}).items()))
    )
    settings = run.get("protocol") or {key: run[key] for key in ("seed", "policy", "analysis") if key in run}
    tables = {
        "caveats": Table("Caveats", ["What limits these figures"], [(caveat,) for caveat in caveats]),
        "requirements": requirements_table("Requirements", record.checks),
        "policy": Table("The policy", ["Part", "Settings"], policy),
        "settings": Table("Settings", ["Key", "Value"], list(_flat(settings))),
        "inputs": Table("Inputs", ["Input", "SHA-256"], list(run.get("inputs", {}).items())),
        "software": Table("Software", ["Package", "Version"], list(run.get("versions", {}).items())),
    }
    return Section(
        "What was run, and what are its limits?",
        f"The policy was fitted on {record.source} alone, with seed{'s' * bool(view.seeds[1:])} "
        f"{joined(view.seeds, 10)}, and tested on cases that it was not fitted on.",
        "A saved audit keeps its numbers in metrics.csv and results.json, and these pictures and tables in "
        "the folders figures and tables.",
        tables=filled(tables),
    )


def _flat(settings: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in settings.items():
        if isinstance(value, Mapping):
            yield from _flat(value, f"{prefix}{key}.")
        elif value not in (None, "", []):
            yield f"{prefix}{key}", value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
