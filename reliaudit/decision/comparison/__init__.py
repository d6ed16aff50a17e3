"""Which of two models is better on the same cases."""

from reliaudit.decision.comparison.conclusion import concluded
from reliaudit.decision.comparison.contrasts import METRICS, contrasts_of, table_of
from reliaudit.decision.comparison.pairing import on_same_cases

__all__ = ["METRICS", "concluded", "contrasts_of", "on_same_cases", "table_of"]
