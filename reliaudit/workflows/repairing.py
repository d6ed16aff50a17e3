"""Repairing each task of an evaluation, and saving what comes of it."""

import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from reliaudit.data.cases import Progress
from reliaudit.errors import InputError
from reliaudit.evaluation.study import Study
from reliaudit.io import write_csv
from reliaudit.outcomes import RepairSummary
from reliaudit.policy import AnyPolicy, Policy
from reliaudit.policy.fitting import deployable
from reliaudit.repair import RepairSettings, check_repair_settings, repair_targets
from reliaudit.report.ci import write_verdict
from reliaudit.report.repair_summary import repair_summary
from reliaudit.report.wording.codes import worded_repair
from reliaudit.report.wording.repair import policy_notes
from reliaudit.report.wording.vocabulary import Vocabulary
from reliaudit.requirements import PendingCheck
from reliaudit.storage import file_names
from reliaudit.workflows.labels import problem_of
from reliaudit.workflows.result import Result


def repairs_of(
    studies: Sequence[Study], required: Sequence[PendingCheck], settings: RepairSettings, progress: Progress
) -> tuple[tuple[RepairSummary, ...], dict[str, Any]]:
    """Give the advice for each target and task and, by target, each policy that differs from the old one."""
    summaries, new = [], dict[str, dict[str, Policy]]()
    for study in studies:
        repairs = repair_targets(study, required, settings, progress)
        for target, (summary, policy) in zip(study.targets, repairs, strict=True):
            summaries.append(summary := worded_repair(summary, Vocabulary.of(target)))
            if policy is not None:
                new.setdefault(target.name, {})[study.label] = dataclasses.replace(
                    policy, notes=policy_notes(summary)
                )
    return tuple(summaries), {name: _with_the_other_tasks(own, studies) for name, own in new.items()}


def check_repairable(studies: Sequence[Study], settings: RepairSettings) -> None:
    """Refuse a repair that cannot be made, before anything is measured."""
    first = studies[0]
    if not first.targets:
        raise InputError("A repair needs a target: the predictions from the new device, site or population.")
    if isinstance(settings.target_mix, dict):
        problem_of(first).refuse("target_mix")
    check_repair_settings(settings, first.registry, first.classes)
    if settings.target_mix is not None and first.source is None:
        raise InputError(
            "Alignment maps the scores to those from where the model worked. Give these with --reference."
        )


def _with_the_other_tasks(repaired: Mapping[str, Policy], studies: Sequence[Study]) -> Any:
    """A task without a repair keeps answering as it did."""

    def unchanged(study: Study) -> Policy:
        target = study.targets[0]
        assert target.policy is not None
        return deployable(target.policy, target.predictions, study.registry)

    return problem_of(studies[0]).policy(
        {study: repaired.get(study.label) or unchanged(study) for study in studies}
    )


def write_repair(result: Result, folder: Path, *, report: bool, exports: bool) -> dict[str, Path]:
    """Write the evaluation before repair, the ladder, the verdict and each policy to deploy.

    Returns
    -------
    dict of target to Path
        Where in the folder each policy is.
    """
    result.write_into(folder / "audit", report=report, exports=exports)
    write_csv(result.repair_table(), folder / "repair.csv")
    write_verdict(repair_summary(result), folder)
    names, paths = file_names(result.targets), {}
    for target in result.targets:
        policy: AnyPolicy | None = result.repaired.get(target)
        if policy is None and all(each.fix for each in result.repairs if each.dataset == target):
            policy = result.policy
        if policy is not None:
            paths[target] = Path(*["policies", names[target]] * bool(result.targets[1:]), "policy.json")
            policy.save(folder / paths[target])
    return paths
