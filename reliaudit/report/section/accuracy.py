"""How often the model is right, and what it confuses."""

import dataclasses
from collections.abc import Iterator
from functools import partial

from reliaudit.formatting import sentences
from reliaudit.report import plots
from reliaudit.report.cell import Cell
from reliaudit.report.section.base import (
    Rows,
    Section,
    batched,
    class_rows,
    dataset_rows,
    of_own_classes,
    quoted,
    share_of,
    stage_keys,
    stage_rows,
)
from reliaudit.report.tables import Table, tabulate
from reliaudit.report.view import MOST_CLASSES, View

_OVERALL = ("accuracy", "balanced_accuracy", "macro_f1", "weighted_f1", "mcc", "macro_auroc")
_BY_CLASS = ("sensitivity", "precision", "specificity", "f1", "auroc", "average_precision")
_CAUSE = {
    "accuracy_drop": "Drop in accuracy",
    "accuracy_drop[prevalence]": "From the class mix",
    "accuracy_drop[cases]": "From doing worse on the same classes",
    "accuracy_at_target_prevalence": "Source at this mix",
    "accuracy_no_skill": "Constant guess",
}
_COSTS = ("expected_cost", "constant_cost")
_ZONES = ("rule_out_rate", "unsure_rate", "rule_in_rate")
_OF_ZONES = ("rule_out_sensitivity", "rule_out_npv", "rule_in_specificity", "rule_in_precision")


def accuracy(view: View) -> Section:
    """Show accuracy and its kin, overall and by class, and the confusion between classes."""
    title = "How often is it right, and what does it confuse?"
    if not (names := [name for name in view.having("accuracy") if name in view.labelled]):
        return Section(title, "This needs labelled cases, and answers: a bare score needs a threshold.")
    figures = batched(view, "f1", plots.by_class, names)
    if len(view.classes) > MOST_CLASSES:
        figures = batched(view, "ranked", plots.ranked_classes, names) | figures
    figures |= {f"confusion-{name}": plots.confusion(view, name) for name in names}
    keys, rows = stage_keys(view), stage_rows(view, names)
    tables = {
        "overall": tabulate("Discrimination", keys, _OVERALL, rows),
        "all-cases": tabulate(
            "With the cases outside the classes as errors",
            keys,
            {"accuracy[rows=all]": "Accuracy, all cases"},
            stage_rows(view, view.with_outside),
        ),
        "costs": tabulate("What the mistakes cost, for each case", keys, _COSTS, rows),
        "zones": _zones(view),
        "zone-errors": tabulate(
            "How safe the two thresholds are", ["Dataset"], _OF_ZONES, dataset_rows(view, names)
        ),
        "change": _change(view),
        "cause": _cause(view),
        "balanced": tabulate(
            "With equally many cases of each class",
            keys,
            ("accuracy", "macro_f1", "mcc"),
            stage_rows(view, names, qualifier="balanced"),
        ),
    }
    by_class = [metric for metric in _BY_CLASS if metric in view.metrics]
    for name in names:
        for stage in reversed(view.stages):
            tables[f"classes-{name}-{stage}"] = tabulate(
                f"By class on {name}" + f", {stage}" * view.has_policy,
                ["Class"],
                by_class,
                class_rows(view, name, "sensitivity", stage=stage),
            )
        tables[f"confusion-{name}"] = _confusion(view, name)
    return Section(
        title,
        sentences(accuracy_in_words(view), _cost(view), _unsure(view), _commonest_mistake(view))
        or "The tables give its figures.",
        sentences(
            "Sensitivity is the share of a class that is found, and precision the share of its alarms that "
            "are true; F1 is high only if both are.",
            "A raw figure is that of the model as it is. A calibrated one is under the policy, whose "
            "calibrator or rule can change an answer. The pictures are under the policy." * view.has_policy,
        ),
        figures,
        of_own_classes(view, tables, but=["all-cases", *(f"confusion-{name}" for name in names)]),
    )


