"""Every row seen so far, each counted once, with the labels that have come for it."""

import dataclasses
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from reliaudit.arrays import Array
from reliaudit.data.labels import as_names
from reliaudit.data.predictions import Predictions
from reliaudit.errors import InputError, listing
from reliaudit.storage import atomic_path

FORMAT, FORMAT_VERSION = "reliaudit-monitor-state", 1
Tasks = Mapping[str, Predictions]
"""Predictions for each label of a multi-label task, or under "" for any other."""

_ATTRIBUTE = "attribute:"
_NAMES = ("ids", "groups", "domains")
# Fewer rows of two files could be alike by chance.
_ROWS_TO_TELL_A_REPEAT = 10
# A spreadsheet may have rounded a score to two decimals.
_ROUNDING = 0.006


@dataclass
class Facts:
    """What all of a stream's files must share."""

    tasks: list[str] = field(default_factory=list)
    classes: list[str] = field(default_factory=list)
    kind: str = ""
    ranks_only: bool = False
    synthetic: bool = False
    date_order: str = ""
    policy: str = ""
    """A hash of the policy, or of what was stated about the model."""


@dataclass
class Stream:
    """Columns of equal length. ``batch`` numbers the file that each row came in."""

    facts: Facts = field(default_factory=Facts)
    columns: dict[str, Array] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.columns.get("time", ()))

    @property
    def multilabel(self) -> bool:
        return any(self.facts.tasks)

    @property
    def attributes(self) -> list[str]:
        return [name.removeprefix(_ATTRIBUTE) for name in self.columns if name.startswith(_ATTRIBUTE)]

    def add(self, tasks: Tasks, times: Array) -> int:
        """Take in a file's rows, and count those that were here already. Their newer labels are kept."""
        if not len(times):
            return 0
        new = self._columns_of(tasks) | {"time": times}
        new["batch"] = np.full(len(times), self.columns["batch"].max() + 1 if len(self) else 0)
        if not len(self):
            self.columns = new
            return 0
        count, joined = len(self), _joined(self.columns, new)
        earlier, again = _repeats(joined, count)
        _refuse_other_scores(joined, earlier, again)
        for name, column in joined.items():
            if name.startswith("labels:") or name == "weights":
                lacking = np.isnan(column[again]) if name == "weights" else column[again] == ""
                column[again[lacking]] = column[earlier[lacking]]
        self.columns = {name: np.delete(column, earlier, axis=0) for name, column in joined.items()}
        return len(earlier)

    def label(self, tasks: Tasks) -> int:
        """Take labels, and any weights, by id. Count the labelled ids that are not here."""
        if "ids" not in self.columns:
            raise InputError("Late labels are matched by id, but the predictions have none. Give --id.")
        first = next(iter(tasks.values()))
        assert first.ids is not None
        labelled = np.any([rows.label_names != "" for rows in tasks.values()], axis=0)
        positions = pd.Index(first.ids).get_indexer(self.columns["ids"])
        here = np.flatnonzero((positions >= 0) & labelled[positions])
        there = positions[here]
        if (twice := pd.Index(there).duplicated()).any():
            raise InputError(
                f"The id {first.ids[there[twice][0]]!r} has predictions at several times, so it is not clear "
                "which its label is for. Give each prediction an id of its own."
            )
        for task, rows in tasks.items():
            given = rows.label_names[there] != ""
            self.columns[f"labels:{task}"][here[given]] = rows.label_names[there[given]]
        if first.weights is not None:
            self.columns.setdefault("weights", np.full(len(self), np.nan))[here] = first.weights[there]
        return int(labelled.sum()) - len(here)

    def tasks(self, rows: Array, *, ids: bool = False) -> dict[str, Predictions]:
        """Give some rows as predictions. Ids, which may recur at other times, come only if asked for."""
        own, facts = {name: column[rows] for name, column in self.columns.items()}, self.facts
        shared: dict[str, Any] = {name: own.get(name) for name in (*_NAMES[not ids :], "features")}
        shared["attributes"] = {name: own[_ATTRIBUTE + name] for name in self.attributes}
        tasks = {}
        for task in facts.tasks:
            given: dict[str, Any] = {
                name: own.get(f"{name}:{task}") for name in ("labels", "predicted", "passes")
            }
            given["confidence" if facts.kind == "top1" else facts.kind] = own[f"scores:{task}"]
            if "weights" in own:  # a labelled row that came without a weight stands for itself
                given["weights"] = np.where(
                    np.isnan(own["weights"]) & (given["labels"] != ""), 1, own["weights"]
                )
            tasks[task] = Predictions(
                **given,
                **shared,
                classes=facts.classes,
                ranks_only=facts.ranks_only,
                synthetic=facts.synthetic,
            )
        return tasks

    def save(self, path: Path) -> None:
        """Write the stream as one Parquet file, atomically."""
        shapes = {name: column.shape[1:] for name, column in self.columns.items() if column.ndim > 1}
        arrays = {name: pa.array(column.ravel()) for name, column in self.columns.items()}
        for name, shape in shapes.items():
            arrays[name] = pa.FixedSizeListArray.from_arrays(arrays[name], int(np.prod(shape)))
        about = {"format": FORMAT, "format_version": FORMAT_VERSION, "shapes": shapes}
        metadata = {"reliaudit": json.dumps(about | dataclasses.asdict(self.facts))}
        with atomic_path(path) as partial:
            pyarrow.parquet.write_table(pa.table(arrays, metadata=metadata), partial)

    @classmethod
    def load(cls, path: Path) -> "Stream":
        """Read what `save` wrote."""
        try:
            table = pyarrow.parquet.read_table(path)
            about = json.loads(table.schema.metadata[b"reliaudit"])
            if (version := about["format_version"]) > FORMAT_VERSION:
                raise InputError(
                    f"{path} has format version {version}, newer than this release's {FORMAT_VERSION}. "
                    "Upgrade reliaudit."
                )
            columns = {}
            for name in table.column_names:
                column, shape = table[name].combine_chunks(), about["shapes"].get(name, ())
                flat = column.flatten() if shape else column
                columns[name] = flat.to_numpy(zero_copy_only=False, writable=True).reshape(-1, *shape)
            return cls(Facts(**{each.name: about[each.name] for each in dataclasses.fields(Facts)}), columns)
        except InputError:
            raise
        except (pa.ArrowException, OSError, KeyError, TypeError, ValueError) as error:
            raise InputError(
                f"The monitor's state in {path} is damaged ({error}). It was left as it is. Restore it, or "
                "give all the files again with a new folder."
            ) from None

    def _columns_of(self, tasks: Tasks) -> dict[str, Array]:
        first, facts = next(iter(tasks.values())), self.facts
        if not len(self):
            facts.tasks, facts.classes = list(tasks), list(first.classes)
            facts.kind, facts.ranks_only = first.kind, first.ranks_only
        if set(tasks) != set(facts.tasks):
            now, before = (listing(names) or "one label a case" for names in (tasks, facts.tasks))
            raise InputError(f"These scores are for {now}, but the earlier ones were for {before}.")
        if (first.kind, first.ranks_only) != (facts.kind, facts.ranks_only):
            raise InputError(f"These scores are {first.kind}, of another kind than the earlier {facts.kind}.")
        facts.synthetic |= first.synthetic
        columns = {name: getattr(first, name) for name in (*_NAMES, "weights", "features")}
        columns |= {_ATTRIBUTE + name: as_names(values) for name, values in first.attributes.items()}
        for task, rows in tasks.items():
            rows = rows.in_class_order(facts.classes)
            answers = rows.outputs().get("predicted")
            columns |= {f"scores:{task}": rows.scores, f"labels:{task}": rows.label_names}
            columns |= {f"predicted:{task}": None if answers is None else answers.astype(object)}
            columns |= {f"passes:{task}": rows.passes}
        return {name: column.copy() for name, column in columns.items() if column is not None}


