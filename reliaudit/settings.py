"""Every option, each as one typed field.

A field is a key of the protocol and a keyword in Python, and a `Flag` in its type makes it a flag as well.
The text under it is its ``--help`` and its entry in the reference. Since ``--help`` reads this module, it
imports nothing slow.
"""

import csv
import os
import zoneinfo
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)

from reliaudit import limits
from reliaudit.errors import InputError, listing, unknown_name

FEWEST_LABELS = 10
_Model = TypeVar("_Model", bound=BaseModel)
_Item = TypeVar("_Item")


@dataclass(frozen=True)
class Flag:
    """Makes a field a flag, which the field's type tells how to read.

    A truth value is a switch, a tuple can be repeated, a dict takes ``NAME=VALUE``, and all else takes one
    value. Of a union, the first type counts.
    """

    value: str = ""
    """What ``--help`` calls the value. A `Literal` lists its own."""
    example: str = ""
    name: str = ""
    """By default the field's name, with "no-" before it for a switch that is on."""
    commas: bool = False
    """Whether commas part the items of a tuple."""
    per_file: bool = False
    """Whether it can be given once for each file."""
    template: str = ""
    """For a shorthand: the item that it stands for, with VALUE for what was given."""
    text: str = ""
    """Its own help, where the field's text does not suit the flag."""


class Settings(BaseModel):
    """A frozen group of settings that refuses unknown keys, naming the nearest known ones."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        use_attribute_docstrings=True,
    )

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


def validated(model: type[_Model], given: Any, where: str = "") -> _Model:
    """Check settings given as a mapping, naming the key and value of each fault. None gives the defaults."""
    try:
        return model.model_validate({} if given is None else given)
    except ValidationError as failure:
        faults = (
            fault_of(".".join(str(part) for part in (where, *fault["loc"]) if part != ""), fault)
            for fault in failure.errors()[:5]
        )
        raise InputError("\n".join(faults)) from None


def fault_of(option: str, fault: Mapping[str, Any]) -> str:
    """Word one of pydantic's faults as a sentence about a key or a flag."""
    problem = str(fault["msg"]).removeprefix("Value error, ").rstrip(".")
    if fault["type"] == "missing":
        return f"{option}: This key is needed."
    if fault["type"] != "value_error":
        problem = problem.replace("Input should", "The value should").partition(", unable to")[0]
        problem += f"; got {fault['input']!r:.80}"
    return f"{option}: {problem}." if option else f"{problem}."


def comma_separated(text: str) -> list[str]:
    """Split names at their commas. Double quotes protect a comma within a name."""
    parts = next(csv.reader([" ".join(text.splitlines())], skipinitialspace=True))
    return [part.strip() for part in parts if part.strip()]


def _listed(given: Any) -> Any:
    return given if isinstance(given, list | tuple) else [given]


def _names(given: Any) -> Any:
    if isinstance(given, str):
        return comma_separated(given)
    if hasattr(given, "tolist"):
        return given.tolist()
    return [given] if isinstance(given, int) else given


def _distinct(items: tuple[Any, ...]) -> tuple[Any, ...]:
    if repeated := [item for item, count in Counter(items).items() if count > 1]:
        raise ValueError(f"{listing(repeated)} is listed twice. Remove one")
    return items


def _percent(given: Any) -> Any:
    is_percent = isinstance(given, str) and given.endswith("%") and given[:-1].replace(".", "", 1).isdecimal()
    return float(given[:-1]) / 100 if is_percent else given


def _yaml_no(given: Any) -> Any:
    return "no" if given is False else given


def _adding_to_one(mix: Any) -> Any:
    # Shares that were each rounded to a percent may miss by this much.
    if isinstance(mix, dict) and abs((total := sum(mix.values())) - 1) > 0.0101:
        raise ValueError(f"The shares of all the classes must add up to 1, but these add up to {total:g}")
    return mix


def _path_as_text(given: Any) -> Any:
    return os.fspath(given) if isinstance(given, os.PathLike) else given


