"""What a target's outputs say without its labels."""

from functools import partial

from reliaudit.formatting import sentences
from reliaudit.report import plots
from reliaudit.report.cell import label
from reliaudit.report.section.base import Section, batched, class_rows, dataset_rows, filled
from reliaudit.report.tables import tabulate
from reliaudit.report.view import View

_TESTS = {
    "shift_distance": "Outputs: distance",
    "shift_p_value": "Outputs: p",
    "label_shift_distance": "After matching the mix: distance",
    "label_shift_p_value": "After matching the mix: p",
}


def label_free(view: View) -> Section:
    """Show the estimates of accuracy and class mix that use no labels, and the tests of what they assume."""
    title, methods = "What can be told without labels?", view.qualifiers("accuracy_estimate")
    if not methods:
        needs = "a target, with or without labels: --target FILE" if view.source else "--reference FILE"
        return Section(title, f"This needs {needs}.")
    estimates = {f"accuracy_estimate[{method}]": label(method) for method in methods}
    names = view.having(next(iter(estimates)))
    if not names:
        return Section(title, "This needs probabilities, and a labelled source or reference.")
    rows = dataset_rows(view, names)
    tables = {
        "accuracy": tabulate("Estimated accuracy", ["Dataset"], estimates | {"accuracy": "Measured"}, rows),
        "shift": tabulate(
            "Do the outputs differ from the source's?",
            ["Dataset"],
            _TESTS,
            rows,
            "The distance says how much the model's answers and confidences differ, from alike to no "
            "overlap. If it stays large once the class mix is matched, the cases themselves differ, and the "
            "estimates fail.",
        ),
    }
    mix = {
        f"prevalence_estimate[{method}]": label(method) for method in view.qualifiers("prevalence_estimate")
    }
    mix |= {"predicted_share": "Share of answers", "prevalence": "Measured"}
    for name in names:
        by_class = class_rows(view, name, "predicted_share")
        tables[f"mix-{name}"] = tabulate(f"Estimated class mix on {name}", ["Class"], mix, by_class)
    return Section(
        title,
        sentences(*map(partial(_sentence, view, list(estimates)), names[:2])),
        "These estimates use the model's outputs alone, and each column is another method. On a new device "
        "or site they are often wrong, by more than any interval would show, so they have none. They can "
        "warn, but they never pass a model.",
        batched(view, "accuracy", plots.estimated_accuracy, names),
        filled(tables),
    )


def _sentence(view: View, estimates: list[str], dataset: str) -> str:
    cells = sorted((view.get(dataset, metric) for metric in estimates), key=lambda cell: cell.value)
    measured = view.get(dataset, "accuracy")
    return sentences(
        f"From confidence alone, accuracy on {dataset} would be put at {cells[0].text} to {cells[-1].text}.",
        "" if measured.missing else f"Its labels show {measured}.",
        "Do not rely on these estimates: more than the class mix has changed there."
        * bool(view.conclusions("assumption_fails", dataset)),
    )
