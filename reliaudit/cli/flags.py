"""Making flags of the settings' fields, and reading what was given for them."""

import dataclasses
import inspect
import shlex
import typing
from collections.abc import Iterator, Sequence
from types import UnionType
from typing import Annotated, Any, Literal

from pydantic import TypeAdapter, ValidationError
from pydantic.fields import FieldInfo

from reliaudit import settings
from reliaudit.errors import InputError
from reliaudit.protocol import document
from reliaudit.settings import Choice, Flag, Settings

"""Among the values of a flag that is given for each file, this skips a file."""


@dataclasses.dataclass(frozen=True)
class Group:
    """The flags of one class of settings: their heading in the help, and their section of the protocol."""

    title: str
    section: str
    settings: type[Settings]
    preface: str = ""


GROUPS = {
    "common": Group("Common flags", "", settings.CommonSettings),
    "columns": Group(
        "Column flags",
        "columns",
        settings.ReadOptions,
        "These flags say how the files are read. The columns of labels and scores are usually found without "
        "them. A column of groups, sites or partitions is used only if you name it. If a column or a sheet "
        "has a different name in each of your files, repeat its flag once for each file, in the order of the "
        "files. Give - as the name for a file that has no such column or sheet. You cannot do this with "
        "--label, --scores or --by, which apply to all files. A --labels-file belongs to only one file of "
        "predictions, so always give that flag once for each file, except in the command monitor.",
    ),
    "answers": Group(
        "Rule flags",
        "policy",
        settings.AnswerSettings,
        "These flags say how scores become answers. By default the answer is the likeliest class.",
    ),
    "fitting": Group(
        "Fitting flags", "policy", settings.PolicySettings, "These flags say how the policy is fitted."
    ),
    "analysis": Group(
        "Analysis flags",
        "analysis",
        settings.AnalysisSettings,
        "These flags say what is measured, and how the report words it.",
    ),
    "repair": Group("Repair flags", "repair", settings.RepairSettings),
    "monitor": Group("Monitor flags", "monitor", settings.MonitorSettings),
}


@dataclasses.dataclass(frozen=True, eq=False)
class Option:
    """A field with one of its flags."""

    group: Group
    key: str
    field: FieldInfo
    flag: Flag

    @property
    def name(self) -> str:
        """The flag as it is typed."""
        return (
            self.flag.name or f"--{'no-' if self.field.default is True else ''}{self.key.replace('_', '-')}"
        )

    @property
    def metavar(self) -> str:
        """What the help calls the value. A switch has none."""
        return self.flag.value or "|".join(self._literals)

    @property
    def help(self) -> str:
        """The field's text, with the flag's example and default."""
        sentences = [" ".join((self.flag.text or self.field.description or "").split())]
        default = self.field.default if isinstance(self.field.default, tuple) else [self.field.default]
        if self.field.default and self.metavar and not self.flag.template:
            sentences.append(f"The default is `{','.join(map(str, default))}`.")
        if self.flag.example:
            sentences.append(f"An example is `{self.name} {shlex.quote(self.flag.example)}`.")
        if self._kind in (tuple, dict) and self.flag.example and not self.flag.commas:
            sentences.append("You can give the flag more than once.")
        return " ".join(sentences)

    def read(self, texts: Sequence[str]) -> Any:
        """Turn all that was given for the flag into the key's value, as a protocol would state it."""
        if self._kind is dict:
            value = self._word(texts) or self._pairs(texts)
        elif self._kind is tuple:
            value = [item for text in texts for item in self._items(text)]
        elif len(set(texts)) > 1:
            raise InputError(
                f"{self.name} takes one value, but is given as {' and as '.join(texts)}. Keep one."
            )
        else:
            value = self._literals.get(texts[0].casefold(), texts[0])
        try:
            adapter = TypeAdapter(self.field.rebuild_annotation())
            return adapter.dump_python(adapter.validate_python(value), mode="json")
        except ValidationError as failure:
            raise InputError(settings.fault_of(self.name, failure.errors()[0])) from None

    @property
    def _type(self) -> Any:
        return _first_type(self.field.annotation)

    @property
    def _kind(self) -> Any:
        return typing.get_origin(self._type)

    @property
    def _literals(self) -> dict[str, Any]:
        return {str(each): each for each in typing.get_args(self._type)} if self._kind is Literal else {}

    def _items(self, text: str) -> list[Any]:
        item = _first_type(typing.get_args(self._type)[0])
        if item in (Choice, int):
            return document.parse_list(self.flag.template.replace("VALUE", text) or text, self.name)
        return settings.comma_separated(text) if self.flag.commas else [text]

    def _word(self, texts: Sequence[str]) -> str | None:
        """Give the word that stands in the place of pairs, where the field takes one and it was given."""
        literals = (
            each for each in typing.get_args(self.field.annotation) if typing.get_origin(each) is Literal
        )
        words = (word for each in literals for word in typing.get_args(each))
        return next((word for word in words if {text.casefold() for text in texts} == {word}), None)

    def _pairs(self, texts: Sequence[str]) -> Any:
        """Read NAME=VALUE. Where the field also takes a bare number, that is for "*": all other names."""
        item, pairs = _first_type(typing.get_args(self._type)[1]), dict[str, Any]()
        takes_bare = float in typing.get_args(self.field.annotation)
        for text in texts:
            for pair in text.split(",") if item is float and text.count("=") > 1 else [text]:
                pair = f"*={pair}" if takes_bare and "=" not in pair else pair
                name, _, value = map(
                    str.strip, pair.rpartition("=") if item is float else pair.partition("=")
                )
                if not (name and value):
                    raise InputError(f"Cannot read {self.name} {text!r}. Write it as {self.flag.example}.")
                if typing.get_origin(item) is tuple:
                    pairs.setdefault(name, []).extend(settings.comma_separated(value))
                elif name in pairs:
                    raise InputError(
                        f"{self.name} is given twice{'' if name == '*' else f' for {name}'}. Keep one."
                    )
                else:
                    pairs[name] = value
        return pairs["*"] if takes_bare and list(pairs) == ["*"] else pairs


def _first_type(annotation: Any) -> Any:
    while typing.get_origin(annotation) in (Annotated, typing.Union, UnionType):
        annotation = typing.get_args(annotation)[0]
    return annotation


def options_of(wanted: str) -> Iterator[Option]:
    """List the flags of a group such as "analysis", or of one of its keys, such as "analysis.metrics"."""
    name, _, only = wanted.partition(".")
    group = GROUPS[name]
    for key in [only] if only else inspect.get_annotations(group.settings):
        field = group.settings.model_fields[key]
        yield from (Option(group, key, field, flag) for flag in field.metadata if isinstance(flag, Flag))
