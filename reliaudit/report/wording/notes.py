"""The words for the notes on a result: what was left out, pooled or shared."""

import dataclasses

from reliaudit.errors import listing
from reliaudit.evaluation.slices import OTHER
from reliaudit.formatting import sentences
from reliaudit.outcomes import Finding, Outcome
from reliaudit.report.wording.entries import Said, Wordings
from reliaudit.report.wording.vocabulary import Vocabulary

WORDINGS = Wordings()


@WORDINGS.of(
    "labels_outside",
    meaning="Some rows have a label that is none of the model's classes, so the model has no score for it. "
    "Such cases are called out of distribution.",
    advice="If such a label is only another spelling of a class, rename it in the file.",
)
def _labels_outside(note: Outcome, words: Vocabulary) -> str:
    counts = listing(f"{label} ({count:,})" for label, count in note["counts"].items())
    return f"In all of {note.dataset}, these labels are outside the classes: {counts}."


@WORDINGS.of(
    "unlabelled_rows",
    meaning="Only some rows have a label, and the figures that need labels rest on those.",
    advice="Make sure that the labelled rows were drawn at random, or with known weights.",
)
def _unlabelled_rows(note: Outcome, words: Vocabulary) -> str:
    return (
        f"In {note.dataset}, {note['unlabelled']:,} of {note['rows']:,} rows have no label; the figures rest "
        "on the others."
    )


@WORDINGS.of(
    "weighted_rows",
    meaning="Each row stands for as many cases as its weight says.",
    advice="Read shares, such as the accuracy, as describing the whole population, since they use the "
    "weights. Counts are plain numbers of rows in the file, without the weights.",
)
def _weighted_rows(note: Outcome, words: Vocabulary) -> str:
    return f"In {note.dataset}, each row counts by its weight. Counts of rows are unweighted."


@WORDINGS.of(
    "ungrouped_rows",
    meaning="The group column is empty in some rows, so each of them is taken to be independent.",
    advice="Fill the column in if several of these rows come from one patient.",
)
def _ungrouped_rows(note: Outcome, words: Vocabulary) -> str:
    return f"In {note.dataset}, {note['rows']:,} rows have no group, and each counts as a group of its own."


@WORDINGS.of(
    "shared_groups",
    meaning="Some values of the group column, such as patients' ids, occur both in a target and in the "
    "source.",
    advice="If they are the same patients, leave them out of the target.",
)
def _shared_groups(note: Outcome, words: Vocabulary) -> str:
    return (
        f"{note.dataset} shares {note['count']:,} group names with the source ({listing(note['first'])}). If "
        "these are the same patients or cases, its figures are not independent of the fitting, and may "
        "flatter it."
    )


@WORDINGS.of(
    "test_rows_only",
    meaning="The reference is the file that the policy was fitted on. Only its test partition is used, "
    "since the other rows would flatter the policy.",
    advice="Nothing needs doing.",
)
def _test_rows_only(note: Outcome, words: Vocabulary) -> str:
    return f"The policy was fitted on {note.dataset}, so only its test partition is used."


@WORDINGS.of(
    "fitted_on",
    meaning="Some of the cases that the model is being validated on are ones that the policy was fitted on, "
    "or that the model learned from.",
    advice="Validate on cases that neither has seen.",
)
def _fitted_on(found: Outcome, words: Vocabulary) -> Said | str:
    if seen := found.numbers.get("training_rows"):
        return (
            f"{seen:,} rows of {found.dataset} are marked as training or validation rows. They are judged "
            "with the rest, and flatter the model. Leave them out of the file."
        )
    return Said(
        f"{found.dataset} holds the very cases that the policy was fitted on, so its figures flatter the "
        "policy. Validate on other cases.",
        "The hashes that the policy keeps of its fitting rows are found among these rows.",
    )


@WORDINGS.of(
    "source_split",
    meaning="The source did not come with all the partitions that a policy is fitted on, so reliaudit split "
    "it at random.",
    advice="To choose the split yourself, give a column with `--partition`.",
)
def _source_split(note: Outcome, words: Vocabulary) -> str:
    if "given" in note.numbers:
        given, parts = listing(note["given"]), listing(note["into"])
        return f"The source's {given} rows were split evenly into {parts} (seed {note['seed']})."
    return (
        f"The source was split by {'group' if note['grouped'] else 'row'} into quarters (seed "
        f"{note['seed']}); its figures are the test quarter's."
    )


