"""The policy's parts: its conformal sets, its gate, and other methods in their place."""

from functools import partial

from reliaudit.formatting import counted, joined, sentences
from reliaudit.report import plots
from reliaudit.report.section.base import (
    Figures,
    Section,
    batched,
    class_rows,
    dataset_rows,
    of_own_classes,
    quoted,
    rows_by,
    share_of,
)
from reliaudit.report.tables import Table, tabulate
from reliaudit.report.view import MOST_CLASSES, View

_COVERAGE = {"coverage": "Coverage", "coverage_chance": "Promise and chance band"}
_SETS = _COVERAGE | {"set_size": "Set size", "singleton_rate": "Sets of one class"}
_ACTIONS = ("accept_rate", "review_rate", "defer_rate")
_GATE = (*_ACTIONS, "accepted_accuracy", "accepted_wrong_rate")
_ACCEPTED = ("accept_rate", "accepted_accuracy", "selective_risk")
_BASELINES = {
    "": "the policy's gate",
    "gate=confidence": "confidence only",
    "gate=entropy": "entropy only",
    "gate=singleton": "sets of one class",
}
# Each kind's name, and its metrics: the first is drawn, and only that kind has it.
_KINDS = {
    "calibrator": ("calibrator", ("ece", "nll", "brier", "accuracy")),
    "conformal": ("conformal predictor", ("coverage", "set_size", "singleton_rate")),
    "gate": ("gate", ("defer_rate", "accept_rate", "accepted_accuracy", "selective_risk")),
}


def coverage(view: View) -> Section | None:
    """Show coverage, overall and by class, against the range that chance alone gives."""
    if not view.has_policy:
        return None
    title, names = "Does its shortlist hold the true class?", view.having("coverage")
    if not names:
        return Section(title, "This needs labelled cases, and a score for every class.")
    sets = partial(
        plots.metrics, names=("coverage", "singleton_rate"), title="Coverage, and sets of one class"
    )
    figures = batched(view, "classes", plots.coverage, names)
    if len(view.classes) > MOST_CLASSES:
        figures |= batched(view, "ranked", partial(plots.ranked_classes, metric="coverage"), names)
    tables = {"overall": tabulate("Conformal sets", ["Dataset"], _SETS, dataset_rows(view, view.datasets))}
    for name in names:
        rows = class_rows(view, name, "coverage")
        tables[f"classes-{name}"] = tabulate(f"Coverage by class on {name}", ["Class"], _COVERAGE, rows)
    promise = view.get(names[0], "coverage_chance")
    aim = "It does" if promise.missing else f"It should for {promise.text} of cases, and does"
    return Section(
        title,
        sentences(
            f"{aim} for {quoted(view, 'coverage') or 'the shares below'}.",
            *(_short_classes(view, name) for name in view.focus),
        ),
        "For each case the policy gives a shortlist of classes, the conformal set. Its promise holds for "
        "cases like the source's. A point to the left of the grey band falls short by more than chance "
        "explains, and one to its right does better than promised. Long shortlists hold the true class "
        "easily, and say little.",
        figures | batched(view, "overall", sets, names),
        tables,
    )


def _short_classes(view: View, dataset: str) -> str:
    if dataset not in view.labelled:
        return ""
    short = [
        view.spoken(each.about.class_) or "the cases as a whole"
        for each in view.conclusions("under_covered", dataset)
    ]
    if not short:
        return f"On {dataset} no class is shown to be below the promise{view.of_first_run}."
    return f"On {dataset} it falls clearly short for {joined(short)}{view.of_first_run}."


