"""The wait before anything happens, each in a fresh interpreter."""

import subprocess
import sys
from collections.abc import Iterator
from importlib.metadata import entry_points

from benchmarks.measure import Disagreement, Options, Row, agree, best_time

_FIRST_USE = """
import reliaudit as ra
print(ra.TemperatureScaling().fit([[4.0, 0.0]] * 10, [0] * 8 + [1] * 2).temperature_)
"""
_TEMPERATURE = 2.885390  # 4 / ln 4


def run(options: Options) -> Iterator[Row]:
    def python(*arguments: str) -> tuple[float, str]:
        command = [sys.executable, *arguments]
        return best_time(lambda: subprocess.check_output(command, text=True), 1 if options.quick else 7)

    peers = {"importing MAPIE's classifier": python("-c", "import mapie.classification")[0]}
    plugins = f"{len(entry_points(group='reliaudit'))} plugins installed"

    ours, printed = python("-c", _FIRST_USE)
    check = agree("T", float(printed), _TEMPERATURE, 1e-6)
    yield Row(f"`import reliaudit` and fit a calibrator, {plugins}", ours, peers, check)

    ours, printed = python("-m", "reliaudit", "--help")
    if "inspect" not in printed:
        raise Disagreement(f"reliaudit --help lists no commands: {printed}")
    yield Row(f"`reliaudit --help`, {plugins}", ours, peers, "lists the commands")
