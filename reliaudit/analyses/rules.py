"""What a decision rule adds: its cost, and the shares ruled out, unsure and ruled in."""

from collections.abc import Iterator

from reliaudit.evaluation.study import Study
from reliaudit.table import Row

_ZONES = ("rule_out_rate", "unsure_rate", "rule_in_rate")
_PROMISES = ("rule_out_sensitivity", "rule_out_npv", "rule_in_specificity", "rule_in_precision")


def rule_figures(study: Study) -> Iterator[Row]:
    """Give the costs where there are any, and the zones of a rule that can be unsure."""
    for dataset in study.datasets:
        if dataset.has_costs:
            yield from dataset.raw.rows(["constant_cost"])
            for frame in dataset.stages:
                yield from frame.rows(["expected_cost"])
        if dataset.decisions is not None and dataset.decisions.zones is not None:
            yield from dataset.rows((*_ZONES, *_PROMISES))
            yield from dataset.class_rows(_ZONES)
