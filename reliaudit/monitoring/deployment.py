"""The deployed model, which turns stored rows into the studies that every command evaluates."""

import dataclasses
import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from reliaudit.arrays import Array
from reliaudit.data.labelsets import Tasks, as_dataset
from reliaudit.data.merging import merged_name
from reliaudit.errors import InputError, unknown_name
from reliaudit.evaluation.frame import Frame
from reliaudit.evaluation.slices import Slicer
from reliaudit.evaluation.study import Study
from reliaudit.monitoring.folder import Columns
from reliaudit.monitoring.stream import Stream, taken
from reliaudit.monitoring.times import block_numbers, period_numbers
from reliaudit.plugins.registry import Registry
from reliaudit.policy import AnyPolicy, Policy
from reliaudit.requirements import Requirement
from reliaudit.settings import AnalysisSettings, PolicySettings
from reliaudit.workflows.labels import problem_of
from reliaudit.workflows.studies import frozen_studies

# These attributes carry what is known of a row through merging, slicing and aggregating.
_TIME, _PERIOD, _BLOCK = "(time)", "(period)", "(block)"
_RESAMPLES, _SURE = 200, 1e6
_DECIDING = "merge aggregate costs model head calibrator rule conformal gate signals"


def times_of(frame: Frame) -> Array:
    return frame.predictions.attributes[_TIME].astype("M8[us]")


def periods_of(frame: Frame) -> Array:
    return frame.predictions.attributes[_PERIOD].astype(np.int64)


def blocks_of(frame: Frame) -> Array:
    return frame.predictions.attributes[_BLOCK].astype(np.int64)


