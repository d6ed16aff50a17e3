"""Whether confidence means what it says, and whether doubt points to errors."""

from reliaudit.formatting import joined, sentences
from reliaudit.report import plots
from reliaudit.report.cell import label
from reliaudit.report.section.base import (
    Section,
    batched,
    dataset_rows,
    filled,
    quoted,
    rows_by,
    stage_keys,
    stage_rows,
)
from reliaudit.report.tables import Table, tabulate
from reliaudit.report.view import View

_MAIN = ("ece", "ece_noise_floor", "nll", "brier", "mean_confidence", "macro_auroc")
_FINER = (
    "ece_debiased",
    "ece_adaptive",
    "ece_classwise",
    "ece_positive",
    "calibration_slope",
    "calibration_intercept",
)
_NO_SKILL = {
    "nll": "NLL",
    "nll_no_skill": "NLL of the guess",
    "brier": "Brier",
    "brier_no_skill": "Brier of the guess",
}


def calibration(view: View) -> Section:
    """Show reliability diagrams, and the measures of calibration before and after it."""
    title = "Does its confidence mean what it says?"
    if not (names := [name for name in view.having("ece") if name in view.labelled]):
        return Section(title, "This needs labelled cases, and scores that are probabilities.")
    rows, keys = stage_rows(view, names), stage_keys(view)
    claims = (
        f"Letting highs and lows cancel on {name}, it claims {view.get(name, 'mean_confidence').text} on "
        "average"
        # Under another rule, accuracy is no longer that of the likeliest class.
        + (
            f" and is right {view.get(name, 'accuracy').text} of the time."
            if view.answers_likeliest
            else " for its likeliest class."
        )
        for name in view.focus
        if name in names
    )
    tables = {
        "overall": tabulate(
            "Before and after calibration" if view.has_policy else "Calibration", keys, _MAIN, rows
        ),
        "finer": tabulate(
            "Finer measures", keys, [metric for metric in _FINER if metric in view.metrics], rows
        ),
        "no-skill": tabulate(
            "Against a constant guess",
            ["Dataset"],
            _NO_SKILL,
            dataset_rows(view, names),
            "The guess gives every case the same probabilities. For both measures, lower is better.",
        ),
        **{f"bins-{name}": _bins(view, name) for name in names},
    }
    return Section(
        title,
        sentences(
            f"Its stated confidence is typically too high or too low by {quoted(view, 'ece')}.",
            *claims,
        ),
        "On the dashed line, answers given with 80% confidence are right 80% of the time; below it the "
        "model is overconfident. The grey bars count the cases. The calibration error (ECE) is the mean "
        "distance from that line, and the ECE from noise alone is what chance would give with this many "
        "cases. Top-label means that a figure is about the likeliest class.",
        {f"reliability-{name}": plots.reliability(view, name) for name in names},
        filled(tables),
    )


def error_detection(view: View) -> Section:
    """Show how well each uncertainty score tells wrong answers from right ones."""
    title, main = "Does it know when it is wrong?", "risk" if view.has_policy else "confidence"
    if not (names := view.having(f"error_auroc[{main}]")):
        return Section(title, "This needs labelled cases with both right and wrong answers among them.")
    scores = {score: label(score) for score in view.qualifiers("error_auroc")}
    rows = rows_by(view, names, "qualifier", scores)
    who = "the gate doubts" if view.has_policy else "the model doubts"
    rates = joined((f"{view.get(name, 'error_rate').text} on {name}" for name in names), most=len(names))
    table = tabulate(
        "Uncertainty as a detector of wrong answers",
        ["Dataset", "Score"],
        {"error_auroc": "AUROC", "error_average_precision": "Average precision"},
        rows,
        f"Guessing would give an average precision equal to the error rate: {rates}.",
    )
    return Section(
        title,
        f"Given one wrong answer and one right one, the chance that {who} the wrong one more is "
        f"{quoted(view, 'error_auroc', qualifier=main) or 'shown below'}. Guessing gives 0.5, and 1 is "
        "perfect.",
        sentences(
            "The table calls that chance the AUROC, and gives it for each way to measure doubt. Confidence "
            "is the probability of the answer, and entropy is how evenly the probabilities are spread.",
            "The gate uses a sum of several, the combined risk." * view.has_policy,
        ),
        batched(view, "auroc", plots.error_detection, names),
        {"detection": table},
    )


def _bins(view: View, dataset: str) -> Table:
    rows = [
        (stage, view.get(dataset, "bin_confidence", stage=stage, qualifier=index).bare, accuracy)
        for stage in view.stages
        for index in sorted(view.qualifiers("bin_accuracy"), key=int)
        if not (accuracy := view.get(dataset, "bin_accuracy", stage=stage, qualifier=index)).missing
    ]
    return Table(f"Confidence bins on {dataset}", ["Stage", "Mean confidence", "Accuracy"], rows)
