"""A result's first screen, chosen from the outcomes and figures that its sections show."""

import dataclasses
from collections.abc import Iterator, Sequence

from rich.console import Console

from reliaudit.evaluation.catalogue import built_in_catalogue
from reliaudit.formatting import command, counted, joined, sentences
from reliaudit.outcomes import Check, Finding
from reliaudit.report.console import print_summary
from reliaudit.report.items import finding_item, requirement_items
from reliaudit.report.repair_summary import repair_summary
from reliaudit.report.repairs import advice
from reliaudit.report.section.base import Section
from reliaudit.report.section.labels import layout_of
from reliaudit.report.section.run import answering
from reliaudit.report.summary import Summary, verdict_on
from reliaudit.report.view import View
from reliaudit.report.wording.terms import terms_for
from reliaudit.report.wording.vocabulary import plural
from reliaudit.results import Record

# Past this many labels, and this many times those that there are, a better model is the cheaper way.
_PRACTICAL, _PRACTICAL_GROWTH = 2000, 10


def print_result(record: Record, console: Console, *, details: bool = False) -> None:
    """Print a result on one screen or, with ``details``, with all its checks, findings, figures and notes."""
    print_summary(summary_of(record), console, details=details)


def summary_of(result: Record | View) -> Summary:
    """Say what was judged, the verdict, the findings, the main figures and what to do next."""
    view = View.of(result)
    record, requirements = view.record, requirement_items(view.record.checks)
    findings = tuple(finding_item(finding) for finding in record.findings)
    repaired = any(each.fix not in (None, "none") for each in record.repairs)
    verdict = verdict_on(
        requirements,
        findings,
        who="the unrepaired model" if repaired else "the model",
        left_out=max(map(_not_spoken_for, record.checks), default=0),
    )
    next_step, *hints = _next_step(view)
    layout = layout_of(view)
    return Summary(
        title=_title(view),
        subject=_subject(view),
        status=record.verdict,
        verdict=sentences(verdict, _of_ranking_alone(view)),
        requirements=requirements,
        findings=findings,
        findings_from=_findings_from(view),
        next_step=next_step,
        hints=tuple(hints),
        figures={name: _doubted(view, part) for name, make in layout.figures.items() if (part := make(view))},
        details={name: part for name, make in layout.details.items() if (part := make(view))},
        notes=record.notes,
        terms=terms_for(layout),
        after_repair=repair_summary(view) if repaired else None,
        synthetic=record.synthetic,
    )


def _of_ranking_alone(view: View) -> str:
    """Keep a PASS on figures such as the AUROC from being read as one on the answers."""
    catalogue, checks = built_in_catalogue(), view.record.checks
    ranking = (check.metric in catalogue and catalogue[check.metric].moved_by == "model" for check in checks)
    only_ranks = view.record.verdict == "pass" and view.has_answers and all(ranking)
    return "The PASS is for how it ranks the cases, and not for its answers." * only_ranks


def _title(view: View) -> str:
    record = view.record
    kind, model = "Reliability audit", "the model"
    if record.command == "validate":
        kind, model = "Validation", "the saved policy" if view.has_policy else "the model"
    if record.name not in (*view.datasets, ", ".join(record.targets), "validation"):
        model = record.name
    return f"{kind}: {model} on {joined(record.targets or view.datasets, most=2)}"


def _subject(view: View) -> str:
    """Say what was tested on what, and how the model's scores became answers."""
    record = view.record
    if record.command == "audit":
        unlabelled = [name for name in record.targets if name not in view.labelled]
        also = f" and on {joined(view.labelled_targets)}" * bool(view.labelled_targets)
        judged = sentences(
            f"The model was calibrated on part of {record.source}, and tested on another part{also}.",
            f"Its answers on {joined(unlabelled)} could not be checked." * bool(unlabelled),
        )
    else:
        reference = f" and with {view.source} as the reference" * bool(view.source)
        what = "The saved policy was judged unchanged" if view.has_policy else "The model was judged as it is"
        judged = f"{what}, with nothing tuned{reference}."
    variants = f"Of its {len(view.variants)} variants, {view.variant} is the main one."
    return sentences(
        judged,
        layout_of(view).classes(),
        f"The test was run with {len(view.seeds)} seeds." * bool(view.seeds[1:]),
        variants * bool(view.variants[1:]),
        *answering(view),
    )


def _findings_from(view: View) -> str:
    if not (view.seeds[1:] and view.record.findings):
        return ""
    return (
        f"These findings are from seed {view.seeds[0]} alone. The tables give the means of "
        f"{len(view.seeds)} seeds."
    )


def _not_spoken_for(check: Check) -> int:
    """Count the cases that a check leaves out, but for the unlabelled ones that weights stand in for."""
    unlabelled = (remark for remark in check.remarks if remark.code == "unlabelled_left_out")
    return check.left_out - sum(int(remark["rows"]) for remark in unlabelled if remark["stood_for"])


