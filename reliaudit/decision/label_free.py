"""The source, as the repair's prior correction needs it."""

from reliaudit.analyses.label_free import prior_corrected
from reliaudit.data.predictions import Predictions
from reliaudit.evaluation.study import Study
from reliaudit.plugins.state import Named


class Reference:
    def __init__(self, study: Study) -> None:
        self._source = study.datasets[0]

    def corrected_for(self, target: Predictions) -> Named:
        return prior_corrected(self._source, target)
