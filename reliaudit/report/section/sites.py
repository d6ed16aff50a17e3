"""How the figures vary from site to site, and what to expect at a new one."""

from reliaudit.formatting import sentences
from reliaudit.report import plots
from reliaudit.report.cell import Cell
from reliaudit.report.pooling import Measure, Pooled, pools_of
from reliaudit.report.section.base import Figures, Section, filled
from reliaudit.report.tables import Table
from reliaudit.report.view import View
from reliaudit.table import RAW

_PLOTTED = (
    *("auroc", "sensitivity", "specificity", "observed_expected"),
    *("macro_auroc", "balanced_accuracy"),
)
_MOST_COLUMNS, _IN_OVERVIEW = 5, 3
_GUIDE = (
    "The pooled figure is that of a typical site, so it differs from the figure for all cases counted "
    "together. Do not plan by it. With 3 sites or more there is a range for a new site, which is the one to "
    "plan by. The true figures of about 95 in 100 sites like these lie in that range, though a small "
    "sample's figure may not."
)


def sites_overview(view: View) -> Section | None:
    """Say what to expect at a new site: from the targets' sites, if there are any."""
    pools = (pool for pool in pools_of(view) if pool.name != view.source or not view.record.targets)
    if (pool := next(pools, None)) is None or not pool.measures:
        return None
    summary = pool.summary(pool.measures[:_IN_OVERVIEW], short=True)
    return Section("From site to site", pool.sentence(), _GUIDE, tables={"summary": summary})


def sites(view: View) -> Section | None:
    """Show each site's figures in forest plots, with what they pool to."""
    if not (pools := pools_of(view)):
        return None
    figures: Figures = {}
    tables: dict[str, Table] = {}
    for pool in pools:
        for metric, class_ in _plotted(view, pool):
            figures[f"{pool.name}-{metric}"] = plots.sites(view, metric, class_=class_, dataset=pool.name)
        tables[f"pooled-{pool.name}"] = pool.summary(pool.measures)
        for start in range(0, len(pool.measures), _MOST_COLUMNS):
            measures = pool.measures[start : start + _MOST_COLUMNS]
            tables[f"sites-{pool.name}-{1 + start // _MOST_COLUMNS}"] = _by_site(view, pool, measures)
        if view.has_policy:
            tables[f"pooled-{pool.name}-{RAW}"] = pool.summary(pool.measures, RAW)
    return Section(
        "Does it hold from site to site?",
        sentences(*(pool.sentence() for pool in pools)),
        f"{_GUIDE} For statisticians: the pooling uses random effects, and tau² is the variance between the "
        "sites. In the pictures, the number after a site counts the cases behind its figure.",
        figures,
        filled(tables),
    )


def _plotted(view: View, pool: Pooled) -> list[Measure]:
    """Two sites pool to next to nothing, and their table says the rest."""
    if len(pool.places) <= 2:
        return []
    if view.positive:
        return [measure for measure in pool.measures if measure.metric in _PLOTTED]
    return [measure for measure in pool.measures if not measure.class_]


def _by_site(view: View, pool: Pooled, measures: list[Measure]) -> Table:
    positive, first = view.positive, pool.measures[0]
    counts = {"Cases": "", **({f"Truly {view.shown(positive)}": positive} if positive else {})}
    figures = [pool.at_sites(measure) for measure in measures]
    rows = []
    for site in pool.lowest_first(first):
        dataset, slice_ = pool.places[site]
        weight = view.get(dataset, "site_weight", slice=slice_, class_=first.class_, qualifier=first.metric)
        cells = [
            *(view.get(dataset, "site_rows", slice=slice_, class_=class_) for class_ in counts.values()),
            *(each[site] for each in figures),
            *[Cell(0, unit="share") if weight.missing else weight] * (first in measures),
        ]
        rows.append((site, *(cell.bare for cell in cells)))
    labels = [pool.label(measure) for measure in measures]
    weight_column = [f"Weight in {pool.label(first)}"] * (first in measures)
    title = f"At each of the {pool.where}: {', '.join(labels)}"
    return Table(title, ["Site", *counts, *labels, *weight_column], rows)
