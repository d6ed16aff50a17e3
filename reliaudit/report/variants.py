"""Variants beside their baselines, seed by seed."""

from dataclasses import dataclass

from reliaudit.report.cell import Cell
from reliaudit.report.view import View
from reliaudit.table import RAW


@dataclass(frozen=True)
class Variant:
    """One variant's figures. ``baseline`` names the variant that it is compared with, if any."""

    view: View
    baseline: str

    @property
    def name(self) -> str:
        return self.view.variant

    def difference(self, dataset: str, metric: str, seed: str | None = None) -> Cell:
        """Give the raw paired difference from the baseline."""
        return self.view.get(dataset, f"{metric}_difference", stage=RAW, qualifier=self.baseline, seed=seed)

    def side(self, dataset: str, metric: str) -> int:
        """Give the difference's sign, or 0 if sampling error or the spread of seeds explains it."""
        return self.view.side("variant", dataset, metric=metric, run=self.name)


def variants_of(view: View) -> list[Variant]:
    """List every variant, the main one first."""
    found = []
    for name in view.variants:
        each = view if name == view.variant else View(view.record, name)
        baselines = [other for other in each.qualifiers("accuracy_difference") if other in view.variants]
        found.append(Variant(each, baselines[0] if baselines else ""))
    return found
