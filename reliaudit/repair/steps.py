"""Which fixes are tried, how they are stacked, and how each spends its labels."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise, product

from reliaudit.errors import InputError, NotAvailable, listing, unknown_name
from reliaudit.plugins.registry import Registry
from reliaudit.repair.fixes.align import stated_mix
from reliaudit.repair.fixes.calibrators import Recalibration
from reliaudit.repair.fixes.interface import Fix
from reliaudit.repair.task import PARTS, RepairTask
from reliaudit.settings import FEWEST_LABELS, Choice, RepairSettings

Stack = tuple[str, ...]
"""Fixes by name, each fitted under those before it."""

_FEWEST_FOR_THRESHOLDS = _FEWEST_HELD_OUT = 20


@dataclass(frozen=True)
class Step:
    """A stack of fixes, each with labelled groups of its own.

    A threshold promises nothing on rows that its scores were fitted on.
    """

    stack: Stack = ()
    sizes: tuple[int, ...] = ()

    @property
    def fix(self) -> str:
        return self.stack[-1] if self.stack else "none"

    @property
    def labels(self) -> int:
        return sum(self.sizes)


NONE = Step()


class Plan:
    """The steps for one target. They follow from the requirements and the kind of data, never from a result.

    Attributes
    ----------
    fixes : dict of name to Fix
        Those that can be tried.
    untried : dict of title to str
        The others, with what each needs.
    """

    def __init__(self, task: RepairTask) -> None:
        self.task = task
        # A certificate and an operating point gain most from many labels and few rivals.
        self._sure = {"rule", "gate"} & set(task.promised)
        self.fixes: dict[str, Fix] = {}
        self.untried: dict[str, str] = {}
        for name, fix in _offered(task):
            try:
                if getattr(fix, "helps", lambda task: True)(task):
                    getattr(fix, "check", lambda task: None)(task)
                    self.fixes[name] = fix
            except NotAvailable as reason:
                self.untried[fix.title] = str(reason)

    def named(self, part: str) -> list[str]:
        """List the fixes that replace a part."""
        return [name for name, fix in self.fixes.items() if fix.part == part]

    def parts(self, step: Step) -> dict[str, int]:
        """Give the parts that a step replaces, with the groups for each."""
        return {self.fixes[name].part: size for name, size in zip(step.stack, step.sizes, strict=True)}

    def title(self, stack: Stack) -> str:
        return ", then ".join(self.fixes[name].title for name in stack) or "no repair"

    def candidates(self) -> list[Step]:
        """List the repairs that may be recommended, cheapest first."""
        return self.steps(self.stacks(), only_largest=bool(self._sure))

    def stacks(self) -> list[Stack]:
        """List the stacks to try. Each needs a reason, as it takes a share of the chance of a false PASS."""
        task, sure = self.task, self._sure
        on_answers = not task.required or bool(task.required_of("calibrator", "rule"))
        # A bare score that only ranks has no probabilities for a policy to keep.
        kept: list[Stack] = [] if task.policy.ranks_only and task.target.decisions is None else [()]
        bases = [*kept, *((name,) for name in self.named("calibrator"))]
        main = bases if task.settings.fixes else [*kept, *self._strongest()]
        with_rule = [(*base, name) for base in main for name in self.named("rule")]
        fronts = with_rule if "rule" in sure else [*(bases if on_answers and not sure else main), *with_rule]
        tails = sorted(self.tails(_needed_parts(task)))
        return [front + tail for tail in tails for front in fronts if front + tail]

    def tails(self, needed: set[str | None]) -> list[Stack]:
        """List the ways to refit the sets and the gate, as far as is needed."""
        return list(product(*(self.named(part) for part in ("conformal", "gate") if part in needed)))

    def steps(self, stacks: Sequence[Stack], *, only_largest: bool = False) -> list[Step]:
        """Give each stack the budgets that the labels allow. If none fits, take one that does."""
        groups = 0 if self.task.doubt else self.task.groups
        most = min(groups - _FEWEST_HELD_OUT, 2 * groups // 3)
        budgets = sorted({labels for labels in self.task.settings.budgets if labels <= most}) or [most]
        steps = (self.step(stack, labels) for labels in budgets[-only_largest:] for stack in stacks)
        return sorted(filter(self._is_sound, dict.fromkeys(steps)), key=self.cost)

    def step(self, stack: Stack, labels: int) -> Step:
        """Share the labels out among a stack's fixes."""
        shares = [self._share(name) for name in stack]
        ends = [round(labels * part / (sum(shares) or 1)) for part in accumulate(shares)]
        return Step(stack, tuple(end - start for start, end in pairwise([0, *ends])))

    def cost(self, step: Step) -> tuple[int, list[int]]:
        """Order steps by their labels, and then by their dearest fix."""
        return step.labels, sorted(map(list(self.fixes).index, step.stack), reverse=True)

    def _share(self, name: str) -> int:
        return getattr(self.fixes[name], "share", 1)

    def _is_sound(self, step: Step) -> bool:
        return all(
            size >= (FEWEST_LABELS if self.fixes[name].part == "calibrator" else _FEWEST_FOR_THRESHOLDS)
            for name, size in zip(step.stack, step.sizes, strict=True)
            if self._share(name)
        )

    def _strongest(self) -> list[Stack]:
        """Choose the one fix that others are stacked on, where not all are."""
        may_trade = self.task.trades_freely or self.task.required_of("rule")
        names = ("head" if may_trade else "guarded_head", "calibration")
        return next(([(name,)] for name in names if name in self.fixes), [])


def check_repair_settings(
    settings: RepairSettings, registry: Registry, classes: Sequence[str] | None = None
) -> None:
    """Refuse a wrong name of a fix, or of a class if the classes are known, before any work."""
    known = [*registry.names("fix"), *registry.names("calibrator")]
    for name in settings.fixes or ():
        if name not in known:
            raise unknown_name("fix", name, known)
    if classes is not None:
        stated_mix(settings, classes)


def _needed_parts(task: RepairTask) -> set[str | None]:
    """Name the parts that are promised, and the sets and gate where required. A gate reads the sets."""
    needed = {*task.promised, *map(task.part_of, task.required_of("conformal", "gate"))}
    return needed | {"conformal"} if "gate" in needed and task.policy.kind != "top1" else needed


def _offered(task: RepairTask) -> Iterator[tuple[str, Fix]]:
    """Yield the registered fixes, and the user's own calibrators as fixes."""
    registry, chosen, needed = task.study.registry, task.settings.fixes, _needed_parts(task)
    for name in registry.names("fix"):
        fix = registry.create("fix", name)
        if not isinstance(fix, Fix) or fix.part not in PARTS:
            raise InputError(f"The fix {name!r} needs a title, a method fit, and a part: {listing(PARTS)}.")
        if chosen is None or name in chosen or fix.part in needed:
            yield name, fix
    own = {name: Choice(name=name) for name in chosen or ()}
    own |= {
        each.name: each for each in task.study.policy_settings.calibrator if not chosen or each.name in own
    }
    for name, choice in own.items():
        if name not in ("none", *registry.names("fix")) and (chosen or choice != Recalibration().choice):
            yield name, Recalibration(choice)
