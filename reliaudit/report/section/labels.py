"""Several yes-or-no labels side by side. Each label's own sections are those of any yes-or-no task."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import ClassVar

from reliaudit.formatting import counted, joined, sentences, subgroup
from reliaudit.report import plots
from reliaudit.report.layout import Layout, Parts
from reliaudit.report.pooling import pools_of
from reliaudit.report.section import binary
from reliaudit.report.section.base import Figures, Rows, Section, batched, filled
from reliaudit.report.section.classes import fitted_on
from reliaudit.report.section.sites import sites_overview
from reliaudit.report.tables import Table, Tag, Term, tabulate
from reliaudit.report.view import View

_OF_EACH_LABEL = ("binary", "thresholds", "risks", "binary_subgroups", "gate", "benefit", "sites")
_OF_ALL_LABELS = ("drift", "cases", "measures", "repair", "run")
_MOST_DETAILED = 4
_DRAWN = ("auroc", "average_precision", "sensitivity", "precision", "observed_expected")
_ANSWERS = {"sensitivity": "Sensitivity", "specificity": "Specificity", "precision": "PPV"}
_TALLIES = {
    "sensitivity": "Positives found",
    "specificity": "Negatives not flagged",
    "precision": "True alarms",
}
_RATIOS = {"npv": "NPV", "positive_likelihood_ratio": "LR+", "negative_likelihood_ratio": "LR-"}
_BY_SUBGROUP = ("auroc", "sensitivity", "specificity")
_GATE = {
    "accept_rate[truth=any]": "Accepted",
    "accepted_accuracy[truth=any]": "Accuracy if accepted",
    "accepted_wrong_rate": "Positives accepted as negative",
    "coverage[truth=any]": "Coverage",
    "coverage": "Coverage of positives",
}


def layout_of(view: View) -> Layout:
    """Choose the layout that suits a result."""
    return LabelsLayout(view) if view.several_labels else _LabelLayout(view) if view.task else Layout(view)


def _detailed_labels(view: View) -> list[str]:
    """List the labels that get sections of their own: the worst few."""
    return view.worst_labels(view.focus[0])[:_MOST_DETAILED] if view.labelled else []


def _labels_overview(view: View) -> Section | None:
    """Give each label's main figures on the datasets that do worst."""
    if not (names := [name for name in view.focus if name in view.labelled]):
        return None
    tables = {f"summary-{name}": _main_figures(view, name) for name in names}
    return Section(
        "The labels, failures and lowest AUROC first",
        sentences(*(_range_of_aurocs(view, name) for name in names)),
        sentences(
            "AUROC and average precision say how well a label's positives score above its negatives, and 1 "
            "is best. Sensitivity, specificity and PPV depend on the threshold, which is 0.5 unless one was "
            "chosen. Observed over expected does not: above 1, the model's probabilities are too low.",
            "Thresholds and figures are after calibration." * view.has_policy,
        ),
        tables=filled(tables | {"at-prevalence": _at_prevalence(view, names[0])}),
    )


class LabelsLayout(Layout):
    """All the labels side by side, and then the worst few, each as a yes-or-no task."""

    figures: ClassVar[Parts] = {"sites": sites_overview, "labels": _labels_overview}
    details: ClassVar[Parts] = {}
    terms: ClassVar[Mapping[str, str]] = {
        "Label": "Something that a case may have or lack, such as one disease. Each is a yes-or-no question "
        "of its own."
    }
    yes_or_no = True
    every_task = " over all the labels"

    def sections(self) -> Iterator[tuple[str, View]]:
        view = self.view
        yield "labels", view
        for label in _detailed_labels(view):
            yield from _LabelLayout(view.of_label(label)).sections()
        yield from ((name, view) for name in _OF_ALL_LABELS)

    def classes(self) -> str:
        return f"It has {counted(len(self.view.record.classes), 'yes-or-no label')}."


