"""Which attributes and features tell later cases from the reference's, and weights that undo that."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy  # whose modules load on first use

from reliaudit.arrays import Array
from reliaudit.data.labels import as_names
from reliaudit.data.predictions import Predictions
from reliaudit.evaluation.slices import MISSING, OTHER
from reliaudit.outcomes import Outcome
from reliaudit.selector import Selector
from reliaudit.stats import Estimate
from reliaudit.stats.influence import beta_lower_bound
from reliaudit.stats.thinning import in_proportion, one_row_per_group

FEATURES = "features"
MATERIAL_AUROC = 0.55
"""Less is of no practical weight, however significant. It is a share that moves by 10 points."""
FEWEST_GROUPS = 20

_MOST_GROUPS, _MOST_GROUPS_FOR_FEATURES = 50_000, 1_500
_MOST_LEVELS, _MOST_BANDS, _ROWS_A_BAND = 50, 12, 20
_HEAVIEST_WEIGHT = 20.0
# An attribute is not matched if more of the later cases than this are of kinds that the reference lacks.
_MOST_UNMATCHED = 0.05
_RAKING_ROUNDS = 20


class Drift(NamedTuple):
    """How far one attribute, or the features, moved.

    Attributes
    ----------
    of : str
        The attribute's name, or "features".
    auroc : Estimate
        How well it tells later groups from the reference's, on held-out groups. 0.5 is not at all.
    p : float
        At most the chance of so large a difference, were the groups dealt to the two sides at random.
    moved : bool
        Whether the difference is beyond noise, among all that were tried, and large enough to matter.
    change : mapping
        For an attribute: the ``level`` whose share moved most, with that share ``before`` and ``after``.
    """

    of: str
    auroc: Estimate
    p: float
    moved: bool
    change: Mapping[str, Any]

    @property
    def key(self) -> Selector:
        """Its name in the table, such as ``drift[of=age]``."""
        return Selector("drift").given(of=self.of)

    def outcome(self, dataset: str, **numbers: Any) -> Outcome:
        """Give it as a warning with the code "drift"."""
        own = {"of": self.of, "auroc": self.auroc, "p": self.p, **self.change}
        return Outcome("drift", "warning", dataset, self.key, own | numbers)


class Matching(NamedTuple):
    """Weights for the reference's rows, the attributes that they match, and those that no weights can."""

    weights: Array
    matched: list[str]
    unmatched: list[str]


class _Levels(NamedTuple):
    """An attribute on both sides. The first ``bands`` of its levels are ranges of numbers, in order."""

    codes: Array
    names: list[str]
    bands: int = 0


def drift(
    reference: Predictions,
    later: Predictions,
    *,
    seed: int = 0,
    tail: float = 0.05,
    attributes: Iterable[str] | None = None,
) -> list[Drift]:
    """Measure how well each attribute, and the features, tell two sets of cases apart. No labels are needed.

    One random row stands for each group. A classifier learns from half of the groups and is scored on the
    other half, and then the halves change places (Lopez-Paz and Oquab 2017). If the groups are independent
    and both sides come from one population, the chance that anything is marked as moved is at most ``tail``.

    Parameters
    ----------
    reference : Predictions
    later : Predictions
    seed : int
    tail : float
    attributes : names, optional
        By default, all that both sides have.

    Returns
    -------
    list of Drift
        The largest first. It is empty if either side has under 20 groups.

    Examples
    --------
    >>> def aged(years):
    ...     age = years + np.arange(200) % 40
    ...     return Predictions(probabilities=np.full(200, 0.3), attributes={"age": age})
    >>> [(each.of, each.moved) for each in drift(aged(20), aged(45))]
    [('age', True)]
    """
    columns, sides = _shared_columns(reference, later, attributes), (reference, later)
    has_features = reference.features is not None and later.features is not None
    if not (columns or has_features):
        return []
    rng = np.random.default_rng(seed)
    kept = [_independent_rows(side, seed, rng) for side in sides]
    if min(map(len, kept)) < FEWEST_GROUPS:
        return []
    found = {
        name: _of_attribute(_levels(before[kept[0]], after[kept[1]]), _is_later(kept))
        for name, (before, after) in columns.items()
    }
    kept = [rows[:_MOST_GROUPS_FOR_FEATURES] for rows in kept]
    features = [side.features[at] for side, at in zip(sides, kept, strict=True) if side.features is not None]
    if has_features and features[0].shape[1] == features[1].shape[1]:
        found[FEATURES] = _of_features(np.concatenate(features), _is_later(kept))
    drifts = (
        Drift(name, auroc, p, bool(p <= tail / len(found) and auroc.value >= MATERIAL_AUROC), change)
        for name, (auroc, p, change) in found.items()
    )
    return sorted(drifts, key=lambda each: -each.auroc.value)


