"""One job: train a variant on one seed's split, then predict, probe and explain. Each step is cached."""

import contextlib
import traceback
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from reliaudit.analyses.explanations import ExplanationSettings, audit_explanations
from reliaudit.analyses.interface import Analysis, ModelContext
from reliaudit.arrays import Array
from reliaudit.data.cases import Cases, Progress
from reliaudit.data.labels import class_names
from reliaudit.data.predictions import Predictions
from reliaudit.errors import InputError, ReliauditError
from reliaudit.plugins import Registry
from reliaudit.plugins.state import decode, encode
from reliaudit.protocol.cache import Entry, JobCache
from reliaudit.protocol.cases import Data
from reliaudit.protocol.components import build_classifier, described
from reliaudit.protocol.hashing import digest
from reliaudit.protocol.local_code import LocalCode, installed_hash, packages_named_in
from reliaudit.protocol.rows import Rows
from reliaudit.protocol.schema import SOURCE
from reliaudit.settings import Choice
from reliaudit.table import Row
from reliaudit.version import __version__

_SAMPLE_ROWS = 16
_SAMPLE = digest("sample")


@dataclass(frozen=True, kw_only=True, eq=False)
class Job:
    """All that a worker needs, but for the data."""

    variant: str
    seed: int
    classifier: Choice
    partitions: Array
    left_out: Mapping[str, Array]
    """By target, the rows that are copies of what this job fits on."""
    probes: bool
    explanations: ExplanationSettings | None
    analyses: Mapping[str, Analysis]
    """Those that run the model."""
    key: str
    """The hash of everything that changes the training."""
    code: LocalCode
    code_hash: str
    plugin_hash: str
    """Of a registered classifier's package. It is not in the key, or any upgrade would cost all training."""
    cache_root: Path
    registry: Registry

    def __str__(self) -> str:
        return f"{self.variant}, seed {self.seed}"

    @property
    def cache(self) -> JobCache:
        """The job's own folder in the cache."""
        return JobCache(self.cache_root, self.key)

    def audited(self, data: Data) -> dict[str, Rows]:
        """Give the rows that the figures are about: the source's test rows, and then the targets."""
        source = {SOURCE: data.source.subset(self.partitions == "test")} if data.has_source else {}
        return source | {
            name: rows.subset(~self.left_out[name]) if name in self.left_out else rows
            for name, rows in data.targets.items()
        }

    def trained_by_other_code(self) -> bool:
        """Tell whether the cached training was done before the classifier's plugin changed."""
        sample = self.cache.read(_SAMPLE, lambda message: None)
        return sample is not None and sample.content not in (None, self.plugin_hash)


@dataclass
class JobOutput:
    """What a job gave, by dataset. With ``predictions`` it can be audited, even if a later step failed."""

    predictions: dict[str, Any] = field(default_factory=dict)
    probes: dict[str, dict[str, Predictions]] = field(default_factory=dict)
    cases: dict[str, Cases] = field(default_factory=dict)
    by_analysis: dict[str, dict[str, dict[str, Any]]] = field(default_factory=dict)
    explanation_rows: list[Row] = field(default_factory=list)
    gallery: list[dict[str, Any]] = field(default_factory=list)
    messages: list[str] = field(default_factory=list)
    failures: list[ReliauditError] = field(default_factory=list)


def recall(job: Job, data: Data, warn: Callable[[str], None]) -> JobOutput | None:
    """Return the job's outcome if all of it is in the cache."""
    with contextlib.suppress(_NotCached):
        return _Steps(job, data, warn, progress=None).run()
    return None


def perform(job: Job, data: Data, progress: Progress | None = None) -> JobOutput:
    """Compute what the cache lacks. A failure is part of the outcome, so that it stops no other job."""
    steps = _Steps(job, data, warn=None, progress=progress or job.cache.reporter())
    if not job.code.folder.is_dir():
        fault = (
            f"{job}: its worker cannot see {job.code.folder}. Workers need the same files at the same paths."
        )
        return JobOutput(failures=[ReliauditError(fault)])
    with steps.guarded("The job"), job.code.importable(), job.cache.locked(steps.report):
        if job.code.fingerprint() != job.code_hash:
            raise ReliauditError(
                f"The code in {job.code.folder} has changed since the run began. Run it again."
            )
        steps.run()
    return steps.outcome


