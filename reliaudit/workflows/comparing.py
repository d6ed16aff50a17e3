"""Candidates against a baseline, on the same cases."""

import dataclasses
from collections.abc import Iterable, Iterator, Mapping, Sequence
from string import ascii_uppercase
from typing import Any

import pandas as pd

from reliaudit import selector
from reliaudit.comparison.contrasts import (
    Contrast,
    changed_answers,
    concluded,
    contrasts_of,
    judged_together,
    table_of,
)
from reliaudit.comparison.pairing import on_same_cases
from reliaudit.comparison.readers import Readers
from reliaudit.data.labelsets import Dataset
from reliaudit.data.predictions import Predictions
from reliaudit.errors import InputError, listing
from reliaudit.evaluation.catalogue import Catalogue
from reliaudit.evaluation.frame import Frame
from reliaudit.evaluation.missing import missing_in
from reliaudit.evaluation.study import Study
from reliaudit.formatting import sentences
from reliaudit.outcomes import Outcome, plain
from reliaudit.plugins.registry import Registry
from reliaudit.policy import Policy
from reliaudit.report.wording.codes import said
from reliaudit.report.wording.vocabulary import Vocabulary
from reliaudit.requirements import obstacles, parse_figure, seen_before
from reliaudit.results.listing import Listing
from reliaudit.settings import PolicySettings
from reliaudit.workflows.comparison import Comparison
from reliaudit.workflows.evaluating import judged, pending_of
from reliaudit.workflows.labels import problem_of, tasks_of
from reliaudit.workflows.studies import (
    as_it_is,
    checked_datasets,
    checked_policy,
    checked_settings,
    study_under,
)
from reliaudit.workflows.tables import read_tables
from reliaudit.workflows.tasks import Task


def compare(
    first: Dataset | Readers,
    second: Dataset,
    *more: Dataset,
    require: str | Iterable[str] = (),
    names: Sequence[str] | None = None,
    metric: str | None = None,
    policy: Any = None,
    columns: Any = None,
    analysis: object = None,
    seed: int = 0,
    registry: Registry | None = None,
) -> Comparison:
    """Compare candidates with a baseline on the same labelled cases, and judge whether they are no worse.

    All models get the same resamples of whole groups, so what they share cancels out of each difference. The
    chance that any candidate passes a requirement which it does not meet is at most 5%, if the groups are a
    random sample and the requirements were chosen beforehand.

    Parameters
    ----------
    first : Predictions or Readers
        The baseline: a model's predictions, what `by_label` gives for several labels, or people's answers.
    second : Predictions
        A candidate. Rows are joined by id and classes by name. Without ids, the rows must be in one order.
        Labels, groups and attributes may come from any model, and must agree where several have them.
    *more : Predictions
        Further candidates.
    require : str or sequence of str
        What each candidate must meet. ``"accuracy[vs=baseline]>=-0.02"`` allows its accuracy to be 2 points
        below the baseline's. A requirement without ``vs`` is on the candidate's own figure.
    names : sequence of str, optional
        What to call the baseline and each candidate. By default "A", "B" and so on.
    metric : str, optional
        What decides which model is better, by its 95% interval: any figure that a requirement can name. By
        default it is accuracy, or for several labels each one's AUROC. Choose it beforehand. All other
        differences share one 5% chance of being marked falsely (Bonferroni).
    policy : dict, Policy or a list of them, optional
        How the outputs become answers, as in `validate`: for all models, or for each.
    columns : dict, optional
        How to read any model that is given as a DataFrame or a file, as in `validate`.
    analysis : dict, optional
        What is measured, by the keys of the protocol's section ``analysis``.
    seed : int
        It fixes the resampling.
    registry : Registry, optional
        The components to choose from. By default these are the built-ins and all installed plugins.

    Examples
    --------
    >>> import numpy as np
    >>> from reliaudit import Predictions
    >>> rng = np.random.default_rng(0)
    >>> labels, noise = rng.integers(3, size=500), rng.normal(size=(500, 3))
    >>> old, new = (Predictions(logits=noise + gain * np.eye(3)[labels], labels=labels) for gain in (1.5, 2))
    >>> found = compare(old, new, names=["old", "new"], require="accuracy[vs=baseline]>=-0.02")
    >>> found.verdict, found.better
    ('pass', 'new')
    """
    named, of_readers = _checked_names(names, 2 + len(more)), isinstance(first, Readers)
    any_policy = policy[0] if isinstance(policy, list | tuple) and policy else policy
    models = read_tables(dict(zip(named, (first, second, *more), strict=True)), columns, any_policy)
    studies = compared_studies(models, policy, analysis=analysis, seed=seed, registry=registry or Registry())
    problem, catalogue, candidates = problem_of(studies[0]), studies[0].catalogue, named[1:]
    pending, metric = (
        pending_of(studies, problem.requirements(require, catalogue)),
        metric or studies[0].main_metric,
    )
    if of_readers:
        against = [check.key.metric for check in pending if check.key.option("vs") == "baseline"]
        deciding = [key.metric for key in parse_figure(metric, catalogue, studies[0].classes)]
        _refuse_scored_figures([*against, *deciding], catalogue)
    found = {study: _obstacles(study, metric) for study in studies}
    contrasts = [
        dataclasses.replace(contrast, withheld=bool(found[study]))
        for study in studies
        for contrast in _contrasts(study, studies, named[0], metric, of_readers)
    ]
    contrasts = judged_together(sorted(contrasts, key=lambda contrast: not contrast.deciding))
    conclusions = {
        name: concluded([each for each in contrasts if each.names[1] == name]) for name in candidates
    }
    outcomes = [outcome for _, own in conclusions.values() for outcome in own]
    if in_the_way := next(filter(None, found.values()), []):
        outcomes = [Outcome("cannot_compare", "warning"), in_the_way[0], *outcomes]
    words = Vocabulary.of(studies[0].targets[0])
    changed = _changed(studies)
    return Comparison(
        names=named,
        metric=metric,
        better=_better(named[0], {name: winner for name, (winner, _) in conclusions.items()}),
        conclusion=sentences(*(part for each in outcomes for part in said(each, words))),
        table=table_of(contrasts),
        newly_wrong=changed[changed["newly"] == "wrong"].drop(columns="newly").reset_index(drop=True),
        newly_right={
            name: int((changed["candidate"][changed["newly"] == "right"] == name).sum())
            for name in candidates
        },
        several_readers=len(studies[0].targets[0].baselines) > 1,
        checks=Listing(judged(pending, tries=len(candidates))),
        outcomes=tuple(dataclasses.replace(each, numbers=plain(each.numbers)) for each in outcomes),
        notes=problem.notes(studies),
        synthetic=studies[0].targets[0].predictions.synthetic,
        catalogue=catalogue,
    )


