"""Running a protocol: check everything, finish every job, and only then audit."""

import contextlib
import os
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from rich.console import Console

from reliaudit.arrays import checked_number
from reliaudit.data.cases import Cases
from reliaudit.data.predictions import Predictions
from reliaudit.errors import InputError, ReliauditError, located
from reliaudit.io import write_csv
from reliaudit.outcomes import Outcome
from reliaudit.plugins import Registry
from reliaudit.policy import AnyPolicy, Policy
from reliaudit.protocol.auditing import audited, failure_of_all, provenance, unjudged, with_findings
from reliaudit.protocol.cases import Data, absent_cases, partitioned, refuse_trained_groups
from reliaudit.protocol.checks import check_against_data, check_against_predictions
from reliaudit.protocol.datasets import read_datasets
from reliaudit.protocol.duplicates import Copies, Duplicates
from reliaudit.protocol.jobs import JobOutput, failure
from reliaudit.protocol.labels import kind_of_rows
from reliaudit.protocol.loading import Overrides, load_protocol
from reliaudit.protocol.planning import plan
from reliaudit.protocol.pooling import pooled_predictions
from reliaudit.protocol.progress import Display
from reliaudit.protocol.schema import SOURCE, Protocol
from reliaudit.report.wording.codes import note_text
from reliaudit.storage import OutputFolder
from reliaudit.workflows.combining import combine
from reliaudit.workflows.result import Result

PathLike = str | os.PathLike[str]
_MOST_PROCESSES = 1024


@dataclass(frozen=True)
class Material:
    """What there is to audit, by variant and seed, with where it came from and any caveats."""

    outcomes: dict[tuple[str, int], JobOutput]
    provenance: dict[str, Any]
    notes: tuple[Outcome, ...] = ()
    copies: Copies | None = None
    findings: tuple[Outcome, ...] = ()


class IncompleteRun(ReliauditError):
    """Some jobs failed. The others were audited and saved, and ``result`` holds their audit."""

    def __init__(self, message: str, result: Result) -> None:
        super().__init__(message)
        self.result = result


