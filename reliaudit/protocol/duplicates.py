"""Keeping a case and its copies on one side of every split. Plugins find the copies."""

import contextlib
import dataclasses
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import scipy  # whose modules load on first use

from reliaudit.arrays import Array
from reliaudit.data.cases import Progress
from reliaudit.errors import InputError
from reliaudit.outcomes import Outcome
from reliaudit.plugins import Registry
from reliaudit.protocol.cache import Entry, JobCache
from reliaudit.protocol.cases import Data
from reliaudit.protocol.hashing import digest
from reliaudit.protocol.pooling import inputs_hash
from reliaudit.protocol.rows import Rows
from reliaudit.protocol.schema import SOURCE
from reliaudit.splitting import PARTITIONS
from reliaudit.version import __version__

_COLUMNS = {"first": int, "second": int, "similarity": float}
# A chain of near copies may lead from one thing to quite another, so it is cut at its weakest links.
_LONGEST_CHAIN = 50
_EXAMPLES = 8


@dataclass(frozen=True)
class Copies:
    """What a result says of the copies: the pairs by id, the findings, and some pairs' pictures."""

    pairs: pd.DataFrame
    outcomes: tuple[Outcome, ...]
    examples: list[dict[str, Any]]


@dataclass(frozen=True)
class Duplicates:
    """The copies among an experiment's cases. Rows are numbered through the source, then the targets."""

    datasets: Mapping[str, Rows]
    pairs: pd.DataFrame
    """``first``, ``second`` and ``similarity``, the most similar first."""
    originals: Array
    """For each row, the row that stands for it and all its copies."""

    @classmethod
    def among(
        cls, data: Data, finders: list[str], registry: Registry, cache: Path, progress: Progress
    ) -> Self:
        """Ask each finder, or recall what it found in the same content."""
        datasets = ({SOURCE: data.source} if data.has_source else {}) | dict(data.targets)
        found = [pd.DataFrame(columns=list(_COLUMNS)).astype(_COLUMNS)]
        found += [_found_by(name, datasets, registry, cache, progress) for name in finders]
        pairs = pd.concat(found).sort_values(["similarity", "first", "second"], ascending=[False, True, True])
        pairs = pairs.drop_duplicates(["first", "second"], ignore_index=True)
        sets, kept = (
            scipy.cluster.hierarchy.DisjointSet(np.union1d(pairs["first"], pairs["second"]).tolist()),
            [],
        )
        for index, first, second, similarity in pairs.itertuples():
            short = sets.subset_size(first) + sets.subset_size(second) <= _LONGEST_CHAIN
            if short or similarity == 1 or sets.connected(first, second):
                sets.merge(first, second)
                kept.append(index)
        originals = np.arange(sum(len(rows.cases) for rows in datasets.values()))
        originals[list(sets)] = [sets[row] for row in sets]
        return cls(datasets, pairs.loc[kept], originals)

    def by_id(self) -> pd.DataFrame:
        """Give the pairs by id. Where datasets share ids, each has its dataset's name in front."""
        ids = {name: _ids(rows) for name, rows in self.datasets.items()}
        if pd.Index(np.concatenate(list(ids.values()))).has_duplicates:
            ids = {name: f"{name}/" + own for name, own in ids.items()}
        every = np.concatenate(list(ids.values()))
        return self.pairs.assign(first=every[self.pairs["first"]], second=every[self.pairs["second"]])

    def grouped(self, data: Data) -> Data:
        """Join the groups that hold copies of each other, within each dataset."""
        joined = {name: _joined(rows, self._originals_of(name)) for name, rows in self.datasets.items()}
        targets = {name: joined[name] for name in data.targets}
        return dataclasses.replace(data, source=joined.get(SOURCE, data.source), targets=targets)

    def left_out(self, data: Data, fitted: Array) -> dict[str, Array]:
        """Mark the targets' rows with a copy among the source's ``fitted`` rows, and their groups.

        A group is left out of every target, so that targets which show the same groups still do.
        """
        if not data.has_source or self.pairs.empty:
            return {}
        in_source = pd.Series(self._originals_of(SOURCE), _ids(self.datasets[SOURCE]))
        seen = in_source[_ids(data.source)[fitted]]
        copies = {name: np.isin(self._originals_of(name), seen) for name in data.targets}
        groups = {name: pd.Series(self.datasets[name].facts.groups, dtype=object) for name in data.targets}
        leaked = {group for name, own in groups.items() if len(own) for group in own[copies[name]]} - {""}
        marks = {
            name: copies[name] | own.isin(leaked).to_numpy() if len(own) else copies[name]
            for name, own in groups.items()
        }
        for name, mark in marks.items():
            if mark.all():
                raise InputError(
                    f"Every case of {name} is a copy of a source case that the model or the policy is fitted "
                    "on, or shares its group with one. Give a target with cases of its own."
                )
        return {name: mark for name, mark in marks.items() if mark.any()}

    def outcomes(self, grouped: Data, left_out: Mapping[str, Array]) -> Iterator[Outcome]:
        """Count the targets' rows that are left out, and the copies within each dataset."""
        for name, mark in left_out.items():
            yield Outcome(
                "copies_left_out", "warning", name, numbers={"left_out": mark.sum(), "rows": len(mark)}
            )
        for name, rows in self.datasets.items():
            count, kept = len(rows.cases), len(grouped.targets.get(name, grouped.source).cases)
            if copies := count - len(np.unique(self._originals_of(name))):
                numbers = {"copies": copies, "rows": count, "dropped": count - kept}
                yield Outcome("copies_joined", "warning" if kept < count else "info", name, numbers=numbers)

    def examples(self, finders: list[str], registry: Registry) -> list[dict[str, Any]]:
        """Pick a few pairs, from the most similar to the least, with the pictures that a finder can give."""
        if self.pairs.empty:
            return []
        places = [(rows.cases, at) for rows in self.datasets.values() for at in range(len(rows.cases))]
        made = (registry.create("duplicate_finder", name) for name in finders)
        drawing, ids, found = [each for each in made if hasattr(each, "picture")], self.by_id(), []
        for at in np.unique(np.linspace(0, len(ids) - 1, _EXAMPLES).astype(int)):
            cases = [places[row][0].subset([places[row][1]]) for row in self.pairs.iloc[at, :2].astype(int)]
            drawn = ([finder.picture(case) for case in cases] for finder in drawing)
            if images := next(filter(all, drawn), None):
                *pair, similarity = ids.iloc[at]
                found.append({"ids": pair, "similarity": float(similarity), "images": images})
        return found

    def _originals_of(self, dataset: str) -> Array:
        ends = np.cumsum([len(rows.cases) for rows in self.datasets.values()])
        return np.split(self.originals, ends)[list(self.datasets).index(dataset)]


