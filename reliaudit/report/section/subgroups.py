"""Whether it works as well for everyone."""

from functools import partial

from reliaudit.formatting import counted, joined, sentences, subgroup
from reliaudit.report import plots
from reliaudit.report.cell import Cell
from reliaudit.report.section.base import Figures, Rows, Section, batched, of_own_classes
from reliaudit.report.tables import Table, tabulate
from reliaudit.report.view import View

_COMPARED = ("accuracy", "balanced_accuracy", "macro_f1", "ece")
_POLICY = ("macro_auroc", "coverage", "set_size", "accept_rate", "accepted_accuracy", "defer_rate")
_TESTS = {"gap": "Gap", "p[paired_t]": "Paired t", "p[wilcoxon]": "Wilcoxon", "p[friedman]": "Friedman"}
_MOST_CLASSES_IN_MIX = 8
_FEWEST_GROUPS = 20


def subgroups(view: View) -> Section:
    """Show each subgroup's figures as forest plots, with its composition and the worst slices."""
    title = "Does it work as well for everyone?"
    if not view.slices:
        return Section(
            title, "This needs attributes such as sex, age or site: --by COLUMN, or attributes= in Python."
        )
    names = [name for name in view.datasets if _rows(view, name)]
    labelled = [name for name in names if name in view.labelled]
    figures: Figures = {}
    drawn = ("accuracy", "macro_f1", "ece") if labelled else ("accept_rate",)
    for metric in filter(view.having, drawn):
        figures |= batched(view, metric, partial(plots.subgroups, metric=metric), labelled or names)
    tables = {f"worst-{metric}": _worst(view, metric) for metric in view.qualifiers("worst_slice")}
    for name in names:
        tables |= _tables(view, name)
    return Section(
        title,
        sentences(*(_range(view, name) for name in view.focus)) or "The tables give each subgroup's figures.",
        "Small subgroups have wide intervals, and among many subgroups some differ by chance. A subgroup's "
        "class mix can explain its figures too. This is an audit, not proof of fairness.",
        figures,
        of_own_classes(view, tables | {"missing": _missingness(view), "tests": _tests(view)}),
    )


def _slices(view: View, dataset: str) -> list[str]:
    every = (slice_ for levels in view.slices.values() for slice_ in levels)
    return [slice_ for slice_ in every if not view.get(dataset, "groups", slice=slice_).missing]


def _rows(view: View, dataset: str, seed: str | None = None) -> Rows:
    return {(subgroup(s),): partial(view.get, dataset, slice=s, seed=seed) for s in _slices(view, dataset)}


def _range(view: View, dataset: str) -> str:
    cells = {
        slice_: view.get(dataset, "accuracy", slice=slice_)
        for slice_ in _slices(view, dataset)
        if view.get(dataset, "groups", slice=slice_).value >= _FEWEST_GROUPS
        and not view.get(dataset, "accuracy", slice=slice_).missing
    }
    if len(cells) < 2:
        return ""
    worst, *_, best = sorted(cells, key=lambda slice_: cells[slice_].value)
    low, high = (f"{cells[s]} for {subgroup(s)} ({counted(cells[s].n or 0, 'case')})" for s in (worst, best))
    small = joined((subgroup(each) for each in _slices(view, dataset) if each not in cells), most=6)
    return sentences(
        f"On {dataset}, accuracy runs from {low} to {high}.",
        f"That leaves aside those with too few cases to tell: {small}." * bool(small),
    )


def _tables(view: View, name: str) -> dict[str, Table]:
    keys, rows = ["Subgroup"], _rows(view, name)
    tables = {
        name: tabulate(f"Subgroups of {name}", keys, _COMPARED, rows),
        f"policy-{name}": tabulate(
            f"{'Sets and the gate' if view.has_policy else 'Ranking'} in the subgroups of {name}",
            keys,
            [metric for metric in _POLICY if metric in view.metrics],
            rows,
        ),
        f"composition-{name}": _composition(view, name),
    }
    if view.seeds[1:]:
        title = f"Subgroups of {name}, with t intervals across seeds"
        tables[f"seeds-{name}"] = tabulate(title, keys, _COMPARED, _rows(view, name, "mean"))
    return tables


def _composition(view: View, dataset: str) -> Table:
    few = dataset in view.labelled and len(view.classes) <= _MOST_CLASSES_IN_MIX
    columns = [
        ("rows", ""),
        ("groups", ""),
        *(("prevalence", class_) for class_ in view.classes if few),
    ]
    rows = [
        (
            subgroup(s),
            *(view.get(dataset, m, slice=s, class_=c)._replace(n=None, note="") for m, c in columns),
        )
        for s in _slices(view, dataset)
    ]
    headings = [
        "Subgroup",
        "Cases",
        view.units.capitalize(),
        *(view.shown(class_) for _, class_ in columns[2:]),
    ]
    return Table(f"Who is in the subgroups of {dataset}", headings, rows)


def _worst(view: View, metric: str) -> Table:
    rows = []
    for (name, slice_, _), inside in view.first_run(f"worst_slice[{metric}]").items():
        gap = view.get(name, "worst_slice_gap", qualifier=metric, slice=slice_, seed=view.seeds[0])
        figures = (
            Cell(inside.n or 0, unit="count"),
            *(cell._replace(n=None, note="") for cell in (inside, gap)),
        )
        clear = "yes" if view.side("slice_gap", name, metric=metric, slice=slice_) else "could be chance"
        rows.append((name, subgroup(slice_), *figures, clear))
    columns = ["Dataset", "Subgroup", "Cases", view.label(metric), "Gap to the rest", "More than chance?"]
    note = "These are the lowest of many subgroups, so their ranges are wider than in the other tables."
    return Table(f"The subgroups with the lowest {metric}{view.of_first_run}", columns, rows, note)


def _missingness(view: View) -> Table:
    rows = [
        (name, attribute, view.shown(class_), gap)
        for attribute in view.qualifiers("missingness_gap")
        for (name, _, class_), gap in view.first_run(f"missingness_gap[{attribute}]").items()
    ]
    columns = ["Dataset", "Attribute", "Class", "Gap"]
    return Table(
        f"Does a missing attribute give the label away{view.of_first_run}?",
        columns,
        rows,
        "These ranges are wider than a finding's, since they allow for every attribute and class.",
    )


def _tests(view: View) -> Table:
    rows = []
    for name in view.labelled if view.seeds[1:] else ():
        for attribute in view.slices:
            for metric in _COMPARED:
                found = partial(view.get, name, stage=view.stage, slice=attribute, seed="test")
                cells: list[Cell] = [found(f"{metric}_{test}").bare for test in _TESTS]
                if any(not cell.missing for cell in cells):
                    rows.append(
                        (name, attribute, view.label(metric), *("" if c.missing else c for c in cells))
                    )
    note = (
        f"Across {len(view.seeds)} seeds. These tests speak of the spread between runs, not between patients."
    )
    return Table(
        "Tests of subgroups across seeds", ["Dataset", "Attribute", "Measure", *_TESTS.values()], rows, note
    )