def failure(step: str, error: BaseException, more: str = "") -> ReliauditError:
    """Word a step's failure as an error that can travel between processes."""
    kind = InputError if isinstance(error, InputError) else ReliauditError
    return kind(f"{step} failed. {described(error).rstrip('.')}.{more}")


def scores_of(model: Any, cases: Cases, classes: tuple[str, ...]) -> Predictions:
    """Run a fitted classifier, and check what it gives."""
    return _checked(model.predict(cases), cases, classes)


def sample_of(rows: Rows) -> Cases:
    """Pick a few cases on which two models can be told apart."""
    count = len(rows.cases)
    return rows.cases.subset(np.linspace(0, count - 1, min(count, _SAMPLE_ROWS)).astype(int))


class _NotCached(Exception):
    pass


class _Steps:
    """A job's steps. Without ``progress`` they only read the cache, and stop at the first gap in it."""

    def __init__(
        self, job: Job, data: Data, warn: Callable[[str], None] | None, progress: Progress | None
    ) -> None:
        self.job, self.data, self.progress = job, data, progress
        self.outcome = JobOutput()
        self.warn = warn or self.outcome.messages.append
        self.cache, self.classes = job.cache, data.source.facts.classes

    def run(self) -> JobOutput:
        job, source = self.job, self.data.source
        if self.progress is not None and recall(job, self.data, lambda message: None) is None:
            self.model  # noqa: B018 - before any entry is read, since training may show them to be stale
        held_out = audited = job.audited(self.data)
        kept, test = job.partitions != "train", job.partitions == "test"
        if self.data.has_source:
            held_out = audited | {SOURCE: source.subset(kept)}
        predictions = {name: self._predictions(name, rows) for name, rows in held_out.items()}
        if self.data.has_source:
            predictions[SOURCE] = predictions[SOURCE].replace(partitions=job.partitions[kept])
        self.outcome.predictions = dict(predictions)
        if job.probes or job.explanations is not None or job.analyses:
            if self.data.has_source:
                predictions[SOURCE] = predictions[SOURCE].subset(test[kept])
            for name, rows in audited.items():
                if job.probes:
                    with self.guarded(f"Probing {name}"):
                        self._probe(name, rows)
                if job.explanations is not None:
                    with self.guarded(f"The explanation audit of {name}"):
                        self._explain(name, rows, predictions[name], job.explanations)
                for key in job.analyses:
                    with self.guarded(f"The analysis {key} of {name}"):
                        self._analyse(key, name, audited, predictions)
        return self.outcome

    def report(self, task: str, done: int, total: int) -> None:
        if self.progress is not None:
            self.progress(task, done, total)

    @contextlib.contextmanager
    def guarded(self, step: str) -> Iterator[None]:
        try:
            yield
        except _NotCached:
            raise
        except (Exception, SystemExit) as error:
            where = ""
            if not isinstance(error, ReliauditError):
                with contextlib.suppress(OSError):
                    self.cache.error_log.write_text(traceback.format_exc(), encoding="utf-8")
                    where = f" The traceback is in {self.cache.error_log}."
            self.outcome.failures.append(failure(f"{self.job}: {step}", error, where))

    @cached_property
    def model(self) -> Any:
        job, source, cache = self.job, self.data.source, self.cache
        self.report("Training", 0, 0)
        cache.describe({"variant": job.variant, "seed": job.seed, "classifier": str(job.classifier)})
        model = build_classifier(job.classifier, job.registry)
        train, validation = (
            source.subset((job.partitions == name) & source.usable).labelled()
            for name in ("train", "validation")
        )
        context = source.context(
            seed=job.seed,
            folder=cache.model_folder,
            shared_folder=cache.shared_folder,
            progress=self.report,
        )
        model.fit(train, validation, context)
        self._discard_if_different(scores_of(model, sample_of(source), self.classes).scores)
        return model

    def _discard_if_different(self, scores: Array) -> None:
        """Never set one model's cached source predictions beside another model's on a new target."""
        before = self.cache.read(_SAMPLE, self.warn)
        earlier = before.arrays["scores"] if before else np.empty(0)
        if earlier.shape == scores.shape and np.allclose(earlier, scores, rtol=1e-3, atol=1e-4):
            return
        if self.cache.discard_entries() and before:
            self.warn(
                f"{self.job}: the model differs from the cached one, so all its results are computed again."
            )
        self.cache.write(_SAMPLE, Entry(self.job.plugin_hash, {"scores": scores}))

    def _cached(self, key: str, compute: Callable[[], Entry]) -> Entry:
        entry = self.cache.read(key, self.warn)
        if entry is None:
            if self.progress is None:
                raise _NotCached
            entry = compute()
            self.cache.write(key, entry)
        return entry

    def _predictions(self, name: str, rows: Rows) -> Predictions:
        def compute() -> Entry:
            self.report(f"Predicting {name}", 0, 0)
            return Entry.of({"": scores_of(self.model, rows.cases, self.classes)})

        entry = self._cached(digest("predictions", rows.key), compute)
        return rows.described(entry.predictions(self.classes)[""])

    def _probe(self, name: str, rows: Rows) -> None:
        def compute() -> Entry:
            self.report(f"Probing {name}", 0, 0)
            probes = self.model.probe(rows.cases)
            return Entry.of({probe: _checked(probes[probe], rows.cases, self.classes) for probe in probes})

        probes = self._cached(digest("probes", rows.key), compute).predictions(self.classes)
        self.outcome.probes[name] = {probe: rows.described(scores) for probe, scores in probes.items()}

    def _analyse(
        self, key: str, name: str, audited: Mapping[str, Rows], predictions: Mapping[str, Predictions]
    ) -> None:
        job, rows, analysis = self.job, audited[name], self.job.analyses[key]
        entry = job.registry.entry("analysis", key)

        def context(dataset: str) -> ModelContext:
            return ModelContext(
                name=dataset,
                classifier=self.model,
                cases=audited[dataset].labelled(),
                predictions=predictions[dataset],
                source=context(SOURCE) if dataset != SOURCE and SOURCE in audited else None,
                seed=job.seed,
                shared_folder=self.cache.shared_folder,
                registry=job.registry,
                progress=self.report,
            )

        def compute() -> Entry:
            with entry.blamed():
                return Entry.holding(analysis.run_model(context(name)))

        seen = [(each.key, each.facts.label_names) for each in (rows, audited.get(SOURCE, rows))]
        stated = analysis.model_dump(mode="json")
        packages = {type(analysis).__module__.partition(".")[0], *packages_named_in(stated)}
        local = LocalCode.named_in(stated, job.code.folder)
        code = [local.fingerprint(), *map(installed_hash, sorted(packages - local.modules))]
        stored = self._cached(digest("analysis", key, name, seen, stated, code), compute)
        self.outcome.by_analysis.setdefault(key, {})[name] = stored.held()

    def _explain(
        self, name: str, rows: Rows, predictions: Predictions, settings: ExplanationSettings
    ) -> None:
        job = self.job

        def compute() -> Entry:
            figures, gallery = audit_explanations(
                self.model, rows.labelled(), predictions, name, settings, job.registry, job.seed, self.report
            )
            return Entry(
                encode([[row.to_dict() for row in figures], [case.to_dict() for case in gallery]]),
                {},
            )

        stated = settings.model_dump(mode="json")
        code = LocalCode.named_in(stated, job.code.folder).fingerprint()
        key = digest("explanations", __version__, name, rows.key, rows.facts.label_names, stated, code)
        figures, gallery = decode(self._cached(key, compute).content)
        self.outcome.explanation_rows += map(Row.from_dict, figures)
        self.outcome.gallery += gallery


def _checked(scores: Any, cases: Cases, classes: tuple[str, ...]) -> Predictions:
    if not isinstance(scores, Predictions):
        raise InputError(f"The classifier must return reliaudit.Predictions; got a {type(scores).__name__}.")
    if len(scores) != len(cases):
        raise InputError(f"The classifier gave {len(scores):,} rows of scores for {len(cases):,} cases.")
    unnamed = class_names(None, len(classes))
    if scores.classes == unnamed and set(classes) != set(unnamed) and scores.kind != "top1":
        return scores.replace(classes=classes, labels=None)
    return scores.in_class_order(classes)
