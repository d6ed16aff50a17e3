"""Every row seen so far, each counted once, with the labels that have come for it.

The rows are stored in blocks of about a week, so that a run reads and writes only those that it touches.
"""

import dataclasses
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from reliaudit.arrays import Array
from reliaudit.data.labels import as_names
from reliaudit.data.labelsets import Tasks
from reliaudit.data.predictions import Predictions
from reliaudit.errors import InputError, RowError, listing
from reliaudit.formatting import command, counted
from reliaudit.io.account import Expected
from reliaudit.monitoring.folder import Columns, Store, last_results
from reliaudit.monitoring.repeats import WIDEST_OFFSET, repeats
from reliaudit.monitoring.times import (
    BLOCKS,
    NO_TIME,
    Times,
    block_numbers,
    date_order,
    far_off,
    iso,
    period_starts,
    read_times,
)
from reliaudit.settings import MonitorSettings

_ATTRIBUTE, _LABELS = "attribute:", "labels:"
_FIXED = ("period", "horizon", "false_alarm", "timezone")
_IN_EVERY_FILE = ("groups", "features", "passes", "predicted")
_BLOCKS_TO_TELL = 4
_GAPS = {"weights": np.array(np.nan), "unscored": np.array(False)}


@dataclass
class Facts:
    """What all of a stream's files must share, and what is stored."""

    tasks: list[str] = field(default_factory=list)
    classes: list[str] = field(default_factory=list)
    kind: str = ""
    ranks_only: bool = False
    synthetic: bool = False
    date_order: str = ""
    policy: str = ""
    """A hash of the policy, or of what was stated about the model."""
    fixed: dict[str, Any] = field(default_factory=dict)
    """The settings that must not change, as that could clear an alarm."""
    bands: dict[str, list[float]] = field(default_factory=dict)
    """Where each numeric attribute was first cut."""
    columns: dict[str, list[int]] = field(default_factory=dict)
    """The shape of one row in each column."""
    sizes: dict[str, int] = field(default_factory=dict)
    """The rows of each block."""
    batches: int = 0

    @property
    def blocks(self) -> list[int]:
        return sorted(int(block) for block, size in self.sizes.items() if size)


