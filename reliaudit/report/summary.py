"""The first screen of any command that judges, in words. The terminal and the pages all show this object."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from reliaudit.formatting import counted, sentences
from reliaudit.report.section.base import Section

SYNTHETIC = "Synthetic data: these figures say nothing about any real device, site or population."


@dataclass(frozen=True, kw_only=True)
class Item:
    """One requirement, finding, piece of advice or alarm.

    Attributes
    ----------
    tag : str
        Its status or severity, such as "fail" or "warning".
    text : str
        What was found, with its counts.
    heading : str
        For a requirement: the rule as it was written, and where it was judged.
    evidence : str
        The bounds and sizes behind the text.
    why_open : str
        The gist of the evidence for an inconclusive requirement, whose text alone may read like a pass.
    caution : str
        Why the text would give false comfort alone.
    hint : str
        What whoever runs the tool can do. Only this may name a flag.
    codes : tuple of str
        The codes whose entries in the manual explain it.
    section : str
        The section of the report that holds the evidence.
    class_ : str
        The class or label that it is about, if it is about one.
    """

    tag: str
    text: str
    heading: str = ""
    evidence: str = ""
    why_open: str = ""
    caution: str = ""
    hint: str = ""
    codes: tuple[str, ...] = ()
    section: str = ""
    class_: str = ""

    @property
    def unmet(self) -> bool:
        """Whether it is a requirement that should stop a release, or wake whoever runs the monitor."""
        return self.tag not in ("pass", "quiet", "recovered", "too early")


@dataclass(frozen=True, kw_only=True)
class Summary:
    """What a command found.

    Attributes
    ----------
    title : str
        The kind of study, and what it judges.
    subject : str
        What was tested on what.
    status : str or None
        The verdict in a word, such as "pass". It is None where nothing was required.
    verdict : str
        What that word means here.
    requirements : tuple of Item
        The worst first.
    findings : tuple of Item
        The worst first.
    findings_from : str
        Which run the findings are from, where the figures are means of several.
    next_step : str
        What to do now, for a reader who does not run the tool.
    hints : tuple of str
        The same for whoever runs it, with the flags.
    figures : mapping of name to Section
        The main figures. One screen shows their sentences where there is room, and their tables only with
        the details.
    details : mapping of name to Section
        What else the terminal prints with the details.
    notes : tuple of str
        What was pooled, left out or too thin.
    terms : mapping of str to str
        The words that a page explains below the summary, each with its meaning.
    after_repair : Summary or None
        What a page sets beside this verdict, if a repair changed the policy.
    synthetic : bool
        Whether the data was made up.
    """

    title: str
    subject: str = ""
    status: str | None = None
    verdict: str = ""
    requirements: tuple[Item, ...] = ()
    findings: tuple[Item, ...] = ()
    findings_from: str = ""
    next_step: str = ""
    hints: tuple[str, ...] = ()
    figures: Mapping[str, Section] = field(default_factory=dict)
    details: Mapping[str, Section] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    terms: Mapping[str, str] = field(default_factory=dict)
    after_repair: "Summary | None" = None
    synthetic: bool = False

    @property
    def heading(self) -> str:
        """The verdict's word, as it is shown."""
        return self.status.upper() if self.status else "No verdict"

    @property
    def all_hints(self) -> list[str]:
        """Every hint for whoever runs the tool, once."""
        own = (item.hint for item in (*self.requirements, *self.findings))
        of_repair = self.after_repair.all_hints if self.after_repair else ()
        return [hint for hint in dict.fromkeys((*self.hints, *of_repair, *own)) if hint]


def verdict_on(
    requirements: Sequence[Item], findings: Sequence[Item] = (), *, who: str = "the model", left_out: int = 0
) -> str:
    """Say what the requirements' statuses come to. A pass says what else the reader must know."""
    statuses = [item.tag for item in requirements]
    if not statuses:
        return "No requirement was set, so nothing is passed or failed."
    failed, unsettled = statuses.count("fail"), statuses.count("inconclusive")

    def some(count: int, every: str) -> str:
        if len(statuses) == 1:
            return "the requirement"
        if count == len(statuses) == 2:
            return "either requirement" if every == "any of" else "both requirements"
        return f"{every if count == len(statuses) else f'{count} of'} the {len(statuses)} requirements"

    subject = who[0].upper() + who[1:]
    if failed:
        rest = f"The data cannot settle {unsettled} more." * bool(unsettled)
        return sentences(f"{subject} does not meet {some(failed, 'any of')}.", rest)
    if unsettled:
        return f"The data cannot show whether {who} meets {some(unsettled, 'any of')}. That is not a pass."
    met = f"{subject} meets {some(len(statuses), 'each of')}"
    if unread := to_read(requirements, findings):
        return f"{met} as written, but read {unread}."
    if left_out:
        return f"{met}, with {counted(left_out, 'case')} left out."
    return f"{met}, even allowing for the luck of the sample."


def to_read(requirements: Sequence[Item], findings: Sequence[Item]) -> str:
    """Name what a PASS would give false comfort without."""
    serious = sum(item.tag == "serious" for item in findings)
    parts = ["the caution"] * any(item.caution for item in requirements)
    parts += ["the serious finding" + "s" * (serious > 1)] * bool(serious)
    return " and ".join(parts)


def left_out(requirements: Sequence[Item], findings: Sequence[Item]) -> Iterator[str]:
    """Count what a short summary has no room for, and say how much of it is bad."""
    if requirements:
        unmet = sum(item.unmet for item in requirements)
        yield counted(len(requirements), "more requirement") + f" ({unmet} not passed)" * bool(unmet)
    if findings:
        serious = sum(item.tag == "serious" for item in findings)
        yield counted(len(findings), "more finding") + f" ({serious} serious)" * bool(serious)