@dataclass(frozen=True)
class Experiment:
    """A checked protocol, the folder that its relative paths start at, and the policy that it validates."""

    protocol: Protocol
    folder: Path
    registry: Registry
    display: Display
    source_name: str = SOURCE
    saved_policy: Any = None

    def run(
        self,
        *,
        out: PathLike | None,
        cache: PathLike | None = None,
        jobs: int = 1,
        scheduler: str | None = None,
    ) -> Result:
        """Do the work, and save the result in ``out``. See `run_protocol`."""
        checked_number("jobs", jobs, 1, _MOST_PROCESSES, inclusive=True, whole=True)
        if not self.protocol.source and self.protocol.validation is None:
            raise InputError("The protocol has no source. It is for `reliaudit monitor --protocol`.")
        if jobs > 1 and scheduler is not None:
            raise InputError(
                "Give --jobs or --scheduler, not both: a cluster runs a job on each of its workers."
            )
        with self.display, contextlib.nullcontext() if out is None else OutputFolder(out) as output:
            material = self.gather(cache=cache, jobs=jobs, scheduler=scheduler)
            result, failures = self._audited(material)
            if output is not None:
                with self.display.busy("Writing the results"), output.publishing() as staging:
                    result.write_into(staging, report=self.protocol.report, exports=self.protocol.exports)
                    if material.copies is not None:
                        write_csv(result.marked(material.copies.pairs), staging / "duplicates.csv")
        if failures:
            kept = "The rest was audited. The same command tries again only what failed."
            raise IncompleteRun("\n".join([*map(str, failures), kept]), result)
        return result

    def gather(
        self, *, cache: PathLike | None = None, jobs: int = 1, scheduler: str | None = None
    ) -> Material:
        """Get the predictions to audit: from the jobs or, without a classifier, from the datasets."""
        if not self.protocol.has_classifier:
            return self._read()
        root = self.folder / Path(self.protocol.cache).expanduser() if cache is None else Path(cache)
        return self._trained(root.resolve(), jobs, scheduler)

    def _trained(self, cache: Path, processes: int, scheduler: str | None) -> Material:
        from reliaudit.protocol import workers  # slow to import, and files of predictions need none

        protocol, display = self.protocol, self.display
        with display.busy("Reading the data"):
            datasets = read_datasets(Cases, protocol, self.folder, self.registry, display.read)
            saved = self.saved_policy
            classes = protocol.classes or (saved and getattr(saved, "model_classes", saved.classes))
            data = Data.of(datasets.source, datasets.targets, classes, kind_of_rows(protocol))
            named = {SOURCE: data.source, **data.targets} if data.has_source else data.targets
            for name, rows in named.items():
                display.say(f"{name}: {rows.summary()}")
            check_against_data(protocol, {name: rows.facts for name, rows in named.items()}, self.registry)
        finders = self.registry.names("duplicate_finder") if protocol.duplicates else []
        with display.task("") as progress, contextlib.chdir(self.folder):
            duplicates = Duplicates.among(data, finders, self.registry, cache, progress)
        data = duplicates.grouped(data)
        with display.busy("Checking the classifier"):
            jobs = plan(protocol, data, duplicates, self.folder, cache, self.registry)
        for variant in protocol.variants:
            if not protocol.seeds_of(variant):
                display.warn(f"The variant {variant} is left out, since none of its seeds is being run.")
        if not protocol.namesakes:
            trained = np.any([job.partitions == "train" for job in jobs], axis=0)
            refuse_trained_groups(
                data.source.facts.subset(trained), {name: rows.facts for name, rows in data.targets.items()}
            )
        with contextlib.chdir(self.folder):
            examples = duplicates.examples(finders, self.registry) if protocol.analysis.ids else []
        copies = Copies(duplicates.by_id(), tuple(duplicates.outcomes(data, jobs[0].left_out)), examples)
        notes = []
        if not data.source.takes_probes and any(job.probes for job in jobs):
            jobs = [replace(job, probes=False) for job in jobs]
            notes.append(Outcome("probes_left_out"))
        if outdated := [job for job in jobs if job.trained_by_other_code()]:
            numbers = {
                "classifier": outdated[0].classifier.name,
                "outdated": len(outdated),
                "jobs": len(jobs),
            }
            notes.append(Outcome("code_changed", numbers=numbers))
        for note in notes:
            display.warn(note_text(note))
        outcomes = workers.complete(jobs, data, display, processes, scheduler)
        for job in jobs:  # here, so that the cases need not travel back from the workers
            outcomes[job].cases = {name: rows.labelled() for name, rows in job.audited(data).items()}
        kept = [
            {
                "variant": job.variant,
                "seed": job.seed,
                "folder": job.cache.folder.relative_to(cache).as_posix(),
            }
            for job in jobs
        ]
        return Material(
            {(job.variant, job.seed): outcomes[job] for job in jobs},
            {
                "inputs": datasets.hashes,
                "jobs": kept,
                "composition": data.source.composition(named),
            },
            tuple(notes),
            copies if len(copies.pairs) else None,
            (*absent_cases({**datasets.source, **datasets.targets}), *copies.outcomes),
        )

    def _read(self) -> Material:
        protocol = self.protocol
        with self.display.busy("Reading the predictions"):
            datasets = read_datasets(
                Predictions, protocol, self.folder, self.registry, self.display.read, self.saved_policy
            )
        named: dict[str, Any] = dict(datasets.targets)
        if datasets.source:
            with located(SOURCE):
                source = pooled_predictions(datasets.source)
                if protocol.classes and isinstance(source, Predictions):
                    source = source.in_class_order(protocol.classes)
            named = {SOURCE: source} | named
        shown = {self.source_name if name == SOURCE else name: rows for name, rows in named.items()}
        check_against_predictions(protocol, shown, self.registry)
        first, outcomes = next(iter(named.values())), {}
        for seed in protocol.seeds:
            split = {}
            if protocol.states_split:  # else the audit splits it, and says how
                split[SOURCE] = first.replace(partitions=partitioned(first, protocol, seed, trains=False))
            outcomes[protocol.main_variant, seed] = JobOutput(named | split)
        return Material(outcomes, {"inputs": datasets.hashes})

    def _audited(self, material: Material) -> tuple[Result, list[ReliauditError]]:
        """Audit every job that gave predictions. What failed is named in the result's notes."""
        protocol, several = self.protocol, len(material.outcomes) > 1
        results, failures = {}, []
        for (variant, seed), outcome in material.outcomes.items():
            failures += outcome.failures
            if not outcome.predictions:
                continue
            label = f"{variant}, seed {seed}" if several else ""
            with self.display.task(label) as progress:
                try:
                    results[variant, seed] = audited(
                        outcome,
                        protocol,
                        (variant, seed),
                        self.source_name,
                        self.registry,
                        progress,
                        self.saved_policy,
                    )
                except ReliauditError as error:
                    if not several:
                        raise
                    failures.append(failure(f"{label}: The audit", error))
        if not results:
            raise failure_of_all(failures)
        main = protocol.main_variant
        baselines = {name: variant.baseline or main for name, variant in protocol.variants.items()}
        with self.display.busy("Comparing seeds and variants"):
            result = combine(results, baselines)
        result = with_findings(result, material.findings)
        if material.copies is not None and (examples := material.copies.examples):
            result = result.replace(attachments={**result.attachments, "duplicate_examples": examples})
        gaps = [Outcome("run_incomplete", numbers={"error": str(error)}) for error in failures]
        missing = [seed for seed in protocol.seeds_of(main) if (main, seed) not in results]
        open_checks = [
            check for seed in missing for check in unjudged(protocol, seed, self.source_name, self.registry)
        ]
        return result.noted(*gaps, *material.notes).replace(
            name=protocol.name,
            checks=(*result.checks, *open_checks),
            provenance=provenance(result, protocol, self.registry) | material.provenance,
        ), failures


