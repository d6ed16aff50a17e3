"""Auditing what the jobs gave, and recording where it came from."""

import contextlib
import re
from collections.abc import Iterable, Iterator, Mapping
from importlib import metadata
from typing import Any

import pandas as pd

from reliaudit.analyses.interface import analyses_of
from reliaudit.data.cases import Progress
from reliaudit.data.labelsets import Dataset, as_dataset, as_tasks
from reliaudit.diagnostics import worst_first
from reliaudit.errors import ReliauditError, listing
from reliaudit.explanations import GalleryCase
from reliaudit.outcomes import Check, Finding, Outcome
from reliaudit.plugins import Registry
from reliaudit.protocol.jobs import JobOutput
from reliaudit.protocol.labels import kind_of_rows
from reliaudit.protocol.local_code import strings_in
from reliaudit.protocol.schema import SOURCE, Protocol
from reliaudit.report.wording.checks import worded_check
from reliaudit.report.wording.codes import worded
from reliaudit.report.wording.vocabulary import Vocabulary
from reliaudit.table import to_frame
from reliaudit.workflows.evaluating import FromModel, evaluate
from reliaudit.workflows.result import Result
from reliaudit.workflows.studies import checked_datasets, fitted_studies, frozen_studies


def audited(
    outcome: JobOutput,
    protocol: Protocol,
    run: tuple[str, int],
    source_name: str,
    registry: Registry,
    progress: Progress,
    saved: Any = None,
) -> Result:
    """Audit or validate one variant and seed. Only the main variant is judged and repaired."""
    variant, seed = run
    is_main = variant == protocol.main_variant
    datasets: Mapping[str, Any] = outcome.predictions
    if protocol.has_classifier:
        datasets = kind_of_rows(protocol).to_audit(datasets)
    source, targets = datasets.get(SOURCE), {name: datasets[name] for name in protocol.targets}
    how: dict[str, Any] = {"analysis": protocol.analysis, "seed": seed, "registry": registry}
    progress("Auditing" if protocol.validation is None else "Validating", 0, 0)
    if protocol.validation is None:
        studies = fitted_studies(datasets[SOURCE], targets, name=source_name, policy=protocol.policy, **how)
    else:
        if source is not None and protocol.has_classifier:
            source = _test_rows(source)
        named, reference = (
            checked_datasets(source_name, source, targets),
            None if source is None else source_name,
        )
        studies = frozen_studies(named, saved or protocol.policy, source=reference, **how)
    # An analysis that lacks what it was to get from the model is left out: the job's failure says why.
    analyses = {
        name: analysis
        for name, analysis in analyses_of(registry, protocol.analyses).items()
        if (is_main or not analysis.on_request)
        and (analysis.every_seed or (is_main and seed == protocol.seeds_of(variant)[0]))
        and not (
            analysis.runs_model
            and protocol.has_classifier
            and len(outcome.by_analysis.get(name, ())) < len(datasets)
        )
    }
    result = evaluate(
        studies,
        protocol.requirements(registry) if is_main else [],
        analyses=analyses,
        repair=protocol.repair if is_main else None,
        from_model=FromModel(cases=outcome.cases, probes=outcome.probes, by_analysis=outcome.by_analysis),
        progress=progress,
    )
    if not outcome.explanation_rows:
        return result
    return result.replace(
        table=pd.concat([result.table, to_frame(outcome.explanation_rows, seed=seed)], ignore_index=True),
        galleries=tuple(GalleryCase.from_dict(case) for case in outcome.gallery if protocol.analysis.ids),
    )


def with_findings(result: Result, outcomes: Iterable[Outcome]) -> Result:
    """Add the findings on the datasets themselves, which are the same for every job."""
    words = Vocabulary.of(next(iter(result.runs[0].tasks.values()))[0])
    found = (worded(Finding.of(outcome), words) for outcome in outcomes)
    return result.replace(findings=tuple(worst_first([*result.findings, *found])))


def _test_rows(source: Dataset) -> Dataset:
    return as_dataset(
        {name: rows.subset(rows.partitions == "test") for name, rows in as_tasks(source).items()}
    )


def unjudged(protocol: Protocol, seed: int, source_name: str, registry: Registry) -> Iterator[Check]:
    """Leave the requirements open on a seed that gave no result: an incomplete run must not pass."""
    for requirement in protocol.requirements(registry):
        check = Check(
            requirement=requirement.text,
            dataset=requirement.dataset or listing(protocol.targets) or source_name,
            status="inconclusive",
            limit=requirement.limit,
            remarks=(Outcome("job_failed"),),
            run=f"seed {seed}",
            metric=requirement.metric,
        )
        yield worded_check(check, Vocabulary({}, [], "case", "group"))


def failure_of_all(failures: list[ReliauditError]) -> ReliauditError:
    """Word the error of a run that gave nothing. It counts as bad input only if every failure does."""
    kinds = {type(failure) for failure in failures}
    return (kinds.pop() if len(kinds) == 1 else ReliauditError)("\n".join(map(str, failures)))


def provenance(result: Result, protocol: Protocol, registry: Registry) -> dict[str, Any]:
    """Add the resolved protocol and the versions of all that took part."""
    stated = protocol.model_dump(mode="json")
    names = set(strings_in(stated))
    plugins = sorted(
        {entry.distribution for entry in registry.entries if entry.name in names} - {"reliaudit"}
    )
    versions = dict(result.provenance["versions"])
    for package in ("scikit-learn", *plugins):
        # A plugin that was handed to the registry may not be an installed one.
        with contextlib.suppress(metadata.PackageNotFoundError):
            for name in (package, *(_requirements(package) if package in plugins else ())):
                versions[name] = metadata.version(name)
    return {**result.provenance, "protocol": stated, "versions": versions}


def _requirements(package: str) -> list[str]:
    """Name the packages that one always needs, such as torch."""
    wanted = [line for line in metadata.requires(package) or () if ";" not in line]
    return [re.split(r"[^\w.-]", line)[0] for line in wanted]
