"""Run a command of reliaudit as a user does, in a process of its own, for its time and its peak memory."""

import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

from benchmarks.measure import Disagreement

# A child's peak memory starts from its parent's, so a small process stands between.
_LAUNCHER = """
import resource, subprocess, sys
ended = subprocess.run([sys.executable, "-m", "reliaudit", *sys.argv[1:]], stdout=sys.stderr)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
sys.exit(ended.returncode)
"""
_RSS_PER_MB = 1e6 if sys.platform == "darwin" else 1e6 / 1024


class Cost(NamedTuple):
    seconds: float
    peak_mb: float

    @property
    def memory(self) -> str:
        return f"{self.peak_mb:,.0f} MB"


def reliaudit(*arguments: str | Path) -> Cost:
    start = time.perf_counter()
    run = subprocess.run([sys.executable, "-c", _LAUNCHER, *arguments], capture_output=True, text=True)
    if run.returncode:
        raise Disagreement(f"reliaudit {arguments[0]} exited with {run.returncode}: {run.stderr[-2000:]}")
    return Cost(time.perf_counter() - start, int(run.stdout) / _RSS_PER_MB)
