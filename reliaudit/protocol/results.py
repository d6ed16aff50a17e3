"""Auditing what the jobs gave, and recording where it came from."""

import contextlib
import re
from collections.abc import Iterator
from importlib import metadata
from typing import Any

import pandas as pd

from reliaudit.cases import Progress
from reliaudit.decision import parse_requirements
from reliaudit.decision.conclusions import Check
from reliaudit.errors import ReliauditError, listing
from reliaudit.explanations import GalleryCase
from reliaudit.plugins import Registry
from reliaudit.protocol.jobs import Outcome
from reliaudit.protocol.local_code import strings_in
from reliaudit.protocol.schema import SOURCE, Protocol
from reliaudit.result import Result
from reliaudit.table import to_frame
from reliaudit.workflows.auditing import audit


def audited(
    outcome: Outcome,
    protocol: Protocol,
    run: tuple[str, int],
    source_name: str,
    registry: Registry,
    progress: Progress,
) -> Result:
    """Audit one variant and seed. Only the main variant is judged and repaired."""
    variant, seed = run
    is_main = variant == protocol.main_variant
    result = audit(
        outcome.predictions[SOURCE],
        {name: outcome.predictions[name] for name in protocol.targets},
        name=source_name,
        require=protocol.require if is_main else (),
        policy=protocol.policy,
        analysis=protocol.analysis,
        repair=protocol.repair if is_main else None,
        probes=outcome.probes,
        seed=seed,
        registry=registry,
        progress=progress,
    )
    if not outcome.explanation_rows:
        return result
    return result.replace(
        table=pd.concat([result.table, to_frame(outcome.explanation_rows, seed=seed)], ignore_index=True),
        galleries=tuple(GalleryCase.from_dict(case) for case in outcome.gallery),
    )


def unjudged(protocol: Protocol, seed: int, source_name: str) -> Iterator[Check]:
    """Leave the requirements open on a seed that gave no result: an incomplete run must not pass."""
    for requirement in parse_requirements(protocol.require):
        yield Check(
            requirement=requirement.text,
            dataset=requirement.dataset or listing(protocol.targets) or source_name,
            status="inconclusive",
            limit=requirement.limit,
            reason="It could not be judged, since this seed's job failed.",
            run=f"seed {seed}",
            metric=requirement.metric,
        )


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
