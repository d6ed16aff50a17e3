"""A yes-or-no task, as the reader of a screening study looks at it: counts, curves, risks and subgroups."""

import math
from collections.abc import Mapping, Sequence
from functools import partial

from reliaudit.formatting import joined, sentences, subgroup
from reliaudit.report import plots
from reliaudit.report.cell import TOO_WIDE, Cell, Expected
from reliaudit.report.pooling import pools_of
from reliaudit.report.section.base import Figures, Section, batched, filled, quoted, share_of
from reliaudit.report.section.thresholds import threshold_origin
from reliaudit.report.tables import Table, Term
from reliaudit.report.view import View
from reliaudit.report.wording.vocabulary import slice_in_words
from reliaudit.selector import Selector
from reliaudit.table import RAW

OF_ANSWERS = {
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "precision": "PPV",
    "npv": "NPV",
    "positive_likelihood_ratio": "Likelihood ratio, flagged",
    "negative_likelihood_ratio": "Likelihood ratio, not flagged",
}
OF_RANKS = {"auroc": "AUROC", "average_precision": "Average precision"}
OF_RISKS = {
    "observed_expected": "Observed over expected",
    "calibration_slope": "Calibration slope",
    "calibration_intercept": "Calibration intercept",
    "brier_binary": "Binary Brier score",
}
BRIER = (
    "The binary Brier score is the mean squared error of its risks, so 0 is best. The plain Brier score "
    "counts both classes, and is twice as large."
)
CARRY_OVER = (
    "This assumes that sensitivity and specificity carry over. Milder cases are often harder to find."
)
# What the first page shows, and what it says of each.
_MEANINGS = {
    "sensitivity": "positive cases that it flags",
    "specificity": "other cases that it does not flag",
    "precision": "flagged cases that are truly positive",
    "npv": "unflagged cases that are truly negative",
    "auroc": "how well it ranks; 0.5 is guessing",
    "average_precision": "its PPV, averaged over thresholds; 1 is best",
    "observed_expected": "above 1, its probabilities are too low",
}
_BY_SUBGROUP = ("sensitivity", "specificity", "auroc")
_MOST_IN_OVERVIEW = 3


def binary_overview(view: View) -> Section | None:
    """Give the 2 x 2 table and the main figures, and any for a stated prevalence."""
    if not view.positive:
        return None
    shown = view.labelled if len(view.labelled) <= _MOST_IN_OVERVIEW else view.spoken_of
    shown = [name for name in shown if name in view.labelled]
    name = next(name for name in (*view.focus, *shown) if name in shown)
    names, share = OF_ANSWERS | OF_RANKS | OF_RISKS, view.of_positive(name, "prevalence", RAW)
    tables = {
        "two-by-two": _counts(view, name),
        "summary": _figures(view, shown, {m: Term.of(names[m], meaning) for m, meaning in _MEANINGS.items()}),
        "at-prevalence": _at_prevalence(view, shown),
    }
    return Section(
        f"How well it detects {view.spoken(view.positive)}",
        sentences(_found(view, name), _expected(view, name)),
        sentences(
            threshold_origin(view) * (view.positive in view.thresholds),
            f"PPV and NPV depend on how common the class is. It is {share.text} of the cases of {name}."
            * (view.has_answers and not share.missing),
        ),
        tables=filled(tables),
    )


