"""Asking every registered section for its answer."""

import dataclasses
import pkgutil
import warnings
from collections.abc import Callable
from typing import TypeVar

from reliaudit.plugins import Registry
from reliaudit.report.plots.canvas import Plot
from reliaudit.report.plugged import plugged_sections
from reliaudit.report.section import BUILTINS
from reliaudit.report.section.base import Section
from reliaudit.report.section.labels import layout_of
from reliaudit.report.view import View
from reliaudit.results import Record

_LAST = "run"
_Made = TypeVar("_Made")


def sections(result: Record | View, registry: Registry | None = None) -> dict[str, Section]:
    """Build the report's sections, by name, each with its figures and tables.

    With several labels, the worst few have sections of their own, such as ``binary-Edema``. For any other,
    pass ``View(result).of_label(name)``.

    Examples
    --------
    >>> import numpy as np, reliaudit as ra
    >>> labels = np.arange(400) % 2
    >>> result = ra.audit(ra.Predictions(logits=2 * np.eye(2)[labels], labels=labels))
    >>> sections(result)["accuracy"].tables["overall"].to_markdown().splitlines()[0]
    '**Discrimination**'
    """
    return built(View.of(result), registry, lambda section: section)


def built(view: View, registry: Registry | None, finish: Callable[[Section], _Made]) -> dict[str, _Made]:
    """Build and finish each section. A plugin's failure is raised. Ours is shown in the section's place."""
    plugged, made = plugged_sections(view, registry or Registry()), {}
    asked = [*layout_of(view).sections(), *((name, view) for name in plugged)]
    for name, seen in sorted(asked, key=lambda pair: pair[0] == _LAST):
        key = name if seen is view else f"{name}-{seen.task}"
        try:
            if (section := plugged.get(name) or pkgutil.resolve_name(BUILTINS[name])(seen)) is not None:
                made[key] = finish(_labelled(seen, section))
        except Exception as error:
            failure = f"The report's section {key!r} could not be made: {type(error).__name__}: {error}"
            warnings.warn(failure, stacklevel=2)
            made[key] = finish(
                Section(f"A section failed: {key}", failure, "The figures are in metrics.csv.")
            )
    return made


def marked(section: Section, synthetic: bool) -> Section:
    """Mark as synthetic a section's tables and any figure that a plugin drew: each may be passed on alone."""
    if not synthetic:
        return section
    for figure in section.figures.values():
        if not isinstance(figure, Plot):
            figure.text(0.99, 0.99, "Synthetic data", ha="right", va="top")
    tables = {
        name: dataclasses.replace(table, title=f"{table.title} (synthetic data)")
        for name, table in section.tables.items()
    }
    return dataclasses.replace(section, tables=tables)


def _labelled(view: View, section: Section) -> Section:
    """Say which task a section is about, unless its title does."""
    name = view.shown(view.task)
    title = section.title if name in section.title else f"{name}: {section.title}"
    return dataclasses.replace(marked(section, view.record.synthetic), title=title)
