"""What was run, and its caveats."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from reliaudit.formatting import joined, sentences
from reliaudit.outcomes import Check
from reliaudit.report.cell import cell_of, label
from reliaudit.report.section.base import Section, filled
from reliaudit.report.summary import SYNTHETIC
from reliaudit.report.tables import Table, Tag
from reliaudit.report.view import View

_ALWAYS = (
    "An interval shows sampling error alone. It does not cover wrong labels, or cases unlike those tested.",
    "Cases are taken to be independent unless they share a group. If one patient has several cases that were "
    "not grouped, every interval is too narrow.",
    "The model must not have been trained on any of these cases. reliaudit cannot check that.",
    "reliaudit is a research tool and no medical device.",
)


def run(view: View) -> Section:
    """List the caveats, the policy's parts, the settings, the inputs and the software."""
    record, facts = view.record, view.record.provenance
    caveats = [*[SYNTHETIC] * record.synthetic, *record.notes, *_ALWAYS]
    settings = facts.get("protocol") or {
        key: facts[key] for key in ("seed", "policy", "analysis") if key in facts
    }
    if record.command == "validate":  # it fits nothing, so the settings for fitting did nothing
        settings = {key: value for key, value in settings.items() if key != "policy"}
    tables = {
        "caveats": Table("Caveats", ["What limits these figures"], [(caveat,) for caveat in caveats]),
        "requirements": requirements_table(
            "Requirements" + " before repair" * bool(record.repairs), record.checks, view
        ),
        "policy": Table(
            "The policy" if view.has_policy else "The answers", ["Part", "Settings"], _parts(view)
        ),
        "settings": Table("Settings", ["Key", "Value"], list(_flat(settings))),
        "inputs": Table("Inputs", ["Input", "SHA-256"], list(facts.get("inputs", {}).items())),
        "software": Table("Software", ["Package", "Version"], list(facts.get("versions", {}).items())),
    }
    return Section(
        "What was run, and what are its limits?",
        _sentence(view),
        "A saved result keeps all its numbers in metrics.csv and results.json.",
        tables=filled(tables),
    )


def answering(view: View) -> Iterator[str]:
    """Say which merging, aggregation, rule and weights were judged."""
    run = view.record.provenance
    if merged := run.get("merge"):
        parts = (f"{view.spoken(name)} stands for {joined(members)}" for name, members in merged.items())
        yield f"Here {'; '.join(parts)}."
    if how := run.get("aggregate"):
        yield f"Each {view.unit} is one case, scored by the {'highest' if how == 'max' else how} of its rows."
    if rule := run.get("rule"):
        differs = view.seeds[1:] and view.rule_fitted_on != "stated"
        yield f"With seed {view.seeds[0]}, it answers {rule}." if differs else f"It answers {rule}."
        if view.rule_fitted_on == "source" and view.record.command == "audit" and view.record.targets:
            yield f"That was chosen on {view.source}, and need not hold elsewhere."
    if view.weighted:
        yield "Each row counts by its weight."


def requirements_table(title: str, checks: Sequence[Check], view: View) -> Table:
    """Give every check, seed by seed, with the bounds that decided it."""
    by_class = any(check.class_ for check in checks)
    rows = [
        (
            check.requirement,
            *[check.class_] * by_class,
            sentences(check.dataset, check.run),
            Tag(check.status.upper()),
            cell_of(check, view.unit_of(check.metric)),
        )
        for check in checks
    ]
    note = sentences(
        "A PASS needs the whole range to meet the limit, and a FAIL needs all of it to miss. These ranges "
        "are not the 95% intervals, which the other tables give.",
        "For a requirement on new sites, the range is where a new site's figure should lie."
        * any(check.about.option("sites") == "new" for check in checks),
    )
    return Table(title, ("Requirement", *["Class"] * by_class, "Dataset", "Outcome", "Measured"), rows, note)


def _sentence(view: View) -> str:
    if view.record.command == "validate":
        judged = "a saved policy" if view.has_policy else "the model as it is"
        return f"Nothing was fitted: {judged} was judged on every case."
    return (
        f"The policy was fitted on {view.source} alone, with seed{'s' * bool(view.seeds[1:])} "
        f"{joined(view.seeds, most=10)}, and tested on cases that it was not fitted on."
    )


def _parts(view: View) -> list[tuple[str, str]]:
    run = view.record.provenance
    parts = {"Answers": sentences(*answering(view))}
    for kind, part in run.get("components", {}).items():
        parts[label(kind)] = ", ".join(f"{key}: {value}" for key, value in _flat(part))
    signals = ", ".join(f"{name}: {weight:g}" for name, weight in run.get("signals", {}).items())
    parts["Risk signals"] = signals
    parts["Signals that add nothing here"] = ", ".join(run.get("idle_signals", ()))
    parts["Fitted on"] = ", ".join(f"{part}: {place}" for part, place in run.get("fitted_on", {}).items())
    return [(name, words) for name, words in parts.items() if words]


def _flat(settings: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in settings.items():
        if isinstance(value, Mapping):
            yield from _flat(value, f"{prefix}{key}.")
        elif value not in (None, "", []):
            yield f"{prefix}{key}", value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