def _cost_table(given: Any) -> Any:
    if isinstance(given, Mapping) and not all(isinstance(row, Mapping) for row in given.values()):
        raise ValueError("Each true class needs a row of costs by answer. For one cost a class, use `cost`")
    return _path_as_text(given)


def _zone(name: str | None) -> str | None:
    if name is None:
        return None
    zones = {zone.casefold(): zone for zone in zoneinfo.available_timezones()}
    if name.casefold() not in zones:
        raise ValueError("It must be the name of a time zone, such as Asia/Tokyo, America/Chicago or UTC")
    return zones[name.casefold()]


Listed = Annotated[tuple[_Item, ...], BeforeValidator(_listed)]
Distinct = Annotated[Listed[_Item], AfterValidator(_distinct)]
Names = Annotated[tuple[str, ...], BeforeValidator(_names)]
Choices = Listed[Choice]
Share = Annotated[float, Field(gt=0, lt=1), BeforeValidator(_percent)]
Seed = Annotated[int, Field(ge=0, lt=2**32, strict=True)]
NO_VALUE = "-"
"""It stands for no column, or no file, on the command line and in a protocol alike."""

_Column = Annotated[
    str | None,
    BeforeValidator(lambda name: None if name == NO_VALUE else name),
    Flag("COLUMN", per_file=True),
]
_REQUIRE = Flag(
    "RULE",
    "sensitivity[class=MEL]>=0.9",
    text="A requirement that the model must meet: a metric, then >= or <=, and a limit. Square brackets "
    "after the metric can name the class that is meant. Unless all requirements pass, the exit code is 1.",
)
_SEED = Flag(
    "N",
    name="--seed",
    text="The seed, which fixes everything that is random: the split of the source, any training, and the "
    "resampling. The same seed gives the same result.",
)


class CommonSettings(Settings):
    """The keys at a protocol's top level that are also flags."""

    require: Annotated[Distinct[str], _REQUIRE] = ()
    """The requirement that the model must meet, or a list of them. Each is a metric, then `>=` or `<=`, and a
    limit. Unless all of them pass, the exit code is 1."""
    seeds: Annotated[Distinct[Seed], Field(min_length=1), _SEED] = (0,)
    """The seeds to run. A seed fixes everything that is random: the split of the source, any training, and
    the resampling. With several seeds, the experiment is repeated for each, and a requirement gets the worst
    of its results. FAIL is worse than INCONCLUSIVE, which is worse than PASS."""
    report: Annotated[bool, Flag(text="Do not write `report.html`. All other files are written.")] = True
    """Whether to write `report.html`. All other files are written either way."""
    exports: Annotated[bool, Flag()] = False
    """Also write the report's pictures to `figures/`, as SVG and PDF, and its tables to `tables/`, as
    Markdown and LaTeX."""


