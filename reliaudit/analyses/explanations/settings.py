"""A protocol's ``explanations`` section, and the components that it names."""

import pkgutil
from collections import Counter
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

from pydantic import Field

from reliaudit.errors import InputError
from reliaudit.explanations import PERTURBATIONS, STABILITY_METRICS, Explainer, Perturbation, StabilityMetric
from reliaudit.plugins import Registry
from reliaudit.plugins.registry import construct
from reliaudit.settings import Choice, Choices, Settings

# All maps are held at once: at 224 pixels a side, 1.6 MB an image and method.
_MOST_IMAGES = 1000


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


class Components(NamedTuple):
    """What the settings name, each under its name in the results."""

    explainers: dict[str, Explainer]
    perturbations: dict[str, Perturbation]
    metrics: dict[str, StabilityMetric]


def check_explanations(settings: ExplanationSettings, registry: Registry) -> None:
    """Raise `InputError` if a component is unknown or has a wrong setting."""
    components_of(settings, registry)


def components_of(settings: ExplanationSettings, registry: Registry) -> Components:
    """Build the components. One that is named twice is told apart by its settings."""

    def build(kind: str, choices: Sequence[Choice]) -> dict[str, Any]:
        uses = Counter(each.name for each in choices)
        return {
            str(each) if uses[each.name] > 1 else each.name: _built(kind, each, registry) for each in choices
        }

    return Components(
        build("explainer", settings.methods),
        build("perturbation", settings.perturbations),
        build("stability_metric", settings.metrics),
    )


def _built(kind: str, choice: Choice, registry: Registry) -> Any:
    if ":" not in choice.name:
        return registry.create(kind, choice.name, choice.settings)
    try:
        factory = pkgutil.resolve_name(choice.name)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"Cannot import the {kind} {choice.name!r}: {error}.") from None
    return construct(factory, choice.settings, f"{kind} {choice.name!r}")
