"""Several labels a case: a yes-or-no task for each, and one result whose classes are the labels."""

import dataclasses
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from reliaudit.analyses.interface import Analysis
from reliaudit.data.labelsets import ANSWERS, Dataset, as_tasks, by_task, notes_together, refuse_many_labels
from reliaudit.diagnostics import mistakes_in
from reliaudit.errors import InputError, listing, unknown_name
from reliaudit.evaluation.catalogue import Catalogue
from reliaudit.evaluation.frame import Frame
from reliaudit.evaluation.metric import Metric
from reliaudit.evaluation.study import Study
from reliaudit.outcomes import Check, Finding, Mistake, Outcome, Severity
from reliaudit.plugins import Registry
from reliaudit.policy import AnyPolicy, MultilabelPolicy, Policy
from reliaudit.policy.answering import parse_aim
from reliaudit.report.wording.codes import note_text
from reliaudit.report.wording.notes import about_label
from reliaudit.requirements import PendingCheck, Requirement, parse_requirements, pending_checks
from reliaudit.requirements.parsing import parse_subject
from reliaudit.requirements.pending import blaming, keys_of, position_of
from reliaudit.results import Provenance
from reliaudit.rules.interface import class_index
from reliaudit.selector import Selector
from reliaudit.settings import AnalysisSettings, PolicySettings, ReadOptions
from reliaudit.splitting import partition_names
from reliaudit.table import RAW, Row
from reliaudit.workflows.tasks import Measured, Problem, Task

_NO, _YES = ANSWERS
_REFUSALS = {
    "merge": "Each label is a yes-or-no task of its own, so merge and a table of costs do not apply.",
    "explanations": "Explanations take one label a case. Remove `explanations`, or `multilabel`.",
    "split": "`partitions` and `stratify` are for an audit of one label a case. Leave them out.",
    "probes": "Probes take one label at a time. Audit that label's scores alone.",
    "readers": "Readers give one answer a case. Compare them on one label's scores at a time.",
    "target_mix": "With several labels, --target-mix can only be same. To state how common one label is, "
    "repair that label's scores alone.",
}
# These rest on accuracy, which says little of a rare label, or on labels outside the classes.
_NOT_OF_A_LABEL = ("class_balanced", "no_skill", "accuracy_drops", "weak_slices", "ood_detection")
_SIZES = (Selector("rows"), Selector("groups"), Selector("sites"))
_MISTAKES_A_LABEL = 3
_UNMET = ("fail", "inconclusive")
_NEXT_TO_NONE = 0.1


def problem_of(given: Dataset | Study | ReadOptions) -> Problem:
    """Tell the kind of problem from predictions, from a study of them, or from how they are read."""
    match given:
        case Study():
            several = bool(given.label)
        case ReadOptions():
            several = given.multilabel
        case _:
            several = isinstance(given, Mapping)
    return SeveralLabels() if several else Problem()


def refuse_another_problem(dataset: Dataset, stated: Problem) -> None:
    """Refuse predictions of another kind than was stated."""
    if type(problem_of(dataset)) is not type(stated):
        raise InputError(
            "Data or a policy with several labels a case go with --multilabel or, in a protocol, with "
            "`multilabel: true` at the top."
        )


def tasks_of(
    datasets: Mapping[str, Dataset],
    policy: AnyPolicy | PolicySettings,
    settings: AnalysisSettings,
    catalogue: Catalogue,
) -> list[Task]:
    """Give the datasets' tasks, refusing a saved policy that is for the other kind of problem."""
    problem = problem_of(next(iter(datasets.values())))
    several = isinstance(problem, SeveralLabels)
    if isinstance(policy, MultilabelPolicy) and not several:
        raise InputError("The policy is for several labels. Give --multilabel or, in Python, by_label(...).")
    if isinstance(policy, Policy) and several:
        raise InputError("The policy is for one label a case, but these predictions have several.")
    return problem.tasks(datasets, policy, settings, catalogue)


