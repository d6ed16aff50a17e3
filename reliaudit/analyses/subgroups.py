"""The same questions, asked of each subgroup. These are audits, not proof of fairness."""

import dataclasses
from collections.abc import Iterator

from reliaudit.analyses.study import Study
from reliaudit.table import RAW, Row

SMALL_GROUPS = 20
COMPARED = ("accuracy", "balanced_accuracy", "macro_f1", "ece")
_CALIBRATED_ONLY = ("macro_auroc", "coverage", "set_size", "accept_rate", "accepted_accuracy", "defer_rate")
_MOST_CLASSES_IN_MIX = 20


def subgroups(study: Study) -> Iterator[Row]:
    """Give each subgroup's size, class mix and headline figures, flagging the small ones."""
    for dataset in study.datasets:
        name = dataset.name
        for slice_, mask in study.slicer.slices(dataset.sample.predictions):
            sample = dataset.sample.subset(mask)
            groups = sample.outcomes.resampler.groups
            rows = [
                Row(name, RAW, "rows", len(sample), n=len(sample), slice=slice_),
                Row(name, RAW, "groups", groups, n=len(sample), slice=slice_),
                *sample.under(None).rows(name, COMPARED, slice=slice_),
                *sample.rows(name, (*COMPARED, *_CALIBRATED_ONLY), slice=slice_),
            ]
            if sample.labelled and len(study.policy.classes) <= _MOST_CLASSES_IN_MIX:
                mix = sample.class_rows(name, ["prevalence"], slice=slice_)
                rows += (dataclasses.replace(row, stage=RAW) for row in mix)
            if groups < SMALL_GROUPS:
                small = f"small subgroup: {groups} {'group' if groups == 1 else 'groups'}"
                rows = [
                    dataclasses.replace(row, note="; ".join(filter(None, (small, row.note)))) for row in rows
                ]
            yield from rows
