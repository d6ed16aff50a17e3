"""The explanation audit: the stability of attribution maps as table rows, and a gallery."""

import pkgutil
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from math import nan
from typing import Any, Literal

import numpy as np
import pandas as pd
from pydantic import Field
from scipy import special

from reliaudit.arrays import Array
from reliaudit.cases import Cases, Progress, silent
from reliaudit.errors import InputError
from reliaudit.explanations import (
    PERTURBATIONS,
    STABILITY_METRICS,
    Explainable,
    GalleryCase,
    Stability,
    StabilityMetric,
    measure_stability,
)
from reliaudit.explanations.gallery import encoded, encoded_map
from reliaudit.explanations.intervals import mean_interval
from reliaudit.explanations.stability import mean_where_defined
from reliaudit.plugins import Registry
from reliaudit.plugins.registry import construct
from reliaudit.predictions import Predictions
from reliaudit.settings import Choice, Choices, Settings
from reliaudit.table import RAW, Row

_MOST_IMAGES = 2000
_FEW_GROUPS = 10
_WIDE_GAP = 0.05
_CONSTANT = "a map was constant"
_ROUGH = "the maps do not add up to the score; more steps bring them closer"


def _choices(*names: str) -> Any:
    return Field(default=tuple(Choice(name=name) for name in names), min_length=1)


class ExplanationSettings(Settings):
    """What the explanation audit measures. The defaults are the paper's, with two baselines added."""

    methods: Choices = _choices("grad_cam_pp", "integrated_gradients")
    """The attribution methods. These two come with reliaudit-torch."""
    perturbations: Choices = _choices(*PERTURBATIONS)
    """The changes to an image under which its map should hold still."""
    metrics: Choices = _choices(*STABILITY_METRICS)
    """The measures of how alike two maps are."""
    images: int = Field(default=16, ge=1, le=_MOST_IMAGES)
    """Images drawn at random from each dataset, from as many groups as can be."""
    randomised: Literal["compare", "audit", "none"] = "compare"
    """`compare` sets each map against that of a copy with random weights. `audit` also measures that copy's
    own stability, which nearly doubles the work."""


def check_explanations(settings: ExplanationSettings, registry: Registry) -> None:
    """Raise `InputError` if a component is unknown or has a wrong setting."""
    _components(settings, registry)


def audit_explanations(
    classifier: Any,
    cases: Cases,
    predictions: Predictions,
    dataset_name: str,
    settings: ExplanationSettings,
    registry: Registry,
    seed: int,
    progress: Progress = silent,
) -> tuple[list[Row], list[GalleryCase]]:
    """Explain a sample of one dataset's predictions. ``cases`` and ``predictions`` are the same rows."""
    explainers, perturbations, metrics = _components(settings, registry)
    if len(cases) != len(predictions):
        raise InputError(f"There are {len(cases):,} cases but {len(predictions):,} predictions.")
    order = _drawn(predictions, seed)
    if not len(order):
        note = "every case lies outside the classes"
        return [Row(dataset_name, RAW, name, n=0, note=note) for name in metrics], []
    shown = _first_right_and_wrong(predictions, order)
    sampled = order[: settings.images]
    # A case that only the gallery needs comes last. It was not drawn at random, so it enters no figure.
    rows = np.array(list(dict.fromkeys([*sampled, *shown])))
    subject, chosen = _explainable(classifier, cases.subset(rows)), predictions.subset(rows)

    def step(task: str, done: int, total: int) -> None:
        progress(f"Explaining {dataset_name} ({task})", done, total)

    measure = partial(measure_stability, subject, targets=chosen.predicted, progress=step)
    table = _Table(dataset_name, chosen.subset(slice(len(sampled))), _disagreement(subject, chosen))
    trained = {name: measure(method, perturbations=perturbations) for name, method in explainers.items()}
    untrained = {}
    if settings.randomised != "none":
        model = subject.model.randomised(seed)
        changes = perturbations if settings.randomised == "audit" else {}
        untrained = {
            name: measure(each, perturbations=changes, model=model) for name, each in explainers.items()
        }
    figures = [
        row for each in metrics.items() for row in _metric_rows(table, *each, trained, untrained, chosen)
    ]
    figures += [*_mask_rows(table, trained), *_quality_rows(table, trained)]
    places = [rows.tolist().index(row) for row in shown]
    return figures, _gallery(dataset_name, subject, chosen, trained, places, rows)


