"""The one evaluation: from each task's study to the checks, the findings, the repairs and the table."""

import dataclasses
import platform
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import scipy

from reliaudit.analyses.interface import Analysis, AnalysisContext, Attachment, analyses_of
from reliaudit.data.cases import Cases, Progress, silent
from reliaudit.data.predictions import Predictions
from reliaudit.diagnostics import ERROR_BUDGET, examine, worst_first
from reliaudit.evaluation.frame import Frame
from reliaudit.evaluation.study import Study
from reliaudit.outcomes import Check, Finding, Outcome
from reliaudit.policy import Policy
from reliaudit.repair import RepairSettings
from reliaudit.report.wording.checks import worded_check
from reliaudit.report.wording.codes import WORDINGS, worded
from reliaudit.report.wording.policy import rule_in_words
from reliaudit.report.wording.vocabulary import Vocabulary
from reliaudit.requirements import PendingCheck, Requirement, checks_of
from reliaudit.results import Provenance, Run
from reliaudit.results.listing import Listing
from reliaudit.splitting import SEEN_IN_TRAINING
from reliaudit.table import Row, to_frame
from reliaudit.version import __version__
from reliaudit.workflows.labels import problem_of
from reliaudit.workflows.repairing import check_repairable, repairs_of
from reliaudit.workflows.result import Result
from reliaudit.workflows.tasks import Measured

# The part of the error budget that goes to the analyses which test, where there are any.
_FOR_ANALYSES = 0.1


@dataclass(frozen=True, kw_only=True)
class Assessment:
    """The tasks' judged requirements, their findings, and the other differences that lie beyond noise."""

    studies: tuple[Study, ...]
    pending: tuple[PendingCheck, ...]
    checks: tuple[Check, ...]
    findings: tuple[Finding, ...]
    conclusions: tuple[Outcome, ...]


@dataclass(frozen=True, kw_only=True)
class FromModel:
    """What there is beside the predictions, where the model itself was at hand. Each is by dataset."""

    cases: Mapping[str, Cases] = field(default_factory=dict)
    probes: Mapping[str, Mapping[str, Predictions]] = field(default_factory=dict)
    by_analysis: Mapping[str, Mapping[str, Mapping[str, Any]]] = field(default_factory=dict)


def evaluate(
    studies: Sequence[Study],
    requirements: Sequence[Requirement],
    *,
    analyses: Mapping[str, Analysis] | None = None,
    repair: RepairSettings | None = None,
    from_model: FromModel | None = None,
    progress: Progress = silent,
) -> Result:
    """Judge the requirements, find what went wrong, run every analysis and, if asked to, score the fixes."""
    first, from_model = studies[0], from_model or FromModel()
    problem, analyses = problem_of(first), analyses_of(first.registry) if analyses is None else analyses
    if from_model.probes:
        problem.refuse("probes")
    if repair is not None:
        check_repairable(studies, repair)
    testing = sum(analysis.tests for analysis in analyses.values())
    reserved = ERROR_BUDGET * _FOR_ANALYSES * bool(testing)
    assessment = assess(studies, requirements, ERROR_BUDGET - reserved)
    studies, first = assessment.studies, assessment.studies[0]
    repairs, repaired = (
        ((), {}) if repair is None else repairs_of(studies, assessment.pending, repair, progress)
    )
    shared = problem.shared_rows(studies)  # before the analyses, after which the datasets forget their sums
    tail = reserved / max(testing, 1)
    measured, of_cases = _analysed(assessment, requirements, analyses, from_model, tail, progress)
    found = problem.findings({study: own.findings for study, own in measured.items()})
    return Result(
        name=first.datasets[0].name if first.fitting else first.targets[0].name,
        command="audit" if first.fitting else "validate",
        source="" if first.source is None else first.source.name,
        targets=tuple(dataset.name for dataset in first.targets),
        synthetic=any(dataset.predictions.synthetic for dataset in first.datasets),
        table=to_frame(_distinct([*problem.rows(measured), *shared, *of_cases.rows]), seed=first.seed),
        checks=Listing(assessment.checks),
        findings=Listing(
            (*_seen_before(studies), *worst_first([*assessment.findings, *found, *of_cases.findings]))
        ),
        conclusions=assessment.conclusions,
        cases=tuple(case for study in studies for case in problem.mistakes(study)),
        repairs=repairs,
        attachments=problem.attachments(measured) | of_cases.attachments,
        notes=problem.notes(studies),
        remarks=problem.remarks(studies),
        **problem.described({study: _provenance(study) for study in studies}),
        runs=(
            Run(
                "main",
                first.seed,
                problem.policy({study: study.policy for study in studies}),
                {study.label: study.datasets for study in studies},
                repaired,
            ),
        ),
        analyses=analyses,
        registry=first.registry,
    )


