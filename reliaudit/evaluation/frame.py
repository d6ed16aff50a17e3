"""One dataset under a model or a policy, ready to be measured."""

import copy
import dataclasses
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from reliaudit.arrays import Array, Matrix, pick
from reliaudit.data.labels import UNLABELLED
from reliaudit.data.predictions import Predictions
from reliaudit.errors import NotAvailable
from reliaudit.evaluation import estimating
from reliaudit.evaluation.catalogue import Catalogue, built_in_catalogue
from reliaudit.evaluation.probabilities import RawProbabilities
from reliaudit.evaluation.slices import Slicer
from reliaudit.metrics.confusion import Counts
from reliaudit.plugins.state import Named
from reliaudit.selective.base import ACCEPT
from reliaudit.selector import Pairs, Selector
from reliaudit.settings import AnalysisSettings
from reliaudit.splitting import groups_by_class
from reliaudit.stats import Estimate, Resampler
from reliaudit.stats.strata import Strata, post_stratified
from reliaudit.table import CALIBRATED, RAW, Row
from reliaudit.uncertainty import Evidence

if TYPE_CHECKING:
    from reliaudit.policy import Decisions, Policy

_TOP_CLASS_ONLY = "needs every class's score, and only the top class's was given"


@dataclass(frozen=True, eq=False)
class Frame:
    """A dataset's n rows of k classes, with what the model or a policy says about each.

    A metric is handed the rows that are labelled with one of the classes.

    Attributes
    ----------
    name : str
        The dataset's name.
    predictions : Predictions
        The model's own outputs, with what is known about the cases.
    decisions : Decisions or None
        The policy's. Without them the frame stands for the model as it is, the stage "raw".
    labels : array of shape (n,)
        The index of each row's true class.
    predicted : array of shape (n,)
        The index of each row's answer under the decision rule.
    right : array of shape (n,)
        Whether each answer is right.
    probs : array of shape (n, k)
        The probabilities, which are calibrated under a policy.
    confidence : array of shape (n,)
        The highest probability, whatever the rule answers.
    weights : array of shape (n,) or None
        How many cases each row stands for, if the rows have weights.
    """

    predictions: Predictions
    decisions: "Decisions | None" = None
    _: dataclasses.KW_ONLY
    name: str = ""
    # At the raw stage too: it has the decision rule and the costs.
    policy: "Policy | None" = None
    # The source's test rows, and the source rows that the policy was fitted on.
    reference: "Frame | None" = None
    fitting: Mapping[str, Predictions] = field(default_factory=dict)
    # What `vs=baseline` means: another model, or several readers, on the same rows.
    baselines: tuple["Frame", ...] = ()
    slicer: Slicer = field(default_factory=lambda: Slicer(()))
    catalogue: Catalogue = field(default_factory=built_in_catalogue)
    settings: AnalysisSettings = field(default_factory=AnalysisSettings)
    resamples: int = 1000
    seed: int = 0
    # Whether `measured` has dropped rows, so that figures on all rows can no longer be had.
    narrowed: bool = False
    # Where only some rows have labels: how many rows each of those stands for, as the unlabelled ones show.
    strata: Strata | None = None

    def __post_init__(self) -> None:
        if self.policy is not None and self.policy.classes != self.classes:
            raise ValueError("A policy answers by index, so the rows must have its classes in its order.")

    def __len__(self) -> int:
        return len(self.predictions)

    def __getstate__(self) -> dict[str, Any]:
        """Leave out what is cached, since estimates hold closures."""
        return {item.name: getattr(self, item.name) for item in dataclasses.fields(self)}

    def forget(self) -> None:
        """Let go of all that was worked out, to save memory. It is worked out again where it is needed."""
        for name in vars(self).keys() - self.__getstate__().keys():
            del vars(self)[name]

    # Other views of the same dataset

    def where(self, rows: Any) -> "Frame":
        """Keep the rows that a mask or a list of positions selects."""
        decisions = None if self.decisions is None else self.decisions.subset(rows)
        baselines = tuple(each.where(rows) for each in self.baselines)
        return dataclasses.replace(
            self,
            predictions=self.predictions.subset(rows),
            decisions=decisions,
            baselines=baselines,
            strata=None,
        )

    def sliced(self, levels: Pairs) -> "Frame":
        """Keep one subgroup, here and in the reference."""
        part = self.where(self.slicer.mask(self.predictions, levels))
        return dataclasses.replace(
            part, reference=None if self.reference is None else self.reference.sliced(levels)
        )

    def of_groups(self, groups: Array) -> "Frame":
        """Keep these groups' rows, without weights. A group that is listed twice counts as two."""
        sizes = np.bincount(self.predictions.units)
        starts, kept = sizes.cumsum() - sizes, sizes[groups]
        units = np.repeat(np.arange(len(groups)), kept)
        places = starts[groups][units] + np.arange(len(units)) - (kept.cumsum() - kept)[units]
        part = self.where(self._rows_by_group[places])
        part.predictions.units, part.predictions.weights = units, None
        return part

    def under(self, policy: "Policy") -> "Frame":
        """Take the same rows and resamples under another policy."""
        return dataclasses.replace(self, decisions=policy.decide(self.predictions), policy=policy)

    def deciding(self, decisions: "Decisions") -> "Frame":
        """Take the same rows and resamples with other decisions."""
        other = dataclasses.replace(self, decisions=decisions)
        vars(other)["resampler"] = self.resampler
        return other

    def relabelled(self, labels: Array) -> "Frame":
        """Take the same rows and decisions as if they had other labels."""
        rows = copy.copy(self.predictions)
        rows.labels = labels
        return dataclasses.replace(self, predictions=rows)

    def rescored(self, outputs: Predictions) -> "Frame":
        """Take the same cases, resamples and policy with other outputs of the model."""
        outputs = outputs if self.policy is None else self.policy.accepted(outputs)
        other = dataclasses.replace(self, predictions=self.predictions.rescored(outputs))
        return other if self.decisions is None else other.under(cast("Policy", self.policy))

    @property
    def stages(self) -> tuple["Frame", ...]:
        """The raw frame and then, if there is a policy, this one."""
        return (self,) if self.decisions is None else (self.raw, self)

    @property
    def raw(self) -> "Frame":
        """The same rows and resamples, as the model gives them."""
        return self if self.decisions is None else self._raw

    @property
    def measured(self) -> "Frame":
        """The rows labelled with a class or, if there are none, the unlabelled ones."""
        return self._narrowed if self._narrowed is not None else self

    # The rows

    @property
    def stage(self) -> str:
        return RAW if self.decisions is None else CALIBRATED

    @property
    def classes(self) -> tuple[str, ...]:
        return self.predictions.classes

    @property
    def k(self) -> int:
        return len(self.classes)

    @property
    def positive(self) -> int:
        """The class that is looked for: the one with a threshold or a stated prevalence, or else the last."""
        for named in ({} if self.policy is None else self.policy.thresholds, self.settings.prevalence):
            if len(found := named.keys() & set(self.classes)) == 1:
                return self.classes.index(found.pop())
        return self.k - 1

    @property
    def bins(self) -> int:
        return self.settings.bins

    @property
    def labels(self) -> Array:
        return self.predictions.labels

    @cached_property
    def labelled(self) -> bool:
        return bool(self.predictions.known.any())

    @cached_property
    def weights(self) -> Array | None:
        weights = self.predictions.weights if self.strata is None else self.strata.weights
        return None if weights is None or np.isnan(weights).any() else weights

    @cached_property
    def probs(self) -> Array:
        return np.asarray(self.lazy_probs[:])

    @cached_property
    def lazy_probs(self) -> Matrix:
        """Reads as `probs` does, but computes only the cells that are asked for, which saves memory."""
        if self.predictions.kind == "top1":
            raise NotAvailable(_TOP_CLASS_ONLY)
        if self.decisions is None or self.decisions.probs is None:
            return RawProbabilities(self.predictions)
        return self.decisions.probs

    @cached_property
    def predicted(self) -> Array:
        if self.decisions is not None:
            return self.decisions.predicted
        if not self.has_answers:
            raise NotAvailable("needs a --threshold, since this score is no probability")
        if self.policy is None:
            return (
                self.predictions.predicted if self.predictions.answers is None else self.predictions.answers
            )
        return self.policy.raw_answers(self.predictions)

    @property
    def has_costs(self) -> bool:
        return self.policy is not None and self.policy.costs is not None

    @property
    def has_answers(self) -> bool:
        """Whether anything says what is answered. For a score that only ranks, that takes a threshold."""
        if self.decisions is not None:
            return True
        if self.policy is None:
            return not self.predictions.ranks_only or self.predictions.answers is not None
        return self.policy.has_raw_answers(self.predictions)

    @cached_property
    def right(self) -> Array:
        return np.asarray(self.predicted == self.labels)

    @cached_property
    def top(self) -> Array:
        """The most probable class. Calibration is judged by it, whatever the rule answers."""
        probs = None if self.decisions is None else self.decisions.probs
        return self.predictions.predicted if probs is None else np.asarray(probs.argmax(axis=1))

    @cached_property
    def top_right(self) -> Array:
        return np.asarray(self.top == self.labels)

    @cached_property
    def confidence(self) -> Array:
        top_only = self.predictions.kind == "top1"
        return (self.predictions.scores if top_only else pick(self.lazy_probs, self.top)).astype(np.float64)

    @property
    def decided(self) -> "Decisions":
        """The policy's decisions, for a metric that has no value without them."""
        if self.decisions is None:
            raise NotAvailable("needs a policy")
        return self.decisions

    @property
    def sets(self) -> Array:
        if self.decided.sets is None:
            top_only = self.predictions.kind == "top1"
            raise NotAvailable(
                _TOP_CLASS_ONLY if top_only else "needs conformal sets, and the policy has none"
            )
        return self.decided.sets

    @cached_property
    def covered(self) -> Array:
        return np.asarray(pick(self.sets, self.labels.clip(0)) & self.predictions.known)

    @cached_property
    def accepted(self) -> Array:
        return np.asarray(self.decided.actions == ACCEPT)

    @property
    def evidence(self) -> Evidence:
        """What uncertainty scorers read."""
        if self.decisions is not None:
            return Evidence(self.predictions, self.decisions.probs, self.decisions.sets, self.predicted)
        top_only = self.predictions.kind == "top1"
        return Evidence(
            self.predictions, None if top_only else self.predictions.probabilities, None, self.predicted
        )

    def scorer(self, kind: str, name: str) -> Named:
        """Build an uncertainty or OOD scorer, with any settings that the analysis gives it."""
        choice = next((choice for choice in getattr(self.settings, kind) if str(choice) == name), None)
        stated = (name, {}) if choice is None else (choice.name, choice.settings)
        return Named.create(self.catalogue.registry, kind, *stated)

    # Totals that several metrics share. Each has the observed total first, and then one for each resample.

    @cached_property
    def resampler(self) -> Resampler:
        given = self.predictions.weights
        # In a case-control study the label sets the weight, so no class has a heavier row than those seen.
        blind = (
            given is not None
            and np.unique(np.c_[self.labels, given], axis=0).shape[0] > np.unique(self.labels).size
        )
        return Resampler(self.predictions.units, self.resamples, self.seed, self.weights, self.strata, blind)

    @cached_property
    def counts(self) -> Counts:
        sums = self.resampler.sums
        return Counts(
            sums(self.right, self.labels, self.k),
            sums(None, self.predicted, self.k),
            sums(None, self.labels, self.k),
        )

    @property
    def confusions(self) -> Array:
        """Rows by true class and answer, of shape (1 + resamples, k, k): as observed, then resampled."""
        return self.resampler.sums(None, self.labels * self.k + self.predicted, self.k**2).reshape(
            -1, self.k, self.k
        )

    @cached_property
    def class_leverages(self) -> Array:
        """The share of each class's rows that one typical group holds."""
        return self.resampler.leverages(self.labels, self.k)

    @cached_property
    def class_groups(self) -> Array:
        """How many groups each class's rows come from."""
        return groups_by_class(self.predictions)

    @cached_property
    def labelled_groups(self) -> int:
        """How many groups have a label, whatever its class."""
        return int(np.count_nonzero(np.bincount(self.predictions.units[self.labels != UNLABELLED])))

    def shared(self, compute: Callable[..., Any], *arguments: Any) -> Any:
        """Give ``compute(self, *arguments)``, worked out once for all the metrics that need it."""
        if (compute, arguments) not in self._cache:
            self._cache[compute, arguments] = compute(self, *arguments)
        return self._cache[compute, arguments]

    # Estimates

    def interval(self, series: Array, span: tuple[float, float]) -> Estimate:
        """Turn a figure within ``span``, observed in ``series[0]`` and resampled after, into an estimate."""
        return self.resampler.estimate(np.asarray(series), span)

    def estimate(self, key: Selector | str) -> Estimate:
        """Estimate a figure. One that cannot be computed is missing, with the reason."""
        return estimating.estimate(self, Selector.parse(key) if isinstance(key, str) else key)

    def estimate_by_class(self, key: Selector | str) -> list[Estimate]:
        """Estimate a figure for each class, in the order of the classes."""
        return estimating.by_class(self, Selector.parse(key) if isinstance(key, str) else key)

    def row(self, key: Selector, estimate: Estimate) -> Row:
        """Give the table's row for a figure of this dataset and stage."""
        return Row.of(self.name, self.stage, key, estimate)

    def rows(self, keys: Iterable[Selector | str]) -> Iterator[Row]:
        """Give the table's rows for overall figures."""
        for key in keys:
            key = Selector(key) if isinstance(key, str) else key
            yield self.row(key, self.estimate(key))

    def class_rows(self, keys: Iterable[Selector | str]) -> Iterator[Row]:
        """Give the table's rows for figures by class."""
        for key in keys:
            key = Selector(key) if isinstance(key, str) else key
            for class_, estimate in zip(self.classes, self.estimate_by_class(key), strict=True):
                yield self.row(key._replace(class_=class_), estimate)

    def part_for(self, key: Selector, *, by_class: bool = False) -> "Frame":
        """Give the rows that a figure rests on."""
        return estimating.part_for(self, key, by_class=by_class)

    def arguments_for(self, key: Selector) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """Read a figure's argument and options as its metric takes them."""
        return estimating.arguments_for(self, key)

    @cached_property
    def _cache(self) -> dict[Any, Any]:
        return {}

    @cached_property
    def _rows_by_group(self) -> Array:
        return self.predictions.units.argsort(kind="stable")

    @cached_property
    def _raw(self) -> "Frame":
        return dataclasses.replace(
            self,
            decisions=None,
            baselines=tuple(each.raw for each in self.baselines),
            reference=None if self.reference is None else self.reference.raw,
        )

    @cached_property
    def _narrowed(self) -> "Frame | None":
        kept = self.predictions.known if self.labelled else ~self.predictions.outside
        return None if kept.all() else dataclasses.replace(self.standing_for_all(kept), narrowed=True)

    def standing_for_all(self, kept: Array) -> "Frame":
        """Keep some labelled rows, and let the unlabelled ones say how common each kind of output is."""
        part, rows, labelled = self.where(kept), self.predictions, self.labels != UNLABELLED
        if labelled.all() or not self.labelled:
            return part
        strata = post_stratified(self.raw.confidence, rows.predicted, rows.units, labelled, rows.weights)
        if strata is None:
            return part
        own = kept[labelled]
        present, codes = np.unique(strata.codes[own], return_inverse=True)
        return dataclasses.replace(part, strata=Strata(codes, strata.weights[own], strata.spreads[present]))
