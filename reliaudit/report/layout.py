"""What a report is made of: its sections, the figures on its first page, and what it calls the classes."""

from collections.abc import Callable, Iterator, Mapping
from typing import ClassVar

from reliaudit.formatting import joined
from reliaudit.report.section import BUILTINS
from reliaudit.report.section.base import Section
from reliaudit.report.section.binary import binary_overview
from reliaudit.report.section.experiments import seeds_overview, variants_overview
from reliaudit.report.section.main_figures import main_figures
from reliaudit.report.section.sites import sites_overview
from reliaudit.report.view import View

Parts = Mapping[str, Callable[[View], Section | None]]

_MOST_CLASSES_NAMED = 5


class Layout:
    """The report on an ordinary classifier. `report.section.labels` has the other layout.

    Attributes
    ----------
    figures, details : mapping of name to function
        The parts of the first page, and those that only ``--details`` adds to the terminal.
    terms : mapping of term to meaning
        What the report means by the words for the model's answers.
    yes_or_no : bool
        Whether all its answers are yes or no, however many classes there are.
    every_task : str
        What to add to a count of answers that takes in all tasks.
    """

    figures: ClassVar[Parts] = {"sites": sites_overview, "binary": binary_overview, "headline": main_figures}
    details: ClassVar[Parts] = {"seeds": seeds_overview, "variants": variants_overview}
    terms: ClassVar[Mapping[str, str]] = {
        "Class, label": "A class is one of the answers that the model can give. A case's label is its true "
        "class, such as the confirmed diagnosis.",
        "Class mix": "How common each class is.",
    }
    yes_or_no = False
    every_task = ""

    def __init__(self, view: View) -> None:
        self.view = view

    def sections(self) -> Iterator[tuple[str, View]]:
        """Pair each built-in section with what it is to look at."""
        return ((name, self.view) for name in BUILTINS)

    def classes(self) -> str:
        """Say what the model can answer."""
        classes = self.view.record.classes
        if len(classes) > _MOST_CLASSES_NAMED:
            return f"It has {len(classes):,} classes."
        return f"Its classes are {joined(map(self.view.shown, classes))}."
