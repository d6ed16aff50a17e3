"""Several labels a case: splitting them into yes-or-no tasks, and joining what was found of each.

An ordinary classifier is a single task, whose label is empty. Nothing else in an evaluation tells them apart.
"""

import dataclasses
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from reliaudit.data.labelsets import ANSWERS, refuse_many_labels
from reliaudit.data.predictions import Predictions
from reliaudit.diagnostics import mistakes_in
from reliaudit.errors import InputError, listing, unknown_name
from reliaudit.evaluation.catalogue import Catalogue
from reliaudit.evaluation.metric import Metric
from reliaudit.evaluation.study import Study
from reliaudit.outcomes import Check, Finding, Mistake, Outcome
from reliaudit.plugins import Registry
from reliaudit.policy import AnyPolicy, MultilabelPolicy, Policy, settings_by_label
from reliaudit.report.wording.notes import about_label
from reliaudit.requirements import Requirement, is_of_positives, parse_figure, parse_requirements
from reliaudit.results import Provenance
from reliaudit.selector import Selector
from reliaudit.settings import AnalysisSettings, PolicySettings
from reliaudit.splitting import partition_names
from reliaudit.table import RAW, Row

Dataset = Predictions | Mapping[str, Predictions]
"""One label a case, or a binary task for each label."""

# These rest on accuracy, which says little of a rare label, or on labels outside the classes.
NOT_OF_A_LABEL = ("class_balanced", "no_skill", "accuracy_drops", "weak_slices", "ood_detection")

_NO, _YES = ANSWERS
_MISTAKES_A_LABEL = 3
_UNMET = ("fail", "inconclusive")


@dataclass(frozen=True, eq=False)
class Task:
    """One question that the model answers: its datasets, its saved or stated policy, and its settings."""

    label: str
    datasets: Mapping[str, Predictions]
    policy: Policy | PolicySettings
    settings: AnalysisSettings


def tasks_of(
    datasets: Mapping[str, Any],
    policy: AnyPolicy | PolicySettings,
    settings: AnalysisSettings,
    registry: Registry,
) -> list[Task]:
    """Give the one task of an ordinary classifier, or a yes-or-no task for each of several labels."""
    if not isinstance(first := next(iter(datasets.values())), Mapping):
        if isinstance(policy, MultilabelPolicy):
            raise InputError(
                "The policy is for several labels. Give --multilabel or, in Python, by_label(...)."
            )
        return [Task("", datasets, policy, settings)]
    labels = list(first)
    refuse_many_labels(len(labels))
    policies, analyses = _policies(policy, labels), _settings(settings, labels, Catalogue(registry))
    return [
        Task(label, own, policies[label], analyses[label])
        for label, own in datasets_by_label(datasets, labels).items()
    ]


def requirements_on(dataset: Any, texts: str | Iterable[str], registry: Registry) -> list[Requirement]:
    """Read requirements on such a dataset. Where it has several labels, ``class=`` picks one of them."""
    return parse_requirements(texts, Catalogue(registry), multilabel=isinstance(dataset, Mapping))


def datasets_by_label(
    datasets: Mapping[str, Mapping[str, Predictions]], labels: Sequence[str]
) -> dict[str, dict[str, Predictions]]:
    """Regroup the datasets' tasks by label. Every dataset needs every label, in any letter case."""
    tasks: dict[str, dict[str, Predictions]] = {label: {} for label in labels}
    for name, own in datasets.items():
        given = {label.casefold(): rows for label, rows in own.items()} | dict(own)
        keys = {label: label if label in given else label.casefold() for label in labels}
        if len(own) != len(labels) or not given.keys() >= set(keys.values()):
            raise InputError(f"{name} has scores for {listing(own)}, but {listing(labels)} are needed.")
        sizes, classes = {len(rows) for rows in own.values()}, {rows.classes for rows in own.values()}
        if len(sizes) > 1 or classes != {ANSWERS}:
            raise InputError(
                f"{name} must hold the same cases for each label, as reliaudit.by_label gives them."
            )
        for label, key in keys.items():
            tasks[label][name] = given[key]
    return tasks


