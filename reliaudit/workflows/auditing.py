"""An audit fits a policy on the source and then evaluates it. A validation only evaluates."""

from collections.abc import Iterable, Mapping
from typing import Any

from reliaudit.analyses.interface import analyses_of
from reliaudit.data.cases import Progress, silent
from reliaudit.data.labelsets import Dataset, is_dataset
from reliaudit.data.predictions import Predictions
from reliaudit.errors import InputError
from reliaudit.evaluation.catalogue import Catalogue
from reliaudit.io.files import Table
from reliaudit.plugins.registry import Registry
from reliaudit.repair import RepairSettings
from reliaudit.settings import validated
from reliaudit.workflows.evaluating import FromModel, evaluate
from reliaudit.workflows.labels import problem_of
from reliaudit.workflows.result import Result
from reliaudit.workflows.studies import checked_datasets, fitted_studies, frozen_studies, named_datasets
from reliaudit.workflows.tables import is_table, read_tables, target_may_lack


def audit(
    source: Dataset | Table,
    targets: Mapping[str, Dataset | Table] | None = None,
    *,
    columns: Any = None,
    name: str = "source",
    require: str | Iterable[str] = (),
    policy: Any = None,
    analysis: Any = None,
    analyses: Mapping[str, Any] | None = None,
    repair: Any = None,
    probes: Mapping[str, Mapping[str, Predictions]] | None = None,
    seed: int = 0,
    registry: Registry | None = None,
    progress: Progress = silent,
) -> Result:
    """Fit a policy on the source alone, and measure it on the source's test rows and on each target.

    Parameters
    ----------
    source : Predictions, DataFrame or path
        Labelled cases that the model was not trained on. Without ``partitions`` they are split by group into
        equal calibration, conformal, threshold and test parts. For several labels, it and each target are
        what `by_label` gives.
    targets : mapping of name to Predictions, DataFrame or path, optional
        Cases from the new device, site or population, with or without labels. Classes are matched by name.
    columns : dict, optional
        How DataFrames and files are read, by the fields of `io.ReadOptions`, as in ``{"group": "patient"}``.
    name : str
        What the results call the source.
    require : str or sequence of str
        The requirements to judge, such as ``"accuracy>=0.8"``.
    policy : dict, optional
        How the policy is fitted, by the keys of the protocol's section ``policy``, as in ``{"alpha": 0.05}``.
    analysis : dict, optional
        What is measured, by the keys of the protocol's section ``analysis``.
    analyses : mapping of name to settings, optional
        The analyses of plugins to run, each with its settings, as in ``{"stress": {}}``. The value False
        switches one off.
    repair : dict, optional
        If given, a repair is sought for each target, by the keys of the protocol's section ``repair``. Give
        ``{}`` for the defaults.
    probes : mapping of dataset name to a mapping of change to Predictions, optional
        The model's outputs on a dataset's rows once more, after a named change such as hiding the metadata.
        For the source, these are its test rows. The results compare each with the unchanged outputs.
    seed : int
        It fixes the split and the resampling.
    registry : Registry, optional
        The components to choose from. By default these are the built-ins and all installed plugins.
    progress : callable, optional
        Takes a task's name, the steps done and the number of steps.

    Examples
    --------
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> labels = rng.integers(3, size=2000)
    >>> def drawn(skill):
    ...     return Predictions(logits=rng.normal(size=(2000, 3)) + skill * np.eye(3)[labels], labels=labels)
    >>> audit(drawn(3.0), {"phone": drawn(1.0)}, require=["accuracy>=0.8"]).verdict
    'fail'
    """
    registry, require = registry or Registry(), [require] if isinstance(require, str) else list(require)
    read = read_tables(
        named_datasets(name, source, targets), columns, policy, may_lack=target_may_lack(require)
    )
    source, targets = read.pop(name, source), read
    requirements = problem_of(source).requirements(require, Catalogue(registry))
    repairing = None if repair is None else validated(RepairSettings, repair, "repair")
    chosen = analyses_of(registry, analyses)
    progress("Auditing", 0, 0)
    studies = fitted_studies(
        source, targets, name=name, policy=policy, analysis=analysis, seed=seed, registry=registry
    )
    from_model = FromModel(probes=probes or {})
    return evaluate(
        studies, requirements, analyses=chosen, repair=repairing, from_model=from_model, progress=progress
    )


