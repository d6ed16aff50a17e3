"""How well an uncertainty score finds the wrong answers."""

from functools import partial
from typing import TYPE_CHECKING

from reliaudit.evaluation.estimates.detection import Detection
from reliaudit.evaluation.estimates.gated import NO_CONTRAST, risk_ranking
from reliaudit.evaluation.metric import Argument, Metric
from reliaudit.stats import Estimate

if TYPE_CHECKING:
    from reliaudit.evaluation.frame import Frame

RISK = "risk"


def _auroc_and_precision(frame: "Frame", score: str) -> tuple[Estimate, Estimate]:
    """Give both at once, so that the ranking of every row need not be kept."""
    from reliaudit.policy.risk import checked_signal  # every registry imports this module

    if score == RISK:
        ranking = risk_ranking(frame)
    else:
        signal = checked_signal(frame.scorer("uncertainty", score), frame.evidence)
        ranking = Detection(signal, ~frame.right, frame.resampler, NO_CONTRAST)
    return ranking.auroc(), ranking.average_precision()


_of_errors = partial(Metric, span=(0, 1), argument=Argument("score", default=RISK))

METRICS = {
    "error_auroc": _of_errors(
        label="AUROC for errors",
        meaning="The chance that the score in brackets, by default the policy's `risk`, rates a wrong answer "
        "riskier than a right one.",
        overall=lambda frame, score: frame.shared(_auroc_and_precision, score)[0],
    ),
    "error_average_precision": _of_errors(
        label="Average precision for errors",
        meaning="A score's average precision for wrong answers. Guessing gives the error rate.",
        overall=lambda frame, score: frame.shared(_auroc_and_precision, score)[1],
    ),
}
