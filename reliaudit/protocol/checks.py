"""Refusing unknown names and settings before any work starts."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from reliaudit.analyses.explanations import check_explanations
from reliaudit.errors import InputError
from reliaudit.plugins import Registry
from reliaudit.protocol.components import check_settings
from reliaudit.protocol.local_code import LocalCode
from reliaudit.protocol.schema import Protocol
from reliaudit.settings import Choice


@contextlib.contextmanager
def located(where: str) -> Iterator[None]:
    """Say where bad input was met: in which file, profile or key."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{where}: {error}") from error


def check_names(protocol: Protocol, folder: Path, registry: Registry) -> None:
    """Check every component that the protocol names. Datasets and classifiers are looked up, not built."""
    for key, kind, choice in _audit_components(protocol):
        with located(key):
            registry.create(kind, choice.name, choice.settings)
    with LocalCode.named_in(protocol.model_dump(), folder).importable():
        for key, kind, choice in _data_and_models(protocol):
            with located(key):
                check_settings(kind, choice, registry)
        if protocol.explanations is not None:
            with located("explanations"):
                check_explanations(protocol.explanations, registry)


def _audit_components(protocol: Protocol) -> Iterator[tuple[str, str, Choice]]:
    policy, analysis = protocol.policy, protocol.analysis
    for section, settings, kinds in (
        ("policy", policy, ("calibrator", "gate")),
        ("analysis", analysis, ("uncertainty", "ood")),
    ):
        yield from (
            (f"{section}.{kind}", kind, choice) for kind in kinds for choice in getattr(settings, kind)
        )
    for choice in policy.conformal:
        yield "policy.conformal", "conformal", Choice(**{"alpha": policy.alpha, **choice.model_dump()})
    yield from (("policy.signals", "uncertainty", Choice(name=name)) for name in policy.signals)


def _data_and_models(protocol: Protocol) -> Iterator[tuple[str, str, Choice]]:
    for section, datasets in (("source", protocol.source), ("targets", protocol.targets)):
        yield from ((f"{section}.{name}", "dataset", choice) for name, choice in datasets.items())
    if protocol.classifier is not None:
        yield "classifier", "classifier", protocol.classifier
    for name in protocol.variants:
        if (classifier := protocol.classifier_of(name)) is not None:
            yield f"variants.{name}.classifier", "classifier", classifier
