"""What each dataset holds."""

from reliaudit.report import plots
from reliaudit.report.cell import Cell
from reliaudit.report.questions.parts import batched, filled
from reliaudit.report.section import Section
from reliaudit.report.tables import Table
from reliaudit.report.view import View
from reliaudit.wording import spoken

_COUNTS = {
    "rows": "Cases",
    "groups": "Groups",
    "labelled_rows": "Labelled",
    "unlabelled_rows": "Unlabelled",
    "ood_rows": "Outside the classes",
}


def class_mix(view: View) -> Section:
    """Compare the datasets' sizes and class frequencies."""
    return Section(
        "Is the mix of classes the same?",
        _sentence(view),
        "A different mix alone moves every pooled figure, even if the model treats each class as before. "
        "A group is the cases that belong together, such as one patient's images.",
        batched(view, "mix", plots.class_mix, view.labelled),
        filled({"datasets": _datasets(view), "counts": _classes(view), "outside": _outside(view)}),
    )


def _sentence(view: View) -> str:
    def share(dataset: str, class_: str) -> Cell:
        return view.get(dataset, "prevalence", class_=class_)

    source, classes = view.source, view.record.classes
    pairs = [(name, class_) for name in view.labelled if name != source for class_ in classes]
    if not pairs:
        rarest, *_, commonest = sorted(classes, key=lambda class_: share(source, class_).value)
        return (
            f"On {source} the most common class is {spoken(commonest)}, at {share(source, commonest)} of "
            f"cases, and the rarest is {spoken(rarest)}, at {share(source, rarest)}. A labelled target "
            "would be shown beside it."
        )
    changes = {pair: share(*pair).minus(share(source, pair[1])) for pair in pairs}
    clear = [pair for pair, change in changes.items() if change.side(comparisons=len(pairs))]
    name, class_ = max(clear or pairs, key=lambda pair: abs(changes[pair].value))
    return (
        f"{'No.' if clear else 'No class differs beyond chance.'} The largest difference is in "
        f"{spoken(class_)}: it makes up {share(name, class_)} of {name}, against {share(source, class_)} of "
        f"{source}."
    )


def _count(view: View, dataset: str, metric: str, class_: str = "") -> Cell:
    return view.get(dataset, metric, class_=class_)._replace(n=None)


def _datasets(view: View) -> Table:
    rows = [(name, *(_count(view, name, metric) for metric in _COUNTS)) for name in view.datasets]
    fitted = (
        f"{part.removeprefix('partition=')} {view.get(view.source, 'rows', qualifier=part).text}"
        for part in view.qualifiers("rows", "partition=")
    )
    note = (
        f"Of {view.source}, only the test cases count. The policy was fitted on others: {', '.join(fitted)}."
    )
    return Table("The datasets", ["Dataset", *_COUNTS.values()], rows, note)


def _classes(view: View) -> Table:
    def share(dataset: str, class_: str) -> Cell:
        count = round(view.get(dataset, "rows", class_=class_).value)
        return view.get(dataset, "prevalence", class_=class_)._replace(n=count)

    rows = [(class_, *(share(name, class_) for name in view.labelled)) for class_ in view.record.classes]
    return Table("Each class's share of the labelled cases, and its count", ["Class", *view.labelled], rows)


def _outside(view: View) -> Table:
    rows = [
        (name, label, cell)
        for name in view.datasets
        for label in view.qualifiers("ood_rows")
        if not (cell := _count(view, name, f"ood_rows[{label}]")).missing
    ]
    return Table("Labels outside the classes", ["Dataset", "Label", "Cases"], rows)
