"""What changes with the model's parts, its seed, and its metadata."""

from collections.abc import Iterator
from functools import partial

from reliaudit.formatting import joined, sentences
from reliaudit.report import plots
from reliaudit.report.cell import Cell, label
from reliaudit.report.section.base import (
    Figures,
    Rows,
    Section,
    batched,
    dataset_rows,
    filled,
    of_own_classes,
    rows_by,
)
from reliaudit.report.tables import Table, tabulate
from reliaudit.report.view import View
from reliaudit.table import RAW

_COMPARED = ("accuracy", "balanced_accuracy", "macro_f1", "macro_auroc", "ece")
_DIFFERENCES = {f"{metric}_difference": label(metric) for metric in _COMPARED}
_OF_VARIANTS = ("accuracy", "balanced_accuracy", "macro_f1", "mcc", "macro_auroc", "ece")
_MOST_SPANS = 3
_OF_SEEDS = ("accuracy", "macro_f1", "ece", "coverage", "accept_rate", "accepted_accuracy")


def ablations(view: View) -> Section:
    """Show each variant beside its baseline, on the same seeds and cases."""
    title = "Which parts of the model matter?"
    if len(view.variants) == 1:
        return Section(title, "This needs a protocol with several variants of the model.")
    variants, names = view.of_each_variant(), view.labelled
    compared = [each for each in variants if each.baseline]

    def differences(seed: str | None) -> Rows:
        return {
            (name, each.variant, each.baseline): partial(each.difference, name, seed=seed)
            for name in names
            for each in compared
        }

    levels: Rows = {
        (name, each.variant, str(len(each.seeds))): partial(each.get, name, stage=RAW)
        for name in names
        for each in variants
    }
    keys = ["Dataset", "Variant", "Against"]
    tables = {
        "levels": tabulate(
            "The variants, as the models give them", ["Dataset", "Variant", "Seeds"], _OF_VARIANTS, levels
        ),
        "differences": tabulate(
            "Paired differences, with sampling error", keys, _COMPARED, differences(None)
        ),
        "across-seeds": tabulate(
            "Paired differences, with t intervals across seeds", keys, _COMPARED, differences("mean")
        ),
    }
    figures: Figures = {}
    for metric in ("macro_f1", "macro_auroc") if compared else ():
        figures |= batched(view, metric, partial(plots.ablations, metric=metric), names)
    return Section(
        title,
        sentences(*(_variant_sentence(compared, name) for name in view.spoken_of)),
        "Each variant is set against its baseline on the same cases and seeds, with no policy. A "
        "difference counts as clear only if neither sampling error nor, where there are several seeds, "
        "their spread explains it.",
        figures,
        filled(tables),
    )


def seeds(view: View) -> Section:
    """Show how far the figures move from one seed to the next."""
    trained = bool(view.record.provenance.get("jobs"))
    title = f"Would another {'training run' if trained else 'run'} give the same?"
    if len(view.seeds) == 1:
        return Section(title, "This needs a protocol with several seeds.")
    # The predictions in a file are the same at every seed, so only what the policy makes of them moves.
    spans, stage = [], RAW if trained else view.stage
    for name in view.spoken_of:
        cells = sorted(view.get(name, "macro_f1", stage=stage, seed=seed) for seed in view.seeds)
        spans.append(f"from {cells[0].text} to {cells[-1].text} on {name}")
    judged = "the model alone" if stage == RAW else "the model under its policy"
    each = rows_by(view, view.datasets, "seed", {seed: seed for seed in view.seeds})
    means = dataset_rows(view, view.datasets, seed="mean")
    after, metrics = " under the policy" * view.has_policy, [m for m in _OF_SEEDS if m in view.metrics]
    return Section(
        title,
        sentences(
            f"Over {len(view.seeds)} seeds, the macro-F1 of {judged} runs {joined(spans)}.",
            *_required_spans(view),
        ),
        sentences(
            "A seed sets how the source is split, and how the model's training starts."
            if trained
            else "A seed sets how the source is split. This says nothing of training the model again.",
            "The intervals across seeds show only how much the runs differ. For how sure a figure is, take "
            "the first page's.",
        ),
        batched(view, "macro_f1", plots.seeds, view.labelled),
        of_own_classes(
            view,
            {
                "means": tabulate(
                    f"Means{after}, with t intervals across seeds", ["Dataset"], metrics, means
                ),
                "each": tabulate(f"Each seed{after}", ["Dataset", "Seed"], metrics, each),
            },
        ),
    )


