"""What a target's outputs say without its labels. These may warn; they never pass a model."""

from collections.abc import Iterator

import numpy as np

from reliaudit import wording
from reliaudit.decision.findings.inquiry import Answers, Inquiry
from reliaudit.decision.label_free import MATERIAL_DISTANCE, LabelFree
from reliaudit.labels import UNLABELLED
from reliaudit.shift import ShiftTest
from reliaudit.table import CALIBRATED, Key, Row
from reliaudit.wording import percent

_MOST_CLASSES_NAMED = 10
_FAILED = "unreliable: no class mix of the source explains this dataset's outputs"
_ASSUMED = "from no labels; assumes that only the class frequencies changed"
_ASSUMED_OF_CONFIDENCE = "from no labels; assumes that confidence means what it does on the source"


def shifted_outputs(inquiry: Inquiry) -> Answers:
    figures = inquiry.label_free
    if figures is None:
        return
    yield from _test_rows(inquiry.name, "shift", figures.shift, figures.rows)
    test = figures.shift
    if isinstance(test, str) or not inquiry.outputs_shifted or test.distance < MATERIAL_DISTANCE:
        return
    if _lacks_labels(inquiry):
        source = inquiry.study.source.name
        yield inquiry.finding(
            "warning",
            "shift",
            f"The model's outputs on {inquiry.name} differ from those on {source}, so figures measured on "
            f"{source} may not carry over.",
            f"Predicted classes and confidences are {percent(test.distance)} apart in total variation "
            f"({wording.p_value(test.p_value)}), on {wording.counted(figures.rows, 'row')}.",
        )


def estimates(inquiry: Inquiry) -> Answers:
    figures = inquiry.label_free
    if figures is None:
        return
    yield from _test_rows(inquiry.name, "label_shift", figures.label_shift, figures.rows)
    yield from _estimate_rows(inquiry, figures)
    if not _lacks_labels(inquiry):
        return
    test, fails = figures.label_shift, figures.assumption_fails(inquiry.tail)
    if fails and not isinstance(test, str):
        yield inquiry.finding(
            "warning",
            "assumption",
            f"The label-free estimates for {inquiry.name} cannot be trusted: they assume that only the class "
            "mix changed, but the cases themselves differ. Label some.",
            f"The closest class mix of the source still leaves the outputs {percent(test.distance)} apart "
            f"({wording.p_value(test.p_value)}).",
        )
    low, high = min(figures.accuracy.values()), max(figures.accuracy.values())
    yield inquiry.finding(
        "info",
        "no_labels",
        f"{inquiry.name} has {'few' if inquiry.sample.labelled else 'no'} labels. From confidence alone, its "
        f"accuracy is estimated at {percent(low)} to {percent(high)}, against "
        f"{percent(inquiry.source.estimate('accuracy').value)} on {inquiry.study.source.name}. The truth can "
        "be far lower, and nothing passes on such estimates.",
        f"ATC gives {percent(figures.accuracy['atc'])}, difference of confidences "
        f"{percent(figures.accuracy['doc'])} and mean confidence {percent(figures.accuracy['confidence'])}, "
        f"on {wording.counted(figures.rows, 'row')}."
        + _class_mix(inquiry, figures)
        + (f" Their assumption is untested: the test {test}." if isinstance(test, str) else ""),
    )


def _lacks_labels(inquiry: Inquiry) -> bool:
    rows = inquiry.dataset.predictions
    return bool(np.count_nonzero(rows.labels == UNLABELLED) > np.count_nonzero(rows.known))


def _class_mix(inquiry: Inquiry, figures: LabelFree) -> str:
    frequencies = figures.frequencies["em"]
    if isinstance(frequencies, str) or len(frequencies) > _MOST_CLASSES_NAMED:
        return ""
    shares = (f"{class_} ({share:.0%})" for class_, share in zip(inquiry.classes, frequencies, strict=True))
    return f" EM puts the class mix at {', '.join(shares)}."


def _test_rows(dataset: str, name: str, test: ShiftTest | str, rows: int) -> Iterator[Row]:
    for figure in ShiftTest._fields:
        if isinstance(test, str):
            yield Row(dataset, CALIBRATED, Key(f"{name}_{figure}"), n=rows, note=test)
        else:
            yield Row(dataset, CALIBRATED, Key(f"{name}_{figure}"), getattr(test, figure), n=rows)


def _estimate_rows(inquiry: Inquiry, figures: LabelFree) -> Iterator[Row]:
    name, failed = inquiry.name, _FAILED if figures.assumption_fails(0.05) else ""
    for method, accuracy in figures.accuracy.items():
        note = failed or _ASSUMED_OF_CONFIDENCE
        yield Row(
            name, CALIBRATED, Key("accuracy_estimate", argument=method), accuracy, n=figures.rows, note=note
        )
    for method, frequencies in figures.frequencies.items():
        for c, class_ in enumerate(inquiry.study.classes):
            value, note = (
                (np.nan, frequencies)
                if isinstance(frequencies, str)
                else (frequencies[c], failed or _ASSUMED)
            )
            metric = Key("prevalence_estimate", class_, argument=method)
            yield Row(name, CALIBRATED, metric, float(value), n=figures.rows, note=note)