def _picked(view: View) -> str:
    """Name the datasets whose labelled cases were not drawn at random."""
    return joined(dict.fromkeys(f.dataset for f in view.record.findings if f.kind == "labels_not_random"))


def _doubted(view: View, figures: Section) -> Section:
    """Put a warning before figures that rest on labels that were picked."""
    picked = _picked(view)
    caveat = f"The labelled cases of {picked} were not drawn at random, so these figures may mislead."
    return dataclasses.replace(figures, sentence=sentences(caveat * bool(picked), figures.sentence))


def _next_step(view: View) -> Iterator[str]:
    """Give the next step in words that need no command line, and then any hints that do."""
    record, unmet = view.record, [check for check in view.record.checks if check.status != "pass"]
    failed = [check for check in unmet if check.status == "fail"]
    if record.repairs:
        yield advice(view)
        if any(each.fix not in (None, "none") or each.closed for each in record.repairs):
            yield "Each repaired policy is in the folder repaired/, under the name of its target."
    elif failed:
        where = joined(dict.fromkeys(check.dataset for check in failed))
        lacks_classes = any(finding.kind == "outside_classes" for finding in record.findings)
        yield sentences(
            f"Do not rely on the model on {where} as it stands. Find out whether a repair would be enough.",
            "No repair can teach it the classes that it lacks." * lacks_classes,
        )
        if "jobs" in record.provenance:  # a protocol ran the model, so there is no file to give to repair
            yield "To try the repairs, add 'repair: true' to the protocol."
        elif record.command == "audit" and any(check.dataset in record.targets for check in failed):
            yield "To try the repairs, run this again with --repair."
        else:
            yield "To try the repairs, give the same file and flags to reliaudit repair."
    elif unlabelled := [name for name in record.targets or view.datasets if name not in view.labelled]:
        yield f"Label a random sample of {joined(unlabelled)}. Only labels show how often it is right."
        yield "The command 'reliaudit plan' says how many cases to label, and 'reliaudit select' picks them."
    elif unmet and (picked := _picked(view)):
        yield f"Label a random sample of {picked}, or record each labelled case's chance of being picked."
    elif unmet and all(check.about.option("sites") for check in unmet):
        yield (
            "Do not rely on the model at a new site yet. This is no pass for the tested sites either. "
            "Look where it does worst, and test at more sites."
        )
    elif unmet and all(check.more_groups for check in unmet):
        yield _more_labels(view, unmet)
    elif unmet:
        yield "Do not rely on the model yet. Each inconclusive requirement says why it did not pass."
    elif not record.checks:
        yield "Decide what the model must achieve, and have that judged."
        yield f"For example, {command('--require', 'sensitivity[class=*]>=0.8')} asks for 80% of every class."
    elif found := next(
        (f for f in record.findings if f.kind in ("harmful_threshold", "mostly_missed")), None
    ):
        yield from filter(None, (_instead_of_deploying(found), found.hint))
    else:
        yield _after_a_pass(record.findings)
        yield "The command 'reliaudit monitor' follows the same requirements through time."


def _more_labels(view: View, unmet: Sequence[Check]) -> str:
    check, unit = max(unmet, key=lambda check: check.more_groups or 0), view.unit_to_label
    wanted, there = check.more_groups or 0, view.get(check.dataset, "groups").value
    more = counted(wanted, f"more {unit}", f"more {plural(unit)}")
    if wanted > max(_PRACTICAL, _PRACTICAL_GROWTH * there):
        verdict = "For one of the seeds, a verdict" if view.seeds[1:] else "A verdict"
        return (
            f"Do not rely on the model yet. {verdict} could take as many as {more}, so improve the model "
            "before you label more."
        )
    return f"Label about {more}, picked at random. Label them all, and only then judge it again."


def _instead_of_deploying(found: Finding) -> str:
    """Say what to do where the requirements pass, and yet the answers are of no use."""
    if found.kind == "mostly_missed":
        return (
            "Do not use its yes-or-no answers yet. Choose a threshold for each label, require the "
            "sensitivity and specificity that you need, and judge it on other cases."
        )
    worth = 1 / found.numbers["threshold"] - 1
    return (
        f"This threshold implies that one case found is worth {worth:.3g} false alarms. If that is your "
        "trade-off, do not use the model at this threshold."
    )


def _after_a_pass(findings: Sequence[Finding]) -> str:
    """Put first what a PASS does not cover."""
    keep_checking = "The pass holds only for cases like these, so keep checking the model in use."
    serious = {finding.kind for finding in findings if finding.severity == "serious"}
    if serious == {"stage_differs"}:
        return f"Deploy only the version that was judged. {keep_checking}"
    if serious:
        return f"Do not deploy it on this PASS alone: deal with what is marked serious. {keep_checking}"
    warned = any(finding.severity == "warning" for finding in findings)
    return sentences("Weigh the findings before you decide." * warned, keep_checking)
