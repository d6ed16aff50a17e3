"""What the monitor found, as a summary and sections like any other command's."""

import dataclasses
import io
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from rich.console import Console

from reliaudit.data.labelsets import notes_together
from reliaudit.evaluation.study import Study
from reliaudit.formatting import counted, sentences
from reliaudit.outcomes import Outcome
from reliaudit.report import ci, pages
from reliaudit.report.cell import Cell
from reliaudit.report.console import print_summary
from reliaudit.report.plots.timelines import timeline_plot
from reliaudit.report.section.base import Section
from reliaudit.report.summary import Item, Summary
from reliaudit.report.tables import Table
from reliaudit.report.wording.codes import said
from reliaudit.report.wording.entries import Said
from reliaudit.report.wording.monitor import title_of, unit_of, when
from reliaudit.report.wording.policy import rule_in_words
from reliaudit.report.wording.vocabulary import Vocabulary

if TYPE_CHECKING:
    from reliaudit.monitoring.results import Alarm, Monitoring, Timeline

URGENCY = ("alarm", "cannot tell", "signal", "recovered", "quiet", "too early", "shown")
PLAIN_WORDS = Vocabulary({}, [], "case", "case")

_MOST_PICTURES = 24
_STEPS = ("repair_now", "label_some", "labels_will_tell", "require_something")
_VERDICTS = {
    "alarm": "The model has stopped meeting {}.",
    "cannot tell": "The monitor cannot follow {}.",
    "recovered": "The model had stopped meeting {}, and has recovered.",
    "no alarm": "No lasting drop has shown. That is not a pass: a small or recent one may not show yet.",
    "too early": "Too little has been judged for any alarm.",
    None: "No requirement was set, so there are only signals.",
}


def worded(result: "Monitoring", studies: Mapping[str, Study]) -> "Monitoring":
    """Fill in all the texts of a result, from its outcomes."""
    label, study = next(iter(studies.items()))
    frame, names = study.targets[0], {} if label else study.settings.class_names
    words, model = Vocabulary(names, list(study.classes), "case", "case", study.catalogue), frame.policy
    assert model is not None
    rule = (
        f"for {counted(len(studies), 'label')}"
        if label
        else rule_in_words(model.rule_terms(frame.predictions), words)
    )
    advice = _said([each for each in result.remarks if each.code in _STEPS], words)

    def with_text(alarm: "Alarm", advised: bool) -> "Alarm":
        step = sentences(advice.text, advice.hint) if advised and alarm.recovered is None else ""
        return dataclasses.replace(alarm, text=_said(alarm.remarks, words).text, advice=step)

    def with_texts(timelines: Sequence["Timeline"], advised: bool) -> tuple["Timeline", ...]:
        return tuple(
            dataclasses.replace(
                each,
                title=title_of(each.about, each.label, words),
                unit=unit_of(each.about, words),
                text=_said(each.remarks, words).text,
                alarms=tuple(with_text(alarm, advised) for alarm in each.alarms),
            )
            for each in timelines
        )

    caveats = {label: getattr(each.policy, "caveats", ()) for label, each in studies.items()}
    notes = (said(each, words).text for each in result.remarks if each.code not in _STEPS)
    return dataclasses.replace(
        result,
        requirements=with_texts(result.requirements, True),
        watched=with_texts(result.watched, result.status != "alarm"),
        shown=with_texts(result.shown, False),
        model=f"{'The saved policy' if model.fitted else 'The model, taken as it is,'} answers {rule}.",
        notes=(*notes, *notes_together(caveats)),
        words=words,
    )


def summary_of(result: "Monitoring") -> Summary:
    """Give the first screen."""
    words, period, timelines = result.words, result.settings.period, _worst_first(result.requirements)
    alike = sum(each.status == result.status for each in timelines)
    which = f"{alike} of the {len(timelines)} requirements" if timelines[1:] else "the requirement"
    warnings = [each for each in result.remarks if each.severity == "warning"]
    findings = [Item(tag="warning", **said(each, words)._asdict(), codes=(each.code,)) for each in warnings]
    for signal in (each for each in result.signals if each.recovered is None):
        (remark,) = signal.remarks
        section = "drift" if remark.about.metric == "drift" else "signals"
        findings.append(
            Item(tag="signal", **said(remark, words)._asdict(), codes=(remark.code,), section=section)
        )
    step = _said([each for each in result.remarks if each.code in _STEPS], words)
    return Summary(
        title=f"Monitor: {when(result.start, period)} to {when(result.end, period)}",
        subject=sentences(f"{words.count(result.rows)}, {result.labelled:,} of them labelled.", result.model),
        status=result.status,
        verdict=_VERDICTS[result.status].format(which),
        requirements=tuple(_item(each, f"requirement-{at}", words) for at, each in enumerate(timelines)),
        findings=tuple(findings),
        next_step=step.text,
        hints=(step.hint,) if step.hint else (),
        notes=(
            *(note for note in result.notes if note not in {item.text for item in findings}),
            _promise(result),
        ),
        synthetic=result.synthetic,
    )


