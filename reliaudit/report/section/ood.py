"""Whether cases of an unknown class stand out."""

from reliaudit.formatting import joined, number, sentences
from reliaudit.report import plots
from reliaudit.report.cell import Cell, label
from reliaudit.report.section.base import Section, filled, share_of
from reliaudit.report.tables import Table
from reliaudit.report.view import View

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
        sentences(
            "Each score is one way to flag a case as unlike any class. An AUROC of 0.5, the dashed line, is "
            "guessing, and 1 is perfect.",
            "Go by the table that stays within one dataset. The other sets a target's unknown cases against "
            "the source's known ones, so a score may notice there only that the device or site is new."
            * bool(across),
            "The gate has no threshold for unknown classes: it stops one only if its risk is high, which it "
            "judges by the signals that the last section lists." * view.has_policy,
        ),
        figures,
        filled(tables),
    )


def _scored(view: View, dataset: str, prefix: str) -> list[float]:
    cells = (
        view.get(dataset, f"{prefix}_auroc", qualifier=score) for score in view.qualifiers(f"{prefix}_auroc")
    )
    return sorted(cell.value for cell in cells if not cell.missing)


def _sentence(view: View, dataset: str, prefix: str) -> str:
    aurocs, accepted = _scored(view, dataset, prefix), view.tally(dataset, "accept_rate[rows=ood]")
    parts = []
    if aurocs:
        span = " to ".join(dict.fromkeys(number(auroc, "number") for auroc in (aurocs[0], aurocs[-1])))
        how = "where guessing gives 0.5" if aurocs[-1] > 0.5 else "which is no better than guessing"
        parts.append(f"the scores for spotting an unknown case have an AUROC of {span}, {how}")
    if not accepted.missing:
        known = view.get(dataset, "accept_rate")
        beside = "" if known.missing else f", and {known.text} of the known ones"
        parts.append(f"the gate accepts {share_of(accepted, 'unknown cases')}{beside}")
    return f"On {dataset} {'; '.join(parts) or 'no score can be computed'}."


def _table(view: View, prefix: str, datasets: list[str], title: str) -> Table:
    """Its figures rest on two sets of cases, so each has a column."""

    def count(dataset: str, metric: str) -> Cell:
        return view.get(dataset, metric).bare

    rows = [
        (
            name,
            label(score),
            count(name, "ood_rows"),
            count(name if prefix == "ood" else view.source, "labelled_rows"),
            *(count(name, f"{prefix}_{metric}[{score}]") for metric in _MEASURES),
        )
        for name in datasets
        for score in view.qualifiers(f"{prefix}_auroc")
    ]
    shares = (f"{view.get(name, f'{prefix}_base_rate').text} on {name}" for name in datasets)
    rates = joined(shares, most=len(datasets))
    note = f"Guessing would give an average precision equal to the share of unknown cases: {rates}."
    return Table(title, ["Dataset", "Score", "Unknown cases", "Known cases", *_MEASURES.values()], rows, note)