class ReadOptions(Settings):
    """How to read a file of predictions.

    If you do not name the column of labels, scores or ids, reliaudit looks for it by its [usual
    names](input-files.md#columns). It never guesses the columns `group`, `domain` and `partition`.
    """

    label: Annotated[Names, Flag("COLUMN", commas=True)] = ()
    """The column of true classes. If there is a column of 0 and 1 for each class, name them all with commas
    between them, or by a pattern such as `is_*`."""
    scores: Annotated[Names, Flag("COLUMNS", "p_*", commas=True)] = ()
    """The columns of the model's scores, named with commas between them or by a pattern. There may be a
    column for each class, one column that holds lists, or a single score where there are two classes."""
    kind: Annotated[
        Literal["confidence", "score", "logits", "probabilities", "percentages"] | None, Flag("KIND")
    ] = None
    """What the scores are. They can be `logits` (which includes log-probabilities), `probabilities`,
    `percentages`, `confidence` or `score`. Logits are a model's raw outputs, before they are turned into
    probabilities. `confidence` is the probability of the predicted class alone. `score` is a number that only
    ranks the cases, such as a laboratory value."""
    classes: Annotated[Names, Flag("NAMES", "benign,malignant", commas=True)] = ()
    """The names of the classes, in the order of the scores. Where two classes have a single score, it is the
    score of the second."""
    id: _Column = None
    """The column that gives each row a name of its own."""
    group: _Column = None
    """The column that says which rows belong together, such as those of one patient. The confidence
    intervals then take each patient, and not each row, as one independent piece of evidence. When the source
    is split into parts, all the rows of a patient go to the same part."""
    domain: _Column = None
    """The column that says which site or device each row comes from."""
    partition: _Column = None
    """The column that holds your own split of the source. It assigns each row to `calibration`, `conformal`,
    `threshold` or `test`. The first three parts are used to fit, in that order, the correction of the
    probabilities, the shortlists of classes, and the choice of which cases a person must see. The source's
    figures are measured on `test`."""
    weight: _Column = None
    """The column that says how many cases of the population each row stands for. To state that all rows weigh
    the same, give `-`, or null in a protocol."""
    by: Annotated[Names, Flag("COLUMN", commas=True)] = ()
    """The columns that form the subgroups, such as sex or age, with commas between them. By default reliaudit
    takes the columns that have no other role and seem to describe the cases."""
    labels_file: Annotated[str | None, BeforeValidator(_path_as_text), Flag("FILE", per_file=True)] = None
    """A second file that holds the labels. Its rows are joined to the predictions by id."""
    first_label: Annotated[Literal[0, 1] | None, Flag()] = None
    """Whether labels that are numbers count the classes from 0 or from 1."""
    predicted: _Column = None
    """The column of the model's own answers. These are then judged, in place of the class with the highest
    score. If the file has only one column of scores, that column may hold the probability that the model
    gives to its own answer."""
    sheet: Annotated[str | None, Flag("NAME", per_file=True)] = None
    """The sheet to read, where the file or its labels file is a workbook."""
    labels_sheet: Annotated[str | None, Flag("NAME", per_file=True)] = None
    """The sheet to read from the labels file, where that file and the predictions are both workbooks."""
    blank: Annotated[Literal["no", "unknown"] | None, BeforeValidator(_yaml_no), Flag()] = None
    """What an empty cell means among yes-or-no labels. By default it means that the label is unknown. If an
    empty cell seems to mean no, as in a column that has only yes and empty cells, the command stops and asks
    you to state which is meant."""
    drop_unscored: Annotated[bool, Flag()] = False
    """Accept a file in which some rows have no score at all, and leave those rows out of the figures. A
    requirement then passes only if it would also pass with them counted as errors."""
    multilabel: Annotated[bool, Flag()] = False
    """Take each score as a yes-or-no question of its own, so that a case may have several labels."""


class AnswerSettings(Settings):
    """How the model's outputs become answers, with nothing fitted."""

    merge: Annotated[dict[str, Listed[str]], Flag("NAME=A,B", "malignant=BCC,MEL")] = {}
    """Join several classes into one new class. Their probabilities are added, and a case that is labelled
    with any of them counts as the new class."""
    aggregate: Annotated[Literal["mean", "max"] | None, Flag()] = None
    """Make one decision for each group, such as a patient, and not one for each row. With `mean`, the
    group's probability of each class is the average over its rows. With `max`, it is based on the highest
    probability among its rows."""
    threshold: Annotated[dict[str, float] | float | None, Flag("[CLASS=]P", "MEL=0.05")] = None
    """Give a class as the answer when its probability is at least this high. With two classes you can give
    the number alone, which is then for the second class."""
    cost: Annotated[dict[str, Annotated[float, Field(gt=0)]], Flag("CLASS=COST", "MEL=20")] = {}
    """What it costs to miss a case of this class, where any other mistake costs 1. Each case then gets the
    answer that would cost least on average, given the case's probabilities. If you also set another rule,
    such as a threshold, that rule chooses the answers, and the costs are only measured."""
    costs: Annotated[str | dict[str, dict[str, float]] | None, BeforeValidator(_cost_table), Flag("FILE")] = (
        None
    )
    """A file with a table of costs, which has a row for each true class and a column for each answer. A
    protocol can also hold the table itself, as a mapping from true class to answer to cost."""
    rule: Choice | None = None
    """The decision rule, which chooses a case's answer from its probabilities. You can name any rule that
    `reliaudit plugins` lists. By default the model's own answers are taken if it gave any. Otherwise the rule
    is `argmax`, which gives the likeliest class as the answer."""