def gate(view: View) -> Section | None:
    """Show the shares accepted, reviewed and deferred, beside simpler gates and other thresholds."""
    if not view.has_policy:
        return None
    names = view.having("accept_rate")
    of_all = view.having("accept_rate[rows=all]") if view.with_outside else []
    unlabelled = [name for name in names if of_all and name not in (*view.labelled, *of_all)]

    def varied(title: str, heading: str, metrics: tuple[str, ...], values: dict[str, str]) -> Table:
        return tabulate(
            title, ["Dataset", heading], metrics, rows_by(view, view.datasets, "qualifier", values)
        )

    def shares(metric: str, key: str) -> dict[str, str]:
        return {each: f"{100 * float(share):g}%" for each, share in view.options(metric, key).items()}

    others = {"rows=ood": "outside the classes", "rows=unlabelled": "unlabelled"}
    tables = {
        "all-cases": tabulate(
            "The gate on all cases",
            ["Dataset"],
            _GATE,
            dataset_rows(view, of_all, qualifier="rows=all") | dataset_rows(view, unlabelled),
            "An accepted case outside the classes is always wrong.",
        ),
        "actions": tabulate(
            "The gate" + " on cases of the classes" * bool(view.with_outside),
            ["Dataset"],
            _GATE,
            dataset_rows(view, [name for name in names if name not in unlabelled]),
            "So it flatters the gate: go by the table on all cases." * bool(of_all),
        ),
        "baselines": varied("Beside simpler gates", "Gate", _ACCEPTED, _BASELINES),
        "accept-sweep": varied(
            "Other thresholds for accepting",
            "Source share accepted",
            _ACCEPTED,
            shares("accept_rate", "accept"),
        ),
        "review-sweep": varied(
            "Other thresholds for deferring",
            "Source share not deferred",
            ("defer_rate",),
            shares("defer_rate", "review"),
        ),
        "triage": varied(
            "Triage of accepted cases", "Priority", ("accept_rate",), view.options("accept_rate", "priority")
        ),
        "other-cases": varied("The gate on the other cases", "Cases that are", _ACTIONS, others),
        "areas": tabulate(
            "Areas under the risk curve", ["Dataset"], ("aurc", "augrc"), dataset_rows(view, names)
        ),
        "curve": varied(
            "The risk curve", "Least risky share", ("selective_risk",), shares("selective_risk", "coverage")
        ),
    }
    for name in view.labelled:
        rows = class_rows(view, name, "accepted_accuracy")
        tables[f"classes-{name}"] = tabulate(f"The gate by true class on {name}", ["Class"], _GATE, rows)
    spoken_of = dict.fromkeys((*view.spoken_of, *view.record.targets[:1]))
    return Section(
        "Which cases can go without a person looking?",
        sentences(*(_accepted(view, name) for name in spoken_of)),
        "The gate accepts the answers that are least likely to be wrong, and no person sees those. It sends "
        "the next to review, where a person checks the answer, and defers the rest, which a person decides "
        "without the model. Its thresholds were set on other cases. The curve shows the errors that "
        "accepting more would bring."
        + " The pictures leave out the cases outside the classes."
        * bool(view.with_outside),
        {"actions": plots.actions(view), **batched(view, "risk", plots.risk_coverage, view.labelled)},
        of_own_classes(view, tables, but=["all-cases", "other-cases"]),
    )


def _accepted(view: View, dataset: str) -> str:
    outside = dataset in view.with_outside
    rows = "rows=all" if outside and dataset in view.having("accept_rate[rows=all]") else ""
    accepted, wrong = (view.tally(dataset, m, qualifier=rows) for m in ("accept_rate", "selective_risk"))
    unknown = view.tally(dataset, "accept_rate[rows=ood]")
    cases = "cases of the classes" if outside and not rows else "cases"
    if accepted.missing:
        said = ""
    elif accepted.value == 0:
        said = f"On {dataset} the gate accepts none of the {cases}."
    else:
        errors = "" if wrong.missing else f", and is wrong on {share_of(wrong, 'accepted')}"
        said = f"On {dataset} the gate accepts {share_of(accepted, cases)}{errors}."
    if not unknown.value > 0:
        return said
    return sentences(
        said, f"It {'also ' * (not rows)}accepts {share_of(unknown, 'cases outside the classes')}."
    )


def alternatives(view: View) -> Section | None:
    """Show each listed calibrator, conformal predictor and gate in the policy's place."""
    if not view.has_policy:
        return None
    title, tables, counts, used = "Would another method do better?", {}, [], []
    figures: Figures = {}
    for kind, (noun, metrics) in _KINDS.items():
        methods = view.options(metrics[0], kind)
        if not methods:
            continue
        rows = rows_by(view, view.datasets, "qualifier", methods)
        tables[kind] = tabulate(f"{noun.capitalize()}s side by side", ["Dataset", "Method"], metrics, rows)
        for metric in metrics[1:3] if kind == "gate" else metrics[:2]:
            plot = partial(plots.methods, kind=kind, metric=metric)
            figures |= batched(view, f"{kind}-{metric}", plot, view.labelled)
        counts.append(counted(len(methods), noun))
        used.append(view.record.provenance["components"][kind]["name"])
    if not tables:
        return Section(
            title, "This needs several calibrators, conformal predictors or gates in a protocol's policy."
        )
    return Section(
        title,
        f"The audit tried {joined(counts)}. The policy uses {joined(used)}.",
        "All were fitted on the same source cases. Picking the one that looks best on a target would be "
        "fitting on that target, and its figures there would flatter it.",
        figures,
        tables,
    )
