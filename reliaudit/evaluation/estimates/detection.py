"""How well a score finds errors or out-of-distribution rows, with intervals."""

from collections.abc import Callable

import numpy as np

from reliaudit.arrays import Array
from reliaudit.metrics.ranking import Levels, levels_of
from reliaudit.stats import Estimate, Resampler

# The value is exact. Its resamples pool neighbouring scores into about twice this many levels.
_RESAMPLED_LEVELS = 128


class Detection:
    """A score, larger where a row is more likely to be ``positive``, against the truth."""

    def __init__(self, scores: Array, positive: Array, resampler: Resampler, lacking: str = "") -> None:
        self._resampler = resampler
        self._lacking = lacking if positive.all() or not positive.any() else None
        self.exact, level = levels_of(scores, positive)
        pooled = self._pooled()
        cells, count = pooled[level], pooled[-1] + 1
        self._resampled = Levels(
            resampler.sums(positive, cells, count), resampler.sums(~positive, cells, count)
        )
        self._leverages = resampler.leverages(positive.astype(np.intp), 2)

    def auroc(self) -> Estimate:
        return self._of_both_sides(Levels.auroc)

    def average_precision(self) -> Estimate:
        return self._of_both_sides(Levels.average_precision)

    def fpr95(self) -> Estimate:
        # The 95% point rests on the last twentieth of the positive rows.
        return self._of_both_sides(Levels.fpr_at_tpr, max(self._leverages[0], self._leverages[1] * 2))

    def aurc(self) -> Estimate:
        # One error at the lowest risk adds a harmonic sum to the area.
        return self._estimate(Levels.aurc, self._resampler.leverage * 2)

    def augrc(self) -> Estimate:
        return self._estimate(Levels.augrc, self._resampler.leverage * 2, ceiling=0.5)

    def _pooled(self) -> Array:
        """Number the levels anew, so that no pooled level holds much of either side."""
        shares = sum((side.cumsum() - side / 2) / max(side.sum(), 1) for side in self.exact)
        return np.unique((np.asarray(shares) * _RESAMPLED_LEVELS).astype(np.intp), return_inverse=True)[1]

    def _of_both_sides(self, figure: Callable[[Levels], Array], leverage: float | None = None) -> Estimate:
        if self._lacking is not None:
            return Estimate(n=self._resampler.n, groups=self._resampler.groups, note=self._lacking)
        return self._estimate(figure, leverage or self._leverages.max())

    def _estimate(self, figure: Callable[[Levels], Array], leverage: float, ceiling: float = 1.0) -> Estimate:
        series = figure(self._resampled)
        return self._resampler.estimate(series + (figure(self.exact) - series[0]), (0, ceiling), leverage)
