"""``reliaudit plan``: how many cases to label."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from reliaudit.cli import takes
from reliaudit.errors import InputError

if TYPE_CHECKING:
    from reliaudit.cli.stated import Stated


def _flag(metavar: str, text: str) -> Any:
    return typer.Option(help=text, metavar=metavar, show_default=False)


@takes("common.seeds", "columns", "answers", "analysis.independent")
def plan(
    stated: "Stated",
    require: Annotated[
        list[str],
        _flag(
            "RULE",
            "A requirement that the study should pass, as in 'accuracy>=0.8'. You can give the flag "
            "more than once.",
        ),
    ],
    expect: Annotated[
        list[str] | None,
        _flag(
            "VALUE",
            "The value that you expect the requirement's metric to have, such as 0.9 for an accuracy of 90%. "
            "Give the flag once for all requirements, or once for each in their order. By default the value "
            "is measured on the file of --pilot.",
        ),
    ] = None,
    power: Annotated[
        str,
        typer.Option(
            metavar="P",
            help="How likely you want the study to be to end in a PASS, if the model is truly as good as you "
            "expect. A higher chance needs more cases.",
        ),
    ] = "0.8",
    prevalence: Annotated[
        list[str] | None,
        _flag(
            "CLASS=P",
            "How common a class will be among the cases, as in MEL=0.1. You can give the flag more "
            "than once.",
        ),
    ] = None,
    width: Annotated[
        str | None,
        _flag(
            "W",
            "Plan for a 95% confidence interval of this width, from end to end, so that 0.1 means about 0.05 "
            "on each side. You can then name a metric with no limit, as in --require 'accuracy'.",
        ),
    ] = None,
    pilot: Annotated[
        Path | None,
        _flag(
            "FILE",
            "A pilot sample, which is a file of labelled predictions on cases like those that you will "
            "collect. With it, you can plan for any metric. Without it, you can plan only for rates (such as "
            "accuracy and sensitivity), auroc and observed_expected.",
        ),
    ] = None,
    baseline: Annotated[
        Path | None,
        _flag(
            "FILE",
            "The predictions of the model that you will compare yours with, on the same cases as --pilot. "
            "You need them for a requirement that says vs=baseline, as those of the command compare do.",
        ),
    ] = None,
    policy: Annotated[
        Path | None,
        _flag(
            "FILE", "Plan for the model together with this saved policy.json, which is applied to the pilot."
        ),
    ] = None,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print the plan as JSON, for a script to read.")
    ] = False,
) -> None:
    """Say how many cases you need to label.

    The command works out how many labelled cases a study needs to have a good chance of passing a
    requirement. With --width, it works out how many are needed to measure a metric as precisely as you ask.
    It exits with 1 if no practical number of cases would be enough.
    """
    from rich.console import Console

    from reliaudit.report.plans import print_plan
    from reliaudit.workflows import planning

    expected = [_number(value, "--expect") for value in expect or ()]
    rows, model = None, policy or stated.section("policy")
    if pilot is not None:
        rows, model = read_cases(pilot, stated, policy)
    found = planning.plan(
        require,
        expect=expected[0] if len(expected) == 1 else expected or None,
        power=_number(power, "--power"),
        prevalence={
            name.strip(): _number(share, "--prevalence")
            for name, _, share in (each.rpartition("=") for each in prevalence or ())
        },
        width=None if width is None else _number(width, "--width"),
        pilot=rows,
        baseline=None if baseline is None else read_cases(baseline, stated, policy)[0],
        analysis=stated.section("analysis"),
        policy=model,
        seed=stated.seed,
    )
    if as_json:
        typer.echo(json.dumps(found.to_json(), indent=2, allow_nan=False))
    else:
        print_plan(found, Console())
    if not all(need.possible for need in found.needs):
        raise typer.Exit(1)


def read_cases(path: Path, stated: "Stated", saved: Path | None) -> tuple[Any, Any]:
    """Read a file as `validate` would. Give its predictions, and the keyword ``policy``."""
    from reliaudit.io import read  # slow to import, and --help does without

    policy = stated.saved_policy(saved)
    merge = getattr(policy or stated.settings.policy, "merge", None)
    (reading,) = stated.columns.read([path], reader=read, like=policy, merge=merge)
    return reading.predictions, policy or stated.section("policy")


def _number(given: str, flag: str) -> float:
    try:
        return round(float(given.strip().removesuffix("%")) / (100 if "%" in given else 1), 14)
    except ValueError:
        raise InputError(f"{flag} takes a number, such as 0.9 or 90%; got {given!r}.") from None
