"""The worst slices, among all levels of the attributes and all pairs of levels."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from reliaudit import wording
from reliaudit.arrays import Array
from reliaudit.decision.conclusions import Severity
from reliaudit.decision.findings.inquiry import SERIOUS, Answers, Inquiry
from reliaudit.evaluation.slices import MISSING, OTHER
from reliaudit.stats import Estimate, independent_difference
from reliaudit.stats.binomial import grouped_rate
from reliaudit.stats.thinning import some_groups
from reliaudit.table import CALIBRATED, Key, Row
from reliaudit.wording import percent

_FEWEST_ROWS = 10
_LISTED = 5
_MOST_TRIED = 50
# Rows times tables of counts. Past this, some groups are searched, and what is found is measured on all.
_SEARCH_WORK = 30_000_000
# A slice that shares more than this with a worse one, of the rows in either, adds nothing.
_MOST_OVERLAP = 0.5


class Slice(NamedTuple):
    """A rate inside a slice, and in all other rows."""

    conditions: list[tuple[str, str]]
    inside: Estimate
    outside: Estimate

    @property
    def in_words(self) -> str:
        return " and ".join(
            f"{attribute} is {_level_in_words(level)}" for attribute, level in self.conditions
        )

    @property
    def shortfall(self) -> Estimate:
        return independent_difference(self.outside, self.inside)


def worst_accuracy(inquiry: Inquiry) -> Answers:
    if not inquiry.levels:
        return
    slices, searched = worst_slices(inquiry, inquiry.sample.right)
    yield from _rows(inquiry, "accuracy", slices, searched)
    if worst := _worst_beyond_noise(inquiry, slices, searched):
        yield inquiry.finding(
            _severity(inquiry),
            "worst_slice",
            f"On {inquiry.name} the model is weakest where {worst.in_words}: accuracy is "
            f"{percent(worst.inside.value)} there, against {percent(worst.outside.value)} elsewhere.",
            _evidence(worst, searched),
        )


def worst_coverage(inquiry: Inquiry) -> Answers:
    if not inquiry.levels or inquiry.study.policy.conformal is None:
        return
    slices, searched = worst_slices(inquiry, inquiry.sample.covered)
    yield from _rows(inquiry, "coverage", slices, searched)
    short = [slice_ for slice_ in slices if slice_.inside.high < inquiry.promised_coverage]
    if worst := _worst_beyond_noise(inquiry, short, searched):
        yield inquiry.finding(
            _severity(inquiry),
            "slice_coverage",
            f"On {inquiry.name}, cases where {worst.in_words} are under-covered: the conformal set holds the "
            f"true class for {percent(worst.inside.value)} of them, against {percent(worst.outside.value)} "
            "elsewhere.",
            _evidence(worst, searched),
        )


def worst_slices(inquiry: Inquiry, hits: Array) -> tuple[list[Slice], int]:
    """Find the slices that most surely have few hits, worst first, and count all that were searched."""
    levels, units = inquiry.levels, inquiry.sample.predictions.units
    candidates, searched = _ranked(inquiry, hits)
    slices: list[Slice] = []
    masks: list[Array] = []
    for conditions in candidates:
        mask = np.logical_and.reduce([levels[index][1] == code for index, code in conditions])
        overlaps = (np.count_nonzero(mask & other) / np.count_nonzero(mask | other) for other in masks)
        if all(overlap <= _MOST_OVERLAP for overlap in overlaps):
            named = [(levels[index][0].name, levels[index][0].levels[code]) for index, code in conditions]
            slices.append(Slice(named, *(grouped_rate(hits[side], units[side]) for side in (mask, ~mask))))
            masks.append(mask)
        if len(slices) == _LISTED:
            break
    return sorted(slices, key=lambda slice_: -slice_.shortfall.bounds(0.025 / searched)[0]), searched


def _ranked(inquiry: Inquiry, hits: Array) -> tuple[list[list[tuple[int, int]]], int]:
    """Rank slices by a rough lower bound on their shortfall. Each is its attributes' positions and levels."""
    levels = inquiry.levels
    tables = [combo for size in (1, 2) for combo in itertools.combinations(range(len(levels)), size)]
    kept = some_groups(inquiry.sample.predictions.units, _SEARCH_WORK // len(tables), inquiry.study.seed)
    codes, hits = [column[kept] for _, column in levels], hits[kept].astype(np.float64)
    found = []
    for table, combo in enumerate(tables):
        cells = (
            codes[combo[0]] if len(combo) == 1 else codes[combo[0]] * _width(inquiry, combo) + codes[combo[1]]
        )
        rows, right = np.bincount(cells), np.bincount(cells, hits)
        usable = np.flatnonzero((rows >= _FEWEST_ROWS) & (len(hits) - rows >= _FEWEST_ROWS))
        found.append((np.full(len(usable), table), usable, rows[usable], right[usable]))
    table_of, cell_of, rows, right = map(np.concatenate, zip(*found, strict=True))
    shortfall = (hits.sum() - right) / (len(hits) - rows) - right / rows
    noise = np.sqrt(
        np.maximum(hits.var(), right * (rows - right) / rows**2) * (1 / rows + 1 / (len(hits) - rows))
    )
    sure = shortfall + ndtri(inquiry.tail / max(len(rows), 1)) * noise
    ranked = []
    for index in [index for index in np.argsort(-sure, kind="stable") if shortfall[index] > 0][:_MOST_TRIED]:
        combo = tables[table_of[index]]
        cell = divmod(int(cell_of[index]), _width(inquiry, combo))[-len(combo) :]
        ranked.append(list(zip(combo, cell, strict=True)))
    return ranked, len(rows)


def _width(inquiry: Inquiry, combo: tuple[int, ...]) -> int:
    return len(inquiry.levels[combo[-1]][0].levels)


def _worst_beyond_noise(inquiry: Inquiry, slices: list[Slice], searched: int) -> Slice | None:
    material = (slice_ for slice_ in slices if slice_.shortfall.value >= SERIOUS)
    return next((slice_ for slice_ in material if inquiry.above_noise(slice_.shortfall, searched)), None)


def _severity(inquiry: Inquiry) -> Severity:
    """Beside a target, the source's own weak slices are only background."""
    return "info" if inquiry.study.targets and inquiry.dataset is inquiry.study.source else "warning"


def _level_in_words(level: str) -> str:
    if level.startswith(">="):
        return f"{level[2:]} or more"
    return {MISSING: "missing", OTHER: "one of its rarest values"}.get(level, level.replace("<", "under "))


def _evidence(worst: Slice, searched: int) -> str:
    return (
        f"It rests on {wording.size(worst.inside)}. Allowing for the {searched:,} slices searched, the gap "
        f"is at least {wording.points(worst.shortfall.bounds(0.025 / searched)[0])}. The slice's class mix "
        "may be the cause."
    )


def _rows(inquiry: Inquiry, metric: str, slices: list[Slice], searched: int) -> Iterator[Row]:
    for slice_ in slices:
        gap, tail = independent_difference(slice_.inside, slice_.outside), 0.025 / searched
        side = "beyond" if gap.bounds(tail)[1] < 0 else "within"
        note = f"{side} noise; intervals hold for all {searched:,} slices searched"
        for name, estimate in (("worst_slice", slice_.inside), ("worst_slice_gap", gap)):
            figures = (estimate.value, *estimate.bounds(tail), slice_.inside.n, note)
            yield Row(
                inquiry.name, CALIBRATED, Key(name, slice=tuple(slice_.conditions), argument=metric), *figures
            )