class _LabelLayout(Layout):
    """One of the labels, looked at alone."""

    def sections(self) -> Iterator[tuple[str, View]]:
        return ((name, self.view) for name in _OF_EACH_LABEL)


def labels(view: View) -> Section | None:
    """Show every label's ranking, answers, risks, gate, subgroups and sites."""
    if not view.several_labels:
        return None
    tables: dict[str, Table] = {}
    for name in dict.fromkeys((*view.focus, *view.datasets)):
        tables |= {f"{kind}-{name}": table for kind, table in _tables(view, name)}
    tables |= {f"sites-{pool.name}": pool.summary(pool.measures) for pool in pools_of(view)}
    sizes = [(name, view.get(name, "rows").bare, view.get(name, "groups").bare) for name in view.datasets]
    tables["datasets"] = Table(
        "The datasets", ["Dataset", "Cases", view.units.capitalize()], sizes, fitted_on(view)
    )
    figures: Figures = {}
    for metric in (*_DRAWN, *["accepted_wrong_rate"] * view.has_policy):
        names = [
            n for n in view.labelled if any(not view.get(n, metric, class_=c).missing for c in view.classes)
        ]
        figures |= batched(view, metric, partial(plots.by_label, metric=metric), names)
    detailed = _detailed_labels(view)
    return Section(
        "How well is each label found?",
        _sentence(view, view.focus[0]) or "No label is known for any case.",
        sentences(
            "Sensitivity is the share of a label's cases that is found, and PPV the share of its alarms that "
            "are true. Guessing gives an AUROC of 0.5, and an average precision equal to the label's "
            "share of the cases. A case for which a label is unknown is left out of that label's figures.",
            "Each label has a gate of its own. A rare label's accepted answers are nearly all right even if "
            "every positive is missed, so look at the positives." * view.has_policy,
            "The next sections look closely at the labels that head the first page's table: "
            f"{joined(map(view.spoken, detailed))}." * (0 < len(detailed) < len(view.classes)),
        ),
        figures,
        filled(tables),
    )


def _sentence(view: View, dataset: str) -> str:
    mean, accepted = view.get(dataset, "macro_auroc"), view.get(dataset, "accept_rate")
    return sentences(
        _extreme(view, dataset, "sensitivity", min, f"On {dataset} the label found least often is"),
        f"The mean AUROC is {mean.text}, but a mean can hide a bad label." * (not mean.missing),
        f"The gates accept every answer for {accepted} of the cases." * (not accepted.missing),
        _extreme(view, dataset, "accepted_wrong_rate", max, "The most positives accepted as negative are of"),
    )


def _extreme(view: View, dataset: str, metric: str, pick: Callable[..., str], words: str) -> str:
    """Name the label with the lowest or the highest rate."""
    cells = {label: view.tally(dataset, metric, class_=label) for label in view.classes}
    if not (known := [label for label in cells if not cells[label].missing]):
        return ""
    # Among equals, the label with the most cases says most.
    label = pick(sorted(known, key=lambda c: -(cells[c].n or 0)), key=lambda c: cells[c].value)
    tied = joined(view.spoken(c) for c in known if c != label and cells[c].value == cells[label].value)
    return sentences(
        f"{words} {view.spoken(label)}: {cells[label]}.", tied and f"The share is the same for {tied}."
    )


def _range_of_aurocs(view: View, dataset: str) -> str:
    cells = {label: view.get(dataset, "auroc", class_=label) for label in view.classes}
    measured = sorted((label for label in cells if not cells[label].missing), key=lambda c: cells[c].value)
    ends = " to ".join(
        f"{cells[c]} for {view.spoken(c)}" for c in dict.fromkeys(measured[:1] + measured[-1:])
    )
    others = joined(view.spoken(label) for label in cells if label not in measured)
    return sentences(
        ends and f"On {dataset} the AUROC {'runs from' if measured[1:] else 'is'} {ends}.",
        others and f"On {dataset} it cannot be measured for {others}.",
    )


