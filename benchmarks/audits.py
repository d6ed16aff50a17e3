"""Whole audits as a user runs them: ``reliaudit audit`` in its own process, from files to the report."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from benchmarks.inputs import Shape, drawn_logits, shapes
from benchmarks.measure import Disagreement, Options, Row, Skipped, agree

_SKIN_SECONDS, _LARGE_SECONDS = 10, 60
_MOST_GROWTH = 12
_RSS_BYTES = 1 if sys.platform == "darwin" else 1024


class _Audit(NamedTuple):
    seconds: float
    peak_mb: float
    figures: pd.Series


def skin(options: Options) -> Iterator[Row]:
    if options.skin is None or not options.skin.is_dir():
        raise Skipped("needs --skin FOLDER, with dermoscopy.csv, smartphone.csv and expected.csv")
    flags = ("--group", "case", "--domain", "clinic", "--partition", "partition")
    files = options.skin / "dermoscopy.csv", options.skin / "smartphone.csv"
    audit = min((_audit(*files, *flags) for _ in range(1 if options.quick else 3)), key=lambda a: a.seconds)
    expected = pd.read_csv(options.skin / "expected.csv", index_col=["dataset", "stage", "metric"])["value"]
    yield Row(
        "Whole audit, real skin predictions",
        audit.seconds,
        check=agree("expected.csv", audit.figures.loc[expected.index].to_numpy(), expected.to_numpy(), 1e-3),
        note=f"{audit.peak_mb:,.0f} MB",
        target=f"{_SKIN_SECONDS} s",
        met=audit.seconds <= _SKIN_SECONDS,
    )


def large(options: Options) -> Iterator[Row]:
    """Audit a source and a target, each of the full shape, and then each with a tenth of the rows."""
    for shape in shapes(options):
        audit, check = _drawn_audit(shape)
        most_mb = 4 * (2 * 4 * shape.rows * shape.classes) / 1e6 + 500
        yield Row(
            f"Whole audit, source and target of {shape} each",
            audit.seconds,
            check=check,
            note=f"{audit.peak_mb:,.0f} MB",
            target=f"{_LARGE_SECONDS} s, {most_mb:,.0f} MB",
            met=audit.seconds <= _LARGE_SECONDS and audit.peak_mb < most_mb,
        )
        tenth = shape._replace(rows=shape.rows // 10)
        smaller, check = _drawn_audit(tenth)
        growth = audit.seconds / smaller.seconds
        yield Row(
            f"The same at {tenth}",
            smaller.seconds,
            check=check,
            note=f"10x the rows take {growth:.1f}x the time",
            target=f"at most {_MOST_GROWTH}x",
            met=growth <= _MOST_GROWTH,
        )


def _drawn_audit(shape: Shape) -> tuple[_Audit, str]:
    with tempfile.TemporaryDirectory() as folder:
        source, target = Path(folder, "clean.npz"), Path(folder, "noisy.npz")
        _save_drawn(source, shape, seed=0, noise=0)
        accuracy = _save_drawn(target, shape, seed=1, noise=0.7)
        audit = _audit(source, target)
    return audit, agree("accuracy", audit.figures["noisy", "raw", "accuracy"], accuracy, 1e-6)


def _save_drawn(path: Path, shape: Shape, *, seed: int, noise: float) -> float:
    """Write synthetic predictions, and return their accuracy."""
    logits, labels = drawn_logits(shape, seed, noise)
    np.savez(path, logits=logits, labels=labels)
    return float(np.mean(logits.argmax(axis=1) == labels))


def _audit(source: Path, target: Path, *flags: str) -> _Audit:
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile("w+") as log:
        out = Path(folder, "out")
        arguments = ("audit", str(source), "--target", str(target), "--out", str(out), *flags)
        start = time.perf_counter()
        with subprocess.Popen([sys.executable, "-m", "reliaudit", *arguments], stdout=log, stderr=log) as run:
            _, status, usage = os.wait4(run.pid, 0)  # Unlike wait(), this gives the process's peak memory.
        seconds = time.perf_counter() - start
        if status or not (out / "report.html").is_file():
            log.seek(0)
            raise Disagreement(f"The audit left no report. It ended with: {log.read()[-2000:]}")
        table = pd.read_csv(out / "metrics.csv", dtype={"slice": str, "class": str}, low_memory=False)
    whole = table[table["slice"].isna() & table["class"].isna()]
    figures = whole.set_index(["dataset", "stage", "metric"])["value"].sort_index()
    return _Audit(seconds, usage.ru_maxrss * _RSS_BYTES / 1e6, figures)
