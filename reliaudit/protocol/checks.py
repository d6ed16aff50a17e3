"""Refusing unknown names and settings before any work starts."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from reliaudit.analyses.explanations import check_explanations
from reliaudit.analyses.interface import analyses_of
from reliaudit.data.merging import merged_classes, refuse_absent
from reliaudit.data.predictions import Predictions
from reliaudit.errors import InputError, located, unknown_name
from reliaudit.plugins import Registry
from reliaudit.protocol.components import check_settings
from reliaudit.protocol.local_code import LocalCode
from reliaudit.protocol.schema import SOURCE, Protocol
from reliaudit.repair import check_repair_settings
from reliaudit.requirements import check_requirements
from reliaudit.settings import Choice
from reliaudit.workflows.labels import refuse_another_problem
from reliaudit.workflows.studies import checked_settings, stated_settings


def check_names(protocol: Protocol, folder: Path, registry: Registry) -> None:
    """Check every component that the protocol names. Datasets and classifiers are looked up, not built."""
    with located("policy"):
        protocol.problem.check_policy(protocol.policy, registry)
        if protocol.validation is not None:
            stated_settings(protocol.policy)
            if protocol.validation.policy and protocol.policy != type(protocol.policy)():
                raise InputError("A saved policy has its own rule, classes and costs. Leave these out.")
    with located("analysis"):
        checked_settings(protocol.analysis, 0, registry)
    analyses_of(registry, protocol.analyses)
    if protocol.repair is not None:
        check_repair_settings(protocol.repair, registry)
        if isinstance(protocol.repair.target_mix, dict):
            protocol.problem.refuse("target_mix")
    with located("require"):
        protocol.requirements(registry)
    with LocalCode.named_in(protocol.model_dump(), folder).importable():
        for key, kind, choice in _data_and_models(protocol):
            with located(key):
                check_settings(kind, choice, registry)
        if protocol.explanations is not None:
            protocol.problem.refuse("explanations")
            with located("explanations"):
                check_explanations(protocol.explanations, registry)


def check_against_data(protocol: Protocol, facts: Mapping[str, Predictions], registry: Registry) -> None:
    """Before any training, check the names of classes, attributes and datasets. The source comes first."""
    first = next(iter(facts.values()))
    attributes = {name for each in facts.values() for name in each.attributes}
    with located("policy.merge"):
        refuse_absent(protocol.policy.merge, facts.values())
    classes = merged_classes(first.classes, protocol.policy.merge)
    for key, kind, names, known in (
        ("policy.triage", "class", protocol.policy.triage, classes),
        ("analysis.by", "attribute", protocol.analysis.by or (), attributes),
        ("stratify", "source attribute", protocol.stratify, first.attributes),
    ):
        for name in set(names) - set(known):
            raise InputError(f"{key}: {unknown_name(kind, name, sorted(known))}")
    saved = protocol.validation is not None and protocol.validation.policy
    if protocol.repair is not None and not saved:
        check_repair_settings(protocol.repair, registry, classes)
    with located("require"):
        check_requirements(
            protocol.requirements(registry),
            classes=None if saved else classes,
            datasets=list(facts),
            attributes=sorted(attributes),
        )


def check_against_predictions(protocol: Protocol, datasets: Mapping[str, Any], registry: Registry) -> None:
    """Do the same where there is no classifier, and the datasets are predictions already."""
    first = next(iter(datasets.values()))
    refuse_another_problem(first, protocol.problem)
    if isinstance(first, Predictions):
        check_against_data(protocol, datasets, registry)
    if protocol.states_split:
        protocol.problem.refuse("split")
        if protocol.validation is not None:
            raise InputError(
                "`partitions` and `stratify` are for an audit, not a validation. Leave them out."
            )


def dataset_key(section: str, name: str) -> str:
    """Give the key that a dataset stands under. A lone source has no name of its own."""
    return section if name == section == SOURCE else f"{section}.{name}"


def _data_and_models(protocol: Protocol) -> Iterator[tuple[str, str, Choice]]:
    for section, datasets in (("source", protocol.source), ("targets", protocol.targets)):
        yield from ((dataset_key(section, name), "dataset", choice) for name, choice in datasets.items())
    if protocol.classifier is not None:
        yield "classifier", "classifier", protocol.classifier
    for name in protocol.variants:
        if (classifier := protocol.classifier_of(name)) is not None:
            yield f"variants.{name}.classifier", "classifier", classifier