class SeveralLabels(Problem):
    """A classifier that answers yes or no for each label."""

    def refuse(self, feature: str) -> None:
        raise InputError(_REFUSALS[feature])

    def check_policy(self, settings: PolicySettings, registry: Registry) -> None:
        """Leave the settings to be checked once each label has its own."""

    def requirements(self, texts: str | Iterable[str], catalogue: Catalogue) -> list[Requirement]:
        return parse_requirements(texts, catalogue, _label_for_class)

    def split(self, source: Dataset, seed: int) -> tuple[Dataset, list[Outcome]]:
        """Give every label the same partitions, spreading each case's rarest label evenly over them."""
        tasks = as_tasks(source)
        positive = np.column_stack([rows.labels == 1 for rows in tasks.values()])
        rarest = np.where(positive, positive.sum(axis=0), len(positive) + 1).argmin(axis=1)
        known = np.any([rows.known for rows in tasks.values()], axis=0)
        first = next(iter(tasks.values()))
        cases = first.replace(labels=np.where(known, _YES, ""))
        cases.units = first.units
        names, notes = partition_names(cases, seed, strata=np.where(positive.any(axis=1), rarest, -1))
        return {label: rows.replace(partitions=names) for label, rows in tasks.items()}, notes

    def tasks(
        self,
        datasets: Mapping[str, Any],
        policy: Any,
        settings: AnalysisSettings,
        catalogue: Catalogue,
    ) -> list[Task]:
        labels = list(next(iter(datasets.values())))
        refuse_many_labels(len(labels))
        if isinstance(policy, PolicySettings) and (policy.merge or policy.costs):
            self.refuse("merge")
        policies, analyses = _policies(policy, labels), _analysis_by_label(settings, labels, catalogue)
        return [
            Task(own, policies[label], analyses[label], label, main_metric="auroc")
            for label, own in by_task(datasets).items()
        ]

    def pending(
        self, study: Study, studies: Sequence[Study], requirements: Sequence[Requirement]
    ) -> list[PendingCheck]:
        own = _on_task(requirements, study.label, [each.label for each in studies], study.catalogue)
        return pending_checks(
            study, own, lambda key: self.named(study, key) or key._replace(class_=study.label)
        )

    def keys(self, study: Study, studies: Sequence[Study], figure: str) -> list[Selector]:
        keys = _keys(figure, study.label, [each.label for each in studies], study.catalogue)
        if not all(self.named(study, key) for key in keys):
            raise InputError(f"{figure} is a mean over classes, and each label is compared on its own.")
        return keys

    def in_full(self, studies: Sequence[Study], checks: Sequence[Check]) -> Sequence[Study]:
        """Mark each dataset's worst labels, by checks and then AUROC, since measuring all in full is slow."""
        most = studies[0].settings.labels_in_full
        if len(studies) <= most:
            return studies
        unmet = {status: {(c.dataset, c.class_) for c in checks if c.status == status} for status in _UNMET}

        def rank(at: int, study: Study) -> tuple[Any, ...]:
            frame = study.datasets[at]
            auroc = frame.estimate(Selector("auroc", _YES))
            met = ((frame.name, study.label) not in unmet[status] for status in _UNMET)
            return *met, auroc.missing, auroc.value

        datasets = range(len(studies[0].datasets))
        worst = {study for at in datasets for study in sorted(studies, key=partial(rank, at))[:most]}
        note = Outcome("labels_in_brief", numbers={"in_full": len(worst), "labels": len(studies)})
        notes = [note] * (len(worst) < len(studies))
        return [
            dataclasses.replace(each, in_full=each in worst, notes=(*each.notes, *notes)) for each in studies
        ]

    def analyses(self, analyses: Mapping[str, Analysis]) -> Mapping[str, Analysis]:
        return {name: analysis for name, analysis in analyses.items() if name not in _NOT_OF_A_LABEL}

    def named(self, study: Study, key: Selector) -> Selector | None:
        """Name a figure of a label's task as a requirement would. Those of "no" have no name."""
        metric, own = study.catalogue.describe(key.metric), key._replace(class_=study.label)
        if key.class_ == _NO or metric.over_classes:
            return None
        if not (metric.has_overall and metric.has_classes):
            return own
        if _is_of_positives(metric):
            return own if key.class_ else own.given(truth="any")
        return None if key.class_ else own

    def rows(self, measured: Mapping[Study, Measured]) -> list[Row]:
        """Name each task's rows by its label. Only the sizes of whole datasets are the same for all."""
        rows = []
        for study, own in measured.items():
            for row in own.rows:
                key = row.key
                if key in _SIZES:
                    rows.append(row)
                    continue
                # With the label for its class, such a row would count the positives.
                if key.metric in ("rows", "site_rows") and not key.class_:
                    key = key._replace(metric="labelled_rows")
                if renamed := self.named(study, key):
                    rows.append(row._replace(key=renamed))
        return rows

    def shared_rows(self, studies: Sequence[Study]) -> list[Row]:
        datasets = list(zip(*(study.datasets for study in studies), strict=True))
        return [*_mean_aurocs(datasets), *_all_accepted(datasets)]

    def findings(self, found: Mapping[Study, Sequence[Finding]]) -> list[Finding]:
        """Say once what holds for all labels. Each kind's first comes before any kind's second."""
        # A finding is the same for all labels where it reads the same, though a number behind it may differ.
        repeats = Counter(said for own in found.values() for said in set(map(_as_read, own)))
        findings: dict[tuple[str, ...], tuple[int, Finding]] = {}
        seen: Counter[tuple[str, str]] = Counter()
        for study, own in found.items():
            for each in own:
                if repeats[_as_read(each)] < max(len(found), 2):
                    each = about_label(each, study.label, study.settings.class_names[_YES])
                findings.setdefault(_as_read(each), (seen[each.kind, each.severity], each))
                seen[each.kind, each.severity] += 1
        return [finding for _, finding in sorted(findings.values(), key=lambda ranked: ranked[0])]

    def shared_findings(self, studies: Sequence[Study], budget: float) -> tuple[list[Outcome], float]:
        share = budget / (len(studies) + 1)
        return list(_mostly_missed(studies, share)), share

    def conclusions(self, study: Study, conclusions: Sequence[Outcome]) -> Sequence[Outcome]:
        return [
            dataclasses.replace(each, about=each.about._replace(class_=study.label))
            for each in conclusions
            if each.about.class_ != _NO
        ]

    def mistakes(self, study: Study) -> list[Mistake]:
        names = {_NO: f"not {study.label}", _YES: study.label}
        return [
            dataclasses.replace(
                case, class_=study.label, truth=names.get(case.truth, case.truth), answer=names[case.answer]
            )
            for dataset in study.targets or study.datasets
            for case in mistakes_in(dataset, _MISTAKES_A_LABEL)
        ]

    def attachments(self, measured: Mapping[Study, Measured]) -> dict[str, Any]:
        """Stack the labels' tables, with a column ``label``. Any other attachment becomes a dict by label."""
        joined: dict[str, Any] = {}
        for study, own in measured.items():
            for name, content in own.attachments.items():
                joined.setdefault(name, {})[study.label] = content
        for name, by_label in joined.items():
            if all(isinstance(content, pd.DataFrame) for content in by_label.values()):
                joined[name] = (
                    pd.concat(by_label, names=["label"]).reset_index("label").reset_index(drop=True)
                )
        return joined

    def notes(self, studies: Sequence[Study]) -> tuple[str, ...]:
        return notes_together({each.label: [note_text(note, {}) for note in each.notes] for each in studies})

    def remarks(self, studies: Sequence[Study]) -> tuple[Outcome, ...]:
        """Give a note once if all labels have it, and else with its label as the class."""
        by_label = {study.label: [n for n in study.notes if isinstance(n, Outcome)] for study in studies}
        common = [
            note for note in by_label[studies[0].label] if all(note in own for own in by_label.values())
        ]
        others = (
            dataclasses.replace(note, about=Selector(class_=label))
            for label, own in by_label.items()
            for note in own
            if note not in common
        )
        return (*common, *others)

    def policy(self, policies: Mapping[Study, Policy | None]) -> AnyPolicy | None:
        fitted = {study.label: policy for study, policy in policies.items() if policy is not None}
        return MultilabelPolicy(fitted) if len(fitted) == len(policies) else None

    def described(self, provenance: Mapping[Study, Provenance]) -> dict[str, Any]:
        labels = tuple(study.label for study in provenance)
        return {"classes": labels, "multilabel": True, "provenance": _joined_provenance(provenance)}


