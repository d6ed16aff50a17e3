"""The flags that set the policy, which are the same on every command that has one."""

import dataclasses
import functools
import inspect
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Annotated, Any

import typer

from reliaudit.errors import InputError


def _flag(metavar: str, text: str) -> Any:
    return typer.Option(help=text, metavar=metavar, show_default=False)


def _methods(text: str) -> Any:
    return _flag("NAMES", f"{text} Several, with commas between, are shown side by side.")


@dataclasses.dataclass(frozen=True)
class AnswerFlags:
    """How the model's outputs become answers, with nothing fitted. Each field becomes a flag."""

    merge: Annotated[
        list[str] | None, _flag("NAME=A,B", "One class from several, as in malignant=BCC,MEL. Repeatable.")
    ] = None
    aggregate: Annotated[str | None, _flag("mean|max", "One decision for each group.")] = None
    threshold: Annotated[
        list[str] | None,
        _flag("[CLASS=]P", "Answer the class from this probability. Bare, a binary task's last class."),
    ] = None
    cost: Annotated[
        list[str] | None,
        _flag("CLASS=COST", "What missing the class costs; other mistakes cost 1. Answers what costs least."),
    ] = None
    costs: Annotated[Path | None, _flag("FILE", "The same from a CSV table, true classes by answers.")] = None

    def section(self) -> dict[str, Any]:
        """Turn the flags into the protocol's ``policy``."""
        from reliaudit.io.costs import read_costs

        section = {
            "merge": _merges(self.merge or ()),
            "aggregate": self.aggregate and self.aggregate.casefold(),
            "threshold": _thresholds(self.threshold or ()),
            "cost": _numbers(self.cost or (), "--cost", "MEL=20"),
            "costs": self.costs and read_costs(self.costs),
        }
        return {key: value for key, value in section.items() if value not in (None, {})}


@dataclasses.dataclass(frozen=True)
class PolicyFlags(AnswerFlags):
    """The same, and how the policy is fitted."""

    operate: Annotated[
        list[str] | None,
        _flag(
            "AIM",
            "Choose the threshold on the source: 'sensitivity[class=MEL]>=0.95', or a specificity or "
            "precision. Two give rule out, unsure and rule in.",
        ),
    ] = None
    alpha: Annotated[
        float | None, _flag("SHARE", "How often a set may miss the true class. By default 0.1.")
    ] = None
    calibrator: Annotated[list[str] | None, _methods("A calibrator, such as temperature.")] = None
    conformal: Annotated[list[str] | None, _methods("A conformal method: aps, '{name: lac, by: class}'.")] = (
        None
    )
    gate: Annotated[list[str] | None, _methods("A gate, such as min_risk.")] = None
    certify: Annotated[
        float | None,
        _flag(
            "MAX_ERROR",
            "Certify the gate: at most this share of errors among accepted cases, with 95% confidence.",
        ),
    ] = None

    def section(self) -> dict[str, Any]:
        """Turn the flags into the protocol's ``policy``."""
        from reliaudit.protocol import document

        section = super().section()
        section |= {
            key: value for key in ("operate", "alpha") if (value := getattr(self, key)) not in (None, [])
        }
        for kind in ("calibrator", "conformal", "gate"):
            texts = getattr(self, kind) or ()
            choices = [choice for text in texts for choice in document.parse_list(text, f"--{kind}")]
            if kind == "gate" and self.certify is not None:
                choices.insert(0, {"name": "certified", "max_error": self.certify})
            if choices:  # a lone one stands outside a list, where `--set policy.gate.KEY=VALUE` reaches it
                section[kind] = choices if len(choices) > 1 else choices[0]
        return section


def with_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Put a flag for each field in the place of each of a command's parameters that is a dataclass."""
    signature = inspect.signature(command, eval_str=True)
    groups: dict[str, Any] = {
        name: own.annotation
        for name, own in signature.parameters.items()
        if dataclasses.is_dataclass(own.annotation)
    }
    flags = {name: inspect.signature(group).parameters.values() for name, group in groups.items()}
    parameters = [own for own in signature.parameters.values() if own.name not in groups]
    parameters += [flag.replace(kind=flag.KEYWORD_ONLY) for own in reversed(flags.values()) for flag in own]

    @functools.wraps(command)
    def grouped(**given: Any) -> None:
        built = {
            name: group(**{flag.name: given.pop(flag.name, flag.default) for flag in flags[name]})
            for name, group in groups.items()
        }
        command(**given, **built)

    grouped.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    grouped.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return grouped


def _merges(texts: Iterable[str]) -> dict[str, list[str]]:
    merges: dict[str, list[str]] = {}
    for text in texts:
        name, _, listed = map(str.strip, text.partition("="))
        if not (name and listed):
            raise InputError(
                f"--merge takes a name and what it joins, as in malignant=BCC,MEL; got {text!r}."
            )
        merges.setdefault(name, []).extend(filter(None, map(str.strip, listed.split(","))))
    return merges


def _thresholds(texts: Iterable[str]) -> float | dict[str, float]:
    """A bare number beside named ones is for all other labels of a multi-label task."""
    named = _numbers(
        (text if "=" in text else f"*={text}" for text in texts), "--threshold", "0.1 or MEL=0.05"
    )
    return named["*"] if list(named) == ["*"] else named


def _numbers(texts: Iterable[str], flag: str, example: str) -> dict[str, float]:
    numbers: dict[str, float] = {}
    for text in texts:
        for pair in text.split(",") if text.count("=") > 1 else [text]:
            name, _, number = map(str.strip, pair.rpartition("="))
            if name in numbers:
                raise InputError(f"{flag} is given twice{'' if name == '*' else f' for {name}'}.")
            try:
                numbers[name] = float(number)
            except ValueError:
                name = ""
            if not name:
                raise InputError(f"Cannot read {flag} {text.removeprefix('*=')!r}. Write it as {example}.")
    return numbers