def compared_studies(
    models: Mapping[str, Dataset | Readers], policy: Any, *, analysis: object, seed: int, registry: Registry
) -> list[Study]:
    """Give each task's study, whose targets are the candidates. The first of ``models`` is the baseline."""
    baseline = next(iter(models.values()))
    readers = baseline if isinstance(baseline, Readers) else None
    datasets = checked_datasets("", None, dict([*models.items()][readers is not None :]))
    given = policy if isinstance(policy, list | tuple) else [policy] * len(datasets)
    policies = [checked_policy(each, registry) for each in given]
    if len(policies) != len(datasets) or len({isinstance(each, PolicySettings) for each in policies}) > 1:
        raise InputError("Give one policy for all the models, or one of the same kind for each.")
    settings, catalogue = checked_settings(analysis, seed, registry), Catalogue(registry)
    if readers:
        problem_of(next(iter(datasets.values()))).refuse("readers")
    tasks = zip(*(tasks_of(datasets, each, settings, catalogue) for each in policies), strict=True)
    return [_study(own, readers, catalogue, seed) for own in tasks]


def _study(tasks: Sequence[Task], readers: Readers | None, catalogue: Catalogue, seed: int) -> Study:
    """Line one task's models up. There is a task for each model, with all the datasets and its own policy."""
    first, given = tasks[0], list(tasks[0].datasets.items())
    merged = [(name, rows.merged(task.policy.merge)) for task, (name, rows) in zip(tasks, given, strict=True)]
    answers = readers.as_predictions(given[0][1], first.policy.merge) if readers else {}
    aligned, left_out = on_same_cases([*merged, *answers.items()])
    policies = _policies(tasks, [aligned[0], *(rows for _, rows in given)], catalogue.registry)
    cases = policies[0].accepted(aligned[0])
    study = study_under(
        dataclasses.replace(first, datasets={given[0][0]: cases}), policies[0], catalogue, seed
    )
    policies += [dataclasses.replace(policies[0].unfitted, stated_rule=None)] * len(answers)

    def frame(name: str, rows: Predictions, policy: Policy) -> Frame:
        rows = cases.rescored(policy.accepted(rows))
        decisions = policy.decide(rows) if policy.fitted else None
        return dataclasses.replace(
            study.targets[0], name=name, predictions=rows, decisions=decisions, policy=policy
        )

    frames = list(map(frame, [*first.datasets, *answers], aligned, policies))
    models = frames[: len(given)]
    baselines, candidates = (frames[len(given) :], models) if readers else (models[:1], models[1:])
    notes = [
        *(note for each in models for note in _rule(each)),
        *(note for _, rows in given for note in rows.notes),
    ]
    return dataclasses.replace(
        study,
        targets=tuple(dataclasses.replace(each, baselines=tuple(baselines)) for each in candidates),
        notes=(*notes, *left_out, *study.notes),
    )


