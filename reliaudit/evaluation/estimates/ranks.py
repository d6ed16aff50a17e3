"""How well each class's score ranks its cases above the others, whatever the threshold."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from reliaudit.arrays import in_threads
from reliaudit.errors import NotAvailable
from reliaudit.evaluation.estimates.detection import Detection
from reliaudit.evaluation.estimates.discrimination import noting_absent_classes, on_class_rows
from reliaudit.evaluation.metric import Metric
from reliaudit.evaluation.probabilities import class_scores, log_probabilities
from reliaudit.stats import Estimate
from reliaudit.stats.influence import Influence, estimates_of, mean_of

if TYPE_CHECKING:
    from reliaudit.evaluation.frame import Frame


def macro_auroc(frame: "Frame") -> Estimate:
    areas: dict[int, Influence] = frame.shared(_influences)["auroc"]
    if not areas:
        raise NotAvailable("needs rows of two classes, and only one is present")
    values = np.array([area.value for area in areas.values()])
    # A class of one group shows no spread, so its distance from the other classes stands in.
    alone = frame.class_groups[list(areas)] == 1
    mean = mean_of(list(areas.values()), float(((values - values.mean()) ** 2) @ alone) / len(areas) ** 2)
    if frame.k == 2:
        mean = areas[1]._replace(value=mean.value)
    elif len(areas) == 2:  # each class is the other's negatives, so a group moves both
        mean = mean._replace(leverage=2 * mean.leverage, fall=2 * mean.fall, rise=2 * mean.rise)
    return noting_absent_classes(frame, estimates_of(frame.resampler, [mean])[0])


def _by_class(figure: str, frame: "Frame") -> list[Estimate]:
    influences: dict[int, Influence] = frame.shared(_influences)[figure]
    estimates = dict(zip(influences, estimates_of(frame.resampler, list(influences.values())), strict=True))
    return on_class_rows(frame, estimates, "needs rows of this class and of another")


def _influences(frame: "Frame") -> dict[str, dict[int, Influence]]:
    """Give both figures, from one ranking, for each class that has some of the rows but not all."""
    rows = np.bincount(frame.labels)
    frame.shared(log_probabilities)  # once, and not in each thread

    def both(c: int) -> tuple[Influence, Influence]:
        ranking = Detection(class_scores(frame, c), frame.labels == c, frame.resampler)
        return ranking.auroc_influence(), ranking.precision_influence()

    classes = np.flatnonzero((rows > 0) & (rows < len(frame))).tolist()
    found = dict(zip(classes, in_threads(both, classes, len(frame)), strict=True))
    return {
        "auroc": {c: area for c, (area, _) in found.items()},
        "average_precision": {c: precision for c, (_, precision) in found.items()},
    }


_area = partial(Metric, span=(0, 1), moved_by="model")

METRICS = {
    "macro_auroc": _area(
        label="Macro-AUROC",
        free_of_mix=True,
        meaning="The mean AUROC of the classes that have rows.",
        over_classes=True,
        overall=macro_auroc,
    ),
    "auroc": _area(
        label="AUROC",
        free_of_mix=True,
        meaning="The chance that a random case of the class gets a higher score for that class than a "
        "random case of another class does. Guessing gives 0.5, and a perfect ranking gives 1.",
        also_called=("AUC", "ROC AUC", "c-statistic"),
        by_class=partial(_by_class, "auroc"),
    ),
    "average_precision": _area(
        label="Average precision",
        meaning="The mean precision as the threshold is lowered step by step. The precision is noted each "
        "time that one more case of the class is found, and these values are averaged. Guessing "
        "gives the class's prevalence.",
        also_called=("AP", "AUPRC", "PR AUC"),
        by_class=partial(_by_class, "average_precision"),
    ),
}