def _joined(old: dict[str, Array], new: dict[str, Array]) -> dict[str, Array]:
    joined = {}
    for name in old | new:
        sides = [side.get(name) for side in (old, new)]
        shapes = {None if column is None else column.shape[1:] for column in sides}
        if len(shapes) > 1 and name.partition(":")[0] in ("features", "passes", "predicted"):
            raise InputError(f"These rows and the earlier ones differ in their {name.partition(':')[0]}.")
        gap = np.array(np.nan) if name == "weights" else np.array("", dtype=object)
        joined[name] = np.concatenate(
            [side[name] if name in side else np.full(len(side["time"]), gap) for side in (old, new)]
        )
    return joined


def _repeats(columns: dict[str, Array], count: int) -> tuple[Array, Array]:
    """Pair earlier rows with those, from ``count`` on, that give them again."""
    times, ids = columns["time"], columns.get("ids")
    near = np.flatnonzero((times >= times[count:].min()) & (times <= times[count:].max()))
    old, new = near[near < count], near[near >= count]
    if ids is not None and (ids[near] != "").all():
        found = pd.MultiIndex.from_arrays([ids[old], times[old]]).get_indexer(
            pd.MultiIndex.from_arrays([ids[new], times[new]])
        )
        return old[found[found >= 0]], new[found >= 0]
    told_by = {
        name: column[near] for name, column in columns.items() if name in ("time", "groups", "domains")
    }
    for name in (name for name in columns if name.startswith("scores:")):
        scores = columns[name][near].reshape(len(near), -1)[:, :8].astype(np.float32)
        told_by |= {f"{name}{at}": column for at, column in enumerate(scores.T)}
    keys = np.zeros(len(times), np.uint64)
    keys[near] = pd.util.hash_pandas_object(pd.DataFrame(told_by), index=False).to_numpy()
    days, batches, pairs = times.astype("datetime64[D]"), columns["batch"], [(old[:0], new[:0])]
    for batch in np.unique(batches[old]):
        earlier, again = _same_export(old[batches[old] == batch], new, keys, days)
        if len(again) >= min(_ROWS_TO_TELL_A_REPEAT, len(times) - count, (batches == batch).sum()):
            pairs.append((earlier, again))
            new = np.setdiff1d(new, again)
    return np.concatenate([earlier for earlier, _ in pairs]), np.concatenate([again for _, again in pairs])


