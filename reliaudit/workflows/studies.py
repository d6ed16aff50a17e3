"""From named datasets to studies: under a policy that is fitted now, a saved one, or the model as it is."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from reliaudit.arrays import checked_number
from reliaudit.data.labels import UNLABELLED
from reliaudit.data.labelsets import Dataset, as_tasks, by_task
from reliaudit.data.merging import refuse_absent
from reliaudit.data.predictions import Predictions
from reliaudit.errors import InputError, listing, located, unknown_name
from reliaudit.evaluation.catalogue import Catalogue
from reliaudit.evaluation.frame import Frame
from reliaudit.evaluation.slices import Slicer
from reliaudit.evaluation.study import Study
from reliaudit.outcomes import Outcome
from reliaudit.plugins.registry import Registry
from reliaudit.policy import AnyPolicy, Policy, fit_policy, prepared
from reliaudit.policy.caveats import caveats_of
from reliaudit.policy.fitting import labelled
from reliaudit.requirements import parse_figure
from reliaudit.selector import Selector
from reliaudit.settings import AnalysisSettings, PolicySettings, validated
from reliaudit.splitting import FITTING, source_partitions
from reliaudit.workflows.labels import problem_of, tasks_of
from reliaudit.workflows.tasks import Task

_STATED = ("merge", "aggregate", "threshold", "cost", "costs", "rule")


def fitted_studies(
    source: Dataset,
    targets: Mapping[str, Dataset] | None = None,
    *,
    name: str = "source",
    policy: Any = None,
    analysis: Any = None,
    seed: int = 0,
    registry: Registry | None = None,
) -> list[Study]:
    """Split the source, fit each task's policy on it, and apply that to its test rows and to the targets."""
    if source is None:
        raise InputError("An audit needs a source. To judge a model without fitting anything, use validate.")
    registry = registry or Registry()
    datasets = checked_datasets(name, source, targets)
    stated, settings = validated(PolicySettings, policy, "policy"), checked_settings(analysis, seed, registry)
    catalogue, studies = Catalogue(registry), []
    datasets[name], notes = problem_of(source).split(source, seed)
    for task in tasks_of(datasets, stated, settings, catalogue):
        with located(task.label and f"The label {task.label}"):
            studies.append(_fitted(task, name, notes, catalogue, seed))
    return studies


def frozen_studies(
    datasets: Mapping[str, Dataset],
    policy: Any = None,
    *,
    source: str | None = None,
    analysis: Any = None,
    seed: int = 0,
    registry: Registry | None = None,
) -> list[Study]:
    """Put each task under a saved policy, or under what is stated. Any ``source`` must come first."""
    registry = registry or Registry()
    catalogue = Catalogue(registry)
    tasks = tasks_of(
        datasets, checked_policy(policy, registry), checked_settings(analysis, seed, registry), catalogue
    )
    return [study_of(task, source=source, catalogue=catalogue, seed=seed) for task in tasks]


def study_of(task: Task, *, source: str | None, catalogue: Catalogue, seed: int) -> Study:
    """Put one task under its saved policy, or take its model as it is. Nothing is fitted."""
    datasets, stated = dict(task.datasets), PolicySettings()
    notes: list[str | Outcome] = []
    if isinstance(task.policy, PolicySettings):
        model, stated = as_it_is(task.policy, list(datasets.values()), catalogue.registry), task.policy
    else:
        model = task.policy
        notes += caveats_of(model)
        if source is not None and (test := _test_rows(model, datasets[source])) is not None:
            datasets[source] = test
            notes.append(Outcome("test_rows_only", dataset=source))
    accepted = _accepted(model, datasets)
    notes += data_notes({name: prepared(rows, model) for name, rows in datasets.items()}, source)
    return _study(replace(task, datasets=accepted, policy=stated), model, source, {}, notes, catalogue, seed)


def study_under(task: Task, model: Policy, catalogue: Catalogue, seed: int) -> Study:
    """Put datasets under a policy that has accepted them already."""
    return _study(replace(task, policy=PolicySettings()), model, None, {}, (), catalogue, seed)


def _fitted(task: Task, source: str, notes: Sequence[Outcome], catalogue: Catalogue, seed: int) -> Study:
    stated = task.policy
    assert isinstance(stated, PolicySettings)
    refuse_absent(stated.merge, task.datasets.values())
    datasets = {name: prepared(rows, stated) for name, rows in task.datasets.items()}
    partitions, split = source_partitions(datasets[source], seed)
    fitting = {part: partitions[part] for part in FITTING}
    policy = fit_policy(fitting, stated, catalogue.registry, task.datasets[source].classes)
    return _study(
        replace(task, datasets=_accepted(policy, datasets | {source: partitions["test"]})),
        policy,
        source,
        {part: labelled(rows) for part, rows in fitting.items()},
        [*notes, *split, *data_notes(datasets, source), *policy.remarks],
        catalogue,
        seed,
    )