def _policies(policy: AnyPolicy | PolicySettings, labels: list[str]) -> Mapping[str, Policy | PolicySettings]:
    if isinstance(policy, Policy):
        raise InputError("The policy is for one label a case, but these predictions have several.")
    if isinstance(policy, PolicySettings):
        return settings_by_label(policy, labels)
    saved = {label.casefold(): own for label, own in policy.policies.items()}
    if saved.keys() != {label.casefold() for label in labels}:
        raise InputError(f"The policy is for {listing(policy.classes)}, not for {listing(labels)}.")
    return {label: policy.policies.get(label) or saved[label.casefold()] for label in labels}


def _settings(
    settings: AnalysisSettings, labels: Sequence[str], catalogue: Catalogue
) -> dict[str, AnalysisSettings]:
    """Turn what is said of a label into what is said of its task's class "yes"."""
    for name in (settings.prevalence.keys() | settings.class_names.keys()) - set(labels):
        raise unknown_name("label in analysis:", name, labels)
    by_label = {}
    for label in labels:
        name = settings.class_names.get(label, label)
        keys = (key for text in settings.metrics for key in parse_figure(text, catalogue, labels, label))
        by_label[label] = settings.model_copy(
            update={
                "class_names": {_NO: f"non-{name}", _YES: name},
                "prevalence": {_YES: settings.prevalence[label]} if label in settings.prevalence else {},
                "metrics": tuple(key.name for key in keys),
            }
        )
    return by_label


def split_alike(source: Dataset, seed: int) -> tuple[Dataset, list[Outcome]]:
    """Give every label the same partitions, spreading each case's rarest label evenly over them."""
    if not isinstance(source, Mapping):
        return source, []
    positive = np.column_stack([rows.labels == 1 for rows in source.values()])
    rarest = np.where(positive, positive.sum(axis=0), len(positive) + 1).argmin(axis=1)
    known = np.any([rows.known for rows in source.values()], axis=0)
    first = next(iter(source.values()))
    cases = first.replace(labels=np.where(known, _YES, ""))
    cases.units = first.units
    names, notes = partition_names(cases, seed, strata=np.where(positive.any(axis=1), rarest, -1))
    return {label: rows.replace(partitions=names) for label, rows in source.items()}, notes


def worst_in_full(studies: Sequence[Study], checks: Sequence[Check]) -> list[Study]:
    """Mark each dataset's worst labels, by checks and then AUROC, to be measured in full. That is slow."""
    most = studies[0].settings.labels_in_full
    if len(studies) <= most:
        return list(studies)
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
    return [dataclasses.replace(each, in_full=each in worst, notes=(*each.notes, *notes)) for each in studies]


# Joining the tasks again. In all that comes back, the label stands in the place of the class.


def key_for_label(key: Selector, metric: Metric, label: str) -> Selector | None:
    """Name a figure of a label's yes-or-no task as a requirement would. Those of "no" have no name."""
    if not label:
        return key
    if key.class_ == _NO or metric.over_classes:
        return None
    if not (metric.has_overall and metric.has_classes):
        return key._replace(class_=label)
    if is_of_positives(metric):
        return key._replace(class_=label) if key.class_ else key._replace(class_=label).given(truth="any")
    return None if key.class_ else key._replace(class_=label)


def rows_of(study: Study, rows: Iterable[Row]) -> Iterator[Row]:
    """Name a task's rows by its label. Only the sizes of whole datasets are the same for all labels."""
    for row in rows:
        key = row.key
        if not study.label or key in (Selector("rows"), Selector("groups"), Selector("sites")):
            yield row
            continue
        if key.metric in ("rows", "site_rows") and not key.class_:  # with the label, they count its positives
            key = key._replace(metric="labelled_rows")
        if renamed := key_for_label(key, study.catalogue.describe(key.metric), study.label):
            yield row._replace(key=renamed)


