"""The first screen and the report of a comparison."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from reliaudit import report
from reliaudit.comparison.record import ComparisonRecord
from reliaudit.formatting import command, counted, joined, sentences
from reliaudit.report.cell import Cell
from reliaudit.report.items import requirement_items
from reliaudit.report.section.base import Section
from reliaudit.report.summary import Summary, verdict_on
from reliaudit.report.tables import Table
from reliaudit.selector import Selector

_MOST_ROWS, _MOST_CASES = 16, 50
_GUIDE = (
    "Each difference is the candidate's figure less the baseline's, with a paired 95% interval. A model is "
    "named as better only where that is beyond chance, allowing for the number of comparisons."
)


def summary_of(record: ComparisonRecord) -> Summary:
    """Give the verdict or, where nothing was required, which model is better."""
    baseline, *candidates = record.names
    requirements, (next_step, *hints) = requirement_items(record.checks), _next_step(record)
    changed = " ".join(_changed(record, name) for name in candidates)
    who = "the set of candidates" if candidates[1:] else "the candidate"
    return Summary(
        title=f"Comparison: {joined(candidates)} against {baseline}",
        subject="The models are judged on the same cases, and compared case by case.",
        status=record.verdict,
        verdict=verdict_on(requirements, who=who) if requirements else record.conclusion,
        requirements=requirements,
        next_step=next_step,
        hints=tuple(hints),
        figures={
            "changes": Section("What changed", sentences(record.conclusion * bool(requirements), changed))
        },
        details={f"differences-{name}": _differences(record, name) for name in candidates},
        notes=record.notes,
        synthetic=record.synthetic,
    )


def write_report(record: ComparisonRecord, folder: Path, *, exports: bool) -> None:
    """Write ``report.html``, with each candidate's differences and the cases that it newly gets wrong."""

    def sections() -> dict[str, Section]:
        found = {}
        for name in record.names[1:]:
            found[f"differences-{name}"] = _differences(record, name, drawn=True)
            found[f"newly-wrong-{name}"] = _newly_wrong(record, name)
        return found

    report.write_page(folder, summary_of(record), sections, exports=exports)


def _next_step(record: ComparisonRecord) -> Iterator[str]:
    """Give the next step in words that need no command line, and then any hints that do."""
    unmet = [check for check in record.checks if check.status != "pass"]
    if not record.checks:
        yield "Decide how much worse a candidate may be, and have that judged."
        yield f"For example, {command('--require', 'accuracy[vs=baseline]>=-0.02')} allows it 2 points less."
    elif record.passed:
        only = f"Only {joined(record.passed)} passed every requirement. " * bool(unmet)
        yield f"{only}Look at the cases that are newly wrong before you switch."
    elif any(check.status == "fail" for check in unmet):
        yield "Do not switch yet. The cases that are newly wrong may show what was lost."
    elif all(check.more_groups for check in unmet):
        more = max(check.more_groups or 0 for check in unmet)
        yield f"Label about {more:,} more, picked at random, and then compare once more."
    else:
        yield "Do not take this for a pass. Each inconclusive requirement says what it lacks."


def _changed(record: ComparisonRecord, name: str) -> str:
    wrong = int((record.newly_wrong["candidate"] == name).sum())
    what = "answer" if "label" in record.newly_wrong else "case"
    baseline = "the readers' majority vote" if record.several_readers else record.names[0]
    return (
        f"Against {baseline}, {name} newly gets {counted(wrong, what)} wrong and "
        f"{record.newly_right[name]:,} right."
    )


def _differences(record: ComparisonRecord, name: str, *, drawn: bool = False) -> Section:
    table = record.table[record.table["candidate"] == name]
    whole, of_class = table["slice"] == "", table["class"] != ""
    telling = table["metric"].isin(["sensitivity", table["metric"].iloc[0]]) | (table["better"] != "")
    parts = {"Overall": whole & ~of_class, "By class": whole & of_class & telling, "By slice": ~whole}
    tables = {title: _table(record, title, table[rows]) for title, rows in parts.items() if rows.any()}
    figures = {}
    for title, each in tables.items() if drawn else ():
        # Shares and plain numbers cannot lie on one axis.
        cells = {str(row[0]): row[3] for row in each.rows if isinstance(row[3], Cell) and not row[3].missing}
        if cells := {
            row: cell for row, cell in cells.items() if cell.unit == next(iter(cells.values())).unit
        }:
            figures[title] = report.plots.differences(
                f"{title}: {name} less {record.names[0]}", cells, synthetic=record.synthetic
            )
    won = table["better"].value_counts()
    said = (f"{model} is better on {counted(won[model], 'figure')}" for model in record.names if model in won)
    sentence = f"Beyond chance, {joined(said) or 'neither is better on any figure'}."
    return Section(f"Where does {name} differ from {record.names[0]}?", sentence, _GUIDE, figures, tables)


def _table(record: ComparisonRecord, title: str, rows: pd.DataFrame) -> Table:
    """Show the rows or, of many, those whose interval lies furthest from 0."""
    clearest = (rows["difference"].abs() / (rows["high"] - rows["low"])).fillna(-1).nlargest(_MOST_ROWS)
    lines = [_line(record, row) for row in rows.loc[sorted(clearest.index)].to_dict("records")]
    note = f"Another {len(rows) - len(lines):,} differ less clearly." * (len(rows) > len(lines))
    return Table(title, ["Figure", "Baseline", "Candidate", "Difference", "Better"], lines, note)


def _line(record: ComparisonRecord, row: Mapping[Any, Any]) -> list[object]:
    key = Selector.parse(row["metric"])
    metric = record.catalogue.describe(key.metric)
    return [
        ", ".join(filter(None, (metric.label, key.qualifier, row["class"], row["slice"]))),
        Cell(row["first"], unit=metric.unit),
        Cell(row["second"], unit=metric.unit),
        Cell(row["difference"], row["low"], row["high"], row["n"], row["note"], metric.difference_unit),
        row["better"],
    ]


def _newly_wrong(record: ComparisonRecord, name: str) -> Section:
    cases = record.newly_wrong[record.newly_wrong["candidate"] == name].drop(columns="candidate")
    shown = cases.head(_MOST_CASES)
    columns: dict[str, list[object]] = {str(column).capitalize(): shown[column].tolist() for column in shown}
    columns["Confidence"] = [
        "" if pd.isna(sure) else Cell(sure, unit="share") for sure in shown["confidence"]
    ]
    columns = {heading: entries for heading, entries in columns.items() if any(entries)}
    note = f"These are the {len(shown):,} that it is surest of. newly_wrong.csv has all." * (
        len(cases) > len(shown)
    )
    table = Table("Newly wrong", list(columns), list(zip(*columns.values(), strict=True)), note)
    return Section(
        f"Which cases does {name} newly get wrong?",
        _changed(record, name),
        "The baseline, or most of its readers, got each of these right. Look for what they have in common.",
        tables={"newly-wrong": table} if len(cases) else {},
    )
