"""Which attributes and features moved, and how much of a drop they account for."""

from functools import partial

from reliaudit.formatting import joined, sentences
from reliaudit.report import plots
from reliaudit.report.section.base import Section, batched, dataset_rows, filled
from reliaudit.report.tables import tabulate
from reliaudit.report.view import View

_MOST_NAMED = 3
_REWEIGHTED = {
    "accuracy_at_target_attributes": "Reweighted source",
    "effective_rows": "Effective cases",
    "accuracy_drop": "Whole drop",
    "accuracy_drop_remaining": "Drop that remains",
}


def drift(view: View) -> Section:
    """Rank what tells each target's cases from the source's."""
    title, moving = "How do the new cases differ?", view.options("drift", "of")
    sizes = {
        (name, of): partial(view.get, name, qualifier=qualifier)
        for name in view.record.targets
        for qualifier, of in moving.items()
        if not view.get(name, "drift", qualifier=qualifier).missing
    }
    if not sizes:
        needs = (
            f"attributes or features in both the {view.source_role} and a target, and 20 {view.units} in each"
        )
        return Section(title, f"This needs {needs}.")
    names = list(dict.fromkeys(name for name, _ in sizes))
    ranked = sorted(sizes, key=lambda row: (names.index(row[0]), -sizes[row]("drift").value))
    tables = {
        "drift": tabulate(
            f"What tells each dataset from {view.source}",
            ["Dataset", "By"],
            {"drift": "AUROC", "drift_p": "p"},
            {row: sizes[row] for row in ranked},
            f"The count is of both datasets together, with one case from each {view.unit}.",
        ),
        "reweighted": tabulate(
            f"Accuracy of {view.source} at each dataset's attributes",
            ["Dataset"],
            _REWEIGHTED,
            dataset_rows(view, view.having("accuracy_at_target_attributes")),
            "Only attributes whose values overlap enough are matched. The effective cases say how many "
            "unweighted ones would be as precise.",
        ),
    }
    return Section(
        title,
        sentences(*(_sentence(view, name) for name in names[:_MOST_NAMED])),
        "Each AUROC says how well one attribute, or the model's features, tell a dataset's cases from "
        f"those of {view.source}: 0.5 is not at all, and 1 is without fail. Reweighting shows what the "
        "attributes alone would do to the accuracy. The drop that remains has other causes, and what goes "
        "with an attribute need not be caused by it.",
        batched(view, "drift", plots.drift, names),
        filled(tables),
    )


def _sentence(view: View, dataset: str) -> str:
    for found in view.record.findings:
        if (found.kind, found.dataset) == ("drift", dataset):
            return found.text
    tried = [
        of for each, of in view.options("drift", "of").items() if view.get(dataset, "drift", qualifier=each).n
    ]
    named = joined(tried) if len(tried) <= _MOST_NAMED else f"any of the {len(tried)} that were tried"
    return f"On {dataset}, no drift that is both sure and large enough to matter was found in {named}."
