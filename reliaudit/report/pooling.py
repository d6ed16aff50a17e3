"""The figures over several sites, in words and tables."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from reliaudit.formatting import in_sentence, joined, sentences
from reliaudit.report.cell import Cell, Range
from reliaudit.report.tables import Table, Term
from reliaudit.report.view import View
from reliaudit.selector import Selector

_MOST_NAMED = 3
_CLINICAL_NAMES = {"precision": "PPV"}


class Measure(NamedTuple):
    """A metric that was pooled, for a class or overall."""

    metric: str
    class_: str


class Pooled:
    """The sites of one dataset, or of all targets together.

    Attributes
    ----------
    places : dict
        Each site's dataset and slice, by its name.
    measures : list of Measure
        Those that at least one site has. One that a requirement does not pass comes first.
    """

    def __init__(self, view: View, name: str) -> None:
        self.view, self.name = view, name
        datasets = [name] if name in view.datasets else view.record.targets
        self.places = {
            slice_.removeprefix("domain=") or dataset: (dataset, slice_)
            for dataset, slice_, _ in view.first_run("site_rows")
            if dataset in datasets
        }
        pooled = (key for key in map(Selector.parse, view.metrics) if key.options == (("sites", "pooled"),))
        measures = (
            Measure(key.metric, class_)
            for key in pooled
            for dataset, _, class_ in view.first_run(key.name)
            if dataset == name
        )
        self.measures = [m for m in measures if any(not cell.missing for cell in self.at_sites(m).values())]
        required = {(check.metric, check.class_) for check in view.record.checks if check.status != "pass"}
        self.measures.sort(key=lambda measure: measure not in required)

    def at_sites(self, measure: Measure, stage: str | None = None) -> dict[str, Cell]:
        return {
            site: self.view.get(dataset, measure.metric, slice=slice_, class_=measure.class_, stage=stage)
            for site, (dataset, slice_) in self.places.items()
        }

    def lowest_first(self, measure: Measure) -> dict[str, Cell]:
        """Give each site's figure in rising order. Sites that have none come last."""
        cells = self.at_sites(measure).items()
        return dict(sorted(cells, key=lambda pair: math.inf if pair[1].missing else pair[1].value))

    def across(self, measure: Measure, choice: str, stage: str | None = None) -> Cell:
        where = {"class_": measure.class_, "qualifier": f"sites={choice}"}
        return self.view.get(self.name, measure.metric, stage=stage, **where)

    def label(self, measure: Measure) -> str:
        label = _CLINICAL_NAMES.get(measure.metric, self.view.label(measure.metric))
        if measure.class_ in ("", self.view.positive):
            return label
        return f"{label} for {self.view.spoken(measure.class_)}"

    @property
    def where(self) -> str:
        count = self.view.get(self.name, "sites").text
        return f"{count} sites" + f" in the dataset {self.name}" * (self.name in self.view.datasets)

    def sentence(self) -> str:
        """Say what the first figure pools to, and what to expect of it at a new site."""
        if not self.measures:
            return f"There are {self.where}: {self.view.get(self.name, 'sites').note or 'none has a figure'}."
        measure = self.measures[0]
        label, pooled, new = self.label(measure), *(self.across(measure, c) for c in ("pooled", "new"))
        if pooled.missing:
            return f"Over the {self.where}, the pooled {in_sentence(label)} {pooled.note}."
        if new.missing and len(each := self.at_sites(measure)) == 2:  # pooling two says next to nothing
            figures = " and ".join(f"{cell} at {site}" for site, cell in each.items())
            return f"{label} at the {self.where} is {figures}. The range for a new site {new.note}."
        expected = Range(*new)
        return sentences(
            f"At a typical one of the {self.where}, the {in_sentence(label)} is {pooled}.",
            f"The range for a new site {new.note}." if new.missing else f"At a new site, expect {expected}.",
            f"This {new.note}." * bool(new.note and not new.missing),
            self._worst_sites(measure),
            self._sensitivity(measure),
        )

    def _sensitivity(self, first: Measure) -> str:
        """Add what a new site may miss, which a steady AUROC does not tell."""
        measure = Measure("sensitivity", self.view.positive)
        if measure == first or (new := self.across(measure, "new")).missing:
            return ""
        return f"At a new site, the sensitivity could be anywhere from {Range(*new)}."

    def _size(self, site: str) -> str:
        dataset, slice_ = self.places[site]
        cases = self.view.get(dataset, "site_rows", slice=slice_)
        return "" if cases.missing else f" ({cases.text} cases)"

    def _worst_sites(self, measure: Measure) -> str:
        """Name the sites at the bad end or, for a figure that can be too low or too high, at both."""
        cells = {site: cell for site, cell in self.lowest_first(measure).items() if not cell.missing}
        named = [f"{cell} at {site}{self._size(site)}" for site, cell in cells.items()]
        count, better = min(len(named) // 2, _MOST_NAMED), self.view.describe(measure.metric).better
        if not count:
            return ""
        if better is None:
            return f"It runs from {named[0]} to {named[-1]}."
        worst = named[:count] if better == "higher" else named[::-1][:count]
        return f"The worst {'is' if count == 1 else 'are'} {joined(worst)}."

    def summary(self, measures: Sequence[Measure], stage: str | None = None, *, short: bool = False) -> Table:
        """Give each figure pooled and at a new site, and how much the sites differ in it."""
        spreads = ("i_squared",) if short else ("i_squared", "tau_squared")
        rows = []
        for measure in measures:
            pooled, new = (self.across(measure, choice, stage) for choice in ("pooled", "new"))
            about: dict[str, Any] = {"class_": measure.class_, "qualifier": measure.metric, "stage": stage}
            spread = (self.view.get(self.name, name, **about).bare for name in spreads)
            at_new = Range(*new.bare)
            rows.append((self.label(measure), pooled.bare, at_new, *spread))
        return Table(
            f"Over the {self.where}" + f", {stage}" * bool(stage),
            [
                "Measure",
                Term.of("Pooled", "a typical site"),
                Term.of("At a new site", "about 95 in 100 sites"),
                *map(self.view.label, spreads),
            ],
            rows,
            "I² is the share of the differences between sites that is real, and not chance. It does not say "
            "how large they are.",
        )


def pools_of(view: View) -> list[Pooled]:
    """List what was pooled: the targets first, and then the source."""
    names = [name for name, _, _ in view.first_run("sites")]
    return [Pooled(view, name) for name in sorted(names, key=lambda name: name == view.source)]
