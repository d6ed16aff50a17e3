"""Analyses take a policy and predictions, and return rows of the results table."""

from reliaudit.analyses.measures import MEASURES, STAGE_METRICS, Measure
from reliaudit.analyses.sample import Sample
from reliaudit.analyses.study import Audited, Study

__all__ = ["MEASURES", "STAGE_METRICS", "Audited", "Measure", "Sample", "Study"]
