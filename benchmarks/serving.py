"""Serving: one row at a time from Python, and a large file through ``reliaudit apply``."""

import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet
from scipy.special import softmax

import reliaudit as ra
from benchmarks.measure import Disagreement, Options, Row, agree
from reliaudit.io.writing import batch_writer
from reliaudit.policy import fit_policy
from reliaudit.settings import PolicySettings
from reliaudit.splitting import source_partitions

_CLASSES = tuple("abcdefghij")
_BLOCK = 50_000
# A child's peak memory starts from its parent's, so a small process stands between.
_LAUNCHER = """
import resource, subprocess, sys
subprocess.run([sys.executable, "-m", "reliaudit", *sys.argv[1:]], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def one_row(options: Options) -> Iterator[Row]:
    calls = 20 if options.quick else 2000
    for classes in (_CLASSES[:4], tuple(map(str, range(1000)))):
        policy, logits = _policy(classes), _logits(100, len(classes), 1)[0]
        rows = [row[None] for row in logits]

        def serve(row: np.ndarray, policy: ra.Policy = policy) -> float:
            return float(policy.decide(ra.Predictions(logits=row, classes=policy.classes)).risk[0])

        ours, floor = (
            min(timeit.repeat(lambda work=work, row=rows[0]: work(row), number=calls, repeat=7)) / calls  # type: ignore[misc]
            for work in (serve, lambda row: softmax(row, axis=1))
        )
        batch = policy.decide(ra.Predictions(logits=logits, classes=classes)).risk
        yield Row(
            f"Predictions and decide, one row of {len(classes):,} classes",
            ours,
            check=agree("risk alone and in a batch", [*map(serve, rows)], batch, 0),
            note=f"{ours / floor:.1f} times scipy's softmax",
            target="10 times" if len(classes) == 4 else "",
            met=ours <= 10 * floor if len(classes) == 4 else None,
        )


def streaming(options: Options) -> Iterator[Row]:
    """Apply a policy to a file and to one ten times its size. Peak memory should be about the same."""
    policy, block = _policy(_CLASSES), 100 if options.quick else _BLOCK
    for suffix, sizes in {"csv": (10, 100), "parquet": (10, 100), "jsonl": (2, 20)}.items():
        peaks: list[float] = []
        for blocks in (1, 2) if options.quick else sizes:
            with tempfile.TemporaryDirectory() as name:
                folder, accepted = Path(name), 0
                policy.save(folder / "policy.json")
                with batch_writer(folder / f"new.{suffix}") as write:
                    for seed in range(blocks):
                        logits = _logits(block, len(_CLASSES), seed)[0]
                        write(pd.DataFrame(logits, columns=_CLASSES).add_prefix("logit_"))
                        accepted += (
                            policy.decide(ra.Predictions(logits=logits, classes=_CLASSES)).actions == 0
                        ).sum()
                seconds, peak = _apply(folder, f"new.{suffix}")
                actions = pyarrow.parquet.read_table(folder / "out.parquet", columns=["action"]).to_pandas()[
                    "action"
                ]
                megabytes = (folder / f"new.{suffix}").stat().st_size / 1e6
            peaks.append(peak)
            yield Row(
                f"apply, {blocks * block:,} x {len(_CLASSES)}, {megabytes:,.0f} MB of {suffix}",
                seconds,
                check=agree("cases accepted", (actions == "accept").sum(), accepted, 0),
                note=f"peak {peak:,.0f} MB",
                target="memory within 1.25 times the smaller file's" if peaks[1:] else "",
                met=peak <= 1.25 * peaks[0] if peaks[1:] else None,
            )


def _apply(folder: Path, file: str) -> tuple[float, float]:
    arguments = ["apply", "policy.json", file, "--out", "out.parquet"]
    start = time.perf_counter()
    run = subprocess.run(
        [sys.executable, "-c", _LAUNCHER, *arguments], cwd=folder, capture_output=True, text=True
    )
    if run.returncode:
        raise Disagreement(f"apply failed on {file}: {run.stderr[-2000:]}")
    return time.perf_counter() - start, int(run.stdout) / (1e6 if sys.platform == "darwin" else 1e3)


def _logits(rows: int, classes: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(seed)
    labels, logits = rng.integers(classes, size=rows), rng.normal(size=(rows, classes))
    logits[np.arange(rows), labels] += 3
    return logits, labels


def _policy(classes: tuple[str, ...]) -> ra.Policy:
    logits, labels = _logits(4000, len(classes), 0)
    source = ra.Predictions(logits=logits, labels=labels, classes=classes, synthetic=True)
    return fit_policy(source_partitions(source, 0)[0], PolicySettings(), ra.Registry(installed=False))
