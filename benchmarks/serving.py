"""Serving: one row at a time from Python, and a large file through ``reliaudit apply``."""

import functools
import tempfile
import timeit
from collections.abc import Iterator
from pathlib import Path

import pandas as pd
from scipy.special import softmax

import reliaudit as ra
from benchmarks.command import reliaudit
from benchmarks.inputs import Array, Shape, drawn_logits
from benchmarks.measure import Options, Row, agree
from reliaudit.io.writing import batch_writer
from reliaudit.policy import fit_policy
from reliaudit.settings import PolicySettings
from reliaudit.splitting import source_partitions

_TURNS = 70
_BLOCK = Shape(50_000, 10)
# The CSV comes in two sizes, to show that memory does not grow with the file.
_BLOCKS = (("csv", 10), ("csv", 100), ("parquet", 100), ("jsonl", 10))


def one_row(options: Options) -> Iterator[Row]:
    calls = 5 if options.quick else 200
    for classes in (4, 1000):
        policy, logits = _policy(classes), drawn_logits(Shape(100, classes), seed=1)[0].astype(float)
        works = functools.partial(_decide, policy, logits[:1]), functools.partial(softmax, logits[:1], axis=1)
        # In turns, so that a slow spell of the machine falls on both alike.
        times = [[timeit.timeit(work, number=calls) / calls for work in works] for _ in range(_TURNS)]
        ours, floor = map(min, zip(*times, strict=True))
        alone = [_decide(policy, row[None]).risk[0] for row in logits]
        yield Row(
            f"`Predictions` and `decide`, one row of {classes:,} classes",
            ours,
            check=agree("risk alone and in a batch", alone, _decide(policy, logits).risk, 1e-12),
            note=f"{ours / floor:.1f} times SciPy's softmax",
        )


def exported(options: Options) -> Iterator[Row]:
    import onnxruntime

    import reliaudit_onnx

    calls = 20 if options.quick else 2000
    for classes in (4, 1000):
        policy, row = _policy(classes), drawn_logits(Shape(1, classes), seed=1)[0]
        with tempfile.TemporaryDirectory() as folder:
            session = onnxruntime.InferenceSession(reliaudit_onnx.export(policy, Path(folder, "p.onnx")).path)
        run = functools.partial(session.run, ["risk", "answer", "set", "action"], {"scores": row})
        ours, in_python = (
            min(timeit.repeat(work, number=calls, repeat=7)) / calls
            for work in (run, functools.partial(_decide, policy, row))
        )
        yield Row(
            f"The exported graph under onnxruntime, one row of {classes:,} classes",
            ours,
            {"`decide`": in_python},
            agree("risk", run()[0], _decide(policy, row).risk, 1e-9),
        )


def streaming(options: Options) -> Iterator[Row]:
    policy = _policy(_BLOCK.classes)
    for suffix, blocks in _BLOCKS:
        yield _applied(policy, suffix, blocks, _BLOCK._replace(rows=10) if options.quick else _BLOCK)


def _applied(policy: ra.Policy, suffix: str, blocks: int, block: Shape) -> Row:
    with tempfile.TemporaryDirectory() as folder:
        saved, new, out = (Path(folder, name) for name in ("policy.json", f"new.{suffix}", "out.parquet"))
        policy.save(saved)
        accepted = 0
        with batch_writer(new) as write:
            for seed in range(blocks):
                logits = drawn_logits(block, seed)[0].astype(float)
                write(pd.DataFrame(logits, columns=policy.classes).add_prefix("logit_"))
                accepted += (_decide(policy, logits).actions == 0).sum()
        cost = reliaudit("apply", saved, new, "--out", out)
        actions = pd.read_parquet(out, columns=["action"])["action"]
        size = f"{block._replace(rows=blocks * block.rows)}, {new.stat().st_size / 1e6:,.0f} MB of {suffix}"
    check = agree("cases accepted", (actions == "accept").sum(), accepted, 0)
    return Row(f"`apply`, {size}", cost.seconds, check=check, note=cost.memory)


def _decide(policy: ra.Policy, logits: Array) -> ra.Decisions:
    return policy.decide(ra.Predictions(logits=logits, classes=policy.classes))


def _policy(classes: int) -> ra.Policy:
    logits, labels = drawn_logits(Shape(4000, classes))
    names = [f"c{index}" for index in range(classes)]
    source = ra.Predictions(logits=logits, labels=labels, classes=names, synthetic=True)
    return fit_policy(source_partitions(source, 0)[0], PolicySettings(), ra.Registry(installed=False))
