"""What a protocol may say. The protocol reference in the manual is generated from these classes."""

from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Self, TypeVar

from pydantic import BeforeValidator, Field, model_validator

from reliaudit import limits
from reliaudit.analyses.explanations import ExplanationSettings
from reliaudit.errors import InputError, listing, unknown_name
from reliaudit.evaluation.catalogue import Catalogue
from reliaudit.plugins import Registry
from reliaudit.protocol.document import changed
from reliaudit.requirements import Requirement
from reliaudit.settings import (
    AnalysisSettings,
    Choice,
    CommonSettings,
    Distinct,
    MonitorSettings,
    PolicySettings,
    ReadOptions,
    RepairSettings,
    Seed,
    Settings,
    validated,
)
from reliaudit.workflows.labels import problem_of
from reliaudit.workflows.tasks import Problem

_Options = TypeVar("_Options", bound=ReadOptions)

SOURCE = "source"
DATASET_FORMS = (
    "Write {name: predictions, path: FILE} for scores, {name: table, path: FILE} for features, "
    "or my_module:function for your own code."
)


def _not_boolean(given: Any) -> Any:
    if isinstance(given, bool):
        raise ValueError(
            "YAML reads yes, no, on, off, true and false as truth values: put the name in quotes"
        )
    return given


def _not_null(given: Any) -> Any:
    if given is None:
        raise ValueError("null removes a variant, but there is none of this name. For no changes, write {}")
    return given


def _switch(given: Any) -> Any:
    """Read true as a section with its defaults, and false as none."""
    return ({} if given else None) if isinstance(given, bool) else given


def _by_name(given: Any) -> Any:
    if not isinstance(given, Mapping):
        raise ValueError(f"Each dataset needs a name, as in {{phone: my_module:cases}}; got {given!r:.60}")
    return given


def _dataset(given: Any) -> Any:
    if isinstance(given, Mapping) and "name" not in given:
        raise ValueError(f"`name` must say what reads it. {DATASET_FORMS}")
    return given


def _one_classifier(given: Any) -> Any:
    if isinstance(given, list):
        raise ValueError(
            "Only one classifier can be named here. To compare several, list them as "
            "`variants: {a: {classifier: ...}, ...}`"
        )
    return given


def _named_after_itself(given: Any) -> Any:
    """Let a lone dataset stand without a name of its own."""
    if isinstance(given, str) or (isinstance(given, Mapping) and given.keys() & {"name", "path"}):
        return {SOURCE: given}
    return given


Name = Annotated[str, Field(min_length=1), BeforeValidator(_not_boolean)]
# A variant's name becomes a folder's.
VariantName = Annotated[str, Field(pattern=r"^\w[\w.+-]*$", max_length=64)]
Datasets = Annotated[dict[Name, Annotated[Choice, BeforeValidator(_dataset)]], BeforeValidator(_by_name)]


def check_keys(given: Iterable[Any], *also_known: str) -> None:
    """Refuse an unknown key at a protocol's top level, saying where it belongs if it is a section's."""
    known = [*Protocol.model_fields, *also_known]
    for key in given:
        if key in known:
            continue
        for section, settings in (
            ("policy", PolicySettings),
            ("analysis", AnalysisSettings),
            ("columns", ReadOptions),
        ):
            if key in settings.model_fields:
                raise InputError(
                    f"The key {key!r} belongs under `{section}:`. With --set, write {section}.{key}."
                )
        raise unknown_name("key", key, known)


class Partitions(Settings):
    """The share of the source's groups that goes to each partition. The shares must add up to 1.

    A group is a set of rows that belong together, such as those of one patient. If you name no column of
    groups, each row is a group.

    A key that you leave out keeps its default share. But if the shares that you give add up to 1 already,
    `train` and `validation` default to 0.
    """

    train: float = Field(default=0.6, ge=0)
    """The classifier is trained on this share."""
    validation: float = Field(default=0.1, ge=0)
    """The classifier gets this share to watch its own training, for example to stop early."""
    calibration: float = Field(default=0.05, gt=0)
    """The calibrator, which corrects the model's probabilities, is fitted on this share."""
    conformal: float = Field(default=0.05, gt=0)
    """The thresholds that decide which classes are on a case's shortlist (its conformal set) are fitted on
    this share."""
    threshold: float = Field(default=0.1, gt=0)
    """The gate, which decides whether a person must see a case, is fitted on this share."""
    test: float = Field(default=0.1, gt=0)
    """The source's figures are measured on this share."""

    @model_validator(mode="before")
    @classmethod
    def _nothing_left_over(cls, given: Any) -> Any:
        numeric = isinstance(given, Mapping) and all(
            isinstance(share, int | float) for share in given.values()
        )
        whole = (
            numeric
            and all(0 <= share <= 1 for share in given.values())
            and abs(sum(given.values()) - 1) < 1e-6
        )
        return {"train": 0, "validation": 0, **given} if whole else given

    @model_validator(mode="after")
    def _whole(self) -> Self:
        shares = self.model_dump()
        if abs(sum(shares.values()) - 1) > 1e-6:
            given = listing(
                f"{name} {share:g}{'' if name in self.model_fields_set else ' by default'}"
                for name, share in shares.items()
            )
            raise ValueError(f"The shares must sum to 1, not {sum(shares.values()):g} ({given})")
        return self


