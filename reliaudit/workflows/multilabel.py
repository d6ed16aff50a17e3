"""Several labels a case: one yes-or-no study for each, and one result for all."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from reliaudit import decision
from reliaudit.data.cases import Progress
from reliaudit.data.labelsets import ANSWERS
from reliaudit.data.predictions import Predictions
from reliaudit.decision.requirements import Requirement
from reliaudit.errors import InputError, listing, unknown_name
from reliaudit.evaluation.study import Study
from reliaudit.policy import MultilabelPolicy
from reliaudit.result import Result
from reliaudit.runs import Run
from reliaudit.settings import AnalysisSettings
from reliaudit.splitting import partition_names
from reliaudit.table import RAW, Key, Row, to_frame
from reliaudit.workflows.evaluating import distinct, facts_of, measure

Dataset = Predictions | Mapping[str, Predictions]
"""One label a case, or a binary task for each label."""

_YES = ANSWERS[1]


def tasks_by_label(
    datasets: Mapping[str, Mapping[str, Predictions]], labels: Sequence[str]
) -> dict[str, dict[str, Predictions]]:
    """Regroup the datasets' tasks by label. Every dataset needs every label, in any letter case."""
    tasks: dict[str, dict[str, Predictions]] = {label: {} for label in labels}
    for name, own in datasets.items():
        given = {label.casefold(): rows for label, rows in own.items()} | dict(own)
        found = {label: given.get(label, given.get(label.casefold())) for label in labels}
        if len(own) != len(labels) or any(rows is None for rows in found.values()):
            raise InputError(f"{name} has scores for {listing(own)}, but {listing(labels)} are needed.")
        if len({len(rows) for rows in own.values()}) > 1 or {rows.classes for rows in own.values()} != {
            ANSWERS
        }:
            raise InputError(
                f"{name} must hold the same cases for each label, as reliaudit.by_label gives them."
            )
        for label, rows in found.items():
            assert rows is not None
            tasks[label][name] = rows
    return tasks


def analysis_by_label(settings: AnalysisSettings, labels: Sequence[str]) -> dict[str, AnalysisSettings]:
    """Turn what is said of a label into what is said of its task's class "yes"."""
    for name in (settings.prevalence.keys() | settings.class_names.keys()) - set(labels):
        raise unknown_name("label in analysis:", name, labels)
    settings = settings.model_copy(update={"balanced_resamples": 0})
    return {label: decision.settings_for_label(settings, label) for label in labels}


def split_alike(source: Mapping[str, Predictions], seed: int) -> tuple[dict[str, Predictions], list[str]]:
    """Give every label the same partitions, spreading each case's rarest label evenly over them."""
    positive = np.column_stack([rows.labels == 1 for rows in source.values()])
    rarest = np.where(positive, positive.sum(axis=0), len(positive) + 1).argmin(axis=1)
    known = np.any([rows.known for rows in source.values()], axis=0)
    first = next(iter(source.values()))
    cases = first.replace(labels=np.where(known, _YES, ""))
    cases.units = first.units
    names, notes = partition_names(cases, seed, strata=np.where(positive.any(axis=1), rarest, -1))
    return {label: rows.replace(partitions=names) for label, rows in source.items()}, notes


def evaluate_labels(
    studies: Mapping[str, tuple[Study, list[str]]], requirements: Sequence[Requirement], progress: Progress
) -> Result:
    """Judge the labels' studies together, and put their figures in one table with the label as the class."""
    by_label = {label: study for label, (study, _) in studies.items()}
    first = next(iter(by_label.values()))
    assessment = decision.assess_labels(by_label, requirements)
    rows: list[Row] = []
    for done, (label, study) in enumerate(by_label.items()):
        progress("Measuring the labels", done, len(by_label))
        rows += _of_label(label, study, measure(study))
    progress("Measuring the labels", len(by_label), len(by_label))
    policies = {label: study.policy for label, study in by_label.items() if study.policy is not None}
    facts = facts_of(first)
    return Result(
        **facts | {"classes": tuple(by_label), "provenance": _provenance(by_label)},
        multilabel=True,
        table=to_frame(distinct([*rows, *_mean_aurocs(rows)]), seed=first.seed),
        checks=assessment.checks,
        findings=assessment.findings,
        conclusions=assessment.conclusions,
        cases=assessment.cases,
        notes=tuple(
            _notes({label: [*notes, *study.slicer.notes] for label, (study, notes) in studies.items()})
        ),
        runs=(
            Run(
                "main",
                first.seed,
                MultilabelPolicy(policies) if policies else None,
                by_label={label: Run("main", first.seed, study.policy, study.datasets) for label, study in by_label.items()},
            ),
        ),
    )


def _of_label(label: str, study: Study, rows: Sequence[Row]) -> Iterator[Row]:
    """Rename a binary study's rows. Where a figure is there overall too, that of "yes" says ``truth=yes``."""
    for row in rows:
        key, metric = row.key, study.catalogue.describe(row.key.metric)
        if key.metric in ("rows", "groups") and not key.class_:
            yield row  # the same for all labels, or else the first one's
        elif key.class_ == _YES and metric.has_overall:
            yield dataclasses.replace(row, key=key._replace(class_=label).given(truth=_YES))
        elif key.class_ == _YES or not (key.class_ or metric.over_classes):
            yield dataclasses.replace(row, key=key._replace(class_=label))


def _mean_aurocs(rows: Sequence[Row]) -> Iterator[Row]:
    """Give the mean that papers quote. It has no interval, and nothing can be required of it."""
    aurocs: dict[str, list[Row]] = {}
    for row in rows:
        if row.stage == RAW and row.key == Key("auroc", row.key.class_) and not np.isnan(row.value):
            aurocs.setdefault(row.dataset, []).append(row)
    for name, own in aurocs.items():
        note = f"the mean over {len(own)} labels, which can hide a bad one"
        yield Row(name, RAW, Key("macro_auroc"), float(np.mean([row.value for row in own])), note=note)


def _notes(by_label: Mapping[str, Sequence[str]]) -> Iterator[str]:
    """Give each note once, naming its labels unless it is about all."""
    labels: dict[str, list[str]] = {}
    for label, notes in by_label.items():
        for note in dict.fromkeys(notes):
            labels.setdefault(note, []).append(label)
    for note, own in labels.items():
        yield note if len(own) == len(by_label) else f"{listing(own)}: {note}"


def _provenance(studies: Mapping[str, Study]) -> dict[str, Any]:
    own = {label: facts_of(study)["provenance"] for label, study in studies.items()}
    first, names = (
        next(iter(own.values())),
        {label: s.settings.class_names[_YES] for label, s in studies.items()},
    )
    prevalence = {label: share for label, s in studies.items() for share in s.settings.prevalence.values()}
    return first | {
        "rule": "",
        "rules": {label: each["rule"] for label, each in own.items()},
        "thresholds": {label: each["thresholds"].get(_YES, 0.5) for label, each in own.items()},
        "analysis": first["analysis"] | {"class_names": names, "prevalence": prevalence},
    }
