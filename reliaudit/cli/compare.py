"""``reliaudit compare``: candidates against a baseline, on the same cases."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import reliaudit as ra
from reliaudit.cli import Out, takes
from reliaudit.cli.printing import Printing
from reliaudit.errors import InputError
from reliaudit.report.closing import where_saved

if TYPE_CHECKING:
    from reliaudit.cli.stated import Columns, Stated
    from reliaudit.io import Reading

_ANALYSIS = ("prevalence", "independent", "refer_unscored", "unit", "class_names", "ids")


@takes("protocol", "set", "common", "columns", "answers", *(f"analysis.{key}" for key in _ANALYSIS))
def compare(
    stated: "Stated",
    printing: Printing,
    baseline: Annotated[
        Path,
        typer.Argument(
            metavar="BASELINE",
            help="The predictions of the model that the others are compared with, usually the one in use. "
            "With --readers, this file holds the answers of people instead.",
        ),
    ],
    candidates: Annotated[
        list[Path],
        typer.Argument(
            metavar="CANDIDATE...", help="The predictions of one or more other models, on the same cases."
        ),
    ],
    readers: Annotated[
        str | None,
        typer.Option(
            metavar="COLUMNS",
            help="Take people's answers as the baseline. Name their columns, with commas between them or "
            "by a pattern such as reader_*.",
        ),
    ] = None,
    metric: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="The metric that decides which model is better, such as mcc (the Matthews correlation). By "
            "default it is accuracy, or each label's AUROC where a case can have several labels.",
        ),
    ] = None,
    policy: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="FILE",
            help="Judge the models under this saved policy.json. Give the flag once to use one policy for "
            "all the models, or once for each model, with the baseline first.",
        ),
    ] = None,
    names: Annotated[
        str | None,
        typer.Option(
            metavar="A,B",
            help="What the results call the models, with the baseline first. By default they are named "
            "after their files.",
        ),
    ] = None,
    second_scores: Annotated[
        str | None,
        typer.Option(
            metavar="COLUMNS",
            help="The candidates' columns of scores, if these are not named as the baseline's are.",
        ),
    ] = None,
    out: Out = Path("reliaudit-comparison"),
) -> None:
    """Judge whether new models are no worse than a baseline.

    The models are compared on the same cases, whose rows are matched by id. Classes are matched by name. Say
    how much worse a candidate may be: --require 'accuracy[vs=baseline]>=-0.02' allows its accuracy to be up
    to 2 percentage points below the baseline's. Without a requirement, the command only says which model is
    better, and exits with 0.

    If both models are in one file, give that file twice. Name the baseline's columns with --scores, and the
    candidate's with --second-scores.
    """
    from reliaudit.settings import comma_separated  # slow to import, and --help does without

    saved = [each for path in [*(policy or ())] or [None] if (each := stated.saved_policy(path))]
    columns, rule, files = stated.columns, stated.section("policy"), [baseline, *candidates]
    how = {"merge": getattr(saved[0], "merge", None) if saved else rule.get("merge")}
    columns.check_count(len(files))
    if readers is None:
        models = [each.dataset for each in _models(files, columns, second_scores, how)]
    else:
        models = _with_readers(files, columns, comma_separated(readers), how)
    called = _names(files, columns, second_scores, readers) if names is None else names.split(",")
    comparison = ra.compare(
        *models,
        require=stated.settings.require,
        names=[name.strip() for name in called],
        metric=metric,
        policy=(saved[0] if len(saved) == 1 else saved) if saved else rule,
        analysis=stated.section("analysis"),
        seed=stated.seed,
    )
    comparison.save(out, report=stated.settings.report, exports=stated.settings.exports)
    where = where_saved(out, out / "report.html" if stated.settings.report else None)
    printing.show(comparison.summary(), comparison.to_json(), where)
    if comparison.verdict not in (None, "pass"):
        raise typer.Exit(1)


def _models(
    files: Sequence[Path], columns: "Columns", second_scores: str | None, how: Any
) -> list["Reading"]:
    if second_scores is None:
        if files[0].exists() and files[1].exists() and files[0].samefile(files[1]):
            raise InputError(
                "The baseline and the candidate are the same file. Name each model's columns, with --scores "
                "and --second-scores."
            )
        return columns.read(files, **how)
    readings = columns.replace(**columns.own(0)).read(files[:1], **how)
    like = readings[0].expects.classes
    for position, path in enumerate(files[1:], start=1):
        own = columns.replace(**columns.own(position), scores=second_scores, by=())
        readings += own.read([path], like=like, **how)
    return readings


def _with_readers(files: Sequence[Path], columns: "Columns", readers: Sequence[str], how: Any) -> list[Any]:
    """Read the readers' answers, and the candidates. Those may take their labels from the readers' file."""
    from reliaudit.io.readers import read_answers

    answers, ids, labelled = read_answers(files[0], readers, columns.options(0))
    models: list[Any] = [ra.Readers(answers, ids)]
    for position, path in enumerate(files[1:], start=1):
        own, same_file = columns.own(position), path.exists() and path.samefile(files[0])
        if labelled and not same_file and not columns.options(position).labels_file:
            own["labels_file"] = str(files[0])
        (reading,) = columns.replace(**own).read([path], keep=list(answers) * same_file, **how)
        for name in answers:
            reading.predictions.attributes.pop(name, None)
        models.append(reading.dataset)
    return models


def _names(
    files: Sequence[Path], columns: "Columns", second_scores: str | None, readers: str | None
) -> list[str]:
    from reliaudit.cli.stated import dataset_names

    if readers is not None:
        return ["the readers", *dataset_names(files[1:])]
    if len(files) == 2 and files[0].samefile(files[1]):
        return [",".join(columns.shared.scores) or "A", second_scores or "B"]
    stem, called = files[0].stem, dataset_names(files)
    by_folder = all(path.stem == stem for path in files)
    return [name.removesuffix(f"_{stem}") or name for name in called] if by_folder else called