def accuracy_in_words(view: View) -> str:
    """Give the accuracy. Where some cases lie outside the classes there are two, so say which is which."""
    if set(view.with_outside) & set(view.spoken_of) and (of_all := quoted(view, "accuracy[rows=all]")):
        return (
            f"On the cases of its own classes, its accuracy is {quoted(view, 'accuracy')}. "
            f"Counting those outside its classes as wrong, it is {of_all}."
        )
    return (figures := quoted(view, "accuracy")) and f"Its accuracy is {figures}."


def _cost(view: View) -> str:
    name = view.focus[0]
    cost, constant = (view.get(name, metric) for metric in _COSTS)
    beside = "" if constant.missing else f"; the best constant answer would cost {constant}"
    return "" if cost.missing else f"On {name} its mistakes cost {cost} a case{beside}."


def _unsure(view: View) -> str:
    name = view.focus[0]
    out, unsure, into = (view.get(name, metric) for metric in _ZONES)
    said = f"On {name} it rules out {out.text} of cases, rules in {into.text}, and is unsure of {unsure}."
    return "" if unsure.missing else said


def _commonest_mistake(view: View) -> str:
    name = view.focus[0]
    for (true, taken), share in view.commonest_mistakes(name, view.stage).items():
        often = share_of(share, "such cases")
        mistake = f"to take {view.spoken(true)} for {view.spoken(taken)}"
        among = " between its own classes" * (name in view.with_outside)
        return f"The most frequent mistake{among} on {name} is {mistake}: {often}."
    return ""


def _zones(view: View) -> Table:
    rows: Rows = {
        (name, view.shown(class_) or "any"): partial(view.tally, name, class_=class_)
        for name in view.datasets
        for class_ in ("", *view.classes)[: MOST_CLASSES + 1]
    }
    note = "In the other figures an unsure case counts as flagged. The gate never accepts one."
    return tabulate("Ruled out, unsure and ruled in", ["Dataset", "True class"], _ZONES, rows, note)


def _change(view: View) -> Table:
    def change(name: str, stage: str, metric: str) -> Cell:
        drop = view.get(name, f"{metric}_drop", stage=stage)
        return drop._replace(value=-drop.value, low=-drop.high, high=-drop.low, n=None)

    metrics = [metric for metric in _OVERALL if f"{metric}_drop" in view.metrics]
    rows = [
        (name, *[stage] * view.has_policy, *map(partial(change, name, stage), metrics))
        for name in view.labelled_targets * (view.source in view.labelled)
        for stage in view.stages
    ]
    return Table(f"Change from {view.source}", [*stage_keys(view), *map(view.label, metrics)], rows)


def _cause(view: View) -> Table:
    """These figures rest on two datasets, so no one count belongs beside them."""
    rows = [
        (name, *(view.get(name, metric).bare for metric in _CAUSE)) for name in view.having("accuracy_drop")
    ]
    return Table(
        "Where a drop comes from", ["Dataset", *_CAUSE.values()], rows, "A fall counts as positive here."
    )


def _confusion(view: View, dataset: str) -> Table:
    classes = view.classes
    if len(classes) > MOST_CLASSES:
        rows = [
            (*map(view.shown, pair), Cell(cell.n or 0, unit="count"), cell)
            for pair, cell in view.commonest_mistakes(dataset, view.stage).items()
        ]
        columns = ["True class", "Taken for", "Cases of the class", "Taken so"]
        return Table(f"Most frequent mistakes on {dataset}{view.of_first_run}", columns, rows)
    table = tabulate(
        f"Confusion on {dataset}",
        ["True class"],
        {f"confusion[{class_}]": f"Taken for {view.shown(class_)}" for class_ in classes},
        {(view.shown(class_),): partial(view.tally, dataset, class_=class_) for class_ in classes},
    )
    return dataclasses.replace(table, rows=[*table.rows, *_outside(view, dataset)])


def _outside(view: View, dataset: str) -> Iterator[list[object]]:
    """Count what the cases of each label outside the classes were taken for."""
    for label in view.qualifiers("ood_rows"):
        counts = [
            view.get(dataset, "ood_rows", qualifier=label, class_=answer).bare
            for answer in ("", *view.classes)
        ]
        if not all(count.missing for count in counts[1:]):
            yield [
                f"{view.shown(label)} (outside)",
                *(Cell(0, unit="count") if c.missing else c for c in counts),
            ]
