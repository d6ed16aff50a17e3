"""Names and numbers as a reader meets them."""

import re
from collections.abc import Iterable
from typing import Literal

from reliaudit.table import split_metric

Unit = Literal["share", "points", "number", "gap", "count", "p"]

# Controls move a terminal's cursor or reorder the text around them, and XML forbids several.
_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")

_LABELS = {
    "accept_rate": "Accepted",
    "accepted_accuracy": "Accuracy if accepted",
    "accepted_wrong_rate": "Accepted and wrong",
    "atc": "ATC",
    "bbse": "BBSE",
    "doc": "Difference of confidences",
    "em": "EM",
    "knn": "k nearest neighbours",
    "risk": "Combined risk",
    "augrc": "AUGRC",
    "aurc": "AURC",
    "auroc": "AUROC",
    "brier": "Brier score",
    "defer_rate": "Deferred",
    "ece": "Calibration error (ECE)",
    "ece_adaptive": "Adaptive ECE",
    "ece_classwise": "Class-wise ECE",
    "ece_debiased": "Debiased ECE",
    "ece_noise_floor": "ECE from noise alone",
    "ece_positive": "Positive-class ECE",
    "error_auroc": "AUROC",
    "error_average_precision": "Average precision",
    "ess": "ESS",
    "f1": "F1",
    "grad_cam_pp": "Grad-CAM++",
    "integrated_gradients": "Integrated Gradients",
    "macro_auroc": "Macro-AUROC",
    "macro_f1": "Macro-F1",
    "mcc": "MCC",
    "nll": "NLL",
    "predicted_share": "Share of predictions",
    "prevalence": "Share of cases",
    "review_rate": "Reviewed",
    "selective_risk": "Errors if accepted",
    "singleton_rate": "Sets of one class",
    "top_k_overlap": "Top-k overlap",
    "weighted_f1": "Weighted F1",
}
_COUNTS = re.compile(r"(^|_)(rows|groups|maps)$")
_SHARES = re.compile(
    r"accuracy|f1|^ece|_rate$|_share|prevalence|coverage|^precision|sensitivity|specificity|_confidence"
    r"|confusion|selective_risk|fpr|tpr|^mask_|completeness|missingness|worst_slice|_distance"
)


def visible(text: object) -> str:
    r"""Spell out control characters, so that a name can do nothing but be read.

    >>> print(visible("red\x1b[31m"))
    red\x1b[31m
    """
    return _CONTROLS.sub(lambda found: found[0].encode("unicode_escape").decode(), str(text))


def label(metric: str) -> str:
    """Give a metric's or method's name in words, without its qualifier."""
    name = split_metric(metric)[0]
    return _LABELS.get(name) or name.replace("_", " ").capitalize()


def spoken(class_: str) -> str:
    """Give a class's name for a sentence, where a bare number would be taken for a count."""
    return f"class {class_}" if class_.replace(".", "").isdecimal() else class_


def subgroup(slice_: str) -> str:
    """Write "age=<40 & sex=male" as "age: <40 & sex: male"."""
    return " & ".join(part.replace("=", ": ", 1) for part in slice_.split(" & "))


def unit_of(metric: str) -> Unit:
    """Tell from a metric's name how its values are written."""
    name = split_metric(metric)[0]
    if name.endswith(("_p", "_p_value")):
        return "p"
    if _COUNTS.search(name):
        return "count"
    if name.endswith(("_difference", "_gap", "_drop")) and name != "completeness_gap":
        return "points" if _SHARES.search(name) else "gap"
    return "share" if _SHARES.search(name) else "number"


def number(value: float, unit: Unit) -> str:
    """Write a value without its unit. Rounding never turns "nearly all" into all, or "a few" into none.

    >>> [number(share, "share") for share in (0.8125, 0.9999, 1.0, 0.0001)]
    ['81.2', '>99.9', '100.0', '<0.1']
    """
    match unit:
        case "share" if 0.9995 <= value < 1 - 1e-12:
            return ">99.9"
        case "share" if 1e-12 < value < 0.0005:
            return "<0.1"
        case "share":
            return f"{100 * value:z.1f}"
        case "points":
            return f"{100 * value:+.1f}"
        case "gap":
            return f"{value:+.3f}"
        case "count":
            return f"{value:,.0f}"
        case "p":
            return "<0.0001" if value < 0.0001 else f"{value:.4f}"
    return f"{value:z.3f}" if abs(value) < 10 else f"{value:,.1f}"


def counted(count: float, noun: str, plural: str = "") -> str:
    """Write "1 case" or "1,200 cases"."""
    return f"{count:,.0f} {noun if round(count) == 1 else plural or noun + 's'}"


def joined(parts: Iterable[str], most: int = 4) -> str:
    """Write "a, b and c", cut short after ``most`` parts."""
    texts = list(parts)
    if len(texts) > most + 1:
        texts[most:] = [f"{len(texts) - most:,} more"]
    return " and ".join(filter(None, (", ".join(texts[:-1]), *texts[-1:])))


def sentences(*parts: str) -> str:
    """Join the sentences that are not empty."""
    return " ".join(filter(None, parts))