def _refuse_other_scores(columns: dict[str, Array], earlier: Array, again: Array) -> None:
    """Two sites that each number their rows from 1 would else overwrite each other's."""
    for scores in (column for name, column in columns.items() if name.startswith("scores:")):
        differ = np.nonzero(~np.isclose(scores[earlier], scores[again], rtol=_ROUNDING, atol=_ROUNDING))[0]
        if len(differ) and "ids" in columns:
            raise InputError(
                f"The id {columns['ids'][again[differ[0]]]!r} came before with the same time, but with other "
                "scores. Give each prediction an id of its own or, for new scores, a new folder."
            )


def _same_export(old: Array, new: Array, keys: Array, days: Array) -> tuple[Array, Array]:
    """Pair the rows of two files without ids, if they hold the same ones on each day that they share.

    One may start or end within a day. Rows that are merely alike, as coarse scores make many, are not paired.
    """
    earlier, again = [old[:0]], [new[:0]]
    old_days, new_days = (pd.Series(rows).groupby(days[rows]).indices for rows in (old, new))
    for day in old_days.keys() & new_days.keys():
        a, b = old[old_days[day]], new[new_days[day]]
        size = min(len(a), len(b))
        ways = [(a[:size], b[:size]), (a[-size:], b[-size:]), (a[keys[a].argsort()], b[keys[b].argsort()])]
        if (way := next((way for way in ways if np.array_equal(keys[way[0]], keys[way[1]])), None)) is None:
            return old[:0], new[:0]
        earlier.append(way[0])
        again.append(way[1])
    return np.concatenate(earlier), np.concatenate(again)
