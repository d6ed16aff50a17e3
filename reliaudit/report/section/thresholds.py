"""What each threshold would give, and whether acting on the model beats acting on everyone or no one."""

from collections.abc import Collection

import pandas as pd

from reliaudit.diagnostics.differences import TESTED_THRESHOLDS
from reliaudit.evaluation.estimates.benefit import COARSE
from reliaudit.formatting import joined, sentences
from reliaudit.outcomes import Outcome
from reliaudit.report import plots
from reliaudit.report.cell import Cell, Counted, is_count
from reliaudit.report.section.base import Section, of_own_classes
from reliaudit.report.tables import Table
from reliaudit.report.view import View
from reliaudit.table import RAW

_MOST_PLOTS = 4
_COLUMNS = ("dataset", "class", "threshold", "in_use", "metric", "value", "low", "high", "count", "n", "note")
_TITLE = "Is it worth acting on?"
_GUIDE = (
    "Suppose that one acts, as by a biopsy, on every case whose probability of a class reaches a threshold. "
    "Read only the classes that you would act on, at the thresholds that match how you weigh a miss against "
    "a false alarm. Net benefit counts the true cases found, less the false alarms at the weight that the "
    "threshold implies: 10% says that one case found is worth nine false alarms. A net benefit of 0.05 is "
    "like finding 5 cases in 100 with no false alarm. The model helps where its curve lies above both "
    "others, and does harm where it lies below either."
)
_OF_THE_SAMPLE = (
    "The table counts these cases as they are. At the stated prevalence, only its sensitivity and "
    "specificity hold."
)
_BY_THRESHOLD = {
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "precision": "PPV",
    "npv": "NPV",
    "predicted_share": "Flagged",
    "net_benefit": "Net benefit",
}


def thresholds(view: View) -> Section | None:
    """Show what other thresholds would give, and where the one in use came from."""
    names = [name for name in dict.fromkeys((*view.focus, *view.labelled)) if view.thresholds_tried(name)]
    if not names:
        return None
    return Section(
        f"What would another threshold give{view.of_first_run}?",
        sentences(threshold_origin(view), _OF_THE_SAMPLE * bool(view.setting("prevalence", {}))),
        "A lower threshold finds more positives (sensitivity) and flags more of the others (lower "
        "specificity). PPV is the share of the flagged that are truly positive, and NPV the share of the "
        "rest that are not. A threshold that you pick from this table was chosen on these cases, so its "
        "figures here flatter it: judge it again on others. The same figures are in thresholds.csv.",
        {name: plots.thresholds(view, name) for name in names[:_MOST_PLOTS]},
        {name: _threshold_table(view, name) for name in names},
    )


def thresholds_frame(view: View) -> pd.DataFrame:
    """Give the rows of ``thresholds.csv``: each figure at each threshold, for every dataset and label."""
    rows = view.record.table.query("variant == @view.variant and seed == @view.seeds[0]")
    found = rows["metric"].str.extract(r"^(?P<metric>\w+)\[threshold=(?P<threshold>[^,]+)\]$").dropna()
    rows = rows.loc[found.index].assign(metric=found["metric"], threshold=found["threshold"].astype(float))
    counted = (
        (rows["metric"] != "net_benefit")
        & (not view.weighted)
        & is_count(rows["value"], rows["n"].astype(float))
    )
    used = rows["class"].map({class_: float(f"{at:g}") for class_, at in view.thresholds.items()})
    rows = rows.assign(
        in_use=rows["threshold"] == used,
        count=(rows["value"] * rows["n"]).round().where(counted).astype("Int64"),
    )[list(_COLUMNS)]
    return rows.assign(data="synthetic") if view.record.synthetic else rows


def net_benefit(view: View) -> Section:
    """Show decision curves and their figures: a binary task's positive class, or else every class."""
    positive = view.positive
    classes = [positive] if positive else list(view.classes)
    ordered = dict.fromkeys((*view.focus, *view.labelled))
    names = [name for name in ordered if view.benefit_thresholds(name, classes[0])]
    if not names:
        return Section(_TITLE, f"Net benefit {view.get(view.datasets[0], 'net_benefit').note}.")
    rarest = sorted(classes, key=lambda c: view.get(view.labelled[0], "prevalence", class_=c).value)
    drawn = [(names[0], class_) for class_ in classes if class_ in rarest[:_MOST_PLOTS]]
    drawn += [(name, classes[0]) for name in names[1:] if positive]
    table = _benefit_by_threshold if positive else _benefit_by_class
    return Section(
        _TITLE,
        _wins_and_losses(view, names[0], classes),
        _GUIDE,
        {f"{name}-{class_}": plots.net_benefit(view, name, class_) for name, class_ in drawn},
        of_own_classes(view, {name: table(view, name, classes) for name in names}),
    )


def threshold_origin(view: View) -> str:
    """Say whether the threshold in use was stated, or on which cases it was chosen."""
    if (used := view.thresholds.get(view.positive)) is None:
        return "No one threshold is in use."
    scale = " on the calibrated probability" * view.has_policy
    said = f"The threshold in use is {used:.4g}{scale}."
    place = view.rule_fitted_on
    if view.answers_likeliest:
        return f"{said} Nobody chose it: by default the model gives the likelier answer."
    if place == "stated":
        return f"{said} The user stated it. If they chose it on these cases, the figures flatter it."
    if view.record.command == "audit":
        return f"{said} It was chosen on cases of {view.source} that were set aside, and are not tested here."
    where = "the source" if place == "source" else place.removeprefix("target:")
    return f"{said} It was chosen on cases of {where}, when the saved policy was fitted."


