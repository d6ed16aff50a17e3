"""A few plain sentences on what the audit found, worst first, and the table's rows behind them."""

from reliaudit.decision.conclusions import Finding
from reliaudit.decision.findings import (
    acceptance,
    baselines,
    certificate,
    coverage,
    drops,
    leaks,
    slices,
    unlabelled,
)
from reliaudit.decision.findings.inquiry import Inquiry
from reliaudit.decision.findings.statements import statements
from reliaudit.decision.label_free import Reference
from reliaudit.evaluation.frame import Frame
from reliaudit.evaluation.study import Study
from reliaudit.table import Row

ERROR_BUDGET = 0.05
"""The chance of any false finding in an audit. Every question asked of every dataset has an equal share."""

# Findings of equal severity keep this order.
_OF_TARGETS = (drops.accuracy_drop, drops.class_drop, acceptance.accepted_errors, drops.overconfidence)
_OF_DEPLOYED = (certificate.broken_promise, coverage.under_coverage, acceptance.accepted_ood)
_OF_ALL = (baselines.no_skill, leaks.missingness, slices.worst_accuracy, slices.worst_coverage)
_WITHOUT_LABELS = (unlabelled.shifted_outputs, unlabelled.estimates, acceptance.fewer_accepted)
_SEVERITIES = ("serious", "warning", "info")


def examine(study: Study, reference: Reference) -> tuple[list[Finding], list[Row]]:
    """Ask each question of each dataset, the least accurate target first."""
    of_target = (*_OF_TARGETS, *_OF_DEPLOYED, *_OF_ALL, *_WITHOUT_LABELS)
    of_source = _OF_ALL if study.targets else (*_OF_DEPLOYED, *_OF_ALL)
    tail = ERROR_BUDGET / (len(of_source) + len(study.targets) * len(of_target))
    findings = certificate.certificate(study)
    rows: list[Row] = []
    for dataset in (*sorted(study.targets, key=_accuracy), study.source):
        is_source = dataset is study.source
        inquiry = Inquiry(study, dataset, tail, None if is_source else reference.against(dataset))
        answers = [answer for ask in (of_source if is_source else of_target) for answer in ask(inquiry)]
        found = [answer for answer in answers if isinstance(answer, Finding)]
        rows += (answer for answer in answers if isinstance(answer, Row))
        findings += found
        if not (is_source and study.targets):
            findings += statements(inquiry, found)
    findings.sort(key=lambda finding: (_SEVERITIES.index(finding.severity), finding.kind != "too_few"))
    return findings, rows


def _accuracy(target: Frame) -> float:
    return target.measured.estimate("accuracy").value if target.measured.labelled else 1.0
