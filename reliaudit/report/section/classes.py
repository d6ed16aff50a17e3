"""What each dataset holds."""

from reliaudit.formatting import joined, sentences
from reliaudit.report import plots
from reliaudit.report.cell import Cell
from reliaudit.report.section.base import Section, batched, filled
from reliaudit.report.tables import Table
from reliaudit.report.view import View

_FITTED = {"calibration": "calibrator", "conformal": "shortlists", "threshold": "gate"}
_COUNTS = {
    "rows": "All cases",
    "groups": "Groups",
    "labelled_rows": "Of the classes",
    "unlabelled_rows": "Unlabelled",
    "ood_rows": "Outside the classes",
}


def class_mix(view: View) -> Section:
    """Compare the datasets' sizes and class frequencies."""
    tables = {"datasets": _datasets, "counts": _classes, "whole": _whole, "outside": _outside}
    return Section(
        "Is the mix of classes the same?" if view.datasets[1:] else "Which cases was it tested on?",
        _sentence(view),
        "A different class mix alone moves any figure that is over all classes, such as the accuracy, even "
        "if the model treats each class as before.",
        batched(view, "mix", plots.class_mix, view.labelled),
        filled({name: table(view) for name, table in tables.items()}),
    )


def _sentence(view: View) -> str:
    def share(dataset: str, class_: str) -> Cell:
        return view.get(dataset, "prevalence", class_=class_)

    source, classes = view.source, view.classes
    if not view.labelled:
        return "No case is labelled with one of the classes."
    pairs = [(name, class_) for name in view.labelled_targets for class_ in classes]
    if not pairs or source not in view.labelled:
        name = view.labelled[0]
        rarest, *_, commonest = sorted(classes, key=lambda class_: share(name, class_).value)
        return (
            f"On {name} the most common class is {view.spoken(commonest)}, at {share(name, commonest)} of "
            f"cases, and the rarest is {view.spoken(rarest)}, at {share(name, rarest)}."
        )
    clear = [(name, c) for name, c in pairs if view.side("change", name, metric="prevalence", class_=c)]
    name, class_ = max(
        clear or pairs, key=lambda pair: abs(share(*pair).value - share(source, pair[1]).value)
    )
    return sentences(
        "No." if clear else "No class is shown to differ beyond chance.",
        f"The largest difference is in {view.spoken(class_)}: it makes up {share(name, class_)} of {name}, "
        f"against {share(source, class_)} of {source}.",
    )


def count_of(view: View, dataset: str, metric: str) -> Cell:
    """Look a number of cases up. Without any label, nobody knows how many are of the classes."""
    unlabelled = view.get(dataset, "unlabelled_rows").value == view.get(dataset, "rows").value
    if unlabelled and metric in ("labelled_rows", "ood_rows"):
        return Cell(note="needs labels", unit="count")
    return view.get(dataset, metric).bare


def fitted_on(view: View) -> str:
    """Say which other cases of the source the policy was fitted on, if any."""
    fitted = joined(
        f"{view.get(view.source, 'rows', qualifier=qualifier).text} for its {_FITTED.get(part, part)}"
        for qualifier, part in view.options("rows", "partition").items()
    )
    return (
        fitted and f"Of {view.source}, only the test cases count. The policy was fitted on others: {fitted}."
    )


def _datasets(view: View) -> Table:
    rows = [(name, *(count_of(view, name, metric) for metric in _COUNTS)) for name in view.datasets]
    headings = _COUNTS | {"groups": view.units.capitalize()}
    return Table("The datasets", ["Dataset", *headings.values()], rows, fitted_on(view))


def _classes(view: View) -> Table:
    def share(dataset: str, class_: str) -> Cell:
        count = round(view.get(dataset, "rows", class_=class_).value)
        return view.get(dataset, "prevalence", class_=class_)._replace(n=count)

    classes = view.classes if view.labelled else ()
    rows = [(view.shown(class_), *(share(name, class_) for name in view.labelled)) for class_ in classes]
    return Table("Each class's share of the labelled cases, and its count", ["Class", *view.labelled], rows)


def _whole(view: View) -> Table:
    """Count each label in a protocol's whole datasets, with the rows that were trained and fitted on."""
    whole = view.record.provenance.get("composition", {})
    classes = view.classes
    others = dict.fromkeys(label for counts in whole.values() for label in counts if label not in classes)
    rows = {view.shown(c): [counts.get(c, 0) for counts in whole.values()] for c in classes}
    rows["All classes"] = [*map(sum, zip(*rows.values(), strict=True))]
    for label in others:
        name = f"{view.shown(label)} (outside)" if label else "(unlabelled)"
        rows[name] = [counts.get(label, 0) for counts in whole.values()]
    body = [(name, *(Cell(count, unit="count") for count in row)) for name, row in rows.items() if row]
    return Table("The whole datasets, with the cases that were not tested", ["Label", *whole], body)


def _outside(view: View) -> Table:
    rows = [
        (name, view.shown(label), cell)
        for name in view.datasets
        for label in view.qualifiers("ood_rows")
        if not (cell := count_of(view, name, f"ood_rows[{label}]")).missing
    ]
    return Table("Labels outside the classes", ["Dataset", "Label", "Cases"], rows)