def _threshold_table(view: View, dataset: str) -> Table:
    def figure(metric: str, point: str) -> Cell:
        where = {"class_": view.positive, "qualifier": point, "seed": view.seeds[0]}
        return (
            view.get(dataset, metric, **where).bare
            if metric == "net_benefit"
            else view.tally(dataset, metric, **where)
        )

    metrics = [metric for metric in _BY_THRESHOLD if view.options(metric, "threshold")]
    used = f"{view.thresholds.get(view.positive, float('nan')):g}"
    rows = [
        (f"{at:.4g}" + " (in use)" * (f"{at:g}" == used), *(Counted.of(figure(m, point)) for m in metrics))
        for point, at in view.thresholds_tried(dataset).items()
    ]
    title = f"Flagging {view.spoken(view.positive)} on {dataset}, by threshold"
    return Table(title, ["Threshold", *(_BY_THRESHOLD[metric] for metric in metrics)], rows)


def _wins_and_losses(view: View, dataset: str, classes: list[str]) -> str:
    """Name the clear losses and the clear wins, from the stored conclusions."""
    runs = [each for each in view.conclusions("benefit", dataset) if each.about.class_ in classes]
    judged = [each for each in runs if (each["stage"] or view.stage) == view.stage]
    tested = dataset != view.source or not view.record.targets  # beside a target, a source is not tested
    unclear = joined(
        view.spoken(c) for c in classes if tested and all(run.about.class_ != c for run in judged)
    )
    losses = [_run_in_words(view, each) for each in judged if each["side"] < 0]
    raw_losses = [_run_in_words(view, each) for each in runs if (each["side"], each["stage"]) == (-1, RAW)]
    return sentences(
        f"On {dataset}, acting on the model is set against acting on everyone and on no one.",
        _mix_of_curve(view, dataset, classes[0]),
        _at_the_threshold(view, judged, tested=tested),
        *(_run_in_words(view, each) for each in judged),
        f"For {unclear}, no threshold shows a clear gain or loss." * bool(unclear),
        *(["This is without the policy:", *raw_losses] * (raw_losses not in ([], losses))),
    )


def _run_in_words(view: View, run: Outcome) -> str:
    class_, ends = run.about.class_, dict.fromkeys(run["thresholds"])
    span = " to ".join(f"{threshold:.0%}" for threshold in ends)
    at = f"For {view.spoken(class_)} at {'thresholds' if len(ends) > 1 else 'a threshold'} of {span}"
    if run["side"] > 0:
        return f"{at}, the model is clearly better than both."
    rivals = {
        "everyone"
        if view.get(run.dataset, "net_benefit_all", class_=class_, qualifier=name).value > 0
        else "no one"
        for name, threshold in view.benefit_thresholds(run.dataset, class_).items()
        if min(ends) <= threshold <= max(ends)
    }
    return f"{at}, it is clearly worse than acting on {rivals.pop() if len(rivals) == 1 else 'one of them'}."


def _at_the_threshold(view: View, runs: list[Outcome], *, tested: bool) -> str:
    if not (used := view.thresholds.get(view.positive)):
        return ""
    side = next((run["side"] for run in runs if run["thresholds"][0] <= used <= run["thresholds"][1]), 0)
    if not (side or (tested and used in TESTED_THRESHOLDS)):
        return f"The threshold in use is {100 * used:.3g}%."
    said = {
        1: "clearly better than both",
        0: "not shown to be better than both",
        -1: "clearly worse than one of them",
    }
    return f"At the threshold in use, {100 * used:.3g}%, it is {said[side]}."


def _mix_of_curve(view: View, dataset: str, class_: str) -> str:
    if not view.setting("prevalence", {}):
        return ""
    stated = any("mix=stated" in qualifier for qualifier in view.benefit_thresholds(dataset, class_))
    return f"The figures are at {'the stated prevalence' if stated else 'the class mix of these cases'}."


def _strategies(view: View) -> dict[str, tuple[str, str]]:
    raw = {"Raw model": ("net_benefit", RAW)} if view.has_policy else {}
    return {"Model": ("net_benefit", view.stage), **raw, "Act on all": ("net_benefit_all", view.stage)}


def _cells(view: View, dataset: str, class_: str, thresholds: Collection[str]) -> dict[str, list[object]]:
    lines = {
        who: [view.get(dataset, metric, class_=class_, qualifier=t, stage=stage) for t in thresholds]
        for who, (metric, stage) in _strategies(view).items()
    }
    return {who: [c.bare for c in cells] for who, cells in lines.items() if not cells[0].missing}


def _table(view: View, dataset: str, columns: list[str], rows: list[tuple[object, ...]]) -> Table:
    note = f"On {view.get(dataset, 'labelled_rows').text} cases. Acting on none has a net benefit of 0."
    return Table(f"Net benefit on {dataset}", columns, rows, note)


def _benefit_by_class(view: View, dataset: str, classes: list[str]) -> Table:
    thresholds = view.benefit_thresholds(dataset, classes[0])
    rows = [
        (view.shown(class_), who.lower(), *cells)
        for class_ in classes
        for who, cells in _cells(view, dataset, class_, thresholds).items()
    ]
    return _table(view, dataset, ["Class", "Strategy", *(f"At {t:.0%}" for t in thresholds.values())], rows)


def _benefit_by_threshold(view: View, dataset: str, classes: list[str]) -> Table:
    """Give a few of the fine grid's thresholds, with the one that is used."""
    used = view.thresholds.get(classes[0])
    curve = view.benefit_thresholds(dataset, classes[0])
    thresholds = {name: at for name, at in curve.items() if at in (*COARSE, 0.75, used)}
    lines = _cells(view, dataset, classes[0], thresholds)
    names = [f"{threshold:.0%}" for threshold in thresholds.values()]
    return _table(view, dataset, ["Threshold", *lines], [*zip(names, *lines.values(), strict=True)])