def _study(
    task: Task,
    model: Policy,
    source: str | None,
    fitting: Mapping[str, Predictions],
    notes: Sequence[str | Outcome],
    catalogue: Catalogue,
    seed: int,
) -> Study:
    settings = task.settings
    assert isinstance(task.policy, PolicySettings)
    for name in (settings.prevalence.keys() | settings.class_names.keys()) - set(model.classes):
        raise unknown_name("class in analysis:", name, model.classes)
    slicer = Slicer.fit(list(task.datasets.values()), settings)
    frames: dict[str | None, Frame] = {}
    for name, rows in task.datasets.items():
        frames[name] = Frame(
            rows,
            model.decide(rows) if model.fitted else None,
            name=name,
            policy=model,
            reference=frames.get(source),
            fitting=fitting,
            slicer=slicer,
            catalogue=catalogue,
            settings=settings,
            resamples=settings.resamples,
            seed=seed,
        )
    further = (key for name in settings.metrics for key in parse_figure(name, catalogue, model.classes))
    return Study(
        policy=model if model.fitted else None,
        source=frames.pop(source, None),
        targets=tuple(frames.values()),
        fitting=fitting,
        policy_settings=task.policy,
        settings=settings,
        seed=seed,
        further=tuple(further),
        label=task.label,
        main_metric=task.main_metric,
        notes=(*notes, *slicer.notes),
    )


def _accepted(model: Policy, datasets: Mapping[str, Predictions]) -> dict[str, Predictions]:
    accepted = {}
    for name, rows in datasets.items():
        with located(name):
            accepted[name] = model.accepted(rows)
    return accepted


def _test_rows(policy: Policy, reference: Predictions) -> Predictions | None:
    """Give the reference's test partition, if the rest of it is what the policy was fitted on."""
    if reference.partitions is None or not (is_test := reference.partitions == "test").any():
        return None
    return reference.subset(is_test) if policy.was_fitted_on(reference) else None


def data_notes(datasets: Mapping[str, Predictions], source: str | None) -> Iterator[str | Outcome]:
    """List the datasets' own caveats, what the figures leave out, and groups shared with the source."""
    for name, rows in datasets.items():
        yield from rows.notes
        if outside := rows.outside_labels:
            yield Outcome("labels_outside", dataset=name, numbers={"counts": dict(outside)})
        if rows.known.any() and (unlabelled := int((rows.labels == UNLABELLED).sum())):
            yield Outcome(
                "unlabelled_rows", dataset=name, numbers={"unlabelled": unlabelled, "rows": len(rows)}
            )
        if rows.weights is not None:
            yield Outcome("weighted_rows", dataset=name)
        if rows.groups is not None and (loose := int((rows.groups == "").sum())):
            yield Outcome("ungrouped_rows", dataset=name, numbers={"rows": loose})
    if source is None or (groups := datasets[source].groups) is None:
        return
    for name, rows in datasets.items():
        shared = (
            () if name == source or rows.groups is None else sorted(set(groups) & set(rows.groups) - {""})
        )
        if shared:
            yield Outcome("shared_groups", dataset=name, numbers={"count": len(shared), "first": shared[:3]})


# Checking what a caller gave, so that a slip fails before any work


def named_datasets(name: str, source: Any, targets: Any) -> dict[str, Any]:
    """Give the source, if there is one, and then the targets, by name."""
    if targets is not None and not isinstance(targets, Mapping):
        raise InputError(
            f"targets must map names to Predictions, as in {{'phone': ...}}; got {type(targets).__name__}."
        )
    named = {str(key): rows for key, rows in (targets or {}).items()}
    if source is not None and name in named:
        raise InputError(f"A target has the source's name, {name!r}. Give it another.")
    return named if source is None else {name: source, **named}


def checked_datasets(name: str, source: Any, targets: Any) -> dict[str, Any]:
    """Give the `named_datasets`, which must all be predictions with rows."""
    datasets = named_datasets(name, source, targets)
    for key, dataset in datasets.items():
        for rows in as_tasks(dataset).values() or [dataset]:
            if not isinstance(rows, Predictions):
                raise InputError(
                    f"{key} must be reliaudit.Predictions(logits=..., labels=...); got {type(rows).__name__}."
                )
            if not len(rows):
                raise InputError(f"{key} has no rows.")
    if datasets:
        by_task(datasets)  # refuses those whose tasks differ
    return datasets


def checked_settings(analysis: Any, seed: int, registry: Registry) -> AnalysisSettings:
    """Check the seed and the analysis, building all that it names."""
    checked_number("seed", seed, 0, 2**63 - 1, inclusive=True, whole=True)
    settings = validated(AnalysisSettings, analysis, "analysis")
    for kind in ("uncertainty", "ood"):
        for choice in getattr(settings, kind):
            registry.create(kind, choice.name, choice.settings)
    for name in settings.metrics:
        Catalogue(registry).measurable(Selector.parse(name).metric)
    return settings


def checked_policy(policy: Any, registry: Registry) -> AnyPolicy | PolicySettings:
    """Take a saved policy or its path, or else settings that need no fitting."""
    if isinstance(policy, str | os.PathLike):
        return Policy.load(policy, registry)
    return policy if isinstance(policy, AnyPolicy) else stated_settings(policy)


def stated_settings(policy: Any) -> PolicySettings:
    """Check how the bare model is to be read, refusing all that would need fitting."""
    settings, defaults = validated(PolicySettings, policy, "policy"), PolicySettings()
    if fitted := [key for key, value in settings if key not in _STATED and value != getattr(defaults, key)]:
        raise InputError(
            f"Nothing is fitted here, so the policy's {listing(fitted)} would do nothing. Fit a policy with "
            "`audit`, and give its policy.json."
        )
    return settings


def as_it_is(settings: PolicySettings, datasets: Sequence[Predictions], registry: Registry) -> Policy:
    """Take the model of these datasets under what a user states."""
    refuse_absent(settings.merge, datasets)
    model = Policy.as_it_is(settings, datasets[0].classes, registry)
    if settings.rule is not None and model.stated_rule is None:
        raise InputError(f"The rule {settings.rule.name!r} has to be fitted, which only `audit` does.")
    return model