_CERTIFY = Flag(
    "MAX_ERROR",
    name="--certify",
    template="{name: certified, max_error: VALUE}",
    text="The largest share of wrong answers that you allow among the cases that are accepted without a "
    "person's review, such as 0.05. The policy then accepts as many cases as it can while promising, with "
    "95% confidence, to keep within that share.",
)


class PolicySettings(AnswerSettings):
    """How the model's outputs become answers, and how the policy is fitted."""

    operate: Annotated[Listed[str], Flag("AIM", "sensitivity[class=MEL]>=0.95")] = ()
    """Let reliaudit choose the threshold on the source, so that the model reaches this sensitivity,
    specificity or precision. If you ask for a sensitivity and also for a specificity or a precision, it
    chooses two thresholds. The class is then ruled out for a case below the lower threshold, and ruled in for
    a case that reaches the upper one. A case between the two is marked as unsure."""
    alpha: Annotated[Share, Flag("SHARE")] = 0.1
    """The policy gives each case a shortlist of classes, called a conformal set. This is the share of cases
    whose shortlist is allowed to miss the true class."""
    calibrator: Annotated[Choices, Flag("NAMES", "temperature,vector")] = ()
    """The method that corrects the model's probabilities. By default it is `temperature`, which never changes
    the likeliest class. If you name several, the report shows them all, and the policy takes the one whose
    probabilities are best (have the lowest log loss) in a cross-validation on the source."""
    conformal: Annotated[Choices, Flag("NAMES", "aps,{name: lac, by: class}")] = ()
    """The method that makes the conformal sets, which are the shortlists of classes. By default it is `lac`,
    which lists every class whose probability reaches a threshold that is fitted for that class. If the median
    number of groups per class to fit on is under 20, all classes share one threshold. (Where you name no
    column of groups, each row is a group.) To give a method settings, write them with its name in braces. If
    you name several methods, the report shows them all, and the policy takes the first."""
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
    """The signs of uncertainty that make up a case's [risk](glossary.md#risk), each with its weight. The risk
    is their weighted sum, and is higher where the answer is likelier to be wrong. [The
    formulas](decision-formulas.md#5-the-signals-give-the-risk) define each sign."""
    gate: Annotated[Choices, Field(min_length=1), _CERTIFY, Flag("NAMES", "min_risk")] = (
        Choice(name="quantile"),
    )
    """The gate is the method that decides whether to accept a case's answer, have a person review it, or
    defer the case wholly to a person. It goes by the case's risk, a number that is higher where the answer is
    likelier to be wrong. The gate `quantile` accepts about the least risky 35% of cases like the source's. If
    you name several gates, the report shows them all, and the policy takes the first."""
    triage: dict[str, str] = {}
    """A priority for each class, such as `{MEL: urgent}`. When the gate accepts a case's answer, the case
    gets the priority of the class that was answered. It is written in the column `priority` of the [table of
    decisions](outputs.md#decisions)."""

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
    """What is measured, and how the report words it. None of these keys changes the policy."""

    resamples: int = Field(default=1000, ge=100, le=limits.RESAMPLES)
    """How many times a figure is computed again, with the cases weighted at random, to find its confidence
    interval. This method is called the [bootstrap](glossary.md#bootstrap)."""
    bins: int = Field(default=15, ge=1, le=1000)
    """The calibration error (ECE) sorts the cases into equally wide ranges of confidence, called bins, and
    compares the confidence with the accuracy in each. This is the number of bins. A case on the edge between
    two bins goes to the lower one."""
    by: Listed[str] | None = None
    """The attributes that form the subgroups. By default all the attributes of the predictions are used."""
    bands: dict[str, tuple[float, ...]] = {"age": (40, 60)}
    """The values at which to cut a numeric attribute into subgroups. The default gives the ages under 40,
    from 40 to under 60, and from 60 up. A numeric attribute that is not named here is cut into four subgroups
    of about equal size (at its quartiles) if it has more than 12 different values."""
    uncertainty: Choices = tuple(Choice(name=name) for name in ("confidence", "entropy", "set_size"))
    """The uncertainty scores to test. Each is a number that should be higher where the model's answer is
    wrong. The results show how well each tells wrong answers from right ones."""
    ood: Choices = tuple(Choice(name=name) for name in ("max_softmax", "entropy", "energy"))
    """The out-of-distribution scores to test. Each is a number that should be higher for a case that belongs
    to none of the classes. The results show how well each recognises such cases."""
    accept_sweep: tuple[Share, ...] = (0.25, 0.35, 0.45, 0.55, 0.65)
    """Other shares of cases for the gate to accept, to compare with the policy's own. For each share,
    reliaudit finds the limit on the risk that would accept that share of the source's cases. The results show
    how many cases that limit would accept on each dataset, and how many of their answers are wrong."""
    review_sweep: tuple[Share, ...] = (0.70, 0.80, 0.90)
    """Like `accept_sweep`, but each share counts the source's cases that are either accepted or reviewed. The
    riskier cases that remain are deferred, which means left wholly to a person. The results show how many
    cases would be deferred on each dataset."""
    balanced_resamples: int = Field(default=10_000, ge=0, le=limits.RESAMPLES)
    """The figures marked `[balanced]`, such as `accuracy[balanced]`, show how the model would do if all
    classes were equally common. Each is the mean over many random samples that take equally many cases from
    every class. This is the number of those samples."""
    labels_in_full: int = Field(default=20, ge=1)
    """Where a case can have several labels, this is how many of each dataset's worst labels are measured in
    full, with curves and further figures. The other labels get only the main figures. The worst labels are
    those with a failed requirement, then those with an inconclusive one, and then those with the lowest
    AUROC."""
    metrics: Annotated[Listed[str], Flag("NAME", "mcc", name="--metric")] = ()
    """A further metric to report for every dataset and subgroup. The metrics that plugins add are reported
    without being asked for."""
    prevalence: Annotated[dict[str, Share], Flag("CLASS=P", "malignant=0.02")] = {}
    """How common a class is where the model will be used, if that differs from your sample. Some metrics,
    such as accuracy, change with how common each class is. Every requirement on such a metric is then judged
    as if the class had this share of the cases. The class's positive and negative predictive values (PPV and
    NPV) are also given for this share."""
    independent: Annotated[bool, Flag()] = False
    """State that the rows are independent cases, even if they seem not to be. They seem not to be if whole
    rows repeat, or if values repeat in a column that looks like a patient's id. No requirement can then pass
    unless you state this, or name the column of groups."""
    refer_unscored: Annotated[str | None, Flag("CLASS", "malignant")] = None
    """State that in real use a case that the model could not score is referred, which means that it is
    handled as if the model had answered this class. Such cases are then counted as having that answer.
    Without this, a requirement passes only if it would also pass with those cases counted as errors."""
    unit: Annotated[str | None, Flag("NOUN", "patient")] = None
    """The word that the report uses for a group of rows."""
    class_names: Annotated[dict[str, str], Flag("CLASS=NAME", "MEL=melanoma", name="--class-name")] = {}
    """The name that the report's sentences use for a class."""
    ids: Annotated[bool, Flag(text="Leave ids and images out of the report, so that it can be sent on.")] = (
        True
    )
    """Whether the report shows the ids and images of cases. Leave them out of a report that you send on."""


