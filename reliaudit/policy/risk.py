"""The risk score: a weighted sum of standardised uncertainty signals."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from reliaudit.arrays import Array, as_column, as_floats, checked_number
from reliaudit.errors import InputError, NotAvailable
from reliaudit.outcomes import Outcome
from reliaudit.plugins.registry import Registry
from reliaudit.plugins.state import Named
from reliaudit.report.wording.policy import text_of
from reliaudit.uncertainty import Evidence

# A spread this small is rounding error, which standardising would blow up into a signal.
_CONSTANT = 1e-9


@dataclass(frozen=True)
class Signal:
    """An uncertainty score with its weight, and its mean and spread on the source."""

    scorer: Named
    weight: float
    mean: float
    sd: float


@dataclass(frozen=True)
class RiskModel:
    """Adds up weighted z-scores. A signal that was constant on the source adds nothing."""

    signals: tuple[Signal, ...] = ()

    @classmethod
    def fit(
        cls, weights: Mapping[str, float], evidence: Evidence, registry: Registry
    ) -> tuple["RiskModel", list[Outcome]]:
        """Standardise each signal on these rows. The notes name the signals that these inputs cannot give."""
        signals, notes = [], []
        for name, weight in weights.items():
            scorer = Named.create(registry, "uncertainty", name)
            try:
                values = checked_signal(scorer, evidence)
            except NotAvailable as reason:
                notes.append(
                    Outcome("signal_left_out", numbers={"signal": name, "reason": str(reason).rstrip(".")})
                )
                continue
            mean = float(np.average(values, weights=evidence.predictions.weights))
            sd = float(np.sqrt(np.average((values - mean) ** 2, weights=evidence.predictions.weights)))
            signals.append(Signal(scorer, weight, mean, sd if sd > _CONSTANT else 0.0))
        if not any(signal.weight for signal in signals):
            raise InputError(f"None of the policy's signals can be computed. {' '.join(map(text_of, notes))}")
        if not (live := cls(tuple(signals)).live):
            notes.append(Outcome("signals_constant"))
        return cls(live or tuple(signals)), notes

    @property
    def live(self) -> tuple[Signal, ...]:
        """The signals that move the risk."""
        return tuple(signal for signal in self.signals if signal.weight and signal.sd)

    def score(self, evidence: Evidence) -> Array:
        """Give each row's risk."""
        risk = np.zeros(len(evidence.predictions))
        for signal in self.signals:
            if signal.sd:
                risk += signal.weight * (signal_values(signal.scorer, evidence) - signal.mean) / signal.sd
        return risk

    def to_json(self) -> list[dict[str, Any]]:
        return [{**s.scorer.to_json(), "weight": s.weight, "mean": s.mean, "sd": s.sd} for s in self.signals]

    @classmethod
    def from_json(cls, content: list[dict[str, Any]], registry: Registry) -> "RiskModel":
        least = {"weight": 0, "mean": -1e300, "sd": 0}
        return cls(
            tuple(
                Signal(
                    Named.from_json(signal, registry, "uncertainty"),
                    *(
                        checked_number(key, signal[key], low, 1e300, inclusive=True)
                        for key, low in least.items()
                    ),
                )
                for signal in content
            )
        )


def checked_signal(scorer: Named, evidence: Evidence) -> Array:
    """Score a whole dataset, raising `NotAvailable` if the signal means nothing on it."""
    if hasattr(scorer.component, "check"):
        scorer.component.check(evidence.predictions)
    return signal_values(scorer, evidence)


def signal_values(scorer: Named, evidence: Evidence) -> Array:
    """Score each row, and check what the scorer returns."""
    name = f"the uncertainty score {scorer.name!r}"
    values = as_column(scorer.component.score(evidence), len(evidence.predictions), name)
    return as_floats(values, name, ndim=1).astype(np.float64, copy=False)
