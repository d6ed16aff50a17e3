"""Whether cases of an unknown class stand out."""

from reliaudit.report import plots
from reliaudit.report.names import label
from reliaudit.report.questions.parts import filled, rows_by
from reliaudit.report.section import Section
from reliaudit.report.tables import Table, tabulate
from reliaudit.report.view import View
from reliaudit.wording import joined, sentences

_MEASURES = {"auroc": "AUROC", "average_precision": "Average precision", "fpr95": "False alarms to catch 95%"}


def ood(view: View) -> Section:
    """Show how well each score tells unknown classes from known ones."""
    title = "Does it notice a class that it has never seen?"
    within, across = (view.having(f"{prefix}_base_rate") for prefix in ("ood", "ood_vs_source"))
    if not within and not across:
        return Section(title, "This needs some cases whose label lies outside the model's classes.")
    figures = {f"roc-{name}": plots.ood_roc(view, name) for name in within if _scored(view, name, "ood")}
    for name in across:
        if _scored(view, name, "ood_vs_source"):
            figures[f"roc-{name}-against-source"] = plots.ood_roc(view, name, against_source=True)
    tables = {
        "within": _table(view, "ood", within, "Unknown classes against the same dataset's known cases"),
        "against-source": _table(
            view, "ood_vs_source", across, f"Unknown classes against {view.source}'s known cases"
        ),
    }
    spoken_of = list(dict.fromkeys((*across, *within)))[:2]
    return Section(
        title,
        sentences(
            *(_sentence(view, name, "ood" if name in within else "ood_vs_source") for name in spoken_of)
        ),
        "An AUROC of 0.5, the dashed line, is guessing. Setting a target's unknown classes against the "
        "source mixes the new device up with the new class; within one dataset it does not. These scores "
        "never feed the gate.",
        figures,
        filled(tables),
    )


def _scored(view: View, dataset: str, prefix: str) -> list[float]:
    cells = (
        view.get(dataset, f"{prefix}_auroc", qualifier=score) for score in view.qualifiers(f"{prefix}_auroc")
    )
    return sorted(cell.value for cell in cells if not cell.missing)


def _sentence(view: View, dataset: str, prefix: str) -> str:
    aurocs, accepted = _scored(view, dataset, prefix), view.get(dataset, "accept_rate[rows=ood]")
    gate = f"the gate accepts {accepted} of its {accepted.n:,} unknown cases"
    if not aurocs:
        return f"On {dataset}, {gate}."
    span = " to ".join(dict.fromkeys(f"{auroc:.2f}" for auroc in (aurocs[0], aurocs[-1])))
    at_chance = ", no better than guessing" * (aurocs[-1] <= 0.5)
    return f"On {dataset} the scores reach an AUROC of {span}{at_chance}; {gate}."


def _table(view: View, prefix: str, datasets: list[str], title: str) -> Table:
    scores = {score: label(score) for score in view.qualifiers(f"{prefix}_auroc")}
    rates = joined(
        (f"{view.get(name, f'{prefix}_base_rate').text} on {name}" for name in datasets), len(datasets)
    )
    return tabulate(
        title,
        ["Dataset", "Score"],
        {f"{prefix}_{metric}": heading for metric, heading in _MEASURES.items()},
        rows_by(view, datasets, "qualifier", scores),
        f"Guessing would give an average precision equal to the share of unknown cases: {rates}.",
    )