class Variant(Settings):
    """One version of the classifier, under a name that you choose. All variants use the same partitions."""

    classifier: dict[str, Any] | str = Field(default={})
    """The settings in which this variant differs from the top-level key `classifier`. You can also name
    another classifier altogether."""
    seeds: Distinct[Seed] | None = None
    """The seeds to run this variant on, out of the protocol's seeds. By default it runs on all of them. If
    none of those that you list is among the protocol's, the variant is skipped."""
    baseline: str | None = None
    """The variant that this one is compared with, on the same cases. By default it is the first."""
    explain: bool | Distinct[Annotated[int, Field(ge=0, strict=True)]] = True
    """Whether the [audit of explanations](#explanations) covers this variant, if the protocol asks for that
    audit. Give a list of seeds to run it for those seeds only."""

    def explains(self, seed: int) -> bool:
        return self.explain if isinstance(self.explain, bool) else seed in self.explain


class Validation(Settings):
    """Judge the model as it is, or a saved policy, on every row of the targets. Nothing is fitted."""

    policy: str | None = None
    """The path of a saved `policy.json` to judge. Without one, the model is judged as it is, with any
    threshold or other rule that the section `policy` states."""


class Protocol(CommonSettings):
    """The keys at the top of a protocol. A relative path starts at the protocol's own folder."""

    name: Name = "audit"
    """The title of the report. A protocol that is read from a file takes the name of its folder by
    default."""
    data: str = "."
    """The folder that datasets are read from. The environment variable `RELIAUDIT_DATA` overrides it."""
    cache: str = ".reliaudit-cache"
    """The folder that finished jobs and checkpoints are kept in. A job is the work for one variant of the
    classifier and one seed. A checkpoint is a saved state of a model's training."""
    classes: Annotated[Distinct[Name], Field(min_length=2, max_length=limits.CLASSES)] | None = None
    """The names of the classes. By default they are the labels that occur in the source, in sorted order. A
    case with any other label belongs to none of the classes, and is called out of distribution."""
    multilabel: bool = False
    """Whether a case can have several labels, each a yes-or-no question of its own. Give a case's true labels
    either in one cell, as in `A|B`, or in a column of 0 and 1 for each label."""
    source: Annotated[Datasets, BeforeValidator(_named_after_itself)] = Field(default={})
    """The labelled data that the classifier is trained on and the [policy](glossary.md#policy) is fitted on.
    Give one dataset, or a mapping from names that you choose to datasets. Several datasets are joined into
    one, which the results call `source`. A [validation](#validation) needs no source. If you give it one, it
    measures how much worse the model does on each target than on the source."""
    targets: Datasets = Field(default={})
    """The datasets from the new devices, sites or populations, each under a name that you choose. They are
    used only for testing, unless you ask for a [repair](#repair), which fits its fixes on them."""
    columns: ReadOptions | None = None
    """How every file of predictions is read. [Its keys](#columns) are listed below. They are also passed to
    every dataset `table`. Where a dataset sets one of these keys itself, its own value is used."""
    partitions: Partitions | None = None
    """How the source is split into [partitions](#partitions), which are parts that each serve one purpose.
    The rows of one [group](glossary.md#group), such as a patient, all go to the same partition. If there is
    no classifier to train, the default is four equal parts: `calibration`, `conformal`, `threshold` and
    `test`. A dataset that already assigns its rows to partitions keeps that split."""
    stratify: Distinct[Name] = ()
    """The attributes (columns that describe the cases, such as sex) that should have about the same mix of
    values in every partition. The mix can be matched only as far as there are enough groups to share out.
    Sites and classes are always spread in this way."""
    namesakes: bool = False
    """Set this to `true` if groups in a target only happen to have the same names as groups in the source, as
    when each site numbers its patients from 1. Otherwise a target that shares a group name with the training
    rows is refused, because the model would be tested on a patient that it was trained on."""
    duplicates: bool = True
    """Whether to look for copies of the same picture. The search needs the plugin reliaudit-torch. Copies
    within a dataset are put into one group, so that they cannot land in different partitions. A target's case
    is left out if it is a copy of a source case that the model or the policy is fitted on."""
    classifier: Annotated[Choice | None, BeforeValidator(_one_classifier)] = None
    """The model to run. Give the name of an installed classifier, or name your own code as `my_module:build`,
    which means the function `build` in `my_module.py`. Leave this key out if the datasets are predictions
    already."""
    variants: dict[VariantName, Annotated[Variant, BeforeValidator(_not_null)]] = Field(
        default={"main": Variant()}, min_length=1
    )
    """Versions of the classifier to compare, each under a name that you choose. [Their keys](#variantsname)
    are listed below. The first is the main one, and the requirements are judged on it alone."""
    probes: bool = True
    """Whether to run the classifier's probes, if its code has a method `probe`. A probe scores the same cases
    again with one thing changed, for example with the patient's sex hidden from the model. The report shows
    how far the figures move."""
    policy: PolicySettings = PolicySettings()
    """How the policy is fitted. The policy is everything that turns the model's scores into a decision. [Its
    keys](#policy) are listed below."""
    analysis: AnalysisSettings = AnalysisSettings()
    """What is measured. [Its keys](#analysis) are listed below."""
    analyses: dict[str, Any] = Field(default={})
    """The settings of the analyses that plugins add, each under the name of its analysis. You can also write
    that name as a top-level key. So `stress: {}` means the same as `analyses: {stress: {}}`, and runs the
    analysis `stress` with its defaults."""
    explanations: Annotated[ExplanationSettings | None, BeforeValidator(_switch)] = None
    """Whether to audit the explanations of an image classifier, which are maps of the parts of an image that
    an answer rested on. Give `true` for the defaults, or [its keys](#explanations)."""
    repair: Annotated[RepairSettings | None, BeforeValidator(_switch)] = None
    """Whether to look for a repair on each target. A repair changes the policy to suit the target, without
    training the model again. Give `true` for the defaults, or [its keys](#repair). If you also set
    `validation`, the repair starts from the saved policy that you name there, or else from the model as it
    is."""
    validation: Annotated[Validation | None, BeforeValidator(_switch)] = None
    """Whether to run a validation, as `reliaudit validate` does. A validation judges the model on the targets
    without fitting a policy first. Give `true` to judge the model as it is, or [name a saved
    policy](#validation)."""
    monitor: MonitorSettings | None = None
    """The [settings](#monitor) of `reliaudit monitor`. That command reads them when you give it this file
    with `--protocol`."""
    closing_note: str = ""
    """A text that the command prints as its very last line."""

    @model_validator(mode="before")
    @classmethod
    def _empty_means_default(cls, given: Any) -> Any:
        """A section whose lines are all commented out is null in YAML."""
        if not isinstance(given, Mapping):
            return given
        check_keys(given)
        stated = {key: value for key, value in given.items() if value is not None}
        if isinstance(columns := stated.get("columns"), Mapping) and columns.get("multilabel") in (0, 1):
            # It has one home, at the top, since it holds for datasets that are no files too.
            stated["columns"] = dict(columns)
            stated["multilabel"] = stated["columns"].pop("multilabel") or stated.get("multilabel", False)
        return stated

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        limits.enforce("Variants times seeds", len(self.variants) * len(self.seeds), limits.JOBS)
        if SOURCE in self.targets:
            raise ValueError(f"A target cannot be called {SOURCE!r}. Choose another name")
        for name, variant in self.variants.items():
            if variant.baseline is not None and variant.baseline not in self.variants:
                fault = unknown_name("variant", variant.baseline, self.variants)
                raise ValueError(f"variants.{name}.baseline: {fault}")
        if not self.has_classifier and (len(self.variants) > 1 or self.explanations is not None):
            raise ValueError("`variants` and `explanations` need a classifier. Add `classifier:`")
        if not self.seeds_of(main := self.main_variant):
            raise ValueError(
                f"variants.{main}.seeds: The main variant needs one of the protocol's "
                f"seeds, {listing(self.seeds)}"
            )
        return self

    @property
    def main_variant(self) -> str:
        """The first variant, which gives the verdict."""
        return next(iter(self.variants))

    @property
    def has_classifier(self) -> bool:
        """Whether there is a model to run, and not just predictions to read."""
        return all(self.classifier_of(variant) is not None for variant in self.variants)

    @property
    def states_split(self) -> bool:
        """Whether it says how the source is to be split."""
        return self.partitions is not None or bool(self.stratify)

    @property
    def problem(self) -> Problem:
        """The kind of problem that it states."""
        return problem_of(self.reading(ReadOptions()))

    def classifier_of(self, variant: str) -> Choice | None:
        """Give the protocol's classifier with a variant's changes."""
        base = {} if self.classifier is None else self.classifier.model_dump()
        classifier = changed(base, self.variants[variant].classifier)
        return validated(Choice, classifier, f"variants.{variant}.classifier") if classifier else None

    def requirements(self, registry: Registry) -> list[Requirement]:
        """Read ``require``."""
        return self.problem.requirements(self.require, Catalogue(registry))

    def reading(self, options: _Options) -> _Options:
        """Give a file's options for reading, with several labels a case if the protocol states these."""
        return options.model_copy(update={"multilabel": options.multilabel or self.multilabel})

    def seeds_of(self, variant: str) -> tuple[int, ...]:
        """Give those of the protocol's seeds that a variant runs on."""
        wanted = self.variants[variant].seeds
        return tuple(seed for seed in self.seeds if wanted is None or seed in wanted)
