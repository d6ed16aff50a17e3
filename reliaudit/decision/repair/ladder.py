"""Fitting each fix on some of a target's groups."""

import dataclasses
from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np

from reliaudit.arrays import Array
from reliaudit.decision.claims import Claim
from reliaudit.decision.conclusions import Check
from reliaudit.decision.label_free import Reference
from reliaudit.decision.repair.aiming import aimed_alpha, aimed_shares
from reliaudit.decision.repair.steps import NONE, Step, labelled_fixes
from reliaudit.decision.verdict import judge
from reliaudit.evaluation.frame import Frame
from reliaudit.evaluation.study import Study
from reliaudit.plugins.state import Named
from reliaudit.policy import Policy
from reliaudit.policy.fitting import (
    GROUPS_PER_CLASS,
    fit_calibrator,
    fit_conformal,
    fit_gate,
    median_class_groups,
    noted_warnings,
)
from reliaudit.policy.stages import evidence_for
from reliaudit.selective import QuantileGate
from reliaudit.settings import Choice

_AIMING_RESAMPLES = 100


class Ladder:
    """The fixes for one target.

    A stage that a fix has no labels for is fitted again on the source, since its thresholds belong to the old
    calibrator's probabilities.
    """

    def __init__(self, study: Study, target: Frame, claims: Sequence[Claim], reference: Reference) -> None:
        self.study, self.target, self.claims, self.reference = study, target, claims, reference
        self.rows = target.measured.predictions
        self.groups = int(self.rows.units.max()) + 1 if target.measured.labelled else 0
        self.unit = "case" if self.rows.groups is None else "group"
        settings = study.policy.conformal.settings if study.policy.conformal else {}
        self.source_alpha: float = settings.get("alpha", study.policy_settings.alpha)
        self.alpha = aimed_alpha(self.source_alpha, claims)

    def drawn(self, draw: int) -> Array:
        """Put the groups in a random order of labelling, and give each row's place in it."""
        order = np.random.default_rng([self.study.seed, 2, draw]).permutation(int(self.rows.units.max()) + 1)
        return np.asarray(order[self.rows.units])

    def fit(self, step: Step, places: Array) -> Policy:
        """Fit a step on the groups that come first. Those from ``step.labels`` on stay unseen."""
        if not step.stages:
            return self.study.policy if step == NONE else self._prior_corrected
        stages, start = {}, 0
        for stage, groups in step.stages:
            stages[stage] = np.flatnonzero((places >= start) & (places < start + groups))
            start += groups
        return self._fitted(stages)

    def fit_on_all(self, fix: str) -> Policy:
        """Fit every stage of a fix on all labelled rows. That flatters it there, and is never deployed."""
        return self._fitted(dict.fromkeys(labelled_fixes(self.rows.kind)[fix], np.arange(len(self.rows))))

    def sample(self, policy: Policy, positions: Array, resamples: int | None = None) -> Frame:
        """Apply a policy to some of the target's rows."""
        part = self.target.measured.where(positions).under(policy)
        return dataclasses.replace(part, resamples=resamples or part.resamples)

    def judged(self, policy: Policy, positions: Array, tries: int = 1) -> tuple[Check, ...]:
        """Judge the claims under a policy, on some rows, as one of ``tries`` chances to pass."""
        dataset = self.sample(policy, positions)
        slices = {id(claim.rows): claim.rows for claim in self.claims if claim.rows is not None}
        moved = {key: np.flatnonzero(np.isin(positions, rows)) for key, rows in slices.items()}
        claims = [dataclasses.replace(c, dataset=dataset, rows=moved.get(id(c.rows))) for c in self.claims]
        return judge(self.study, claims, tries)

    def by_class(self, groups: int) -> bool:
        """Tell whether new conformal thresholds from so many groups are set for each class."""
        if self.study.policy_settings.conformal and self.study.policy.conformal:
            return bool(self.study.policy.conformal.settings.get("by", "class") == "class")
        asked = any(c.requirement.metric == "coverage" and c.class_ is not None for c in self.claims)
        return asked or self._enough_for_each_class(groups)

    def stretched(self, step: Step) -> bool:
        """Tell whether a step sets thresholds by class on so few groups that its sets hold most classes."""
        groups = dict(step.stages).get("conformal")
        return groups is not None and self.by_class(groups) and not self._enough_for_each_class(groups)

    def marked(self, policy: Policy, step: Step, status: str | None) -> Policy:
        """Record in a policy what it was fitted on, and what is known of it."""
        on_source = [
            name
            for stage, name in (("conformal", "conformal thresholds"), ("gate", "gate"))
            if stage not in dict(step.stages) and getattr(policy, stage)
        ]
        what = f"Repaired for {self.target.name} by {step.described(self.unit)}."
        if on_source:
            parts = " and ".join(on_source)
            what += f" Fitted on source rows, with no promise for {self.target.name}: the {parts}."
        return dataclasses.replace(
            policy,
            fitted_on=f"target:{self.target.name}",
            synthetic=policy.synthetic or self.rows.synthetic,
            notes=(
                what,
                f"The requirements' status after repair: {status or 'none declared'}.",
                *policy.notes,
            ),
        )

    @cached_property
    def _prior_corrected(self) -> Policy:
        rows = self.target.predictions
        return self._fitted({}, self.reference.corrected_for(rows.subset(~rows.outside)))

    def _fitted(self, stages: Mapping[str, Array], calibrator: Named | None = None) -> Policy:
        source, registry = self.study.policy, self.study.registry
        parts = {"conformal": self.study.fitting["conformal"], "gate": self.study.fitting["threshold"]}
        parts |= {stage: self.rows.subset(positions) for stage, positions in stages.items()}
        conformal = None
        with noted_warnings(source.classes) as notes:
            if "calibration" in stages:
                calibrator = fit_calibrator(Choice(name="temperature_bias"), parts["calibration"], registry)
            if calibrator is not None:
                choice = self._conformal_choice(stages.get("conformal"), notes)
                conformal = fit_conformal(choice, self.source_alpha, calibrator, parts["conformal"], registry)
            own, other = (
                evidence_for(parts[stage], calibrator, conformal) for stage in ("gate", "conformal")
            )
            risk, gate = fit_gate(
                self.study.policy_settings.gate[0], self._weights, own, other, registry, notes
            )
        policy = dataclasses.replace(
            source, calibrator=calibrator, conformal=conformal, risk=risk, gate=gate, notes=tuple(notes)
        )
        return self._aimed(policy, stages["gate"]) if "gate" in stages else policy

    @cached_property
    def _weights(self) -> dict[str, float]:
        """The signals that vary on the source, so that a repaired policy needs no other input."""
        signals = self.study.policy.risk.signals
        live = [signal for signal in signals if signal.sd and signal.weight] or signals
        return {signal.scorer.name: signal.weight for signal in live}

    def _conformal_choice(self, positions: Array | None, notes: list[str]) -> Choice:
        source = self.study.policy.conformal
        assert source is not None
        settings = {"name": source.name, **source.settings}
        if positions is None:
            return Choice.model_validate(settings)
        settings["alpha"] = self.alpha
        settings.pop("label_weights", None)  # they stood in for the target labels that are now at hand
        if not self.study.policy_settings.conformal:
            settings["by"] = "class" if self.by_class(len(np.unique(self.rows.units[positions]))) else None
            if settings["by"] is None:
                notes.append("With so few groups a class, coverage is promised overall, not for each class.")
        return Choice.model_validate(settings)

    def _enough_for_each_class(self, groups: int) -> bool:
        # The class sizes to expect rather than those drawn, so that all draws of a step are one method.
        return self._median_class_groups * groups / self.groups >= GROUPS_PER_CLASS

    @cached_property
    def _median_class_groups(self) -> float:
        return median_class_groups(self.rows)

    def _aimed(self, policy: Policy, positions: Array) -> Policy:
        """Set a quantile gate for the claims. Any other gate has an aim of its own."""
        if not (self.claims and isinstance(policy.gate.component, QuantileGate)):
            return policy
        own = self.sample(policy, positions, _AIMING_RESAMPLES)
        shares = aimed_shares(policy.gate.component, self.claims, own, positions)
        gate = Named.create(self.study.registry, "gate", "quantile", shares)
        gate.component.fit(own.decided.risk)
        return dataclasses.replace(policy, gate=gate)