def _found_by(
    name: str, datasets: Mapping[str, Rows], registry: Registry, root: Path, progress: Progress
) -> pd.DataFrame:
    cases = [rows.cases for rows in datasets.values()]
    key = digest("duplicates", name, __version__, [inputs_hash(each) for each in cases])
    cache = JobCache(root, key, section="duplicates")
    if (entry := cache.read(key, warn=lambda message: None)) is None:
        pairs = registry.create("duplicate_finder", name).find(cases, progress)
        entry = Entry(None, {column: pairs[column].to_numpy(kind) for column, kind in _COLUMNS.items()})
        with contextlib.suppress(OSError), cache.locked(progress):  # the jobs will say what is wrong with it
            cache.write(key, entry)
    return pd.DataFrame(entry.arrays)


def _joined(rows: Rows, originals: Array) -> Rows:
    """Give groups that share an original one name: the first of theirs in sorted order."""
    facts = rows.facts
    sets = scipy.cluster.hierarchy.DisjointSet(range(facts.units.max() + 1))
    firsts = pd.Series(facts.units).groupby(originals).transform("first").to_numpy()
    for unit, first in zip(facts.units[firsts != facts.units], firsts[firsts != facts.units], strict=True):
        sets.merge(unit, first)
    if sets.n_subsets == len(sets):
        return rows
    units = np.array([sets[unit] for unit in facts.units])
    own = (
        _ids(rows) if facts.groups is None else np.where(facts.groups == "", "id " + _ids(rows), facts.groups)
    )
    groups = pd.Series(own).sort_values().groupby(pd.Series(units)).transform("first").sort_index()
    cases = dataclasses.replace(
        rows.cases, labels=facts.label_names, groups=groups.to_numpy(object), partitions=facts.partitions
    )
    if facts.partitions is not None:  # a group that the dataset's own split cuts stays where it is used first
        use = pd.Series(pd.Index(PARTITIONS).get_indexer(facts.partitions))
        if not (kept := (use == use.groupby(units).transform("min")).to_numpy()).all():
            cases = dataclasses.replace(cases.subset(kept), fingerprint=digest(inputs_hash(cases), kept))
    return rows.of(cases, facts.classes)


def _ids(rows: Rows) -> Array:
    ids = np.arange(len(rows.cases)).astype(str) if rows.facts.ids is None else rows.facts.ids
    return ids.astype(object)
