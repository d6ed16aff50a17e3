"""What the gate accepts, and at what risk."""

from reliaudit.report import plots
from reliaudit.report.questions.parts import batched, class_rows, dataset_rows, filled, rows_by
from reliaudit.report.section import Section
from reliaudit.report.tables import Table, tabulate
from reliaudit.report.view import View
from reliaudit.wording import counted, sentences

_ACTIONS = ("accept_rate", "review_rate", "defer_rate")
_GATE = (*_ACTIONS, "accepted_accuracy", "accepted_wrong_rate")
_ACCEPTED = ("accept_rate", "accepted_accuracy", "selective_risk")
_BASELINES = {
    "": "the policy's gate",
    "gate=confidence": "confidence only",
    "gate=entropy": "entropy only",
    "gate=singleton": "sets of one class",
}


def gate(view: View) -> Section:
    """Show the shares accepted, reviewed and deferred, beside simpler gates and other thresholds."""
    names = view.having("accept_rate")

    def varied(title: str, heading: str, metrics: tuple[str, ...], values: dict[str, str]) -> Table:
        return tabulate(
            title, ["Dataset", heading], metrics, rows_by(view, view.datasets, "qualifier", values)
        )

    def named(metric: str, key: str) -> dict[str, str]:
        return {each: each.removeprefix(f"{key}=") for each in view.qualifiers(metric, f"{key}=")}

    def shares(metric: str, key: str) -> dict[str, str]:
        return {each: f"{100 * float(share):g}%" for each, share in named(metric, key).items()}

    others = {"rows=ood": "outside the classes", "rows=unlabelled": "unlabelled"}
    tables = {
        "actions": tabulate("The gate", ["Dataset"], _GATE, dataset_rows(view, names)),
        "baselines": varied("Beside simpler gates", "Gate", _ACCEPTED, _BASELINES),
        "accept-sweep": varied(
            "Other thresholds for accepting", "Source share", _ACCEPTED, shares("accept_rate", "accept")
        ),
        "review-sweep": varied(
            "Other thresholds for deferring",
            "Source quantile",
            ("defer_rate",),
            shares("defer_rate", "review"),
        ),
        "triage": varied(
            "Triage of accepted cases", "Priority", ("accept_rate",), named("accept_rate", "priority")
        ),
        "other-cases": varied("Cases that the figures above leave out", "Cases that are", _ACTIONS, others),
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
    spoken_of = dict.fromkeys((view.source, *view.focus, *names[1:2]))
    return Section(
        "Which cases can go without a person looking?",
        sentences(*(_sentence(view, name) for name in spoken_of)),
        "The gate accepts the least risky cases, sends the next to review and defers the rest. Its "
        "thresholds come from the source alone. The curve shows the errors that accepting more would bring.",
        {"actions": plots.actions(view), **batched(view, "risk", plots.risk_coverage, view.labelled)},
        filled(tables),
    )


def _sentence(view: View, dataset: str) -> str:
    accepted, right = view.get(dataset, "accept_rate"), view.get(dataset, "accepted_accuracy")
    if accepted.value == 0:
        return f"On {dataset} the gate accepts no case."
    outcome = "" if right.missing else f", and is right on {right} of those {counted(right.n or 0, 'case')}"
    return f"On {dataset} the gate accepts {accepted}{outcome}."