def pending_of(studies: Sequence[Study], requirements: Sequence[Requirement]) -> list[PendingCheck]:
    """Spell the requirements out for each task, dataset, class and slice."""
    return [each for study in studies for each in problem_of(study).pending(study, studies, requirements)]


def assess(
    studies: Sequence[Study], requirements: Sequence[Requirement], budget: float = ERROR_BUDGET
) -> Assessment:
    """Judge and examine the tasks, with one chance of a false FAIL and one of a false finding for all."""
    problem, pending = problem_of(studies[0]), pending_of(studies, requirements)
    checks = judged(pending)
    studies = problem.in_full(studies, checks)
    shared, share = problem.shared_findings(studies, budget)
    findings: dict[Study, list[Finding]] = {}
    conclusions: list[Outcome] = []
    for study in studies:
        own = [
            dataclasses.replace(check, class_=each.key.class_)
            for each, check in zip(pending, checks, strict=True)
            if each.label == study.label
        ]
        found, concluded = examine(study, own, share)
        findings[study] = [worded(each, _words(study, each.dataset)) for each in found]
        conclusions += problem.conclusions(study, concluded)
    across = [worded(Finding.of(each), _words(studies[0], each.dataset)) for each in shared]
    return Assessment(
        studies=tuple(studies),
        pending=tuple(pending),
        checks=checks,
        findings=tuple(worst_first([*across, *problem.findings(findings)])),
        conclusions=tuple(conclusions),
    )


def _measure(analysis: Analysis, context: AnalysisContext, name: str, into: Measured) -> None:
    wordings = {**WORDINGS, **analysis.wordings}
    for item in analysis.measure(context):
        if isinstance(item, Row):
            into.rows.append(item)
        elif isinstance(item, Outcome) and item.code in wordings:
            finding = worded(Finding.of(item), _words(context, item.dataset), wordings)
            into.findings.append(dataclasses.replace(finding, section=finding.section or name))
        elif isinstance(item, Attachment):
            if context.settings.ids or not item.shows_cases:
                into.attachments[item.name] = item.content
        else:
            raise TypeError(
                f"It must yield rows, attachments, and outcomes that its wordings have; got {item!r:.80}."
            )


def _analysed(
    assessment: Assessment,
    requirements: Sequence[Requirement],
    analyses: Mapping[str, Analysis],
    from_model: FromModel,
    tail: float,
    progress: Progress,
) -> tuple[dict[Study, Measured], Measured]:
    """Run the analyses. Give their figures for each task, and what is about the cases of all tasks."""
    studies, first = assessment.studies, assessment.studies[0]
    required = tuple(dict.fromkeys(key for check in assessment.pending for key in check.keys))
    analyses = problem_of(first).analyses(analyses)
    measured, of_cases = {study: Measured() for study in studies}, Measured()
    task, steps = "Auditing" if first.fitting else "Validating", len(studies) * len(analyses)
    for done, study in enumerate(studies):
        for step, (name, analysis) in enumerate(analyses.items(), start=done * len(analyses)):
            progress(task, step, steps)
            if not (analysis.each_label or study is first):
                continue
            context = AnalysisContext(
                **vars(study),
                checks=assessment.checks,
                judge=partial(_judged, study, studies, requirements),
                cases=from_model.cases,
                from_model=from_model.by_analysis.get(name, {}),
                tail=tail / len(studies) if analysis.each_label else tail,
                required=required,
                probes=from_model.probes,
            )
            with first.registry.entry("analysis", name).blamed():
                _measure(analysis, context, name, measured[study] if analysis.each_label else of_cases)
        for dataset in study.datasets:
            dataset.forget()
    progress(task, steps, steps)
    return measured, of_cases