def _policies(tasks: Sequence[Task], datasets: Sequence[Predictions], registry: Registry) -> list[Policy]:
    # All stated rules read the first model's class order, so that a bare threshold means one class.
    first, *others = policies = [
        task.policy if isinstance(task.policy, Policy) else as_it_is(task.policy, datasets, registry)
        for task in tasks
    ]
    for other in others:
        if other.classes != first.classes:
            raise InputError(
                f"The policies must have the same classes in the same order, but one has "
                f"{listing(first.classes)} and another {listing(other.classes)}. Fit all with one --classes."
            )
    return policies


def _checked_names(names: Sequence[str] | None, count: int) -> tuple[str, ...]:
    if names is None:
        return tuple(ascii_uppercase[at % 26] * (1 + at // 26) for at in range(count))
    named = () if isinstance(names, str) else tuple(map(str, names))
    if len(named) != count or len(set(named) - {""}) != count:
        raise InputError(f"Give {count} different names, the baseline's first; got {names!r}.")
    return named


def _refuse_scored_figures(metrics: Iterable[str], catalogue: Catalogue) -> None:
    for name in metrics:
        if catalogue[name].moved_by not in ("rule", None):
            raise InputError(
                f"Readers give no scores, so they have no {name}. Compare a figure of the answers, such as "
                "sensitivity, specificity or cohen_kappa."
            )


def _rule(frame: Frame) -> Iterator[Outcome]:
    policy, rows = frame.policy, frame.predictions
    assert policy is not None
    if policy.fitted or policy.rule_for(rows).name != "argmax":
        numbers = {"rule": policy.rule_terms(rows), "fitted": policy.fitted}
        yield Outcome("model_rule", dataset=frame.name, numbers=numbers)


def _obstacles(study: Study, metric: str) -> list[Outcome]:
    """List what keeps any model from being called better."""
    first, written = study.targets[0], selector.read(metric)
    rows_chosen = written is not None and any(item.name == "rows" for item in written.items)
    flattered = filter(None, map(seen_before, (*first.baselines, *study.targets)))
    found, missing = [*obstacles(first, rows_chosen=rows_chosen), *flattered], missing_in(first)
    if (missing.blank or missing.deleted) and not rows_chosen:
        found.append(Outcome("missing_left_out", "serious", numbers={**missing._asdict(), "referred_as": ""}))
    return found


def _contrasts(
    study: Study, studies: Sequence[Study], baseline: str, metric: str, of_readers: bool
) -> Iterator[Contrast]:
    """Contrast each candidate on one task, under the names that the result gives its figures."""
    problem = problem_of(study)
    deciding = [key.without("vs") for key in problem.keys(study, studies, metric)]
    for frame in study.targets:
        for contrast in contrasts_of(frame, baseline, deciding, answers_only=of_readers):
            if key := problem.named(study, contrast.key):
                yield dataclasses.replace(contrast, key=key)


def _changed(studies: Sequence[Study]) -> pd.DataFrame:
    return pd.concat(
        [changed_answers(frame, study.label) for study in studies for frame in study.targets],
        ignore_index=True,
    )


def _better(baseline: str, winners: Mapping[str, int | None]) -> str | None:
    ahead = [name for name, winner in winners.items() if winner == 1]
    return ahead[0] if len(ahead) == 1 else baseline if set(winners.values()) == {0} else None