def _tables(view: View, dataset: str) -> Iterator[tuple[str, Table]]:
    order = view.worst_labels(dataset)

    def by_label(title: str, metrics: Mapping[str, str], note: str = "") -> Table:
        rows: Rows = {(view.shown(label),): partial(view.get, dataset, class_=label) for label in order}
        held = {metric: heading for metric, heading in metrics.items() if metric in view.metrics}
        return tabulate(f"{title} on {dataset}", ["Label"], held, rows, note)

    if dataset in view.labelled:
        yield "answers", _answers(view, dataset, order)
        yield "all", _main_figures(view, dataset)
        yield "calibration", by_label("Calibration", binary.OF_RISKS, binary.BRIER)
        yield "counts", by_label("The labels", {"prevalence": "Positive", "unlabelled_rows": "Unknown"})
        yield from _subgroups(view, dataset, order)
    yield "gate", by_label("The gate and the sets", _GATE)


def _answers(view: View, dataset: str, order: list[str]) -> Table:
    rows = [
        (
            view.shown(label),
            *(str(view.tally(dataset, metric, class_=label)) for metric in _TALLIES),
            *(view.get(dataset, metric, class_=label).bare for metric in _RATIOS),
        )
        for label in order
    ]
    return Table(f"The answers on {dataset}", ["Label", *_TALLIES.values(), *_RATIOS.values()], rows)


def _subgroups(view: View, dataset: str, order: list[str]) -> Iterator[tuple[str, Table]]:
    present = {slice_ for name, slice_, _ in view.first_run("groups") if name == dataset}
    for attribute, every in view.slices.items():
        levels = [level for level in every if level in present]
        for metric in _BY_SUBGROUP if levels[1:] else ():
            rows = [
                (view.shown(c), *(view.get(dataset, metric, class_=c, slice=s) for s in levels))
                for c in order
            ]
            title = f"{view.label(metric)} by {attribute} on {dataset}"
            yield f"{metric}-{attribute}", Table(title, ["Label", *map(subgroup, levels)], rows)


def _main_figures(view: View, dataset: str) -> Table:
    order = view.worst_labels(dataset)

    def figures(metrics: Mapping[str, str]) -> dict[str, list[object]]:
        return {name: [view.get(dataset, m, class_=c).bare for c in order] for m, name in metrics.items()}

    statuses = [view.status(dataset, label) for label in order]
    columns: dict[str, list[object]] = {
        "Label": [*map(view.shown, order)],
        **(
            {
                Term.of("Status", "of its requirements alone"): [
                    Tag(status.upper()) if status else "" for status in statuses
                ]
            }
            if any(statuses)
            else {}
        ),
        **figures({"rows": "Positives"} | binary.OF_RANKS),
        "Threshold": [f"{view.thresholds[c]:.3g}" if c in view.thresholds else "none" for c in order],
        **figures(_ANSWERS | {"observed_expected": "Observed over expected"}),
    }
    cases, groups = (view.get(dataset, metric).value for metric in ("rows", "groups"))
    size = counted(cases, "case") + f" from {counted(groups, view.unit, view.units)}" * (groups < cases)
    return Table(f"On {dataset}: {size}", list(columns), list(zip(*columns.values(), strict=True)))


def _at_prevalence(view: View, dataset: str) -> Table:
    """Give the predictive values, and the people flagged and missed, at each prevalence that was stated."""
    rows = [
        (
            view.shown(label),
            f"{100 * share:g}%",
            *(binary.predictive(view, dataset, metric, label) for metric in ("precision", "npv")),
            f"{binary.people_at(share):,}",
            *(binary.in_people(view, dataset, m, label) for m in ("flagged_share", "missed_share")),
        )
        for label, share in view.setting("prevalence", {}).items()
    ]
    columns = ["Label", "Prevalence", "PPV", "NPV", "Of", "Flagged", "Missed"]
    return Table(f"At the stated prevalence, from {dataset}", columns, rows, binary.CARRY_OVER)