@dataclass(frozen=True)
class Deployment:
    """A stream, with its policy, what is required of it, and any outputs from where it is known to work."""

    stream: Stream
    policy: AnyPolicy | PolicySettings
    requirements: Sequence[Requirement]
    reference: Tasks | None
    analysis: AnalysisSettings
    registry: Registry

    @property
    def attributes(self) -> list[str]:
        """The attributes that an alarm or a signal may name."""
        present = [*self.stream.attributes, *["domain"] * ("domains" in self.stream.facts.columns)]
        return present if self.analysis.by is None else list(self.analysis.by)

    @property
    def aggregates(self) -> bool:
        return bool(self.policy.aggregate)

    @cached_property
    def sample(self) -> dict[str, Study]:
        """Each label's study of a few rows, for all that does not depend on the rows."""
        return self.studies(taken(self.stream.rows(self.stream.facts.blocks[-1:]), slice(200)))

    @cached_property
    def models(self) -> dict[str, Policy]:
        return {label: model for label, study in self.sample.items() if (model := study.targets[0].policy)}

    def refuse_another_policy(self) -> None:
        """A new policy would be judged on rows that it never decided, and a forgotten flag go unseen."""
        if self.stream.facts.policy not in ("", digest := digest_of(self.models)):
            raise InputError(
                "This folder follows the model under another policy or rule. Give the same --policy, "
                "--threshold, --merge, --aggregate and costs as before or, for a new policy, a new folder."
            )
        self.stream.facts.policy = digest

    def rows(self, blocks: Sequence[int]) -> tuple[Columns, Columns]:
        """Give these blocks' rows that have scores, and those that have none.

        A group that is decided as one belongs, whole, to the period of its last row.
        """
        stream, rows = self.stream, self.stream.rows(blocks)
        if as_one := self.aggregates and "groups" in rows:
            rows = stream.rows(sorted({*blocks, *stream.blocks_with("groups", rows["groups"])}))
            last = pd.Series(rows["time"]).groupby(rows["groups"]).transform("max").to_numpy()
            rows["time"] = np.where(rows["groups"] == "", rows["time"], last)
            rows = taken(rows, np.isin(block_numbers(rows["time"], stream.settings.period), blocks))
        if (unscored := rows.get("unscored")) is None:
            return rows, taken(rows, slice(0))
        decided = pd.Index(rows["groups"]).isin({*rows["groups"][~unscored]} - {""}) if as_one else False
        return taken(rows, ~unscored), taken(rows, unscored & ~np.asarray(decided))

    def with_stand_in_scores(self, rows: Columns) -> Columns:
        """Give cases without a score a sure answer: the class that they are referred as, or a wrong one."""
        facts, rows = self.stream.facts, dict(rows)
        for label, cases in self.stream.tasks(rows).items():
            model = self.models[label]
            classes = np.array([merged_name(name, model.merge) for name in facts.classes], dtype=object)
            truth = np.array([merged_name(name, model.merge) for name in cases.label_names], dtype=object)
            fitting = classes != truth[:, None]
            if referred := self.analysis.refer_unscored:
                if referred not in classes:
                    raise unknown_name("class for --refer-unscored:", referred, model.classes)
                fitting[:] = classes == referred
            answers = fitting.argmax(axis=1)
            sure = np.eye(len(classes))[answers]
            scores = {"top1": sure.max(axis=1), "probabilities": sure, "logits": _SURE * (sure - sure[:, :1])}
            rows[f"scores:{label}"] = scores[facts.kind]
            if f"predicted:{label}" in rows:
                rows[f"predicted:{label}"] = np.array(facts.classes, dtype=object)[answers]
        return rows

    def studies(self, rows: Columns, by: Sequence[str] = ()) -> dict[str, Study]:
        """Put rows under the policy, with the subgroups that the requirements name and those of ``by``."""
        tasks, period = self.stream.tasks(rows), self.stream.settings.period
        for task in tasks.values():
            task.attributes[_TIME] = rows["time"].astype(np.int64)
            task.attributes[_PERIOD] = period_numbers(rows["time"], period)
            task.attributes[_BLOCK] = block_numbers(rows["time"], period)
        datasets = {"reference": self.reference, "predictions": tasks}
        bands = self.stream.facts.bands | self.analysis.bands
        present = {name.casefold() for name in self.stream.attributes}
        changes: dict[str, Any] = {"by": (*self._named, *by), "resamples": _RESAMPLES}
        changes["prevalence"] = {}  # live cases have the population's class mix themselves
        changes["bands"] = {name: tuple(edges) for name, edges in bands.items() if name.casefold() in present}
        studies = frozen_studies(
            {name: as_dataset(each) for name, each in datasets.items() if each is not None},
            self._applied,
            source=None if self.reference is None else "reference",
            analysis=self.analysis.model_copy(update=changes),
            registry=self.registry,
        )
        return {study.label: self._with_named_levels(study) for study in studies}

    def fix_bands(self, study: Study) -> bool:
        """Keep the cuts of the numeric attributes that the requirements name. Say whether any are new."""
        known = self.stream.facts.bands | self.analysis.bands
        new = {each.name: list(each.edges) for each in study.slicer.attributes if each.edges}
        new = {name: edges for name, edges in new.items() if name.casefold() not in map(str.casefold, known)}
        self.stream.facts.bands |= new
        return bool(new)

    @cached_property
    def _applied(self) -> AnyPolicy | PolicySettings:
        """A merge may name a label that a block lacks, so it is checked against none."""
        if isinstance(self.policy, PolicySettings) and self.policy.merge:
            problem_of(self.stream.expects.options()).refuse("merge")
            return Policy.as_it_is(self.policy, self.stream.facts.classes, self.registry)
        return self.policy

    @cached_property
    def _named(self) -> dict[str, list[str]]:
        """The attributes that the requirements name, each with the levels that they name."""
        present, named = {name.casefold() for name in self.stream.attributes}, dict[str, list[str]]()
        for requirement in self.requirements:
            for name, level in (*requirement.slice, *(o for o in requirement.options if o[0] in present)):
                named.setdefault(name.casefold(), []).extend(filter(None, [level]))
        return named

    def _with_named_levels(self, study: Study) -> Study:
        """A level that a requirement names need not occur in every block."""
        attributes = []
        for each in study.slicer.attributes:
            known = {level.casefold().strip("()") for level in each.unpooled.levels}
            named = () if each.edges else self._named.get(each.name.casefold(), ())
            absent = {level.casefold(): level for level in named if level.casefold().strip("()") not in known}
            attributes.append(dataclasses.replace(each, levels=(*absent.values(), *each.levels)))
        slicer: Slicer = dataclasses.replace(study.slicer, attributes=tuple(attributes))
        source = study.source and dataclasses.replace(study.source, slicer=slicer)
        target = dataclasses.replace(study.targets[0], slicer=slicer, reference=source)
        return dataclasses.replace(study, source=source, targets=(target,))


def digest_of(models: Mapping[str, Policy]) -> str:
    """Hash all that decides a case. Folders hold this hash, so it must stay the same in every release."""
    saved: list[dict[str, Any]] = [m.to_json() if m.fitted else m.model_json() for m in models.values()]
    content = [[each.get(part) for part in _DECIDING.split()] for each in saved]
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()