class RepairSettings(Settings):
    """Which fixes a repair tries, and how it tests them."""

    budgets: Annotated[
        Listed[Annotated[int, Field(ge=FEWEST_LABELS)]],
        Field(min_length=1, max_length=30),
        Flag("N,N,...", commas=True),
    ] = (25, 50, 100, 200, 300, 400, 800, 1600)
    """How many of the target's labelled cases to fit each fix on. The repair tries each of these numbers. If
    you name a column of groups, they count groups, such as patients. A number is skipped if it would leave
    under a third of the cases or groups to test the fix on."""
    draws: int | None = Field(default=None, ge=5, le=1000)
    """How many times each fix is fitted and tested, each time on a new random choice of groups. By default it
    is 15 times, or as few as 5 on very large data."""
    fixes: Annotated[Listed[str] | None, Field(min_length=1), Flag("NAMES", "head", commas=True)] = None
    """The fixes or calibrators to try. By default every installed fix is tried. Three parts of the policy
    can be fitted again even if you do not name them here. The conformal sets (the shortlists of classes) and
    the gate (which decides whether a person must see a case) are fitted again if a requirement or another
    option asks for them. So is a threshold that reliaudit chose for an aim, such as a sensitivity."""
    max_harm: float = Field(default=0.05, gt=0, le=1)
    """The most that a fix may lower any class's sensitivity, where 0.05 is 5 percentage points. A fix that
    lowers it more is recommended only if the costs or requirements that you stated favour that fix despite
    the loss."""
    target_mix: Annotated[
        dict[str, Annotated[float, Field(ge=0), BeforeValidator(_percent)]] | Literal["same"] | None,
        AfterValidator(_adding_to_one),
        Flag("same|CLASS=P,...", "benign=0.98,malignant=0.02"),
    ] = None
    """How common each class is on the target. Give `same` if they are as common as on the source, or else
    shares that add up to 1. The fix `align` uses this to correct the target's scores without labels. If the
    mix that you state is wrong, that fix can make the model worse."""

    @model_validator(mode="after")
    def _mix_for_alignment(self) -> Self:
        if "align" in (self.fixes or ()) and self.target_mix is None:
            raise ValueError(
                "The fix align needs the target's class mix. State it with --target-mix or the key "
                "target_mix: either same, or shares such as benign=0.98,malignant=0.02"
            )
        if self.fixes and "align" not in self.fixes and self.target_mix is not None:
            raise ValueError("Only the fix align reads --target-mix. Add it to --fixes, or leave the mix out")
        return self