# What the user says of a label is said of its task's class "yes".


def _label_for_class(requirement: Requirement, catalogue: Catalogue) -> Requirement:
    """Let ``class=`` pick a label, with any metric. ``truth=any`` asks for its negatives too."""
    has_overall, on_all = catalogue[requirement.metric].has_overall, ("truth", "any")
    if has_overall and on_all in requirement.slice:
        others = tuple(level for level in requirement.slice if level != on_all)
        return dataclasses.replace(requirement, by_class=False, slice=others)
    return dataclasses.replace(requirement, by_class=requirement.by_class or not has_overall)


def _on_task(
    requirements: Sequence[Requirement], label: str, labels: Sequence[str], catalogue: Catalogue
) -> list[Requirement]:
    """Restate on a label's task the requirements that name that label, or all labels, or none."""
    restated = []
    for each in requirements:
        with blaming(each):
            if each.class_ is None or labels[position_of("label", each.class_, labels)] == label:
                of_yes = each.by_class and _is_of_positives(catalogue[each.metric])
                restated.append(
                    dataclasses.replace(each, by_class=of_yes, class_=_YES, verbatim=each.class_ is not None)
                )
    return restated


def _keys(figure: str, label: str, labels: Sequence[str], catalogue: Catalogue) -> list[Selector]:
    subjects = _on_task([parse_subject(figure, catalogue, _label_for_class)], label, labels, catalogue)
    return [key for subject in subjects for key in keys_of(subject, catalogue, ANSWERS)]


