"""Conformal sets: fit one threshold on half of the rows, and predict the other half."""

from collections.abc import Iterator
from typing import Any

import numpy as np

import reliaudit as ra
from benchmarks.inputs import REPEATS, Array, Passthrough, Shape, drawn_probabilities, shapes
from benchmarks.measure import Options, Row, agree, best_time

_ALPHA = 0.1


def lac(options: Options) -> Iterator[Row]:
    for shape in shapes(options):
        halves = _Halves(shape)
        ours, sets = halves.reliaudit(score="lac")
        theirs, their_sets = halves.mapie("lac")
        yield Row(f"LAC, {shape}", ours, {"MAPIE": theirs}, _same_sets(sets, their_sets))


def aps(options: Options) -> Iterator[Row]:
    for shape in shapes(options):
        halves = _Halves(shape)
        # MAPIE always randomises its calibration scores, so like is compared with like only if both do.
        ours, sets = halves.reliaudit(score="aps", randomised=True)
        theirs, their_sets = halves.mapie("aps", include_last_label="randomized")
        # The two draw different numbers, so their sets agree only up to sampling error.
        within = float(f"{2 / np.sqrt(len(sets)):.1g}")
        check = agree("coverage", halves.coverage(sets), halves.coverage(their_sets), within)
        check += "; " + agree("ratio of set sizes", sets.sum() / their_sets.sum(), 1, 4 * within)
        yield Row(f"APS, {shape}", ours, {"MAPIE": theirs}, check)


class _Halves:
    """The same rows for every library. Each library's method returns its time and its sets."""

    def __init__(self, shape: Shape) -> None:
        probs, labels = drawn_probabilities(shape)
        self.probs, self.new = np.split(probs, 2)
        self.labels, self.truth = np.split(labels, 2)

    def coverage(self, sets: Array) -> float:
        return float(sets[np.arange(len(sets)), self.truth].mean())

    def reliaudit(self, **settings: Any) -> tuple[float, Array]:
        conformal = ra.SplitConformal(alpha=_ALPHA, by=None, **settings)
        return best_time(lambda: conformal.fit(self.probs, self.labels).predict_set(self.new), REPEATS)

    def mapie(self, score: str, **settings: Any) -> tuple[float, Array]:
        from mapie.classification import SplitConformalClassifier

        model = Passthrough().fit(self.probs, self.labels)

        def sets() -> Any:
            conformal = SplitConformalClassifier(model, 1 - _ALPHA, score, random_state=0)
            return conformal.conformalize(self.probs, self.labels).predict_set(self.new, settings)[1][:, :, 0]

        return best_time(sets, REPEATS)


def _same_sets(ours: Array, theirs: Array) -> str:
    """MAPIE rounds 1 - p to float32, which can tip a class that lies at the threshold."""
    return agree("share of unequal sets", (ours != theirs).any(axis=1).mean(), 0, 1e-4)