def separation(view: View) -> Section | None:
    """Show the ROC and precision-recall curves, and each dataset's 2 x 2 table and figures."""
    if not (positive := view.positive):
        return None
    names, ranked = view.labelled, view.having("roc_specificity[1]", class_=positive)
    figures = batched(view, "roc", plots.roc, ranked)
    figures |= batched(view, "precision-recall", plots.precision_recall, ranked)
    tables = {}
    for stage in reversed(view.stages):
        named = stage if view.has_policy else None
        tables[f"figures-{stage}"] = _figures(view, names, OF_ANSWERS | OF_RANKS, stage)
        tables[f"prevalence-{stage}"] = _at_prevalence(view, names, named)
        tables |= {f"counts-{name}-{stage}": _counts(view, name, named) for name in names}
    areas, precisions = (quoted(view, metric, class_=positive) for metric in OF_RANKS)
    return Section(
        f"How well does it tell {view.spoken(positive)} from the rest?",
        f"Its AUROC is {areas}. Its average precision is {precisions}." if areas else _found(view, names[-1]),
        "Each point of a curve is one threshold, and the shading is its 95% interval. AUROC is the chance "
        "that a positive case scores above a negative one: 0.5 is guessing. A likelihood ratio says by how "
        "much an answer multiplies the odds that a case is positive.",
        figures,
        filled(tables),
    )


def risks(view: View) -> Section | None:
    """Show whether the positive class's probabilities are the risks that are observed."""
    if not (positive := view.positive) or not view.has_risks(view.stage):
        return None
    names = view.labelled
    name = view.focus[0] if view.focus[0] in names else names[0]
    ratio, slope = (view.of_positive(name, m) for m in ("observed_expected", "calibration_slope"))
    no_curve = view.get(name, "observed_risk", class_=positive, stage=view.stage).note
    tables = {f"figures-{stage}": _figures(view, names, OF_RISKS, stage) for stage in reversed(view.stages)}
    return Section(
        f"Can its risk of {view.spoken(positive)} be taken at its word?",
        sentences(
            f"On {name} there are {ratio} times as many {view.spoken(positive)} cases as its risks predict."
            * (not ratio.missing),
            f"The calibration slope is {slope}, where 1 is ideal and less means that its risks are too "
            "extreme." * (not slope.missing),
            f"The smooth curve {no_curve}." * bool(no_curve),
        ),
        "A case's risk is the probability that the model gives it. Ideally the smoothed curve follows the "
        "diagonal, the ratio and the slope are 1, and the intercept is 0. Where the curve lies above, the "
        "stated risk is too low. The bars show where each class's cases lie, each class on its own scale.",
        {name: plots.calibration_curve(view, name) for name in names},
        filled(tables),
    )


def by_subgroup(view: View) -> Section | None:
    """Show sensitivity, specificity and AUROC in each subgroup. Sites have a section of their own."""
    if not (positive := view.positive):
        return None
    attributes = [name for name in view.slices if name != "domain" or not pools_of(view)]
    slices = [slice_ for name in attributes for slice_ in view.slices[name]]
    ordered = sorted(view.labelled, key=lambda name: name != view.focus[0])
    tables = filled({name: _subgroups(view, name, positive, slices) for name in ordered})
    if not tables:
        return None
    name = next(iter(tables))
    metrics = [m for m in _BY_SUBGROUP if not view.get(name, m, class_=positive).missing]
    draw = partial(plots.subgroups, view, class_=positive, attribute=attributes, datasets=[name])
    figures: Figures = {metric: draw(metric) for metric in metrics}
    return Section(
        f"Does it find {view.spoken(positive)} in every subgroup?",
        _extremes(view, name, metrics[0], positive, slices) if metrics else "",
        "Some of these differences will be chance. Rely only on those that the findings name. A wide "
        "interval says that a subgroup has too few cases to tell, and not that the model works there.",
        figures,
        tables,
    )


def _found(view: View, dataset: str) -> str:
    """Say what is answered, how many cases that finds, and how many others it flags."""
    sensitivity, specificity = (
        view.tally(dataset, m, class_=view.positive) for m in ("sensitivity", "specificity")
    )
    if not view.has_answers:
        auroc = view.get(dataset, "auroc", class_=view.positive)
        return (
            f"On {dataset} its AUROC is {auroc}. The score is no probability, so sensitivity and specificity "
            "need a threshold."
        )
    parts = [
        f"{verb} {share_of(cell, f'{view.spoken(class_)} cases')}"
        for verb, cell, class_ in (
            ("finds", sensitivity, view.positive),
            ("is right on", specificity, view.negative),
        )
        if not cell.missing
    ]
    outside = view.get(dataset, "ood_rows")
    return sentences(
        f"On {dataset}{', under the policy,' * view.has_policy} it {', and '.join(parts)}.",
        f"That leaves out {outside.text} cases with a label outside the two classes." * (outside.value > 0),
    )