@WORDINGS.of(
    "numeric_attribute",
    meaning="An attribute holds numbers, so its subgroups are bands, which are ranges of values such as "
    "ages from 40 to 60.",
    advice="To choose the bands yourself, set `analysis.bands` in the protocol.",
)
def _numeric_attribute(note: Outcome, words: Vocabulary) -> str:
    return sentences(
        f"The attribute {note['attribute']} is numeric.",
        "It is cut at its quartiles." * note["at_quartiles"],
        f"Its {note['words']} values that are not numbers count as missing." * bool(note["words"]),
    )


@WORDINGS.of(
    "rare_levels",
    meaning="An attribute has too many values to show each, so the rarest are shown together as one "
    "subgroup. A requirement on each value of the attribute still judges them one by one.",
    advice="Nothing needs doing.",
)
def _rare_levels(note: Outcome, words: Vocabulary) -> str:
    return (
        f"The attribute {note['attribute']} has {note['levels']:,} values; the {note['rare']:,} rarest are "
        f"shown as {OTHER}."
    )


@WORDINGS.of(
    "labels_in_brief",
    meaning="A case can have several labels, and there are many different ones. Each label has its checks, "
    "findings and main figures. Only the labels on which the model does worst also have curves and further "
    "figures.",
    advice="To get those for more labels, raise `analysis.labels_in_full` in the protocol.",
)
def _labels_in_brief(note: Outcome, words: Vocabulary) -> str:
    return (
        f"All {note['labels']:,} labels are judged and have their main figures. The worst "
        f"{note['in_full']:,} also have their curves and further figures; analysis.labels_in_full gives more."
    )


@WORDINGS.of(
    "first_run",
    meaning="A protocol ran several variants or seeds. The verdict covers all the seeds of the main "
    "variant. The findings and the `policy.json` in the main results folder come from the first run alone.",
    advice="Each run's own policy and decisions are under `runs/`.",
)
def _first_run(note: Outcome, words: Vocabulary) -> str:
    return f"The findings and policy.json are those of the first run: {note['variant']}, seed {note['seed']}."


@WORDINGS.of(
    "code_changed",
    meaning="A trained model was reused from the cache, but the classifier's code has changed since that "
    "model was trained.",
    advice="If the change bears on training, delete the cache and run again.",
)
def _code_changed(note: Outcome, words: Vocabulary) -> str:
    return (
        f"The code of {note['classifier']} has changed since {note['outdated']} of the {note['jobs']} jobs "
        "were trained and cached. To train them again, delete the cache."
    )


@WORDINGS.of(
    "probes_left_out",
    meaning="The classifier has probes, which score the same cases again with one thing changed. They cannot "
    "be run where a case can have several labels.",
    advice="To run them, audit one label at a time. To be rid of this note, set `probes: false`.",
)
def _probes_left_out(note: Outcome, words: Vocabulary) -> str:
    return "The classifier's probes were not run, since they take one label a case."


@WORDINGS.of(
    "run_incomplete",
    meaning="One of a protocol's jobs failed. A job is the run of one variant at one seed. The requirements "
    "cannot be judged at a seed whose job is missing, so there they are INCONCLUSIVE.",
    advice="Mend the cause and run again. The jobs that finished are in the cache.",
)
def _run_incomplete(note: Outcome, words: Vocabulary) -> str:
    return f"This run is incomplete. {note['error']}"


def about_label(finding: Finding, label: str, name: str) -> Finding:
    """Make a finding say which of several labels it is about, which the user calls ``name``."""
    text = finding.text if name in finding.text else f"{name}: {finding.text}"
    return dataclasses.replace(finding, class_=label, about=finding.about._replace(class_=label), text=text)


def in_other_runs(note: str, runs: list[tuple[str, int]]) -> str:
    """Say which variants and seeds a note is about."""
    return f"In {'; '.join(f'{variant}, seed {seed}' for variant, seed in runs)}: {note}"
