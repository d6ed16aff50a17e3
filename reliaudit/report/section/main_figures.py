"""The few figures of each dataset that the first screen sets side by side."""

from typing import Any, NamedTuple

from reliaudit.formatting import joined, sentences
from reliaudit.report.cell import TOO_WIDE, Cell, Marked
from reliaudit.report.section.accuracy import accuracy_in_words
from reliaudit.report.section.base import Section, share_of
from reliaudit.report.section.classes import count_of
from reliaudit.report.tables import Table, Term
from reliaudit.report.view import View

_FEWEST_TO_RANK, _MOST_NAMED, _MOST_SIDE_BY_SIDE = 3, 3, 6
_ALL = "[rows=all]"


class _Line(NamedTuple):
    """One figure. A rise in a ``neutral`` one, such as the share accepted, need be no gain."""

    metric: str
    meaning: str
    neutral: bool = False
    class_: str = ""


_COUNTS = {
    "labelled_rows": Term.of("Cases of its classes", "labelled with a class that it can answer"),
    "ood_rows": Term.of("Outside its classes", "cases that no answer can fit"),
    "unlabelled_rows": Term.of("Unlabelled", "cases without a label"),
}
_OF_ANSWERS = (
    _Line("expected_cost", "of its mistakes; lower is better"),
    _Line("constant_cost", "giving every case the one cheapest answer"),
    _Line("balanced_accuracy", "every class counting equally"),
    _Line("macro_f1", "misses and false alarms in one; 100% is best"),
    _Line("ece", "how far its stated chances are off; 0% is best"),
    _Line("coverage", "shortlists that hold the true class", neutral=True),
    _Line("set_size", "classes on the shortlist; fewer say more", neutral=True),
    _Line("rule_out_rate", "below the lower threshold", neutral=True),
    _Line("unsure_rate", "between the two thresholds"),
    _Line("rule_in_rate", "at or above the upper one", neutral=True),
)
_OF_THE_GATE = (
    _Line("accept_rate", "answers used with no person looking", neutral=True),
    _Line("accepted_accuracy", "accepted answers that are right"),
    _Line("accepted_wrong_rate", "share of all cases; low also if few are accepted"),
)


def main_figures(view: View) -> Section:
    """Set the datasets side by side, marking each target's differences from the source."""
    compared = bool(view.source and view.datasets[1:])
    counted = {m: name for m, name in _COUNTS.items() if any(view.get(d, m).value > 0 for d in view.datasets)}
    rows: list[tuple[Any, ...]] = [
        (name, *(count_of(view, dataset, metric) for dataset in view.datasets))
        for metric, name in counted.items()
    ]
    rows += [
        (_name(view, line), *(_marked(view, name, line) for name in view.datasets)) for line in _lines(view)
    ]
    roles = {
        name: (view.source_role if name == view.source else "target") * compared for name in view.datasets
    }
    rows.insert(0, ("Measure", *(Term.of(name, role * (role != name)) for name, role in roles.items())))
    if view.datasets[_MOST_SIDE_BY_SIDE:]:
        rows = [*zip(("Dataset", *rows[0][1:]), *rows[1:], strict=True)]
    title = f"The {view.source_role} beside each target" if compared else "The main figures"
    note = sentences(
        "Figures are those of the model under its policy." * view.has_policy,
        'Only those marked "all cases" count the cases outside its classes.' * bool(view.with_outside),
        reading_note(view),
    )
    return Section(
        title,
        sentences(accuracy_in_words(view), _weakest(view)),
        sentences(
            f"The policy was fitted on part of {view.source}, whose figures here are from its other cases."
            * (view.record.command == "audit"),
            f"A word beside a figure marks a difference from the {view.source_role} that is beyond chance"
            f"{view.of_first_run}. A difference without a word may still be real." * compared,
        ),
        tables={"": Table(title, rows[0], rows[1:], note)},
    )


def reading_note(view: View) -> str:
    """Say what the ranges beside the figures are."""
    if len(view.seeds) == 1:
        return "Ranges are 95% intervals."
    return (
        f"Figures are means of {len(view.seeds)} seeds, and ± is the standard deviation across them. "
        "Ranges are sampling error: the seeds' 95% intervals, averaged."
    )