def matching(
    reference: Predictions,
    later: Predictions,
    attributes: Iterable[str] | None = None,
    weights: tuple[Array | None, Array | None] = (None, None),
) -> Matching:
    """Weigh the reference's rows so that each attribute is distributed as in the later cases.

    The rows are multiplied by each attribute's odds in turn, until all agree (raking). No row comes to count
    more than 20 times as much as it did. ``weights`` are those that the two sides' rows already have.
    """
    given, wanted = (
        np.ones(len(side)) if own is None else own
        for side, own in zip((reference, later), weights, strict=True)
    )
    given, margins, unmatched = given / given.sum(), {}, []
    for name, columns in _shared_columns(reference, later, attributes).items():
        levels = _levels(*columns)
        before, after = np.split(levels.codes, [len(reference)])
        shares = np.bincount(after, wanted, len(levels.names)) / wanted.sum()
        had, is_missing = np.bincount(before, given, len(shares)), np.array(levels.names) == MISSING
        if _out_of_reach(shares[is_missing], had[is_missing]) and (recorded := shares[~is_missing].sum()):
            # Match it among the cases that have it.
            shares = np.where(is_missing, had, shares / recorded * had[~is_missing].sum())
        if _out_of_reach(shares, had):
            unmatched.append(name)
        else:
            margins[name] = before, shares
    raked = given
    for codes, shares in [*margins.values()] * _RAKING_ROUNDS:
        # The floor keeps a level that the later cases lack from leaving another attribute no rows at all.
        odds = (shares + 1e-9) / (np.bincount(codes, raked, len(shares)) / raked.sum() + 1e-9)
        raked = np.minimum(raked / raked.sum() * odds[codes], _HEAVIEST_WEIGHT * given)
    return Matching(raked / raked.mean(), list(margins), unmatched)


def _out_of_reach(wanted: Array, had: Array) -> bool:
    return bool((wanted - _HEAVIEST_WEIGHT * had).clip(0).sum() > _MOST_UNMATCHED)


def _shared_columns(
    reference: Predictions, later: Predictions, names: Iterable[str] | None
) -> dict[str, tuple[Array, Array]]:
    """Pair the attributes that both sides have. Their domains count only if they have some in common."""
    first, second = dict(reference.attributes), dict(later.attributes)
    domains = reference.domains, later.domains
    if domains[0] is not None and domains[1] is not None and len({*domains[0]} & {*domains[1]}) > 1:
        first, second = {"domain": domains[0], **first}, {"domain": domains[1], **second}
    wanted = {name.casefold() for name in (first if names is None else names)}
    others = {name.casefold(): column for name, column in second.items()}
    return {
        name: (column.astype(object), others[name.casefold()].astype(object))
        for name, column in first.items()
        if name.casefold() in wanted & others.keys()
    }


def _independent_rows(rows: Predictions, seed: int, rng: np.random.Generator) -> Array:
    """Take one row of each group, in random order. Weighted rows are kept in proportion to their weights."""
    if not len(rows):
        return np.arange(0)
    score = rows.scores.reshape(len(rows), -1).max(axis=1)  # it orders the rows, in place of the file
    kept = one_row_per_group(rows.units, [score], rng)
    kept = kept[score[kept].argsort(kind="stable")]
    kept = kept[in_proportion(rows.weights, len(rows), seed)[kept]]
    return rng.permutation(kept)[:_MOST_GROUPS]


def _is_later(kept: Sequence[Array]) -> Array:
    return np.repeat([False, True], [*map(len, kept)])


