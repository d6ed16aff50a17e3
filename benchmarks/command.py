"""Run a command of reliaudit as a user does, in a process of its own, for its time and its peak memory."""

import shlex
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from benchmarks.measure import Disagreement

# A child's peak memory starts from its parent's, so a small process stands between.
_LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
ended = subprocess.run([sys.executable, *sys.argv[1:]], stdout=sys.stderr)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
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
    return python("-m", "reliaudit", *arguments)


def python(*arguments: str | Path) -> Cost:
    run = subprocess.run([sys.executable, "-c", _LAUNCHER, *arguments], capture_output=True, text=True)
    if run.returncode:
        raise Disagreement(
            f"{shlex.join(map(str, arguments[:3]))} exited with {run.returncode}: {run.stderr[-2000:]}"
        )
    seconds, peak = map(float, run.stdout.split())
    return Cost(seconds, peak / _RSS_PER_MB)