def _expected(view: View, dataset: str) -> str:
    """Say what becomes of a round number of people at the stated prevalence."""
    if (share := view.setting("prevalence", {}).get(view.positive)) is None:
        return ""
    flagged, missed = (in_people(view, dataset, m, view.positive) for m in ("flagged_share", "missed_share"))
    if flagged.missing:
        return ""
    people = people_at(share)
    return (
        f"At a prevalence of {100 * share:g}%, {share * people:,.0f} of {people:,} {_people(view)} are "
        f"{view.spoken(view.positive)}. The model would flag {flagged.text} of the {people:,}, "
        f"and on average miss {missed.text} of the {share * people:,.0f}."
    )


def _counts(view: View, dataset: str, stage: str | None = None) -> Table:
    """Give the 2 x 2 table, with a column for any cases outside the classes."""
    classes = (view.positive, view.negative)
    truths = {f"Truly {view.shown(class_)}": ("answered", class_) for class_ in classes}
    if dataset in view.with_outside:
        truths["Neither"] = ("answered_outside", "")

    def count(metric: str, class_: str, answer: str) -> float:
        where = {"stage": stage or view.stage, "seed": view.seeds[0]}
        return view.get(dataset, metric, class_=class_, qualifier=answer, **where).value

    body = [[count(*truth, answer) for truth in truths.values()] for answer in classes]
    body.append([*map(sum, zip(*body, strict=True))])
    names = (*(f"Answered {view.shown(class_)}" for class_ in classes), "All")
    rows = [
        (name, *(Cell(each, unit="count") for each in (*row, sum(row))))
        for name, row in zip(names, body, strict=True)
        if not math.isnan(sum(row))
    ]
    return Table(
        f"Answers against the truth on {dataset}{f', {stage}' * bool(stage)}{view.of_first_run}",
        ["Answer", *truths, "All"],
        rows,
        "These count the labelled rows. All other figures weigh them, and so differ." * view.weighted,
    )


def _figures(
    view: View, datasets: Sequence[str], names: Mapping[str, str], stage: str | None = None
) -> Table:
    """Set the datasets side by side. What a score cannot give, for being no probability, is left out."""
    rows = [
        (label, *(view.of_positive(name, metric, stage).bare for name in datasets))
        for metric, label in names.items()
        if _applies(view, metric, stage or view.stage)
    ]
    title = f"The figures for {view.spoken(view.positive)}" + f", {stage or view.stage}" * view.has_policy
    has_brier = any(row[0] == OF_RISKS["brier_binary"] for row in rows)
    return Table(title, ["Measure", *datasets], rows, BRIER * has_brier)


def _at_prevalence(view: View, datasets: Sequence[str], stage: str | None = None) -> Table:
    """Give the predictive values at the stated prevalence, and how many would be flagged and missed."""
    if (share := view.setting("prevalence", {}).get(view.positive)) is None or not view.has_answers:
        return Table("", [], [])
    rows = [
        (OF_ANSWERS[metric], *(predictive(view, name, metric, view.positive, stage) for name in datasets))
        for metric in ("precision", "npv")
    ]
    for metric in ("flagged_share", "missed_share"):
        cells = (in_people(view, name, metric, view.positive, stage) for name in datasets)
        rows.append((f"{view.label(metric)}, of {people_at(share):,} {_people(view)}", *cells))
    return Table(
        f"At a prevalence of {100 * share:g}%" + f", {stage}" * bool(stage),
        ["Measure", *datasets],
        rows,
        CARRY_OVER,
    )


