"""The flags that say what is measured and how it is worded, the same on every command that has them."""

from dataclasses import dataclass
from typing import Annotated, Any

import typer

from reliaudit.errors import InputError


def flag(metavar: str, text: str) -> Any:
    return typer.Option(help=text, metavar=metavar, show_default=False)


@dataclass(frozen=True)
class AnalysisFlags:
    """What is measured, and how it is worded. Each field becomes a flag."""

    prevalence: Annotated[
        list[str] | None, flag("CLASS=P", "Also give the class's predictive values at this prevalence.")
    ] = None
    metric: Annotated[
        list[str] | None, flag("NAME", "A further metric, for each dataset and subgroup. Repeatable.")
    ] = None
    unit: Annotated[str | None, flag("NOUN", "What sentences call a group, such as patient.")] = None
    class_name: Annotated[
        list[str] | None, flag("CLASS=NAME", "What sentences call a class, as in MEL=melanoma. Repeatable.")
    ] = None
    no_ids: Annotated[
        bool, typer.Option("--no-ids", help="Leave the cases' ids out of the report, to send it on.")
    ] = False

    def section(self) -> dict[str, Any]:
        """Turn the flags into the protocol's ``analysis``."""
        shares = _pairs(self.prevalence, "--prevalence", "malignant=0.02")
        section = {
            "prevalence": {name: _share(text) for name, text in shares.items()},
            "metrics": self.metric,
            "unit": self.unit,
            "class_names": _pairs(self.class_name, "--class-name", "MEL=melanoma"),
        }
        return {key: value for key, value in section.items() if value} | (
            {"ids": False} if self.no_ids else {}
        )


def _pairs(texts: list[str] | None, flag: str, example: str) -> dict[str, str]:
    pairs = {}
    for text in texts or ():
        name, _, value = map(str.strip, text.partition("="))
        if not (name and value):
            raise InputError(f"Cannot read {flag} {text!r}. Write it as {example}.")
        pairs[name] = value
    return pairs


def _share(text: str) -> float:
    from reliaudit.evaluation.metric import probability

    return probability(text)