def validate(
    datasets: Mapping[str, Dataset | Table] | Predictions | Table,
    policy: Any = None,
    *,
    columns: Any = None,
    reference: Dataset | Table | None = None,
    reference_name: str = "reference",
    require: str | Iterable[str] = (),
    analysis: Any = None,
    analyses: Mapping[str, Any] | None = None,
    repair: Any = None,
    probes: Mapping[str, Mapping[str, Predictions]] | None = None,
    seed: int = 0,
    registry: Registry | None = None,
    progress: Progress = silent,
) -> Result:
    """Judge the model exactly as it is, or a saved policy, on every row. Nothing is fitted or split.

    Parameters
    ----------
    datasets : mapping of name to Predictions, DataFrame or path
        The predictions to judge. If you give one set without a name, the results call it "test". Where a case
        can have several labels, each set is what `by_label` gives.
    policy : Policy, path or dict, optional
        A saved policy, or the path of its ``policy.json``, to judge together with the model. Or a dict that
        says how the model's own scores become answers, by the protocol's keys ``merge``, ``aggregate``,
        ``threshold``, ``cost``, ``costs`` or ``rule``. Without a saved policy, all figures have the stage
        "raw".
    columns : dict, optional
        How DataFrames and files are read, by the fields of `io.ReadOptions`, as in ``{"group": "patient"}``.
    reference : Predictions, DataFrame or path, optional
        Cases from where the model is known to work, to measure drops and shift against.
    reference_name : str
        What the results call the reference.
    require : str or sequence of str
        The requirements to judge, such as ``"accuracy>=0.8"``.
    analysis : dict, optional
        What is measured, by the keys of the protocol's section ``analysis``.
    analyses : mapping of name to settings, optional
        As in `audit`.
    repair : dict, optional
        As in `audit`. The repair starts from ``policy``, or from the model as it is.
    probes : mapping of dataset name to a mapping of change to Predictions, optional
        As in `audit`.
    seed : int
        It fixes the resampling.
    registry : Registry, optional
        The components to choose from. By default these are the built-ins and all installed plugins.
    progress : callable, optional
        It is called with a task's name, the steps done and the number of steps.

    Examples
    --------
    >>> import numpy as np
    >>> labels = np.arange(400) % 2
    >>> scores = Predictions(probabilities=0.05 + 0.25 * labels, labels=labels)
    >>> validate({"clinic": scores}, require="accuracy>=0.9").verdict
    'fail'
    >>> validate({"clinic": scores}, {"threshold": 0.1}, require="accuracy>=0.9").verdict
    'pass'
    """
    registry = registry or Registry()
    lone = is_dataset(datasets) or is_table(datasets)
    named = named_datasets(reference_name, reference, {"test": datasets} if lone else datasets)
    named = checked_datasets(reference_name, None, read_tables(named, columns, policy))
    if len(named) == (reference is not None):
        raise InputError("There is nothing to validate on. Give predictions, as in {'clinic': ...}.")
    requirements = problem_of(next(iter(named.values()))).requirements(require, Catalogue(registry))
    repairing = None if repair is None else validated(RepairSettings, repair, "repair")
    chosen, source = analyses_of(registry, analyses), None if reference is None else reference_name
    studies = frozen_studies(named, policy, source=source, analysis=analysis, seed=seed, registry=registry)
    from_model = FromModel(probes=probes or {})
    return evaluate(
        studies, requirements, analyses=chosen, repair=repairing, from_model=from_model, progress=progress
    )
