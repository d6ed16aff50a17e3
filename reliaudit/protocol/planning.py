"""Turning a protocol and its data into jobs, each with the key that it is cached under."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from reliaudit.analyses.interface import analyses_of
from reliaudit.arrays import Array
from reliaudit.errors import InputError, located
from reliaudit.plugins import Registry
from reliaudit.protocol.adapters import EstimatorClassifier, FunctionClassifier
from reliaudit.protocol.cases import Data, partitioned
from reliaudit.protocol.components import blamed_on, build_classifier, package_of
from reliaudit.protocol.duplicates import Duplicates
from reliaudit.protocol.hashing import digest
from reliaudit.protocol.jobs import Job, sample_of, scores_of
from reliaudit.protocol.local_code import REFERENCE, LocalCode, installed_hash, packages_named_in
from reliaudit.protocol.schema import SOURCE, Protocol
from reliaudit.settings import Choice
from reliaudit.storage import file_hash


def plan(
    protocol: Protocol, data: Data, duplicates: Duplicates, folder: Path, cache: Path, registry: Registry
) -> list[Job]:
    """List the jobs by variant, then seed. Every classifier is built and checked before any is trained."""
    variants, trains, analyses = {}, False, analyses_of(registry, protocol.analyses)
    rows = {SOURCE: data.source, **data.targets} if data.has_source else data.targets
    cases = {name: each.labelled() for name, each in rows.items()}
    for name, variant in protocol.variants.items():
        choice = protocol.classifier_of(name)
        assert choice is not None
        explanations = protocol.explanations if variant.explain else None
        stated = [choice.model_dump(), explanations and explanations.model_dump(), protocol.analyses]
        code = LocalCode.named_in(stated, folder)
        where = "classifier" if len(protocol.variants) == 1 else f"variants.{name}"
        with located(where), code.importable(), blamed_on(choice.name):
            model = build_classifier(choice, registry)
            data.source.check_classifier(model)
            if hasattr(model, "check"):
                model.check()
            if explanations is not None and not hasattr(model, "explainable"):
                raise InputError(
                    f"{choice.name} has no method `explainable`, which the explanation audit needs. "
                    "Remove `explanations:`, or give the variant `explain: false`."
                )
            main = name == protocol.main_variant
            for key, analysis in analyses.items() if main else ():
                with located(key), registry.entry("analysis", key).blamed():
                    analysis.check(model, cases)
            trains |= getattr(model, "trains", True)
            registered = not REFERENCE.fullmatch(choice.name)
            shared: dict[str, Any] = {
                "classifier": choice,
                "probes": protocol.probes and hasattr(model, "probe"),
                "code": code,
                "code_hash": code.fingerprint(),
                "plugin_hash": installed_hash(package_of(choice, registry)) if registered else "",
            }
            variants[name] = (_identity(model, choice, data, folder), shared)
    splits = {seed: _partitions(protocol, data, seed, trains) for seed in protocol.seeds}
    # A saved policy may have been fitted on any row of its reference.
    saved = bool(protocol.validation and protocol.validation.policy)
    left_out = {seed: duplicates.left_out(data, (split != "test") | saved) for seed, split in splits.items()}
    return [
        Job(
            variant=name,
            seed=seed,
            partitions=splits[seed],
            left_out=left_out[seed],
            key=_training_key(identity, data, splits[seed], seed),
            explanations=protocol.explanations if protocol.variants[name].explains(seed) else None,
            analyses={
                key: each
                for key, each in analyses.items()
                if each.runs_model and name == protocol.main_variant
                if each.every_seed or seed == protocol.seeds_of(name)[0]
            },
            cache_root=cache,
            registry=registry,
            **shared,
        )
        for name, (identity, shared) in variants.items()
        for seed in protocol.seeds_of(name)
    ]


def _partitions(protocol: Protocol, data: Data, seed: int, trains: bool) -> Array:
    """Split the source. A validation of a ready-made model takes all of it as the reference."""
    if trains and not data.has_source:
        raise InputError(
            "The classifier has to be trained, and there is no source to train it on. Add `source:`, or give "
            "a model that is ready, whose attribute `trains` is False."
        )
    if protocol.validation is not None and not trains:
        return np.full(len(data.source.facts), "test", dtype=object)
    return partitioned(data.source.to_split, protocol, seed, trains=trains)


def _training_key(identity: str, data: Data, partitions: Array, seed: int) -> str:
    """Hash what `fit` is given, and nothing else. A change here would orphan every cache."""
    facts = data.source.facts
    train, validation = ((partitions == name) & data.source.usable for name in ("train", "validation"))
    labels = np.where(train | validation, facts.label_names, "")
    return digest(
        "training",
        identity,
        seed,
        facts.classes,
        data.source.key,
        train,
        validation,
        labels,
        *data.source.marks,
    )


def _identity(model: Any, choice: Choice, data: Data, folder: Path) -> str:
    """Hash a classifier's name, settings, own code and weights."""
    fingerprint = model.fingerprint() if hasattr(model, "fingerprint") else None
    if isinstance(model, EstimatorClassifier | FunctionClassifier) and not model.trains:
        # Nothing says where a ready-made model's weights came from, but new weights change its scores.
        sample, classes = sample_of(data.source), data.source.facts.classes
        model.fit(sample, sample, data.source.context(seed=0, folder=folder, shared_folder=folder))
        fingerprint = scores_of(model, sample, classes).scores
    elif isinstance(model, EstimatorClassifier) and REFERENCE.fullmatch(choice.name):
        fingerprint = model.parameters()  # they may have come from a file that the builder read
    local = LocalCode.named_in(choice.model_dump(), folder)
    elsewhere = sorted(packages_named_in(choice.model_dump()) - local.modules)
    return digest(
        choice.name,
        _with_file_contents(choice.settings, folder),
        local.fingerprint(),
        fingerprint,
        *map(installed_hash, elsewhere),
    )


def _with_file_contents(setting: Any, folder: Path) -> Any:
    """Let a file that a setting names, such as weights, count by its content and not by its path."""
    if isinstance(setting, Mapping):
        return {key: _with_file_contents(value, folder) for key, value in setting.items()}
    if isinstance(setting, list | tuple):
        return [_with_file_contents(value, folder) for value in setting]
    try:
        return (
            file_hash(folder / setting)
            if isinstance(setting, str) and (folder / setting).is_file()
            else setting
        )
    except OSError:  # text too long to be a file's name
        return setting
