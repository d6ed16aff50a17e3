"""The lines that end a command: what it saved, and where."""

from collections.abc import Container, Mapping
from pathlib import Path


def where_saved(folder: Path, report: Path | None) -> str:
    """Point to the report or, where none was written, to the folder."""
    return f"The results are in {folder}" if report is None else f"The report is {report}"


def policies_saved(paths: Mapping[str, Path], repaired: Container[str]) -> list[str]:
    """Say where each target's policy is, and whether the repair changed it."""
    return [
        f"The {'repaired' if target in repaired else 'unchanged'} policy for {target} is {path}"
        for target, path in paths.items()
    ] or ["No policy was saved."]


def decisions_made(counts: Mapping[str, int], file: Path | None) -> str:
    """Count the cases that got each of the gate's actions."""
    actions = ", ".join(f"{action} {count:,}" for action, count in counts.items())
    return f"Decisions: {actions}." + f" Written to {file}." * (file is not None)
