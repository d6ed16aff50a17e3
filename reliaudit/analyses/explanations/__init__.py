"""The explanation audit: the stability of attribution maps as table rows, and a gallery."""

from reliaudit.analyses.explanations.measuring import audit_explanations
from reliaudit.analyses.explanations.settings import ExplanationSettings, check_explanations

__all__ = ["ExplanationSettings", "audit_explanations", "check_explanations"]