def _is_of_positives(metric: Metric) -> bool:
    """Say whether a label's figure is that of its "yes", as its coverage is and its accuracy is not."""
    return metric.has_classes and (metric.needs_policy or not metric.has_overall)


def _policies(
    policy: MultilabelPolicy | PolicySettings, labels: list[str]
) -> Mapping[str, Policy | PolicySettings]:
    if isinstance(policy, PolicySettings):
        return settings_by_label(policy, labels)
    saved = {label.casefold(): own for label, own in policy.policies.items()}
    if saved.keys() != {label.casefold() for label in labels}:
        raise InputError(f"The policy is for {listing(policy.classes)}, not for {listing(labels)}.")
    return {label: policy.policies.get(label) or saved[label.casefold()] for label in labels}


def settings_by_label(settings: PolicySettings, labels: Sequence[str]) -> dict[str, PolicySettings]:
    """Give each label its binary task's settings. What names a label is for that one; the rest is for all.

    Examples
    --------
    >>> settings = settings_by_label(PolicySettings(threshold={"mass": 0.2, "*": 0.4}), ["mass", "edema"])
    >>> settings["mass"].threshold, settings["edema"].threshold
    (0.2, 0.4)
    """

    def of(label: str, named: Mapping[str, Any], what: str) -> Any:
        own = {labels[class_index(name, labels, what)]: value for name, value in named.items() if name != "*"}
        return own.get(label, named.get("*"))

    thresholds = settings.threshold if isinstance(settings.threshold, dict) else {"*": settings.threshold}
    aims: dict[str, dict[str, float]] = {}
    for figure, name, least in map(parse_aim, settings.operate):
        aims.setdefault(figure, {})[name or "*"] = least
    result = {}
    for label in labels:
        own = {figure: of(label, named, "an operating point") for figure, named in aims.items()}
        cost, priority = of(label, settings.cost, "the costs"), of(label, settings.triage, "policy.triage")
        result[label] = settings.model_copy(
            update={
                "threshold": of(label, thresholds, "a threshold"),
                "operate": tuple(
                    f"{figure}>={least:.12f}" for figure, least in own.items() if least is not None
                ),
                "cost": {} if cost is None else {_YES: cost},
                "triage": {} if priority is None else {_YES: priority},
            }
        )
    return result