def _required_spans(view: View) -> Iterator[str]:
    """Give the range of the first few figures that a requirement is on."""
    values: dict[tuple[str, str], list[Cell]] = {}
    for check in view.record.checks:
        if check.value is not None:
            cell = Cell(check.value, unit=view.unit_of(check.metric))
            values.setdefault((check.requirement, check.dataset), []).append(cell)
    for (requirement, dataset), cells in list(values.items())[:_MOST_SPANS]:
        low, high = (pick(cells, key=lambda cell: cell.value).text for pick in (min, max))
        yield f"On {dataset}, the figure for {requirement} runs from {low} to {high}."


def variants_overview(view: View) -> Section | None:
    """Give each variant's raw macro-F1, and its paired difference from its baseline."""
    if len(view.variants) == 1:
        return None
    variants = view.of_each_variant()
    rows = [
        (
            name,
            each.variant,
            each.baseline,
            each.get(name, "macro_f1", stage=RAW).bare,
            each.difference(name, "macro_f1").bare if each.baseline else "",
        )
        for name in view.labelled
        for each in variants
    ]
    table = Table("Raw macro-F1", ["Dataset", "Variant", "Against", "Macro-F1", "Paired difference"], rows)
    compared = [each for each in variants if each.baseline]
    said = sentences(*(_variant_sentence(compared, name) for name in view.spoken_of))
    return Section("Variants", said, tables={"macro_f1": table})


def seeds_overview(view: View) -> Section | None:
    """Give the main figures' means over the seeds, each with its t interval."""
    if len(view.seeds) == 1:
        return None
    rows = [
        (name, view.label(metric), view.get(name, metric, seed="mean").bare)
        for name in view.datasets
        for metric in _OF_SEEDS
        if name in view.having(metric)
    ]
    table = Table("Means, with 95% t intervals across seeds", ["Dataset", "Measure", "Mean"], rows)
    return Section(f"Across seeds {joined(view.seeds, most=10)}", "", tables={"means": table})


def probes(view: View) -> Section:
    """Show how far the figures move when the same cases come with changed metadata."""
    title = "Does it lean on the metadata?"
    changes = view.options("accuracy_difference", "probe")
    if not changes:
        return Section(title, "This needs a classifier that offers probes, such as masking its metadata.")
    rows = rows_by(view, view.labelled, "qualifier", changes, stage=RAW)
    moves: dict[tuple[str, ...], Cell] = {key: lookup("accuracy_difference") for key, lookup in rows.items()}
    moves = {key: cell for key, cell in moves.items() if not cell.missing}
    (name, change), largest = max(moves.items(), key=lambda move: abs(move[1].value))
    keys = ["Dataset", "Probe"]
    return Section(
        title,
        f"Accuracy moves most under the probe {change} on {name}: by {largest}.",
        "A probe gives the model the same cases with one thing changed. A large move means that the "
        "figures depend on how records are kept, not only on the cases. Figures are the model's own.",
        batched(view, "accuracy", plots.probes, view.labelled),
        {
            "differences": tabulate("Change under each probe", keys, _DIFFERENCES, rows),
            "levels": tabulate("Figures under each probe", keys, _COMPARED, rows),
        },
    )


def _clearly_differs(variant: View, dataset: str, metric: str) -> bool:
    """Say whether neither sampling error nor the spread of seeds explains a variant's difference."""
    return bool(variant.side("variant", dataset, metric=metric, run=variant.variant))


def _variant_sentence(variants: list[View], dataset: str) -> str:
    if not variants:
        return f"The tables give each variant's figures on {dataset}."
    clear = [
        f"{each.variant} ({each.difference(dataset, 'macro_f1').text}"
        f"{')' if each.seeds[1:] else ', on one seed only)'}"
        for each in variants
        if _clearly_differs(each, dataset, "macro_f1")
    ]
    if not clear:
        return f"On {dataset} no variant is shown to change macro-F1."
    return f"On {dataset}, macro-F1 clearly changes with {joined(clear)}."