def policy_to_validate(protocol: Protocol, folder: Path, registry: Registry) -> AnyPolicy | None:
    """Load the saved policy that a protocol names, if it names one."""
    path = protocol.validation and protocol.validation.policy
    return Policy.load(folder / Path(path).expanduser(), registry) if path else None


def run_protocol(
    path: PathLike,
    *,
    profile: str | None = None,
    overrides: Overrides = (),
    require: str | Iterable[str] = (),
    out: PathLike | None = None,
    cache: PathLike | None = None,
    jobs: int = 1,
    scheduler: str | None = None,
    registry: Registry | None = None,
    console: Console | None = None,
) -> Result:
    """Run the experiment that a protocol states, as ``reliaudit run`` does.

    Parameters
    ----------
    path : path
        The YAML file.
    profile : str, optional
        The profile to use. By default it is the file's ``default_profile``, if it has one.
    overrides : sequence of str, or mapping
        The keys to change, as in ``["policy.alpha=0.05"]`` or ``{"policy.alpha": 0.05}``.
    registry : Registry, optional
        The components to choose from. By default these are the built-ins and all installed plugins.
    require : requirements such as ``"accuracy>=0.8"``
        Judged as well as the protocol's own.
    out : path, optional
        The folder to save the results in. It is checked and locked before the work starts.
    cache : path, optional
        In place of the protocol's ``cache``.
    jobs : int
        How many worker processes to train in.
    scheduler : str, optional
        The address of a Dask scheduler to train on instead.
    console : rich.console.Console, optional
        Where to show progress. By default only warnings are shown, on standard error.

    Raises
    ------
    InputError
        Before any training, if a key, name, dataset or weights file is wrong or missing.
    IncompleteRun
        If some jobs failed, after the others were audited and saved.

    Examples
    --------
    >>> import tempfile
    >>> import numpy as np
    >>> labels = np.arange(200) % 2
    >>> logits = np.eye(2)[labels] + np.random.default_rng(0).normal(size=(200, 2))
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     np.savez(Path(folder, "scores.npz"), logits=logits, labels=labels)
    ...     _ = Path(folder, "protocol.yaml").write_text("source: {name: predictions, path: scores.npz}")
    ...     result = run_protocol(Path(folder, "protocol.yaml"), overrides={"analysis.resamples": 100})
    >>> result.classes
    ('0', '1')
    """
    registry = registry or Registry()
    protocol = load_protocol(path, profile=profile, overrides=overrides, registry=registry)
    added = [require] if isinstance(require, str) else list(require)
    protocol = protocol.model_copy(update={"require": tuple(dict.fromkeys([*protocol.require, *added]))})
    protocol.requirements(registry)  # a faulty one is refused before any work
    folder = Path(path).resolve().parent
    saved = policy_to_validate(protocol, folder, registry)
    experiment = Experiment(protocol, folder, registry, Display(console), saved_policy=saved)
    return experiment.run(out=out, cache=cache, jobs=jobs, scheduler=scheduler)
