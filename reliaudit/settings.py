"""What an audit can be told. These are also the ``policy`` and ``analysis`` sections of a protocol."""

import inspect
import os
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from reliaudit import limits
from reliaudit.errors import InputError, unknown_name

Share = Annotated[float, Field(gt=0, lt=1)]
_Model = TypeVar("_Model", bound=BaseModel)


class _OwnSignature:
    """Builds a model once its signature is asked for. Unbuilt, it would show its parent's, or none."""

    def __get__(self, instance: object, model: type[BaseModel]) -> inspect.Signature:
        model.model_rebuild()
        return model.__signature__


class Settings(BaseModel):
    """A frozen group of settings that refuses unknown keys, naming the nearest known ones."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        defer_build=True,
    )

    @classmethod
    def __pydantic_init_subclass__(cls, **options: Any) -> None:
        if not cls.__pydantic_complete__:
            cls.__signature__ = _OwnSignature()  # type: ignore[assignment]

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        if isinstance(given, Mapping) and cls.model_config["extra"] == "forbid":
            for key in given.keys() - cls.model_fields.keys():
                raise unknown_name("key", key, cls.model_fields)
        return given


class Choice(Settings):
    """A component: its registered name alone, or ``{name: ..., setting: value, ...}``."""

    model_config = ConfigDict(extra="allow")

    name: str

    @model_validator(mode="before")
    @classmethod
    def _bare_name(cls, given: Any) -> Any:
        return {"name": given} if isinstance(given, str) else given

    @property
    def settings(self) -> dict[str, Any]:
        """The keyword arguments for the component's constructor."""
        return dict(self.model_extra or {})

    def __str__(self) -> str:
        settings = ", ".join(f"{key}={value}" for key, value in self.settings.items())
        return f"{self.name}({settings})" if settings else self.name


def _listed(given: Any) -> Any:
    return given if isinstance(given, list | tuple) else [given]


def _cost_table(given: Any) -> Any:
    if isinstance(given, Mapping) and not all(isinstance(row, Mapping) for row in given.values()):
        raise ValueError("each true class needs a row of costs by answer. For one cost a class, use `cost`")
    return os.fspath(given) if isinstance(given, os.PathLike) else given


Choices = Annotated[tuple[Choice, ...], BeforeValidator(_listed)]


class PolicySettings(Settings):
    """How the policy is fitted. The defaults are the paper's."""

    merge: dict[str, Annotated[tuple[str, ...], BeforeValidator(_listed)]] = {}
    """Classes to join, as in `{malignant: [BCC, MEL]}`. Their probabilities add, and labels follow."""
    aggregate: Literal["mean", "max"] | None = None
    """Make one decision for each group, from its rows' mean or highest probabilities."""
    threshold: float | dict[str, float] | None = None
    """Answer a class when its probability is at least this, as in `{MEL: 0.05}`. A bare number is for the
    last class of a binary task."""
    operate: Annotated[tuple[str, ...], BeforeValidator(_listed)] = ()
    """Choose that threshold on the source, as in `sensitivity[class=MEL]>=0.95`. With a specificity or a
    precision as well, cases are ruled out, unsure or ruled in."""
    cost: dict[str, Annotated[float, Field(gt=0)]] = {}
    """What missing a class costs, where any other mistake costs 1. Unless another rule is set, the answer is
    the one that costs least."""
    costs: Annotated[str | dict[str, dict[str, float]] | None, BeforeValidator(_cost_table)] = None
    """The same from a full table, true classes by answers: a CSV file, or a mapping of mappings."""
    rule: Choice | None = None
    """Any registered decision rule. By default the model's own decisions if given, and else `argmax`."""
    alpha: Share = 0.1
    """The share of cases whose conformal set may miss the true class."""
    calibrator: Choices = ()
    """By default `class_temperature`, or `temperature` where the median class has under 20 groups. Several
    are shown side by side, and the one with the least cross-validated NLL on the calibration partition is
    used."""
    conformal: Choices = ()
    """By default `lac` by class, or marginal where the median class has under 20 groups. Several are shown
    side by side, and the first is used."""
    signals: dict[str, Annotated[float, Field(ge=0)]] = Field(
        default={
            "confidence": 0.30,
            "entropy": 0.20,
            "mutual_information": 0.20,
            "energy": 0.15,
            "set_size": 0.15,
        },
        min_length=1,
    )
    """The uncertainty scores that make up the risk, with their weights."""
    gate: Choices = Field(default=(Choice(name="quantile"),), min_length=1)
    """What turns risk into accept, review or defer. Several are shown side by side, and the first is used."""
    triage: dict[str, str] = {}
    """The priority that an accepted case of each class is given."""

    @model_validator(mode="after")
    def _some_weight(self) -> Self:
        if not any(self.signals.values()):
            raise ValueError("signals needs at least one weight above 0")
        return self

    @model_validator(mode="after")
    def _one_rule(self) -> Self:
        for keys in (("threshold", "operate", "rule"), ("cost", "costs")):
            if len(given := [key for key in keys if getattr(self, key) not in (None, (), {})]) > 1:
                raise ValueError(f"{' and '.join(given)} set the same thing. Give only one of them")
        return self


