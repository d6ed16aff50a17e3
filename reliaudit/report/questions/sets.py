"""Whether the conformal sets keep their promise."""

from functools import partial

from reliaudit.report import plots
from reliaudit.report.questions.parts import batched, class_rows, dataset_rows, quoted
from reliaudit.report.section import Section
from reliaudit.report.tables import tabulate
from reliaudit.report.view import MOST_CLASSES, View
from reliaudit.wording import joined, sentences, spoken

_COVERAGE = {"coverage": "Coverage", "coverage_chance": "Promise and chance band"}
_SETS = _COVERAGE | {"set_size": "Set size", "singleton_rate": "Sets of one class"}


def coverage(view: View) -> Section:
    """Show coverage, overall and by class, against the range that chance alone gives."""
    title, names = "Does its shortlist hold the true class?", view.having("coverage")
    if not names:
        return Section(
            title, "This needs a score for every class; these predictions have only the top class's."
        )
    sets = partial(
        plots.metrics, names=("coverage", "singleton_rate"), title="Coverage, and sets of one class"
    )
    figures = batched(view, "classes", plots.coverage, names)
    if len(view.record.classes) > MOST_CLASSES:
        figures |= batched(view, "ranked", partial(plots.ranked_classes, metric="coverage"), names)
    tables = {"overall": tabulate("Conformal sets", ["Dataset"], _SETS, dataset_rows(view, view.datasets))}
    for name in names:
        rows = class_rows(view, name, "coverage")
        tables[f"classes-{name}"] = tabulate(f"Coverage by class on {name}", ["Class"], _COVERAGE, rows)
    promise = view.get(view.source, "coverage_chance").text
    return Section(
        title,
        sentences(
            f"It should for {promise} of cases, and does for {quoted(view, 'coverage')}.",
            *(_short_classes(view, name) for name in view.focus),
        ),
        "For each case the policy gives a shortlist of classes, the conformal set. Its promise holds for "
        "cases like the source's. The grey band is where coverage falls 95 times in 100 by chance alone, "
        "so a point to its left suggests that the cases differ. Long shortlists cover easily and say "
        "little.",
        figures | batched(view, "overall", sets, names),
        tables,
    )


def _short_classes(view: View, dataset: str) -> str:
    classes, short, outside = view.record.classes, [], []
    for class_ in classes:
        covered, chance = (view.get(dataset, metric, class_=class_) for metric in _COVERAGE)
        if covered.side(chance.value, comparisons=len(classes)) < 0:
            short.append(spoken(class_))
            outside += short[-1:] * (covered.value < chance.low)
    if not short:
        return f"On {dataset} no class is clearly below the promise."
    chance_alone = "That is inside the chance band: a threshold from few source cases can miss by as much."
    return sentences(
        f"On {dataset} it falls clearly short for {joined(short)}.", chance_alone * (not outside)
    )