@dataclass(frozen=True)
class _Table:
    """Turns a value for each explained image, NaN where undefined, into rows about the sampled ones."""

    dataset: str
    sample: Predictions
    caveat: str

    def mean(
        self, metric: str, values: Array, *, among: str = "", why: str = _CONSTANT, share: bool = True
    ) -> Row:
        right = self.sample.labels == self.sample.predicted
        wanted = {"": np.ones_like(right), "right": right, "wrong": self.sample.known & ~right}[among]
        values, groups = values[: len(right)][wanted], self.sample.units[wanted]
        if not len(values):
            return self.row(metric, n=0, note=f"no sampled image is known to be predicted {among}")
        defined = ~np.isnan(values)
        if not defined.any():
            return self.row(metric, n=0, note=f"undefined for every image: {why}")
        notes = [] if defined.all() else [f"{np.sum(~defined)} of {len(values)} images left out: {why}"]
        if (count := len(set(groups[defined]))) < _FEW_GROUPS:
            notes.append("one group, so no interval" if count == 1 else f"only {count} groups")
        low, high = mean_interval(values[defined], groups[defined], share=share)
        return self.row(metric, float(values[defined].mean()), low, high, int(defined.sum()), _joined(*notes))

    def spread(self, metric: str, values: Array) -> Row:
        values = values[: len(self.sample)]
        values = values[~np.isnan(values)]
        if len(values) < 2:
            return self.row(metric, n=len(values), note="needs two images")
        return self.row(metric, float(values.std(ddof=1)), n=len(values))

    def row(
        self, metric: str, value: float = nan, low: float = nan, high: float = nan, n: int = 0, note: str = ""
    ) -> Row:
        return Row(self.dataset, RAW, metric, value, low, high, n, _joined(note, self.caveat))


def _components(settings: ExplanationSettings, registry: Registry) -> list[dict[str, Any]]:
    def build(kind: str, choices: Sequence[Choice]) -> dict[str, Any]:
        uses = Counter(each.name for each in choices)
        return {
            str(each) if uses[each.name] > 1 else each.name: _built(kind, each, registry) for each in choices
        }

    return [
        build("explainer", settings.methods),
        build("perturbation", settings.perturbations),
        build("stability_metric", settings.metrics),
    ]


def _built(kind: str, choice: Choice, registry: Registry) -> Any:
    if ":" not in choice.name:
        return registry.create(kind, choice.name, choice.settings)
    try:
        factory = pkgutil.resolve_name(choice.name)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"Cannot import the {kind} {choice.name!r}: {error}.") from None
    return construct(factory, choice.settings, f"{kind} {choice.name!r}")


def _drawn(predictions: Predictions, seed: int) -> Array:
    """Shuffle the in-distribution rows so that no group comes twice before every group has come once."""
    rows = np.flatnonzero(~predictions.outside)
    if predictions.ids is not None:
        rows = rows[np.argsort(predictions.ids[rows])]  # the draw must not depend on the order of the rows
    rows = np.random.default_rng(seed).permutation(rows)
    groups = pd.Series(predictions.units[rows])
    order: Array = rows[np.argsort(groups.groupby(groups).cumcount().to_numpy(), kind="stable")]
    return order


def _first_right_and_wrong(predictions: Predictions, order: Array) -> list[int]:
    right = (predictions.labels == predictions.predicted)[order]
    wrong = predictions.known[order] & ~right
    return [*order[right][:1], *order[wrong][:1]] or [order[0]]


def _explainable(classifier: Any, cases: Cases) -> Explainable:
    name = type(classifier).__name__
    if not hasattr(classifier, "explainable"):
        raise InputError(
            f"{name} has no method explainable(cases), so leave explanations out of the protocol."
        )
    subject = classifier.explainable(cases)
    if not isinstance(subject, Explainable) or len(subject) != len(cases):
        raise InputError(
            f"{name}.explainable must return an Explainable with an image for each case it is given."
        )
    return subject


def _disagreement(subject: Explainable, chosen: Predictions) -> str:
    """Notice when the explained model is not quite the audited one, as with other preprocessing."""
    again = subject.model.logits(subject.images, np.arange(len(subject))).argmax(axis=1)
    differing = np.sum(again != chosen.predicted)
    return (
        f"the explained model predicts another class for {differing} of {len(again)} images"
        if differing
        else ""
    )


