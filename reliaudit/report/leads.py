"""What a kind of task puts first, in the report and in the terminal.

A lead is a section without figures, so that the terminal needs no matplotlib. The report's section of the
same name has its pictures.
"""

import pkgutil

from reliaudit.report.section import Section
from reliaudit.report.view import View

LEADS = {
    "labels": "reliaudit.report.multilabel.summary:lead",
    "binary": "reliaudit.report.binary:lead",
    "sites": "reliaudit.report.sites:lead",
}


def leads(view: View) -> dict[str, Section]:
    """Give the leads that apply, by name."""
    made = {name: pkgutil.resolve_name(home)(view) for name, home in LEADS.items()}
    return {name: section for name, section in made.items() if section is not None}