def predictive(view: View, dataset: str, metric: str, class_: str, stage: str | None = None) -> Cell:
    """Look up a figure at the class's stated prevalence."""
    at = f"prevalence={view.setting('prevalence', {})[class_]:g}"
    return view.get(dataset, metric, class_=class_, qualifier=at, stage=stage or view.stage).bare


def in_people(view: View, dataset: str, metric: str, class_: str, stage: str | None = None) -> Cell:
    """Turn such a share into a number of people."""
    cell, people = (
        predictive(view, dataset, metric, class_, stage),
        people_at(view.setting("prevalence", {})[class_]),
    )
    return Expected(cell.value * people, cell.low * people, cell.high * people, note=cell.note, unit="count")


def people_at(prevalence: float) -> int:
    """Give 1,000, or the first larger round number among whom at least ten are positive."""
    return int(10 ** max(3, math.ceil(1 - math.log10(prevalence) - 1e-9)))


def _applies(view: View, metric: str, stage: str) -> bool:
    if metric in OF_RISKS:
        return view.has_risks(stage)
    return metric in OF_RANKS or bool(view.has_answers)


def _people(view: View) -> str:
    return view.units if view.setting("unit", None) else "people"


def _extremes(view: View, dataset: str, metric: str, positive: str, slices: list[str]) -> str:
    cells = {slice_: view.get(dataset, metric, slice=slice_, class_=positive) for slice_ in slices}
    measured = {slice_: cell for slice_, cell in cells.items() if not cell.missing}
    if not measured:
        return f"No subgroup of {dataset} has cases of both classes."
    overall = view.get(dataset, metric, class_=positive)
    opening = f"{view.label(metric)} on {dataset} is {overall}."
    if overall.value == 0:
        return f"{opening} So it finds none in any subgroup."
    present = (slice_ for slice_ in slices if not view.get(dataset, "rows", slice=slice_).missing)
    small = [each for each in present if not cells[each].high - cells[each].low <= TOO_WIDE]
    return sentences(
        opening,
        _lowest(metric, measured, overall, small),
        f"For lack of cases, it cannot be told for {joined(map(subgroup, small), most=6)}." * bool(small),
    )


def _lowest(metric: str, cells: Mapping[str, Cell], overall: Cell, small: Sequence[str]) -> str:
    def said(slice_: str) -> str:
        return f"where {slice_in_words(Selector.parse(metric, slice_name=slice_).slice)}: {cells[slice_]}"

    # By the upper bound, so that a subgroup with one missed case does not come first.
    if cells[surest := min(cells, key=lambda slice_: cells[slice_].high)].high < overall.value:
        return f"The subgroup to look at first is {said(surest)}."
    if below := [each for each, cell in cells.items() if cell.value < overall.value and each not in small]:
        return (
            f"It is lowest {said(min(below, key=lambda slice_: cells[slice_].value))}, which could be chance."
        )
    return "No subgroup is shown to lie below that."


def _subgroups(view: View, dataset: str, positive: str, slices: list[str]) -> Table:
    metrics = [metric for metric in _BY_SUBGROUP if metric == "auroc" or view.has_answers]

    def row(slice_: str) -> tuple[object, ...]:
        cells = [view.get(dataset, metric, slice=slice_, class_=positive) for metric in metrics]
        rows = view.get(dataset, "rows" if slice_ else "labelled_rows", slice=slice_, stage=RAW)
        cases = Cell(rows.value, unit="count")
        positives = Cell(cells[0].n or 0, unit="count")
        return subgroup(slice_) or "Everyone", cases, positives, *map(_bare, cells)

    present = [slice_ for slice_ in slices if not view.get(dataset, "rows", slice=slice_).missing]
    columns = ["Subgroup", "Cases", f"Truly {view.shown(positive)}", *map(view.label, metrics)]
    note = "A figure is n/a where the subgroup lacks the cases that it needs."
    return Table(f"By subgroup on {dataset}", columns, [*map(row, ["", *present])] if present else [], note)


def _bare(cell: Cell) -> Cell:
    """Drop the notes on size, which the table's own counts give."""
    return cell._replace(n=None, note="")