def _combined_and_each(values: Mapping[str, Array]) -> dict[str, Array]:
    """Put the mean over the methods first, under "". It is NaN wherever one method's value is."""
    return {"": np.mean(list(values.values()), axis=0), **values}


def _joined(*notes: str) -> str:
    return "; ".join(filter(None, notes))


def _named(metric: str, *qualifiers: str) -> str:
    inside = ",".join(filter(None, qualifiers))
    return f"{metric}[{inside}]" if inside else metric


def _metric_rows(
    table: _Table,
    name: str,
    metric: StabilityMetric,
    trained: Mapping[str, Stability],
    untrained: Mapping[str, Stability],
    chosen: Predictions,
) -> Iterator[Row]:
    changed = {method: maps.by_perturbation(metric) for method, maps in trained.items()}
    scores = {method: mean_where_defined(list(each.values())) for method, each in changed.items()}
    for method, values in _combined_and_each(scores).items():
        yield table.mean(_named(name, method), values)
        yield table.spread(_named(f"{name}_sd", method), values)
        for among in ("right", "wrong"):
            yield table.mean(_named(f"{name}_{among}", method), values, among=among)
    unrelated = {method: maps.unrelated(metric, chosen.units) for method, maps in trained.items()}
    for method, values in _combined_and_each(unrelated).items():
        yield table.mean(
            _named(f"{name}_unrelated", method), values, why=f"{_CONSTANT}, or there is one group"
        )
    baselines = {
        "randomised": {
            method: trained[method].against(maps.clean, metric) for method, maps in untrained.items()
        },
        "of_randomised": {
            method: maps.scores(metric) for method, maps in untrained.items() if maps.perturbed
        },
    }
    for baseline, by_method in baselines.items():
        for method, values in _combined_and_each(by_method).items() if by_method else ():
            yield table.mean(_named(f"{name}_{baseline}", method), values)
    for change in next(iter(changed.values())):
        for method, values in _combined_and_each(
            {key: each[change] for key, each in changed.items()}
        ).items():
            yield table.mean(_named(name, method, f"perturbation={change}"), values)


def _mask_rows(table: _Table, trained: Mapping[str, Stability]) -> Iterator[Row]:
    masks = next(iter(trained.values())).masks
    if all(mask is None for mask in masks):
        yield table.row("mask_relevance", note="these images have no masks")
        return
    for method, values in _combined_and_each(
        {key: maps.relevance() for key, maps in trained.items()}
    ).items():
        for among in ("", "right", "wrong"):
            metric = _named(f"mask_relevance_{among}".rstrip("_"), method)
            yield table.mean(metric, values, among=among, why=f"no mask, or {_CONSTANT}")
    yield table.mean(
        "mask_area", np.array([nan if each is None else each.mean() for each in masks]), why="no mask"
    )


def _quality_rows(table: _Table, trained: Mapping[str, Stability]) -> Iterator[Row]:
    images = len(table.sample)
    for method, maps in trained.items():
        constant = float(maps.constant()[:images].sum())
        yield table.row(_named("constant_maps", method), constant, n=images * (1 + len(maps.perturbed)))
        for name, values in maps.diagnostics.items():
            row = table.mean(_named(name, method), values, why="the explainer gave no value", share=False)
            rough = name == "completeness_gap" and row.value > _WIDE_GAP
            yield replace(row, note=_joined(row.note, _ROUGH)) if rough else row


def _gallery(
    dataset: str,
    subject: Explainable,
    chosen: Predictions,
    trained: Mapping[str, Stability],
    places: Sequence[int],
    rows: Array,
) -> list[GalleryCase]:
    ess = np.mean([maps.scores() for maps in trained.values()], axis=0)
    probs, gallery = chosen.probabilities, []
    for place in places:
        picture, mask = subject.picture(place), subject.mask(place)
        case = GalleryCase(
            dataset=dataset,
            id=f"row {rows[place]}" if chosen.ids is None else str(chosen.ids[place]),
            label=chosen.classes[chosen.labels[place]] if chosen.known[place] else None,
            predicted=chosen.classes[chosen.predicted[place]],
            confidence=float(probs[place].max()),
            entropy=float(special.entr(probs[place]).sum()),
            ess=None if np.isnan(ess[place]) else float(ess[place]),
            image=encoded(picture),
            maps={
                method: encoded_map(maps.clean[place], picture.shape[:2]) for method, maps in trained.items()
            },
            mask=None if mask is None else encoded_map(mask, mask.shape),
        )
        gallery.append(case)
    return gallery
