"""Requirements, and the checks that judge them.

`parsing` reads a requirement, and `pending` spells it out as one check for each dataset, class and slice.
`figures` measures each, and `rows` finds what rules out a PASS whatever the figure, with the help of
`labelling`, `misnamed` and `independence`. `checks` gives the status, and `remarks` all that goes beside it.
"""

from reliaudit.requirements.checks import checks_of
from reliaudit.requirements.figures import LEVEL, figure_of, figures_of
from reliaudit.requirements.labelling import biased_labels, labelling_bias
from reliaudit.requirements.misnamed import suspect_labels
from reliaudit.requirements.parsing import Requirement, faulty, parse_requirements
from reliaudit.requirements.pending import (
    PendingCheck,
    at_mix,
    check_requirements,
    parse_figure,
    pending_checks,
)
from reliaudit.requirements.remarks import model_parts
from reliaudit.requirements.rows import obstacles, seen_before

__all__ = [
    "LEVEL",
    "PendingCheck",
    "Requirement",
    "at_mix",
    "biased_labels",
    "check_requirements",
    "checks_of",
    "faulty",
    "figure_of",
    "figures_of",
    "labelling_bias",
    "model_parts",
    "obstacles",
    "parse_figure",
    "parse_requirements",
    "pending_checks",
    "seen_before",
    "suspect_labels",
]