class MonitorSettings(Settings):
    """How `reliaudit monitor` follows the requirements through time."""

    time: Annotated[str | None, Flag("COLUMN")] = None
    """The column that says when each prediction was made."""
    time_format: Annotated[str | None, Flag("PATTERN", "%d/%m/%Y")] = None
    """How the times are written, as a strftime pattern. You need it only for dates that can be read in two
    ways, such as 03/04/2025."""
    timezone: Annotated[str | None, AfterValidator(_zone), Flag("ZONE", "Asia/Tokyo")] = None
    """The time zone in which days begin at midnight. Times that have no zone are taken to be in it. By
    default no time is converted, so `2025-03-14 23:30+09:00` belongs to 14 March."""
    period: Annotated[Literal["hour", "day", "week", "month"], Flag()] = "day"
    """The monitor takes all the cases of one period together, and adds up the evidence of a drop from period
    to period. This sets how long a period is. Choose a longer one if your figures normally rise and fall over
    weeks, and such swings should not raise an alarm."""
    false_alarm: Annotated[Share, Flag("SHARE")] = 0.05
    """A false alarm is an alarm that comes although the model still meets the requirements. This is the
    largest chance that you accept of even one false alarm within the horizon, which is a year by default."""
    horizon: Annotated[float, Field(ge=1, le=36_500), Flag("DAYS")] = 365
    """The number of days over which the chance of a false alarm is counted, and kept within its limit."""
    settle: Annotated[float, Field(ge=0, le=3650), Flag("DAYS")] = 42
    """The longest time, in days, that the monitor waits for a period's labels before it judges that period.
    It waits only while the period has fewer labels than usual. The wait doubles if your earlier data show
    that the last few labels come later than this."""
    corrections: Annotated[bool, Flag()] = False
    """Let new labels replace earlier labels of the same cases. Without this, a label that disagrees with an
    earlier one is refused."""
