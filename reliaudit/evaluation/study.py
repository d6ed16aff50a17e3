"""Everything that the analyses of one audit or validation share."""

from collections.abc import Mapping
from dataclasses import dataclass

from reliaudit.data.predictions import Predictions
from reliaudit.evaluation.catalogue import Catalogue
from reliaudit.evaluation.frame import Frame
from reliaudit.evaluation.slices import Slicer
from reliaudit.outcomes import Outcome
from reliaudit.plugins.registry import Registry
from reliaudit.policy import Policy
from reliaudit.selector import Selector
from reliaudit.settings import AnalysisSettings, PolicySettings


@dataclass(frozen=True, kw_only=True, eq=False)
class Study:
    """The datasets to be judged, under a policy or as the model gives them.

    Attributes
    ----------
    policy : Policy or None
    source : Frame or None
        The source's test rows or, in a validation, the reference if there is one.
    fitting : mapping of partition name to Predictions
        The labelled source rows that the policy was fitted on. A validation has none.
    further : tuple of Selector
        The figures that ``settings.metrics`` names.
    label : str
        Where a case may have several labels, the one that this yes-or-no task is about. Otherwise empty.
    main_metric : {"accuracy", "auroc"}
        What it is judged by where the user names nothing. Where "yes" may be rare, accuracy says little.
    in_full : bool
        Whether it gets its curves and further figures, beside the main ones. Of many labels, the worst do.
    notes : tuple
        The caveats met on the way: outcomes, and the sentences that came with the data or the policy.
    """

    policy: Policy | None
    source: Frame | None
    targets: tuple[Frame, ...]
    fitting: Mapping[str, Predictions]
    policy_settings: PolicySettings
    settings: AnalysisSettings
    seed: int
    further: tuple[Selector, ...] = ()
    label: str = ""
    main_metric: str = "accuracy"
    in_full: bool = True
    notes: tuple[str | Outcome, ...] = ()

    @property
    def datasets(self) -> tuple[Frame, ...]:
        return self.targets if self.source is None else (self.source, *self.targets)

    @property
    def classes(self) -> tuple[str, ...]:
        return self.datasets[0].classes

    @property
    def slicer(self) -> Slicer:
        return self.datasets[0].slicer

    @property
    def catalogue(self) -> Catalogue:
        return self.datasets[0].catalogue

    @property
    def registry(self) -> Registry:
        return self.catalogue.registry
