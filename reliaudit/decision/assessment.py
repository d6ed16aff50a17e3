"""Everything that an audit or a validation concludes."""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from reliaudit.data.cases import Progress, silent
from reliaudit.decision.claims import Claim, about_label, claims_of
from reliaudit.decision.conclusions import Check, Conclusion, Finding, Mistake, RepairSummary
from reliaudit.decision.findings.asking import ERROR_BUDGET, examine, worst_first
from reliaudit.decision.mistakes import mistakes_in
from reliaudit.decision.repair import RepairSettings, repair_targets
from reliaudit.decision.requirements import Requirement
from reliaudit.decision.verdict import checks_of
from reliaudit.evaluation.study import Study
from reliaudit.policy import Policy
from reliaudit.settings import AnalysisSettings
from reliaudit.table import Key

_MISTAKES_A_LABEL = 3


@dataclass(frozen=True, kw_only=True)
class Assessment:
    """The judged requirements, the findings, the other conclusions, the worst cases, and any repairs.

    ``keys`` are the figures that the requirements name, which the table should hold too.
    """

    checks: tuple[Check, ...]
    findings: tuple[Finding, ...]
    conclusions: tuple[Conclusion, ...]
    cases: tuple[Mistake, ...]
    keys: tuple[Key, ...]
    repairs: tuple[RepairSummary, ...] = ()
    repaired: Mapping[str, Policy] = field(default_factory=dict)


def assess(
    study: Study,
    requirements: Sequence[Requirement],
    repair: RepairSettings | None = None,
    progress: Progress = silent,
) -> Assessment:
    """Judge the requirements, find what went wrong and, given ``repair`` settings, score the fixes."""
    claims = claims_of(study, requirements)
    checks = checks_of(claims)
    findings, conclusions = examine(study, checks)
    repairs, repaired = ((), {}) if repair is None else repair_targets(study, requirements, repair, progress)
    return Assessment(
        checks=checks,
        findings=tuple(findings),
        conclusions=tuple(conclusions),
        cases=tuple(case for dataset in study.targets or study.datasets for case in mistakes_in(dataset)),
        keys=_keys(claims),
        repairs=repairs,
        repaired=repaired,
    )


def settings_for_label(settings: AnalysisSettings, label: str) -> AnalysisSettings:
    """Give one label's yes-or-no study the settings by which its sentences name that label."""
    name = settings.class_names.get(label, label)
    prevalence = {"yes": settings.prevalence[label]} if label in settings.prevalence else {}
    return settings.model_copy(
        update={"class_names": {"no": f"non-{name}", "yes": name}, "prevalence": prevalence}
    )


def assess_labels(studies: Mapping[str, Study], requirements: Sequence[Requirement]) -> Assessment:
    """Assess each label's yes-or-no study, with one chance of a false FAIL and one of a false finding.

    Each study must have its `settings_for_label`. In all that comes back, ``class_`` is the label.
    """
    claims = [
        claim
        for label, study in studies.items()
        for claim in claims_of(study, about_label(requirements, label, list(studies)), label)
    ]
    checks = checks_of(claims)
    findings: list[Finding] = []
    conclusions: list[Conclusion] = []
    cases: list[Mistake] = []
    for label, study in studies.items():
        own = [
            dataclasses.replace(check, class_=claim.key.class_)
            for claim, check in zip(claims, checks, strict=True)
            if claim.label == label
        ]
        found, concluded = examine(study, own, ERROR_BUDGET / len(studies))
        # One such line for each label would bury the others.
        findings += (_of_label(each, label, study) for each in found if each.kind != "no_change")
        conclusions += (dataclasses.replace(each, class_=label) for each in concluded if each.class_ != "no")
        names = {"no": f"not {label}", "yes": label}
        cases += (
            dataclasses.replace(
                case, class_=label, truth=names.get(case.truth, case.truth), answer=names[case.answer]
            )
            for dataset in study.targets or study.datasets
            for case in mistakes_in(dataset, _MISTAKES_A_LABEL)
        )
    return Assessment(
        checks=checks,
        findings=tuple(worst_first(findings)),
        conclusions=tuple(conclusions),
        cases=tuple(cases),
        keys=_keys(claims),
    )


def _of_label(finding: Finding, label: str, study: Study) -> Finding:
    name = study.settings.class_names.get("yes", label)
    text = finding.text if name in finding.text else f"{name}: {finding.text}"
    return dataclasses.replace(finding, class_=label, text=text)


def _keys(claims: Sequence[Claim]) -> tuple[Key, ...]:
    return tuple(dict.fromkeys(key for claim in claims for key in claim.keys))