def sections_of(result: "Monitoring") -> dict[str, Section]:
    """Give a section for each requirement, and one each for the signals, the drift and the other figures."""
    period, sections = result.settings.period, {}
    for at, each in enumerate(_worst_first(result.requirements)[:_MOST_PICTURES]):
        if each.points:
            sections[f"requirement-{at}"] = Section(
                each.title,
                _story(each),
                f"Intervals take each {period} as one observation. One that lies past the limit is no "
                f"alarm, as some do by chance. {_promise(result)}",
                {"timeline": timeline_plot(each, result)},
                {
                    "recent": _table(each, period, 6),
                    **({"all": _table(each, period)} if each.points[6:] else {}),
                },
            )
    drifts = sorted(
        (t for t in result.watched if t.about.metric == "drift"), key=lambda t: -t.points[-1].value
    )
    others = {
        "signals": (
            [each for each in result.watched if each not in drifts],
            "What shows without labels?",
            "A share that stays outside its usual range is a signal. It does not show that the answers are "
            "worse, nor does a steady one show that they are not.",
        ),
        "drift": (
            drifts,
            "Have the cases changed?",
            "Each point is how well an attribute tells its cases from the reference's, or else from the "
            "first ones, as an AUROC: 0.5 is not at all. Two running that are clearly above the line are a "
            "signal.",
        ),
        "figures": (
            result.shown,
            "How have other figures moved?",
            "These raise no alarm. Their intervals allow for groups, but not for days that are good or bad "
            "as a whole, and they take the labelled cases as they are.",
        ),
    }
    for name, (timelines, title, guide) in others.items():
        if drawn := _worst_first(timelines)[:_MOST_PICTURES]:
            signals = [alarm.text for each in drawn for alarm in each.alarms]
            sentence = "\n".join(signals) or ("" if name == "figures" else "There has been no signal.")
            sections[name] = Section(
                title, sentence, guide, {t.name: timeline_plot(t, result) for t in drawn}
            )
    return sections


def write(result: "Monitoring", folder: Path) -> None:
    """Write the page and, if anything is required, the verdict's files for continuous integration."""
    summary = summary_of(result)
    pages.write_page(folder, summary, lambda: sections_of(result))
    ci.write_verdict(summary, folder)


def notebook_html(result: "Monitoring") -> str:
    with pages.own_style():
        return pages.summary_html(dataclasses.replace(summary_of(result), details=sections_of(result)))


def as_text(result: "Monitoring") -> str:
    """Give all that the terminal can show."""
    print_summary(summary_of(result), Console(file=(text := io.StringIO()), width=100), details=True)
    return text.getvalue()


def _item(timeline: "Timeline", section: str, words: Vocabulary) -> Item:
    """Tell of the last alarm, and leave earlier ones to the evidence."""
    remarks = [*(timeline.alarms[-1].remarks if timeline.alarms else ()), *timeline.remarks]
    cautions = [each for each in timeline.remarks if each.severity == "warning"]
    stated = _said([each for each in remarks if each not in cautions], words)
    return Item(
        tag=timeline.status,
        heading=timeline.name,
        text=stated.text,
        caution=_said(cautions, words).text,
        evidence=sentences(*(f"Earlier: {alarm.text}" for alarm in timeline.alarms[:-1])),
        hint=_said(remarks, words).hint,
        codes=tuple(dict.fromkeys(each.code for each in remarks)),
        section=section,
    )


def _said(remarks: Iterable[Outcome], words: Vocabulary) -> Said:
    parts = [said(each, words) for each in remarks]
    return Said(*(sentences(*(part[at] for part in parts)) for at in range(len(Said._fields))))


def _story(timeline: "Timeline") -> str:
    return "\n".join(filter(None, (*(alarm.text for alarm in timeline.alarms), timeline.text)))


def _table(timeline: "Timeline", period: str, last: int = 0) -> Table:
    rows = [
        [when(each.start, period), when(each.end, period), Cell(*each[2:], unit=timeline.unit)]
        for each in timeline.points[-last:]
    ]
    return Table("The last points" if last else "All points", ["From", "To", "Value"], rows)


def _promise(result: "Monitoring") -> str:
    settings = result.settings
    luck = "a day" if settings.period == "hour" else "two weeks"
    return (
        f"While the requirements hold, the chance of any false alarm in {settings.horizon:g} days is at most "
        f"{100 * settings.false_alarm:g}%. That assumes that a {settings.period} varies no more than this "
        f"stream's past suggests, that luck lasts {luck} at most, and that labels have settled "
        f"after {settings.settle:g} days."
    )


def _worst_first(timelines: Iterable["Timeline"]) -> list["Timeline"]:
    return sorted(timelines, key=lambda timeline: URGENCY.index(timeline.status))