def rows_across(studies: Sequence[Study]) -> Iterator[Row]:
    """Give the figures that are about all the labels at once."""
    if not studies[0].label:
        return
    datasets = list(zip(*(study.datasets for study in studies), strict=True))
    for frames in datasets:
        aurocs = [frame.raw.estimate(Selector("auroc", _YES)) for frame in frames]
        if values := [auroc.value for auroc in aurocs if not auroc.missing]:
            # Papers quote it. It has no interval, and nothing can be required of it.
            note = f"the mean over {len(values)} labels, which can hide a bad one"
            yield Row(frames[0].name, RAW, Selector("macro_auroc"), float(np.mean(values)), note=note)
    for frames in datasets:
        if frames[0].decisions is not None:  # the cases that no person need see: far fewer than any label's
            accepted = np.all([frame.accepted for frame in frames], axis=0)
            yield frames[0].row(Selector("accept_rate"), frames[0].resampler.rate(accepted))


def conclusions_of(study: Study, conclusions: Iterable[Outcome]) -> Iterator[Outcome]:
    """Name a task's conclusions by its label."""
    for each in conclusions:
        if not study.label:
            yield each
        elif each.about.class_ != _NO:
            yield dataclasses.replace(each, about=each.about._replace(class_=study.label))


def mistakes_of(study: Study) -> Iterator[Mistake]:
    """List a task's worst mistakes: fewer for each of several labels."""
    label = study.label
    names = {_NO: f"not {label}", _YES: label}
    for dataset in study.targets or study.datasets:
        if not label:
            yield from mistakes_in(dataset)
            continue
        for case in mistakes_in(dataset, _MISTAKES_A_LABEL):
            truth = names.get(case.truth, case.truth)
            yield dataclasses.replace(case, class_=label, truth=truth, answer=names[case.answer])


def joined_findings(by_study: Mapping[Study, Sequence[Finding]]) -> list[Finding]:
    """Say once what holds for all labels. Each kind's first comes before any kind's second."""
    if not (first := next(iter(by_study))).label:
        return list(by_study[first])
    # A finding is the same for all labels where it reads the same, though a number behind it may differ.
    repeats = Counter(said for found in by_study.values() for said in set(map(_as_read, found)))
    findings: dict[tuple[str, ...], tuple[int, Finding]] = {}
    seen: Counter[tuple[str, str]] = Counter()
    for study, found in by_study.items():
        for each in found:
            if repeats[_as_read(each)] < max(len(by_study), 2):
                each = about_label(each, study.label, study.settings.class_names[_YES])
            findings.setdefault(_as_read(each), (seen[each.kind, each.severity], each))
            seen[each.kind, each.severity] += 1
    return [finding for _, finding in sorted(findings.values(), key=lambda ranked: ranked[0])]


def _as_read(finding: Finding) -> tuple[str, ...]:
    return finding.kind, finding.severity, finding.dataset, finding.text, finding.evidence


def joined_remarks(studies: Sequence[Study]) -> Iterator[Outcome]:
    """Give the notes that have a code: once if all labels have it, and else with its label as the class."""
    by_label = {study.label: [n for n in study.notes if isinstance(n, Outcome)] for study in studies}
    common = [note for note in by_label[studies[0].label] if all(note in own for own in by_label.values())]
    yield from common
    for label, own in by_label.items():
        yield from (dataclasses.replace(n, about=Selector(class_=label)) for n in own if n not in common)


def joined_attachments(by_label: Mapping[str, Mapping[str, Any]]) -> dict[str, Any]:
    """Stack the labels' tables, with a column ``label``. Any other attachment becomes a dict by label."""
    if "" in by_label:
        return dict(by_label[""])
    joined: dict[str, Any] = {}
    for label, attachments in by_label.items():
        for name, content in attachments.items():
            joined.setdefault(name, {})[label] = content
    for name, own in joined.items():
        if all(isinstance(content, pd.DataFrame) for content in own.values()):
            joined[name] = pd.concat(own, names=["label"]).reset_index("label").reset_index(drop=True)
    return joined


def joined_policy(by_label: Mapping[str, Any]) -> AnyPolicy | None:
    """Give the tasks' policies as the one that is deployed, if they have any."""
    if "" in by_label or None in by_label.values():
        return by_label.get("")
    return MultilabelPolicy(by_label)


def joined_provenance(by_study: Mapping[Study, Provenance]) -> Provenance:
    """Give what the labels share, with each one's rule, threshold, name and prevalence."""
    study, first = next(iter(by_study.items()))
    if not study.label:
        return first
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