def _lines(view: View) -> list[_Line]:
    """List the figures that any dataset has. The gate's count the cases outside the classes too."""
    outside = bool(view.with_outside)
    every = [
        _Line("accuracy", "without the cases outside its classes" if outside else "answers that are right"),
        *[_Line(f"accuracy{_ALL}", "with the cases outside its classes as errors")] * outside,
        *(_Line("sensitivity", "cases of this class that it finds", class_=each) for each in _required(view)),
        *_OF_ANSWERS,
        *(
            line._replace(metric=line.metric + _ALL) if outside and view.having(line.metric + _ALL) else line
            for line in _OF_THE_GATE
        ),
    ]
    return [line for line in every if view.having(line.metric, class_=line.class_)]


def _required(view: View) -> list[str]:
    """Name the classes whose sensitivity is required, if they are few and no other table has it."""
    classes = [*dict.fromkeys(c.class_ for c in view.record.checks if c.metric == "sensitivity" and c.class_)]
    return [] if view.positive or classes[_MOST_NAMED:] else classes


def _name(view: View, line: _Line) -> Term:
    own = ", own classes" * (line.metric == "accuracy" and bool(view.with_outside))
    if line.class_:
        return Term.of(f"{view.label(line.metric)} for {view.shown(line.class_)}", line.meaning)
    return Term.of(
        view.label(line.metric) + (", all cases" if line.metric.endswith(_ALL) else own), line.meaning
    )


def _figure(view: View, dataset: str, line: _Line) -> Cell:
    """Where no case is known to lie outside the classes, the plain figure is that of all cases."""
    cell = view.get(dataset, line.metric, class_=line.class_)
    if cell.missing and dataset not in view.with_outside:
        return view.get(dataset, line.metric.removesuffix(_ALL), class_=line.class_)
    return cell


def _side(view: View, dataset: str, line: _Line) -> int:
    """Give 1 or -1 where a figure was found to differ from the source's. For a class, a finding says so."""
    drops = (each for each in view.record.findings if (each.kind, each.dataset) == ("class_drop", dataset))
    if any(line.class_ in (each.class_, *each.numbers.get("others", ())) for each in drops if line.class_):
        return -1
    return view.side("change", dataset, metric=line.metric, class_=line.class_)


def _marked(view: View, dataset: str, line: _Line) -> Marked:
    """Say in a word how a target was found to differ from the source, or that a figure says little."""
    cell, better = _figure(view, dataset, line), view.describe(line.metric).better
    if cell.missing:
        return Marked.of(cell._replace(note="needs labels") if dataset not in view.labelled else cell, "")
    mark = "too few" if cell.unit == "share" and cell.high - cell.low > TOO_WIDE else ""
    if (side := _side(view, dataset, line)) and (line.neutral or not better):
        mark = "higher" if side > 0 else "lower"
    elif side:
        mark = "better" if (side > 0) == (better == "higher") else "worse"
    cell = cell.bare if cell.n == view.get(dataset, "labelled_rows").value else cell
    # The note of a calibration error that has a value is only its definition.
    return Marked.of(cell._replace(note="") if line.metric == "ece" else cell, mark)


def _weakest(view: View) -> str:
    """Name the classes that are found least often, on the dataset that does worst."""
    name, classes = view.focus[0], view.classes
    if len(classes) < _FEWEST_TO_RANK:
        return ""
    cells = {class_: view.tally(name, "sensitivity", class_=class_) for class_ in classes}
    # By the upper bound, so that a class with one missed case does not come first.
    ranked = sorted((c for c in classes if cells[c].value < 1), key=lambda c: (cells[c].high, cells[c].value))
    weakest = ranked[: min(len(classes) // 2, _MOST_NAMED)]
    found = joined(share_of(cells[c], f"cases of {view.spoken(c)}") for c in weakest)
    return found and f"In its weakest classes on {name}, it finds {found}."
