"""The check of a section of the report."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from reliaudit import report
from reliaudit.arrays import softmax
from reliaudit.data.predictions import Predictions
from reliaudit.plugins import Registry
from reliaudit.result import Result
from reliaudit.testing.contract import Contract, overconfident
from reliaudit.workflows.auditing import audit

# Matplotlib takes the first for a formula, and fails on it.
_NAMES = ("$a^$", "<b>", "c_1 & d")
_ROWS = 400


def check_section(section: Callable[..., Any], result: Result | None = None) -> None:
    """Check that a section is whole and can be drawn, also where an audit lacks labels, targets or scores.

    Parameters
    ----------
    section : function from a `View` to a `Section` or None
    result : Result, optional
        One more audit to try it on, for a section that only special inputs fill.

    Examples
    --------
    >>> from reliaudit.report import Section
    >>> check_section(lambda view: Section("Which datasets were audited?", ", ".join(view.datasets)))
    """
    contract = Contract(section, "__call__")
    for case, audited in (_audits() | ({} if result is None else {"the given result": result})).items():
        given = audited.replace(table=audited.table.copy())
        with contract.must(f"handle {case}"):
            if (found := section(report.View(given))) is not None:
                _check_parts(contract, found)
        contract.expect(given.table.equals(audited.table), "leave the result's table as it was")


def _check_parts(contract: Contract, section: Any) -> None:
    from matplotlib.figure import Figure

    contract.expect(isinstance(section, report.Section), "return a Section or None")
    contract.expect(
        all(isinstance(text, str) and text for text in (section.title, section.sentence)),
        "have a title and a sentence, which without data says what input would fill it",
    )
    for name, table in section.tables.items():
        contract.expect(isinstance(table, report.Table), f"give a Table as the table {name!r}")
    for name, figure in section.figures.items():
        contract.expect(isinstance(figure, Figure), f"give a matplotlib Figure as the figure {name!r}")
        contract.expect(
            figure.get_label(), f"describe the figure {name!r} with set_label, for screen readers"
        )
        with contract.must("draw names as plain text (pass parse_math=False)"):
            figure.draw_without_rendering()


@functools.cache
def _audits() -> dict[str, Result]:
    full, binary = _drawn(3, seed=0), _drawn(2, seed=1)
    top1 = Predictions(
        confidence=softmax(full.scores).max(axis=1),
        predicted=full.predicted,
        labels=full.labels,
        classes=full.classes,
        synthetic=True,
    )
    run = functools.partial(
        audit, analysis={"resamples": 100, "balanced_resamples": 100}, registry=Registry(installed=False)
    )
    return {
        "a labelled target": run(full, {"$t^$": _drawn(3, seed=2)}, require="accuracy>=0.9"),
        "two classes and an unlabelled target": run(binary, {"new": binary.replace(labels=None)}),
        "top-1 predictions and no target": run(top1),
    }


def _drawn(classes: int, seed: int) -> Predictions:
    logits, labels = overconfident(_ROWS, classes, seed)
    sites = np.array(_NAMES)[np.arange(_ROWS) % 2]
    return Predictions(
        logits=logits, labels=labels, classes=_NAMES[:classes], attributes={"site": sites}, synthetic=True
    )
