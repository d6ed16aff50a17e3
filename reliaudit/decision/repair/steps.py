"""The rungs of the ladder, and how each spends its labels."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise

from reliaudit import wording
from reliaudit.decision.claims import Claim
from reliaudit.decision.conclusions import FIXES
from reliaudit.decision.repair.settings import FEWEST_LABELS
from reliaudit.evaluation.catalogue import built_in_catalogue
from reliaudit.predictions import Kind

# Each stage has groups of its own: a threshold promises nothing on rows that its scores were fitted on.
_SHARES = {
    "calibration": {"calibration": 1},
    "conformal": {"calibration": 1, "conformal": 2},
    "gate": {"calibration": 1, "conformal": 2, "gate": 2},
}
_FEWEST_IN_STAGE = {"calibration": FEWEST_LABELS, "conformal": 20, "gate": 20}
_PURPOSES = {"calibration": "temperature plus bias", "conformal": "conformal thresholds", "gate": "the gate"}
_FEWEST_HELD_OUT = 20


@dataclass(frozen=True)
class Step:
    """A fix, with the labelled groups that each of its stages is fitted on."""

    fix: str
    stages: tuple[tuple[str, int], ...] = ()

    @property
    def labels(self) -> int:
        return sum(groups for _, groups in self.stages)

    @property
    def rung(self) -> int:
        return list(FIXES).index(self.fix)

    def described(self, unit: str) -> str:
        """Name the fix and its cost."""
        if not self.stages:
            return FIXES[self.fix]
        cost = f"{FIXES[self.fix]}, fitted on {wording.counted(self.labels, f'labelled {unit}')}"
        parts = [f"{groups:,} for {_PURPOSES[stage]}" for stage, groups in self.stages]
        return f"{cost} ({', '.join(parts)})" if parts[1:] else cost


NONE, PRIOR = Step("none"), Step("prior")


def labelled_fixes(kind: Kind) -> dict[str, dict[str, int]]:
    """Give the fixes that labels allow, each with its stages' shares. Top-1 predictions only have a gate."""
    return {"gate": {"gate": 1}} if kind == "top1" else _SHARES


def step_of(fix: str, labels: int, kind: Kind) -> Step:
    """Share a fix's labels out among its stages."""
    shares = labelled_fixes(kind).get(fix, {})
    ends = [round(labels * part / sum(shares.values())) for part in accumulate(shares.values())]
    return Step(fix, tuple(zip(shares, (end - start for start, end in pairwise([0, *ends])), strict=True)))


def steps_for(kind: Kind, groups: int, budgets: Iterable[int]) -> list[Step]:
    """List the steps that so many groups allow, cheapest first. If no budget fits, take one that does."""
    most = min(groups - _FEWEST_HELD_OUT, 2 * groups // 3)
    affordable = sorted({labels for labels in budgets if labels <= most}) or [most]
    steps = [step_of(fix, labels, kind) for labels in affordable for fix in labelled_fixes(kind)]
    return [
        *([NONE] if kind == "top1" else [NONE, PRIOR]),
        *(step for step in steps if all(size >= _FEWEST_IN_STAGE[stage] for stage, size in step.stages)),
    ]


def groups_needed(labels: int) -> int:
    """Count the labelled groups that it takes to fit on ``labels`` of them and still score the fit."""
    return labels + max(_FEWEST_HELD_OUT, -(-labels // 2))


def stage_of(metric: str) -> str:
    """Name the last stage of a policy that can move a metric."""
    moved_by = built_in_catalogue().describe(metric).moved_by
    return moved_by if moved_by in ("conformal", "gate") else "calibration"


def worth_trying(steps: Sequence[Step], claims: Sequence[Claim]) -> list[Step]:
    """Keep the repairs whose every stage can move some claim."""
    highest = max(Step(stage_of(claim.requirement.metric)).rung for claim in claims)
    return [step for step in steps if 0 < step.rung <= highest]