def _analysis_by_label(
    settings: AnalysisSettings, labels: Sequence[str], catalogue: Catalogue
) -> dict[str, AnalysisSettings]:
    for name in (settings.prevalence.keys() | settings.class_names.keys()) - set(labels):
        raise unknown_name("label in analysis:", name, labels)
    by_label = {}
    for label in labels:
        name = settings.class_names.get(label, label)
        keys = (key for text in settings.metrics for key in _keys(text, label, labels, catalogue))
        by_label[label] = settings.model_copy(
            update={
                "class_names": {_NO: f"non-{name}", _YES: name},
                "prevalence": {_YES: settings.prevalence[label]} if label in settings.prevalence else {},
                "metrics": tuple(key.name for key in keys),
            }
        )
    return by_label


# What is said of all the labels at once


def _mean_aurocs(datasets: Iterable[Sequence[Frame]]) -> Iterator[Row]:
    """Papers quote this figure. It has no interval, and nothing can be required of it."""
    for frames in datasets:
        aurocs = [frame.raw.estimate(Selector("auroc", _YES)) for frame in frames]
        if values := [auroc.value for auroc in aurocs if not auroc.missing]:
            note = f"the mean over {len(values)} labels, which can hide a bad one"
            yield Row(frames[0].name, RAW, Selector("macro_auroc"), float(np.mean(values)), note=note)


def _all_accepted(datasets: Iterable[Sequence[Frame]]) -> Iterator[Row]:
    """Count the cases that no person need see, which are far fewer than any one label's."""
    for frames in datasets:
        if frames[0].decisions is not None:
            accepted = np.all([frame.accepted for frame in frames], axis=0)
            yield frames[0].row(Selector("accept_rate"), frames[0].resampler.rate(accepted))


def _mostly_missed(studies: Sequence[Study], budget: float) -> Iterator[Outcome]:
    """Name, once for each dataset, the labels of which surely under half the cases are found."""
    by_dataset = list(zip(*(study.targets or study.datasets for study in studies), strict=True))
    tail = budget / (len(studies) * len(by_dataset))
    for frames in by_dataset:
        found = {
            study.label: frame.estimate_by_class("sensitivity")[-1]
            for study, frame in zip(studies, frames, strict=True)
        }
        missed = [label for label, share in found.items() if share.bounds(tail)[1] < 0.5]
        if missed:
            shares = {label: found[label].value for label in sorted(missed, key=lambda at: found[at].high)}
            numbers = {"found": shares, "labels": len(found)}
            severity: Severity = "serious" if min(shares.values()) < _NEXT_TO_NONE else "warning"
            yield Outcome("mostly_missed", severity, frames[0].name, Selector("sensitivity"), numbers)


def _as_read(finding: Finding) -> tuple[str, ...]:
    return finding.kind, finding.severity, finding.dataset, finding.text, finding.evidence


def _joined_provenance(by_study: Mapping[Study, Provenance]) -> Provenance:
    """Give what the labels share, with each one's rule, threshold, name and prevalence."""
    study, first = next(iter(by_study.items()))
    own = {study.label: each for study, each in by_study.items()}
    settings = {study.label: study.settings for study in by_study}
    thresholds = {label: each["thresholds"][_YES] for label, each in own.items() if each["thresholds"]}
    likeliest = [label for label, each in own.items() if each["likeliest"]]
    if not first["ranks_only"] or study.policy is not None:
        thresholds |= dict.fromkeys(likeliest, 0.5)
    analysis = first["analysis"] | {
        "class_names": {label: each.class_names[_YES] for label, each in settings.items()},
        "prevalence": {label: p for label, each in settings.items() for p in each.prevalence.values()},
        "metrics": list(dict.fromkeys(name for each in settings.values() for name in each.metrics)),
    }
    rules = {label: each["rule"] for label, each in own.items()}
    return first | {
        "rule": "",
        "rules": rules,
        "likeliest": likeliest,
        "thresholds": thresholds,
        "analysis": analysis,
    }