class Stream:
    """The rows of a store. ``changed`` has the blocks that this run has touched."""

    def __init__(self, store: Store, settings: MonitorSettings) -> None:
        self.store, self.settings = store, settings
        self.facts = Facts(**{name: store.about[name] for name in vars(Facts()) if name in store.about})
        self.changed: set[int] = set()
        self.set_aside: Columns = {}
        if "version-1" in store:
            self._migrate(store.written.pop("version-1"))
        for name in _FIXED:
            self.hold(name, getattr(settings, name))

    def __bool__(self) -> bool:
        return bool(self.facts.blocks)

    @property
    def expects(self) -> Expected:
        """What a reader must know of further files."""
        facts = self.facts
        return Expected.of_tasks(facts.tasks, facts.classes, "score" if facts.ranks_only else facts.kind)

    @property
    def attributes(self) -> list[str]:
        return [name.removeprefix(_ATTRIBUTE) for name in self.facts.columns if name.startswith(_ATTRIBUTE)]

    @property
    def early_labels(self) -> Array:
        """The ids whose labels have come, but whose predictions have not."""
        return np.asarray(self.store.read("early-labels").get("ids", ()))

    def hold(self, name: str, value: Any) -> None:
        """Refuse a setting that differs from the one that the folder began with."""
        flag = f"--{name.replace('_', '-')}"
        if (before := self.facts.fixed.setdefault(name, value)) != value:
            then = f"no {flag}" if before is None else command(flag, before).removesuffix(".0")
            raise InputError(
                f"This folder began with {then}. A change could clear an alarm, so go on as before, or give "
                "all the files again with a new folder."
            )

    def settle_date_order(self, columns: Iterable[Any]) -> None:
        """Let the dates of one file, such as 13/04/2024, settle those of all others."""
        if not (self.settings.time_format or self.facts.date_order):
            self.facts.date_order = next(filter(None, map(date_order, columns)), "")

    def times(self, column: Any) -> Times:
        """Read a file's times, refusing any that cannot be this stream's."""
        times = read_times(column, self.settings.time_format, self.settings.timezone, self.facts.date_order)
        if (
            far := far_off(times.local, period_starts(self.facts.blocks, BLOCKS[self.settings.period]))
        ).any():
            raise RowError(
                f"the time {iso(times.local[far.argmax()])[:10]} is a placeholder, or lies far from all the "
                f"others ({counted(int(far.sum()), 'row')} in all). Correct it, or leave the row out.",
                int(far.argmax()),
            )
        return times

    def add(self, tasks: Tasks, times: Times, unscored: Array | None = None) -> int:
        """Take in a file's rows, and count those that were here already. ``unscored`` marks any."""
        if not (count := len(times.local)):
            return 0
        new = self._columns_of(tasks) | {"time": times.local, "utc": times.utc}
        new |= {} if unscored is None else {"unscored": unscored}
        new["batch"], self.facts.batches = np.full(count, self.facts.batches), self.facts.batches + 1
        new = self._with_early_labels(new)
        near = [self._blocks_of(times.local + side * 2 * WIDEST_OFFSET) for side in (-1, 0, 1)]
        rows = joined([self.rows(np.unique(near).tolist()), new])
        earlier, again = repeats(rows, len(rows["time"]) - count)
        touched = self._blocks_of(np.r_[times.local, rows["time"][earlier]])
        self._refuse_disagreement([self._pass_on_labels(rows, earlier, again)])
        zoned = ~np.isnat(rows["utc"][earlier])  # a time that carried its zone is the surer one
        for name in ("time", "utc"):
            rows[name][again[zoned]] = rows[name][earlier[zoned]]
        self._put({name: np.delete(column, earlier, axis=0) for name, column in rows.items()}, touched)
        return len(earlier)

    def label(self, tasks: Tasks) -> None:
        """Take labels, and any weights, by id. Those whose predictions have not come are kept for them."""
        if "ids" not in self.facts.columns:
            raise InputError("Late labels are matched by id, but the predictions have none. Give --id.")
        first = next(iter(tasks.values()))
        given = {"ids": first.ids, "weights": first.weights}
        given |= {_LABELS + task: rows.label_names for task, rows in tasks.items()}
        labelled = np.any([rows.label_names != "" for rows in tasks.values()], axis=0)
        late = {name: column[labelled] for name, column in given.items() if column is not None}
        ids, uses, disagreeing = pd.Index(late["ids"], dtype=object), np.zeros(labelled.sum(), int), []
        for block in self.blocks_with("ids", late["ids"]):
            rows = self.rows([block])
            found = ids.get_indexer(pd.Index(rows["ids"], dtype=object))
            here = np.flatnonzero(found >= 0)
            np.add.at(uses, found[here], 1)
            own = {name: column[here] for name, column in rows.items() if name in given}
            both, places = joined([own, taken(late, found[here])]), np.arange(len(here))
            disagreeing.append(self._pass_on_labels(both, places, places + len(here)))
            for name in both.keys() - {"ids"}:
                rows.setdefault(name, np.full(len(found), np.nan))[here] = both[name][len(here) :]
            self._put(rows, [block])
        if (uses > 1).any():
            raise InputError(
                f"The id {ids[uses.argmax()]!r} has predictions at several times, so it is not clear which "
                "its label is for. Give each prediction an id of its own."
            )
        early = self._with_early_labels(taken(late, uses == 0), disagreeing)
        self.store.write("early-labels", joined([self.store.read("early-labels"), early]))

    def rows(self, blocks: Iterable[int]) -> Columns:
        """Give these blocks' rows. A block lacks any column that only other blocks' files had."""
        return joined([self.store.read(f"rows-{block}") for block in blocks])

    def size(self, block: int) -> int:
        return self.facts.sizes[str(block)]

    def blocks_with(self, column: str, names: Array) -> list[int]:
        """Find the blocks that have any of these ids or groups, without reading their rows."""
        wanted = np.unique(hashed(names[names != ""]))
        return [block for block in self.facts.blocks if among(wanted, self._index(column, block)).any()]

    def likeliest_classes(self, ids: Array) -> Array:
        """Give the highest-scored class of each id, or -1 where it has no prediction."""
        if self.facts.kind == "top1" or not (blocks := self.blocks_with("ids", ids)[-_BLOCKS_TO_TELL:]):
            return np.full(len(ids), -1)
        rows = self.rows(blocks)
        classes = pd.Series(rows["scores:"].argmax(axis=1), rows["ids"]).groupby(level=0).first()
        return np.asarray(classes.reindex(ids, fill_value=-1))

    def tasks(self, rows: Columns) -> dict[str, Predictions]:
        """Give rows as predictions, without their ids, which may recur at other times."""
        facts, blank = self.facts, np.full(len(rows["time"]), "", dtype=object)
        shared: dict[str, Any] = {name: rows.get(name) for name in ("groups", "features")}
        shared["domains"] = rows.get("domains", blank) if "domains" in facts.columns else None
        shared["attributes"] = {name: rows.get(_ATTRIBUTE + name, blank) for name in self.attributes}
        shared |= {"classes": facts.classes, "ranks_only": facts.ranks_only, "synthetic": facts.synthetic}
        tasks = {}
        for task in facts.tasks:
            own: dict[str, Any] = {
                name: rows.get(f"{name}:{task}") for name in ("labels", "predicted", "passes")
            }
            own["confidence" if facts.kind == "top1" else facts.kind] = rows[f"scores:{task}"]
            if "weights" in rows:  # a labelled row that came without a weight stands for itself
                own["weights"] = np.where(
                    np.isnan(rows["weights"]) & (own["labels"] != ""), 1, rows["weights"]
                )
            tasks[task] = Predictions(**own, **shared)
        return tasks

    def save(self) -> None:
        for block in self.changed:
            for column in {"ids", "groups"} & self.facts.columns.keys():
                self.store.write(f"{column}-{block}", self._index(column, block))
        self.store.about |= dataclasses.asdict(self.facts)
        self.store.save()

    def _blocks_of(self, times: Array) -> Array:
        return block_numbers(times, self.facts.fixed.get("period", self.settings.period))

    def _index(self, column: str, block: int) -> Array:
        if block in self.changed:
            return np.sort(hashed(self.store.read(f"rows-{block}").get(column, np.empty(0, object))))
        return np.asarray(self.store.read(f"{column}-{block}") if f"{column}-{block}" in self.store else ())

    def _put(self, rows: Columns, blocks: Any) -> None:
        """Let these blocks hold their share of the rows."""
        places = pd.Series(rows["time"]).groupby(self._blocks_of(rows["time"])).indices
        touched = set(np.unique(blocks).tolist())
        for block in touched:
            self.store.write(f"rows-{block}", taken(rows, places.get(block, [])))
            self.facts.sizes[str(block)] = len(places.get(block, []))
        self.changed |= touched
        self.facts.columns |= {name: list(column.shape[1:]) for name, column in rows.items()}

    def _with_early_labels(self, new: Columns, disagreeing: Sequence[Array] = ()) -> Columns:
        """Give rows the labels that were kept for their ids, and keep those no longer."""
        if "ids" in new and len(self.early_labels):
            early = self.store.read("early-labels")
            found = pd.Index(early["ids"], dtype=object).get_indexer(pd.Index(new["ids"], dtype=object))
            here = np.flatnonzero(found >= 0)
            own = joined([taken(early, found[here]), {name: new[name] for name in early if name in new}])
            disagreeing = [*disagreeing, self._pass_on_labels(own, np.arange(len(here)), here + len(here))]
            new = new | taken(own, slice(len(here), None))
            self.store.write("early-labels", taken(early, np.setdiff1d(np.arange(len(early["ids"])), found)))
        self._refuse_disagreement(disagreeing)
        return new

    def _pass_on_labels(self, rows: Columns, earlier: Array, again: Array) -> Array:
        """Fill in what the later rows lack, and name those whose labels differ from the earlier ones."""
        differ = np.zeros(len(again), dtype=bool)
        for name, column in rows.items():
            if name.startswith(_LABELS) or name == "weights":
                lacking = np.isnan(column[again]) if name == "weights" else column[again] == ""
                column[again[lacking]] = column[earlier[lacking]]
            if name.startswith(_LABELS):
                differ |= (column[earlier] != "") & (column[earlier] != column[again])
        return rows.get("ids", rows.get("time", again))[again[differ]]

    def _refuse_disagreement(self, disagreeing: Sequence[Array]) -> None:
        cases = [case for some in disagreeing for case in some]
        if cases and not self.settings.corrections:
            example = f"the id {cases[0]!r}" if isinstance(cases[0], str) else f"one at {iso(cases[0])}"
            raise InputError(
                f"The labels of {counted(len(cases), 'case')}, such as {example}, disagree with those that "
                "came earlier. If the later ones are right, give --corrections."
            )

    def _columns_of(self, tasks: Tasks) -> Columns:
        first, facts = next(iter(tasks.values())), self.facts
        if not self:
            facts.tasks, facts.classes = list(tasks), list(first.classes)
            facts.kind, facts.ranks_only = first.kind, first.ranks_only
        if set(tasks) != set(facts.tasks):
            now, before = (listing(names) or "one label a case" for names in (tasks, facts.tasks))
            raise InputError(f"These scores are for {now}, but the earlier ones were for {before}.")
        if (first.kind, first.ranks_only) != (facts.kind, facts.ranks_only):
            raise InputError(f"These scores are {first.kind}, of another kind than the earlier {facts.kind}.")
        facts.synthetic |= first.synthetic
        given = {name: getattr(first, name) for name in ("ids", "groups", "domains", "weights", "features")}
        given |= {_ATTRIBUTE + name: as_names(values) for name, values in first.attributes.items()}
        for task, rows in tasks.items():
            rows = rows.in_class_order(facts.classes)
            answers = rows.outputs().get("predicted")
            given |= {f"scores:{task}": rows.scores, _LABELS + task: rows.label_names}
            given |= {f"predicted:{task}": None if answers is None else answers.astype(object)}
            given |= {f"passes:{task}": rows.passes}
        for name, column in given.items() if self else ():
            shape, kind = None if column is None else list(column.shape[1:]), name.partition(":")[0]
            if kind in _IN_EVERY_FILE and shape != facts.columns.get(name):
                raise InputError(
                    f"These rows and the earlier ones differ in their {kind}. Give every file with the same "
                    "columns and flags, or start a new folder."
                )
        return {name: column for name, column in given.items() if column is not None}

    def _migrate(self, rows: Columns) -> None:
        """Version 1 had all rows in one table, its settings only in ``monitor.json``, and any times."""
        before = last_results(self.store.folder).get("settings", {})
        self.facts.fixed = {name: before[name] for name in _FIXED if name in before}
        self.facts.batches = int(rows["batch"].max()) + 1
        rows["utc"] = np.full(len(rows["time"]), NO_TIME)
        if (far := far_off(rows["time"], rows["utc"][:0])).any():
            self.set_aside, rows = taken(rows, far), taken(rows, ~far)
            self.store.write("set-aside", self.set_aside)
        self._put(rows, self._blocks_of(rows["time"]))


def joined(parts: Sequence[Columns]) -> Columns:
    """Put tables one below the other, with gaps where one lacks a column."""
    sizes = [len(next(iter(part.values()), ())) for part in parts]
    return {
        name: np.concatenate(
            [
                part[name] if name in part else np.full(size, _GAPS.get(name, np.array("", dtype=object)))
                for part, size in zip(parts, sizes, strict=True)
                if size or name in part
            ]
        )
        for name in {name: None for part in parts for name in part}
    }


def taken(rows: Columns, which: Any) -> Columns:
    """Keep some rows of a table."""
    return {name: column[which] for name, column in rows.items()}


def hashed(names: Array) -> Array:
    """Give each name 64 bits, the same ones in every run."""
    return np.asarray(pd.util.hash_array(names.astype(object), categorize=False))


def among(keys: Array, known: Array) -> Array:
    """Mark the keys that are among some sorted ones."""
    if not len(known):
        return np.zeros(len(keys), dtype=bool)
    return np.asarray(known[np.searchsorted(known, keys).clip(max=len(known) - 1)] == keys)
