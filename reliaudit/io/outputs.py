"""Putting the scores, their classes and the labels together, for each form that scores come in."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np

from reliaudit.arrays import Array
from reliaudit.errors import InputError, listing
from reliaudit.io import classes, roles, scores
from reliaudit.io.options import Account, ReadOptions
from reliaudit.io.score_columns import classes_in_names, is_fractional, stem_words
from reliaudit.io.sheet import Sheet
from reliaudit.io.spelling import is_whole, numbered, respell
from reliaudit.io.truth import Labels

_OUTSIDE_LABEL = "ood"


@dataclasses.dataclass(frozen=True)
class Outputs:
    """The score columns ``names``, with their ``values`` of shape (n, k) or (n, 1), and the labels."""

    sheet: Sheet
    names: list[str]
    values: Array
    labels: Labels
    options: ReadOptions
    like: Sequence[str]
    account: Account

    def arguments(self) -> dict[str, Any]:
        """Give the scores, the classes and the labels as arguments of `Predictions`."""
        if (predicted := self._predicted_column()) is not None:
            return self._top_class_only(predicted)
        kind = scores.kind_of(self.values, self.names, self.options.kind, self.account)
        values, labels = self.values if kind == "logits" else self._fractions(), self.labels
        if values.shape[1] == 1:
            found = classes.of_one_column(self.names[0], self.options.classes, self.like, self.labels)
            top = (values[:, 0] > (0 if kind == "logits" else 0.5)).astype(np.intp)
            what = f"the {'log-odds' if kind == 'logits' else 'probability'} of class {found[1]!r}"
        else:
            (found, labels), top, what = self._column_classes(), values.argmax(axis=1), kind
        self.account.say(f"Scores: {what}, {self._where()}.")
        found = respell(found, self.like)
        return {kind: values, "classes": found, "labels": self._matched(labels, found, top)}

    def _where(self) -> str:
        return f"column {self.names[0]!r}" if len(self.names) == 1 else f"columns {listing(self.names)}"

    def _fractions(self) -> Array:
        return scores.as_fractions(self.values, self.names, self.options.kind, self.account)

    def _column_classes(self) -> tuple[list[str], Labels]:
        """Name each column's class. Where ``classes`` renames them, the labels are renamed too."""
        own: Sequence[str] | None = self.sheet.classes
        if len(self.names) > 1 and self.sheet.has_header:
            own = classes_in_names(self.names, [*(self.options.classes or self.like), *self.labels.seen])
            if all(name.isupper() or name.istitle() for name in self.names):
                own = respell(own, self.labels.seen)  # a header in capitals has lost the classes' spelling
        count = self.values.shape[1]
        if own is not None and len(own) != count:
            raise InputError(f"There are {count} scores a row, but {len(own)} class names: {listing(own)}.")
        if not self.options.classes:
            return classes.of_columns(own, count, self.like, self.labels), self.labels
        found = classes.as_asked(own, count, self.options.classes)
        if own is None or respell(own, found) == found or list(own) in (numbered(count), numbered(count, 1)):
            return found, self.labels
        if self.like and len(self.options.scores) < count and not all(map(is_whole, own)):
            raise InputError(
                f"--classes would rename {listing(own)} by position, which may not be the source's order. "
                "List the score columns one by one, in the order of --classes, with --scores."
            )
        renamed = dict(zip(own, found, strict=True))
        self.account.say(f"Renamed by --classes: {listing(f'{old} to {renamed[old]}' for old in own)}.")
        values = [renamed.get(value, value) for value in respell(self.labels.values, own)]
        return found, Labels(self.labels.codes, values)

    def _matched(self, labels: Labels, found: list[str], top: Array) -> Array:
        """Numbered labels count along ``classes`` where that option is given, and else along the columns."""
        order = respell(self.options.classes, found) or found
        labels, count = classes.spelled(labels, order), len(order)
        positions = classes.are_positions(labels, order)
        if sorted(found) == sorted(numbered(count)):
            order = numbered(count)
        position = {name: at for at, name in enumerate(order)}
        top = np.array([position[name] for name in found])[top]
        if positions or order in (numbered(count), numbered(count, 1)):
            labels = classes.counted_along(labels, order, top, self.options.first_label, self.account)
        if positions and not self.options.classes and self.values.shape[1] > 1:
            classes.refuse_unclear_order(labels, order, self.like, top)
        names = labels.names()
        names[len(names) - self.sheet.outside_rows :] = _OUTSIDE_LABEL
        return names

    def _top_class_only(self, column: str) -> dict[str, Any]:
        self.account.used.add(column)
        self.account.say(f"Scores: only the confidence, {self._where()}, in the class in column {column!r}.")
        predicted = Labels.of(self.sheet, column)
        found = classes.of_top_class(predicted, self.labels, self.options.classes or self.like)
        return {
            "confidence": self._fractions(),
            "predicted": classes.spelled(predicted, found).names(),
            "labels": classes.spelled(self.labels, found).names(),
            "classes": found,
        }

    def _predicted_column(self) -> str | None:
        """Find the predicted class, where the one score is the confidence in it and no binary score."""
        options, stem = self.options, stem_words(self.names)
        if self.values.shape[1] > 1:
            return None
        if options.predicted is not None:
            return roles.asked(self.sheet, options.predicted, "--predicted", required=True)
        if options.kind == "logits" or stem & roles.LOGIT_WORDS:
            return None
        column = roles.named(self.sheet, roles.PREDICTED, self.account.used, "--predicted")
        if column is not None:
            return column if self._is_confidence_in(column) else None
        if stem & roles.CONFIDENCE_WORDS and not options.scores:
            raise InputError(
                f"{self.names[0]!r} could be the confidence in a predicted class (name that column with "
                f"--predicted), or the second class's probability (say --scores {self.names[0]})."
            )
        return None

    def _is_confidence_in(self, column: str) -> bool:
        """With two classes a confidence is never under a half, and a binary score then has one prediction."""
        predicted, named = Labels.of(self.sheet, column), stem_words(self.names)
        if max(len(predicted.seen), len(self.options.classes or self.like)) > 2:
            return not is_fractional(self.sheet.mostly_numbers(column))
        named_so = bool(named & (roles.CONFIDENCE_WORDS | {"max", "top"}))
        if self.values.min() < (50 if self.values.max() > 1 else 0.5):
            return named_so and len(self.labels.seen) > 2
        return named_so or len(predicted.seen) > 1
