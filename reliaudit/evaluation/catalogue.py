"""The metrics of a registry, by name."""

import functools
from collections.abc import Iterator, Mapping
from typing import Any

from reliaudit.errors import InputError, unknown_name
from reliaudit.evaluation.estimates.drops import drop_of
from reliaudit.evaluation.metric import Metric
from reliaudit.plugins.registry import Registry


class Catalogue(Mapping[str, Metric]):
    """Every registered metric. Each also has its ``_drop`` from the source, which is not listed."""

    def __init__(self, registry: Registry) -> None:
        self.registry = registry
        self._names = registry.names("metric")
        self._drops = {f"{name}_drop": name for name in self._names}
        self._loaded: dict[str, Metric] = {}

    def __getitem__(self, name: str) -> Metric:
        if name not in self._loaded:
            self._loaded[name] = self._load(name)
        return self._loaded[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

    def __reduce__(self) -> tuple[Any, ...]:
        return Catalogue, (self.registry,)

    def measurable(self, name: str) -> Metric:
        """Look up a metric that a frame can estimate, or refuse its name."""
        if (metric := self.get(name)) is None or not (metric.has_overall or metric.has_classes):
            raise unknown_name("metric", name, (name for name in self if self[name].judgeable))
        return metric

    def describe(self, name: str) -> Metric:
        """Give the facts of any name in the table. One that nobody registered is a plain number."""
        return self.get(name) or self._derived.get(name) or Metric(label=spelled_out(name), better=None)

    @property
    def from_plugins(self) -> list[str]:
        """The names that are not the core's own."""
        return [name for name in self if name not in built_in_catalogue()]

    @functools.cached_property
    def _derived(self) -> dict[str, Metric]:
        """The names that paired runs, and tests across seeds, give to their figures."""
        derived = {}
        for name, metric in self.items():
            for suffix in ("difference", "gap"):
                derived[f"{name}_{suffix}"] = Metric(
                    label=f"{metric.label}, {suffix}",
                    unit=metric.difference_unit,
                    better=metric.better,
                )
            derived[f"{name}_p"] = Metric(label=f"{metric.label}, p-value", unit="p", better=None)
        return derived

    def _load(self, name: str) -> Metric:
        if name in self._names:
            offered = self.registry.entry("metric", name).load()
            if not isinstance(metric := offered() if callable(offered) else offered, Metric):
                raise InputError(f"The metric {name!r} must be a reliaudit.Metric; got {metric!r:.60}.")
            return metric
        if drop := drop_of(self._drops[name], self[self._drops[name]]):
            return drop
        raise KeyError(name)


@functools.cache
def built_in_catalogue() -> Catalogue:
    """Give the core's own metrics."""
    return Catalogue(Registry(installed=False))


def spelled_out(name: str) -> str:
    return name.replace("_", " ").capitalize()
