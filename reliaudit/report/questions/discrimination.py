"""How often the model is right, and what it confuses."""

from functools import partial

from reliaudit.report import plots
from reliaudit.report.cell import Cell
from reliaudit.report.names import label
from reliaudit.report.plots.pictures import mistakes
from reliaudit.report.questions.parts import batched, class_rows, dataset_rows, filled, quoted, stage_rows
from reliaudit.report.section import Section
from reliaudit.report.tables import Table, tabulate
from reliaudit.report.view import MOST_CLASSES, View
from reliaudit.table import CALIBRATED, RAW
from reliaudit.wording import sentences, spoken

_OVERALL = ("accuracy", "balanced_accuracy", "macro_f1", "weighted_f1", "mcc", "macro_auroc")
_BY_CLASS = ("sensitivity", "precision", "specificity", "f1", "auroc")
_CAUSE = {
    "accuracy_drop": "Drop in accuracy",
    "accuracy_drop[prevalence]": "From the class mix",
    "accuracy_drop[cases]": "From the cases",
    "accuracy_at_target_prevalence": "Source at this mix",
    "accuracy_no_skill": "Constant guess",
}


def discrimination(view: View) -> Section:
    """Show accuracy and its kin, overall and by class, and the confusion between classes."""
    names = view.labelled
    figures = batched(view, "f1", plots.by_class, names)
    if len(view.record.classes) > MOST_CLASSES:
        figures = batched(view, "ranked", plots.ranked_classes, names) | figures
    figures |= {f"confusion-{name}": plots.confusion(view, name) for name in names}
    balanced = stage_rows(view, names, qualifier="balanced")
    tables = {
        "overall": tabulate("Discrimination", ["Dataset", "Stage"], _OVERALL, stage_rows(view, names)),
        "change": _change(view),
        "cause": tabulate("Where a drop comes from", ["Dataset"], _CAUSE, dataset_rows(view, names[1:])),
        "balanced": tabulate(
            "With equally many cases of each class",
            ["Dataset", "Stage"],
            ("accuracy", "macro_f1", "mcc"),
            balanced,
        ),
    }
    for name in names:
        for stage in (CALIBRATED, RAW):
            rows = class_rows(view, name, "sensitivity", stage=stage)
            tables[f"classes-{name}-{stage}"] = tabulate(
                f"By class on {name}, {stage}", ["Class"], _BY_CLASS, rows
            )
        tables[f"confusion-{name}"] = _confusion(view, name)
    return Section(
        "How often is it right, and what does it confuse?",
        sentences(f"Its accuracy is {quoted(view, 'accuracy')}.", _commonest_mistake(view)),
        "Sensitivity is the share of a class that is found, and precision the share of its alarms that are "
        "true; F1 is high only if both are. Calibration can change an answer, so the tables show both "
        "stages. The pictures are after calibration.",
        figures,
        filled(tables),
    )


def _commonest_mistake(view: View) -> str:
    name = view.focus[0]
    for (true, taken), share in mistakes(view, name, CALIBRATED).items():
        return (
            f"The most frequent mistake on {name} is to take {spoken(true)} for {spoken(taken)}: "
            f"{share} of {share.n:,} such cases."
        )
    return ""


def _change(view: View) -> Table:
    def change(name: str, stage: str, metric: str) -> Cell:
        return view.get(name, metric, stage=stage).minus(view.get(view.source, metric, stage=stage))

    rows = [
        (name, stage, *map(partial(change, name, stage), _OVERALL))
        for name in view.labelled[1:]
        for stage in (RAW, CALIBRATED)
    ]
    return Table(f"Change from {view.source}", ["Dataset", "Stage", *map(label, _OVERALL)], rows)


def _confusion(view: View, dataset: str) -> Table:
    classes = view.record.classes
    if len(classes) > MOST_CLASSES:
        rows = [(*pair, share) for pair, share in mistakes(view, dataset, CALIBRATED).items()]
        return Table(
            f"Most frequent mistakes on {dataset}", ["True class", "Taken for", "Share of the class"], rows
        )
    columns = {f"confusion[{class_}]": f"Taken for {class_}" for class_ in classes}
    return tabulate(
        f"Confusion on {dataset}", ["True class"], columns, class_rows(view, dataset, "sensitivity")
    )