def _levels(before: Array, after: Array) -> _Levels:
    """Cut numbers into bands, and keep the commonest names. Both sides are pooled for this."""
    which, values = pd.factorize(np.r_[before, after], use_na_sentinel=False)
    numbers = np.asarray(pd.to_numeric(values, errors="coerce"), dtype=float)
    known = np.isfinite(numbers)
    # A few words among many numbers, such as "unknown" for an age, stand for a missing value.
    if len(np.unique(numbers[known])) > max(_MOST_BANDS, 2 * int((~known).sum())):
        bands = int(np.clip(min(len(before), len(after)) // _ROWS_A_BAND, 3, _MOST_BANDS))
        cuts = _cuts([side[np.isfinite(side)] for side in np.split(numbers[which], [len(before)])], bands)
        names = [f"<{cuts[0]:g}", *map("{:g} to <{:g}".format, cuts, cuts[1:]), f">={cuts[-1]:g}"]
        codes = np.where(known, np.digitize(numbers, cuts), len(names))
        return _Levels(codes[which], [*names, MISSING], len(names))
    spelled = [name or MISSING for name in as_names(np.asarray(values, dtype=object))]
    _, first, level = np.unique([*map(str.casefold, spelled)], return_index=True, return_inverse=True)
    commonest = np.argsort(-np.bincount(level[which]), kind="stable")
    names = [spelled[at] for at in first[commonest[:_MOST_LEVELS]]]
    return _Levels(commonest.argsort().clip(max=len(names))[level[which]], [*names, OTHER])


def _cuts(sides: Sequence[Array], bands: int) -> Array:
    """Cut at about the quantiles. Where most have the least value, as 0 for a count, it gets its own band."""
    values = np.unique(pooled := np.concatenate(sides))
    # Where one side rounds, as to five years of age, a band between its steps would hold only the other.
    for side in sides:
        if 0 < 2 * len(steps := np.unique(side)) < len(side):
            values = values[np.isin(values, steps) | (values < steps[0]) | (values > steps[-1])]
    below = values.searchsorted(np.quantile(pooled, np.arange(1, bands) / bands), side="right") - 1
    return np.unique(values[below.clip(1)])


def _of_attribute(levels: _Levels, later: Array) -> tuple[Estimate, float, dict[str, Any]]:
    """Score each level by its odds. Test each level, and each upper range, against the rest, exactly."""
    codes, count = levels.codes, len(levels.names)

    def tallies(rows: Any) -> Array:
        return np.bincount(later[rows] * count + codes[rows], minlength=2 * count).reshape(2, count)

    def scores(learned: Array, scored: Array) -> Array:
        counts = tallies(learned)
        return np.asarray(((counts[1] + later.mean()) / (counts.sum(axis=0) + 1))[codes[scored]])

    counts, sizes = tallies(slice(None)), np.bincount(later)
    above = counts[:, : levels.bands][:, ::-1].cumsum(axis=1)[:, ::-1][:, 1:-1]
    names = np.array(
        [*levels.names, *(f">={name.split()[0]}" for name in levels.names[1:][: above.shape[1]])]
    )
    counts = np.hstack([counts, above])
    names, counts = names[counts.any(axis=0)], counts[:, counts.any(axis=0)]
    dealt = len(codes), counts.sum(axis=0), sizes[1]
    # Of two levels, one's excess is the other's lack.
    tests = 2 if len(names) == 2 else 2 * len(names)
    p = (
        tests
        * np.minimum(
            scipy.stats.hypergeom.cdf(counts[1], *dealt), scipy.stats.hypergeom.sf(counts[1] - 1, *dealt)
        ).min()
    )
    before, after = counts / sizes[:, None]
    most = int((np.abs(after - before) + 1e-9 * (after > before)).argmax())
    change = {"level": str(names[most]), "before": float(before[most]), "after": float(after[most])}
    return _auroc(_held_out(scores, later)), min(float(p), 1.0), change


def _of_features(features: Array, later: Array) -> tuple[Estimate, float, dict[str, Any]]:
    """Score by ridge regression with a Gaussian kernel, which sees a change of spread too. Test by ranks."""
    centred = features - features.mean(axis=0, dtype=np.float64)
    scaled = centred / np.maximum(centred.std(axis=0), 1e-12) / math.sqrt(2 * features.shape[1])
    lengths = np.square(scaled).sum(axis=1)

    def kernel(rows: Array, columns: Array) -> Array:
        return np.asarray(
            np.exp(2 * scaled[rows] @ scaled[columns].T - lengths[rows, None] - lengths[columns])
        )

    def scores(learned: Array, scored: Array) -> Array:
        ridge = kernel(learned, learned) + np.eye(learned.sum())
        weights = scipy.linalg.solve(ridge, later[learned] - later[learned].mean(), assume_a="pos")
        return np.asarray(kernel(scored, learned) @ weights).round(9)  # so that equal rows tie

    halves = _held_out(scores, later)
    p = 2 * min(
        scipy.stats.mannwhitneyu(*half, alternative="less", method="asymptotic").pvalue for half in halves
    )
    return _auroc(halves), float(np.fmin(p, 1.0)), {}


def _held_out(scores: Callable[[Array, Array], Array], later: Array) -> list[tuple[Array, Array]]:
    """Give each half's scores on the two sides, from a classifier that learned on the other half."""
    even = np.arange(len(later)) % 2 == 0
    scored = ((scores(~half, half), later[half]) for half in (even, ~even))
    return [(own[~side], own[side]) for own, side in scored]


def _auroc(halves: Sequence[tuple[Array, Array]]) -> Estimate:
    """Average the halves' AUROCs. Each learned from the other, so their errors are taken to go together."""
    values, errors = [], []
    for before, after in halves:
        ranks = np.split(scipy.stats.rankdata(np.r_[before, after]), [len(before)])
        below, above = (
            (ranks[0] - scipy.stats.rankdata(before)) / len(after),
            ranks[1] - scipy.stats.rankdata(after),
        )
        values.append(1 - below.mean())
        errors.append(math.sqrt(below.var() / len(before) + (above / len(before)).var() / len(after)))
    value, variance = float(np.mean(values)), float(np.mean(errors)) ** 2
    sizes = np.sum([[*map(len, half)] for half in halves], axis=0)

    def bounds(tail: float) -> tuple[float, float]:
        low, high = (
            beta_lower_bound(at, variance, at / (1 + sizes.min()), tail) for at in (value, 1 - value)
        )
        return low, 1 - high

    return Estimate.within(bounds, value, sizes.sum(), sizes.sum())
