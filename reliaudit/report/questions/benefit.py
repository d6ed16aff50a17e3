"""Whether acting on the model beats acting on everyone or no one."""

from functools import partial
from itertools import groupby

from reliaudit.report import plots
from reliaudit.report.questions.parts import filled
from reliaudit.report.section import Section
from reliaudit.report.tables import Table
from reliaudit.report.view import View
from reliaudit.wording import joined, sentences, spoken

_MOST_PLOTS = 4


def net_benefit(view: View) -> Section:
    """Show decision curves on the least accurate dataset, and their figures for all."""
    title, thresholds = "Is it worth acting on?", view.qualifiers("net_benefit")
    if not thresholds:
        return Section(title, f"Net benefit {view.get(view.source, 'net_benefit').note}.")
    name, classes = view.focus[0], view.record.classes
    rarest = sorted(classes, key=lambda class_: view.get(view.source, "prevalence", class_=class_).value)
    drawn = [class_ for class_ in classes if class_ in rarest[:_MOST_PLOTS]]
    tables = {dataset: _table(view, dataset, thresholds) for dataset in dict.fromkeys((name, *view.labelled))}
    return Section(
        title,
        _sentence(view, name, thresholds),
        "Suppose that one acts on every case whose probability of a class passes a threshold. Net benefit "
        "counts the true cases found, less the false alarms at the weight that the threshold implies: 10% "
        "says that one case found is worth nine false alarms. The model helps where its curve lies above "
        "both others.",
        {f"{name}-{class_}": plots.net_benefit(view, name, class_) for class_ in drawn},
        filled(tables),
    )


def _sentence(view: View, dataset: str, thresholds: list[str]) -> str:
    def leads(class_: str, threshold: str) -> bool:
        model, everyone = (
            view.get(dataset, metric, class_=class_, qualifier=threshold)
            for metric in ("net_benefit", "net_benefit_all")
        )
        return model.value > max(everyone.value, 0)

    spans, never = [], []
    for class_ in view.record.classes:
        runs = [[*run] for ahead, run in groupby(thresholds, partial(leads, class_)) if ahead]
        texts = [" to ".join(dict.fromkeys(f"{float(t):.0%}" for t in (run[0], run[-1]))) for run in runs]
        spans += [f"for {spoken(class_)} at {' or '.join(texts)}"] * bool(runs)
        never += [spoken(class_)] * (not runs)
    return sentences(
        f"On {dataset} the model beats acting on all or on none {joined(spans)}." * bool(spans),
        f"On {dataset} it beats acting on all or on none at no threshold tried for {joined(never)}."
        * bool(never),
        "Where the bands overlap, a lead can be noise.",
    )


def _table(view: View, dataset: str, thresholds: list[str]) -> Table:
    rows = [
        (
            class_,
            who,
            *(view.get(dataset, metric, class_=class_, qualifier=t)._replace(n=None) for t in thresholds),
        )
        for class_ in view.record.classes
        for metric, who in (("net_benefit", "model"), ("net_benefit_all", "act on all"))
    ]
    columns = ["Class", "Strategy", *(f"At {float(threshold):.0%}" for threshold in thresholds)]
    note = f"On {view.get(dataset, 'accuracy').n:,} cases. Acting on none has a net benefit of 0."
    return Table(f"Net benefit on {dataset}", columns, rows, note)
