"""The command that repairs what is deployed, and the files of the rows since the drop that it reads."""

import json
from collections.abc import Iterator
from pathlib import Path

import pyarrow.parquet

from reliaudit.data.labelsets import Tasks
from reliaudit.io.handing_on import as_table, reading_flags
from reliaudit.monitoring.causes import Breach
from reliaudit.monitoring.deployment import Deployment
from reliaudit.settings import PolicySettings

Flags = Iterator[tuple[str, ...]]


class Repair:
    """Starts from the rows since the drop. The reference, or else the rows before it, show what was lost."""

    def __init__(self, deployment: Deployment, rows: Breach, out: Path) -> None:
        self._deployment, self._folder = deployment, out / "repair"
        self._since = deployment.stream.tasks(rows.during)
        earlier = (deployment.reference, len(rows.before["time"]) and deployment.stream.tasks(rows.before))
        self._before = next((each for each in earlier if each and _labelled(each)), None)

    @property
    def possible(self) -> bool:
        return _labelled(self._since)

    def command(self) -> list[str]:
        reference = [("--reference", str(self._folder / "before.parquet"))] if self._before else []
        flags = [*reference, *reading_flags(self._since), *self._policy_flags(), *self._judging_flags()]
        return [
            "reliaudit",
            "repair",
            str(self._folder / "recent.parquet"),
            *(w for flag in flags for w in flag),
        ]

    def write(self, out: Path) -> None:
        """Write the files that the command reads, into a folder that will become the monitor's."""
        (folder := out / self._folder.name).mkdir()
        for name, tasks in {"recent": self._since, "before": self._before}.items():
            if tasks:
                pyarrow.parquet.write_table(as_table(tasks), folder / f"{name}.parquet")
        if not isinstance(policy := self._deployment.policy, PolicySettings):
            policy.save(folder / "deployed.json")

    def _policy_flags(self) -> Flags:
        if not isinstance(stated := self._deployment.policy, PolicySettings):
            yield "--policy", str(self._folder / "deployed.json")
            return
        for key, value in stated.model_dump(mode="json", exclude_defaults=True).items():
            if key in ("threshold", "cost") and isinstance(value, dict):
                yield from ((f"--{key}", f"{name}={number!r}") for name, number in value.items())
            elif isinstance(value, dict):
                yield "--set", f"policy.{key}={json.dumps(value)}"
            else:
                yield f"--{key}", str(value)

    def _judging_flags(self) -> Flags:
        if next(iter(self._since.values())).groups is None and self._deployment.analysis.independent:
            yield ("--independent",)
        analysis = self._deployment.analysis
        stated = analysis.bands if "bands" in analysis.model_fields_set else {}
        if bands := self._deployment.stream.facts.bands | stated:
            yield "--set", f"analysis.bands={json.dumps(bands)}"
        yield from (("--require", requirement.text) for requirement in self._deployment.requirements)


def _labelled(tasks: Tasks) -> bool:
    return any(rows.known.any() for rows in tasks.values())