def judged(pending: Sequence[PendingCheck], tries: int = 1) -> tuple[Check, ...]:
    """Judge checks together, and put them into words. Several ``tries`` share the chance of a false PASS."""
    pairs = zip(pending, checks_of(pending, tries), strict=True)
    return tuple(worded_check(check, Vocabulary.of(each.dataset)) for each, check in pairs)


def _judged(
    study: Study, studies: Sequence[Study], requirements: Sequence[Requirement], frame: Frame
) -> tuple[Check, ...]:
    anywhere = [dataclasses.replace(each, dataset=None) for each in requirements]
    return judged(problem_of(study).pending(dataclasses.replace(study, targets=(frame,)), studies, anywhere))


def _words(study: Study, dataset: str) -> Vocabulary:
    return Vocabulary.of(next((each for each in study.datasets if each.name == dataset), study.datasets[0]))


def _distinct(rows: Iterable[Row]) -> list[Row]:
    """Keep one row for a figure that several analyses give."""
    kept: dict[tuple[Any, ...], Row] = {}
    for row in rows:
        kept.setdefault((row.dataset, row.stage, row.key), row)
    return list(kept.values())


def _seen_before(studies: Sequence[Study]) -> Iterator[Finding]:
    """In a validation, warn of rows that the policy or the model has learned from, since they flatter it."""
    first = studies[0]
    for at, dataset in enumerate(() if first.fitting else first.datasets):
        found: list[dict[str, int]] = []
        if any(each.policy and each.policy.was_fitted_on(each.datasets[at].predictions) for each in studies):
            found.append({})
        partitions = dataset.predictions.partitions
        if partitions is not None and (seen := int(np.isin(partitions, SEEN_IN_TRAINING).sum())):
            found.append({"training_rows": seen})
        for numbers in found:
            outcome = Outcome("fitted_on", "warning", dataset.name, numbers=numbers)
            yield worded(Finding.of(outcome), Vocabulary.of(dataset), WORDINGS)


def _provenance(study: Study) -> Provenance:
    last = study.datasets[-1]
    model, packages = last.policy, {package.__name__: package.__version__ for package in (np, pd, scipy)}
    assert model is not None
    saved, rule = model.model_json(), model.rule_terms(last.predictions)
    answering = {"merge": saved["merge"], "aggregate": saved["aggregate"]}
    return {
        "seed": study.seed,
        "kind": last.predictions.kind,
        "ranks_only": last.predictions.ranks_only,
        "rule": rule_in_words(rule, Vocabulary.of(last)),
        "likeliest": [study.label] if rule.get("answers") == "likeliest" else [],
        "thresholds": model.thresholds,
        "merge": saved["merge"],
        "aggregate": saved["aggregate"],
        "weighted": any(dataset.predictions.weights is not None for dataset in study.datasets),
        **({} if study.policy is None else _parts(study.policy)),
        "policy": study.policy_settings.model_dump(mode="json") if study.fitting else answering,
        "analysis": study.settings.model_dump(mode="json"),
        "versions": {"reliaudit": __version__, "python": platform.python_version(), **packages},
    }


def _parts(policy: Policy) -> Provenance:
    saved = policy.to_json()
    parts = {kind: saved[kind] for kind in ("calibrator", "conformal", "gate") if saved[kind]}
    live = {signal.scorer.name: signal.weight for signal in policy.risk.live}
    return {
        "components": {kind: {"name": part["name"], **part["settings"]} for kind, part in parts.items()},
        "signals": live,
        "idle_signals": [each.scorer.name for each in policy.risk.signals if each.scorer.name not in live],
        "fitted_on": dict(policy.parts_fitted_on),
    }