class AnalysisSettings(Settings):
    """What is measured. None of it changes the policy."""

    resamples: int = Field(default=1000, ge=100, le=limits.RESAMPLES)
    """Bootstrap resamples behind each interval."""
    bins: int = Field(default=15, ge=1, le=1000)
    """Equal, right-closed confidence bins for ECE."""
    by: Annotated[tuple[str, ...], BeforeValidator(_listed)] | None = None
    """The attributes to audit subgroups on. By default all that the predictions have."""
    bands: dict[str, tuple[float, ...]] = {"age": (40, 60)}
    """Where to cut a numeric attribute. Any other with more than 12 values is cut at its quartiles."""
    uncertainty: Choices = tuple(Choice(name=name) for name in ("confidence", "entropy", "set_size"))
    """The scores that are tried as detectors of errors."""
    ood: Choices = tuple(Choice(name=name) for name in ("max_softmax", "entropy", "energy"))
    """The scores that are tried as detectors of out-of-distribution cases."""
    accept_sweep: tuple[Share, ...] = (0.25, 0.35, 0.45, 0.55, 0.65)
    """Other source quantiles of risk to accept up to."""
    review_sweep: tuple[Share, ...] = (0.70, 0.80, 0.90)
    """Other source quantiles of risk to review up to."""
    balanced_resamples: int = Field(default=10_000, ge=0, le=limits.RESAMPLES)
    """Draws of an equal number of cases from each class."""
    metrics: Annotated[tuple[str, ...], BeforeValidator(_listed)] = ()
    """Further metrics to give for every dataset and subgroup. Those of plugins are given without asking."""
    prevalence: dict[str, Share] = {}
    """A class's share where the model will be used. Its predictive values are also given at that share."""
    unit: str | None = None
    """What sentences call a group, such as `patient`."""
    class_names: dict[str, str] = {}
    """What sentences call each class, such as `{MEL: melanoma}`."""
    ids: bool = True
    """Whether the report's lists of cases show their ids. Leave them out of a report that is sent on."""


class MonitorSettings(Settings):
    """How `reliaudit monitor` follows the requirements through time."""

    time: str | None = None
    """The column that says when each prediction was made."""
    time_format: str | None = None
    """How it is written, as in `%d/%m/%Y`. Needed only where that is ambiguous."""
    period: Literal["hour", "day", "week", "month"] = "day"
    """The span within which cases may be alike in any way. Each span is one piece of evidence."""
    false_alarm: Share = 0.05
    """The most that the chance of any false alarm may be, within `horizon`."""
    horizon: float = Field(default=365, ge=1, le=36_500)
    """In days."""


def validated(model: type[_Model], given: Any, where: str = "") -> _Model:
    """Check settings given as a mapping, naming the key and value of each fault. None gives the defaults."""
    try:
        return model.model_validate({} if given is None else given)
    except ValidationError as failure:
        faults = []
        for fault in failure.errors()[:5]:
            key = ".".join(str(part) for part in (where, *fault["loc"]) if part != "")
            ours = fault["type"] in ("value_error", "missing")
            received = "" if ours else f"; got {fault['input']!r:.80}"
            faults.append(f"{key}{': ' if key else ''}{fault['msg'].removeprefix('Value error, ')}{received}")
        raise InputError("\n".join(faults)) from None
