"""The results as Markdown, with the hardware and versions that gave them."""

import contextlib
import platform
import re
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

from joblib import cpu_count

from benchmarks.measure import Row

HEAD = "| Work | reliaudit | Peer | Speed-up | Checked |\n|:--|--:|:--|--:|:--|"
_PACKAGES = ("reliaudit", "numpy", "scipy", "scikit-learn", "mapie", "netcal", "torch", "torchmetrics")


def line(row: Row) -> str:
    """Write one row. Its speed-up is over the fastest peer."""
    cells = (
        row.work,
        _seconds(row.ours) + (f" ({row.note})" if row.note else ""),
        "; ".join(f"{name} {_seconds(seconds)}" for name, seconds in row.peers.items()),
        f"{min(row.peers.values()) / row.ours:.1f}x" if row.peers else "",
        row.check,
    )
    return f"| {' | '.join(cells)} |"


def machine() -> str:
    """Name the processor, the cores on offer, and the versions of reliaudit and its peers."""
    versions = [f"Python {platform.python_version()}"]
    for package in _PACKAGES:
        with contextlib.suppress(PackageNotFoundError):
            versions.append(f"{package} {version(package)}")
    return f"{_processor()}, {cpu_count()} cores, {platform.system()}. {', '.join(versions)}."


def _processor() -> str:
    listing = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.+)", listing.read_text()) if listing.exists() else None
    return model[1] if model else platform.processor() or platform.machine()


def _seconds(seconds: float) -> str:
    if seconds < 1e-3:
        return f"{seconds * 1e6:.0f} µs"
    return f"{seconds:,.0f} s" if seconds >= 10 else f"{seconds:#.2g} s"
