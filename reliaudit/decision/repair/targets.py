"""Repairing each target of a study."""

from collections.abc import Iterator, Sequence

from reliaudit import wording
from reliaudit.cases import Progress
from reliaudit.decision.claims import claims_of
from reliaudit.decision.conclusions import RepairSummary, Status
from reliaudit.decision.label_free import Reference
from reliaudit.decision.repair import gains, required
from reliaudit.decision.repair.advice import SAVED_DRAW, Advice, Scores, labelled, side_effects
from reliaudit.decision.repair.curves import default_draws, points_of, scored, usual_keys
from reliaudit.decision.repair.ladder import Ladder
from reliaudit.decision.repair.settings import RepairSettings
from reliaudit.decision.repair.steps import NONE, PRIOR, groups_needed, steps_for
from reliaudit.decision.requirements import Requirement
from reliaudit.decision.verdict import LEVEL
from reliaudit.errors import InputError
from reliaudit.evaluation.study import Study
from reliaudit.policy import Policy


def repair_targets(
    study: Study, requirements: Sequence[Requirement], settings: RepairSettings, progress: Progress
) -> tuple[tuple[RepairSummary, ...], dict[str, Policy]]:
    """Score the ladder on each target, and give the recommended repairs' policies by target name."""
    if not study.targets:
        raise InputError("A repair needs a target: the predictions from the new device, site or population.")
    claims, reference = claims_of(study, requirements), Reference(study)
    summaries, policies = [], {}
    for target in study.targets:
        own = [claim for claim in claims if claim.dataset is target]
        if not len(target.measured):
            text = "Every row's label is outside the classes, so there is nothing to repair on."
            status: Status | None = "inconclusive" if own else None
            summaries.append(RepairSummary(dataset=target.name, recommendation=text, status=status))
            continue
        summary, policy = _repaired(Ladder(study, target, own, reference), settings, progress)
        summaries.append(summary)
        if policy is not None:
            policies[target.name] = policy
    return tuple(summaries), policies


def _repaired(
    ladder: Ladder, settings: RepairSettings, progress: Progress
) -> tuple[RepairSummary, Policy | None]:
    steps = steps_for(ladder.rows.kind, ladder.groups, settings.budgets)
    draws = (settings.draws or default_draws(ladder)) if steps[-1].labels else 0
    scores = scored(ladder, steps, usual_keys(ladder.rows.classes), draws, progress)
    if not ladder.groups:
        advice = _unlabelled(ladder, scores)
    else:
        advice = (required if ladder.claims else gains).advise(ladder, scores)
    step, text, policy, notes = advice.step, advice.text, None, list(_notes(ladder, scores, settings))
    if step is not None and step != NONE:
        text = " ".join((text, *side_effects(scores, step)))
        fitted = ladder.fit(step, ladder.drawn(SAVED_DRAW))
        policy = ladder.marked(fitted, step, advice.status)
        notes += [note for note in fitted.notes if note not in ladder.study.policy.notes]
        if step.labels and ladder.claims:
            share = scores[step].share_meeting(ladder.claims)
            notes.append(
                f"This repair's held-out figures lay inside the limits in {share:.0%} of {draws} draws."
            )
    summary = RepairSummary(
        dataset=ladder.target.name,
        recommendation=text,
        points=points_of(scores, ladder.claims),
        notes=tuple(notes),
        fix=None if step is None else step.fix,
        labels=None if step is None else step.labels,
        status=advice.status,
        checks=advice.checks,
        more_groups=advice.more_groups,
        groups=ladder.groups,
        draws=draws,
    )
    return summary, policy


def _unlabelled(ladder: Ladder, scores: Scores) -> Advice:
    status: Status | None = "inconclusive" if ladder.claims else None
    ask = f"Label about {groups_needed(100)} {ladder.unit}s to score a repair: nothing passes without labels."
    if PRIOR not in scores:
        return Advice(
            f"No row is labelled, and prior correction needs every class's score. {ask}", status=status
        )
    evidence = ladder.reference.against(ladder.target)
    caution = (
        "It assumes that only the class mix changed, and these outputs show that more did, so it may do harm."
        if evidence is not None and evidence.assumption_fails(LEVEL)
        else "It assumes that only the class mix changed, which cannot be confirmed."
    )
    return Advice(f"No row is labelled, so only prior correction is possible. {caution} {ask}", PRIOR, status)


def _notes(ladder: Ladder, scores: Scores, settings: RepairSettings) -> Iterator[str]:
    if ladder.alpha < ladder.source_alpha:
        yield (
            f"New conformal thresholds use alpha {ladder.alpha:g} rather than {ladder.source_alpha:g}, to "
            "leave room above the required coverage."
        )
    sizes = [groups for step in scores for stage, groups in step.stages if stage == "conformal"]
    if pooled := [groups for groups in sizes if not ladder.by_class(groups)]:
        yield (
            f"Conformal thresholds from up to {wording.counted(max(pooled), ladder.unit)} pool the "
            "classes: they promise coverage overall, not for each class."
        )
    if ladder.rows.kind == "top1":
        yield "Only the top class's confidence was given, so the gate alone can be repaired."
    untried = sorted(set(settings.budgets) - {step.labels for step in scores})
    if ladder.groups and untried and "budgets" in settings.model_fields_set:
        yield (
            f"Budgets of {wording.joined([f'{labels:,}' for labels in untried])} were not tried: "
            f"{labelled(ladder, ladder.groups)} are too few both to fit on so many and to score the fit."
        )
    if outside := int(ladder.target.predictions.outside.sum()):
        yield (
            f"The {wording.counted(outside, 'row')} labelled outside the classes took no part. No repair "
            "recognises such cases, and the counts of labels leave them out."
        )
