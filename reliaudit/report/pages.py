"""``report.html``, the files of its figures and tables, and what other commands' pages share with it."""

import base64
import html
import io
import re
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import jinja2
import markupsafe
import matplotlib.style
from matplotlib.figure import Figure

from reliaudit.formatting import counted, visible
from reliaudit.plugins import Registry
from reliaudit.report.building import built, marked
from reliaudit.report.cell import Cell, Marked
from reliaudit.report.overview import summary_of
from reliaudit.report.section import BUILTINS
from reliaudit.report.section.base import Section
from reliaudit.report.section.main_figures import reading_note
from reliaudit.report.summary import SYNTHETIC, Item, Summary
from reliaudit.report.tables import MOST_COLUMNS, Table, Tag, Term
from reliaudit.report.view import View
from reliaudit.report.wording.codes import WORDINGS, manual_entry
from reliaudit.report.wording.entries import Wording
from reliaudit.report.wording.terms import measures_in
from reliaudit.results import Record
from reliaudit.storage import file_names
from reliaudit.version import __version__

# Without dates and random ids, the same result gives the same bytes.
_METADATA = {
    "svg": {"Date": None, "Creator": None, "Format": None, "Type": None},
    "pdf": {"CreationDate": None},
}
_SETTINGS = {
    "svg.hashsalt": "reliaudit",
    "svg.fonttype": "none",
    "text.parse_math": False,
    "font.sans-serif": ["DejaVu Sans"],  # or every text in an SVG would list ten fonts
}
_NEEDLESS_IN_SVG = re.compile(
    rb"""(?<=<g)\ id="[^"]*"  # the names of groups
    | (?<=>)\n\ *(?=<)  # indents
    | (?<=\.\d\d)\d+(?=(?:\ [-\d.]+)*\ \n)  # the last four decimals of a path
    | \ transform="rotate\(-?0\ [-\d.\ ]+\)"  # a turn by no angle
    """,
    re.VERBOSE,
)


@dataclass(frozen=True)
class Picture:
    """A drawn figure: its alternative text, its size in inches, and its bytes in each format."""

    text: str
    size: tuple[float, float]
    files: dict[str, bytes]

    @property
    def address(self) -> str:
        small = _NEEDLESS_IN_SVG.sub(b"", self.files["svg"])
        return f"data:image/svg+xml;base64,{base64.b64encode(small).decode()}"


@dataclass(frozen=True)
class Drawn:
    """A section whose figures have been drawn."""

    title: str
    sentence: str
    guide: str
    pictures: dict[str, Picture]
    tables: dict[str, Table]

    @classmethod
    def of(cls, section: Section, *, exports: bool = False) -> "Drawn":
        formats = ("svg", "pdf") if exports else ("svg",)
        pictures = {name: picture(figure, formats) for name, figure in section.figures.items()}
        return cls(section.title, section.sentence, section.guide, pictures, dict(section.tables))


def write(
    record: Record | View, folder: Path, registry: Registry | None = None, *, exports: bool = False
) -> None:
    """Write a result's ``report.html`` and, with ``exports``, also ``figures/`` and ``tables/``."""
    view = View.of(record)
    with own_style():
        drawn = built(view, registry, partial(Drawn.of, exports=exports))
    _save(folder, summary_of(view), drawn, exports, **_margins(view))


def write_page(
    folder: Path,
    summary: Summary,
    sections: Callable[[], Mapping[str, Section]],
    *,
    exports: bool = False,
    date: str = "",
    footer: str = "",
) -> None:
    """Write the same files for any other summary. ``sections`` is called under the report's plot style."""
    with own_style():
        drawn = {
            name: Drawn.of(marked(section, summary.synthetic), exports=exports)
            for name, section in sections().items()
        }
    _save(folder, summary, drawn, exports, date=date, footer=footer)


def notebook_html(record: Record, registry: Registry | None = None) -> str:
    """Give a result's whole report for a notebook."""
    view = View(record)
    with own_style():
        drawn = built(view, registry, Drawn.of)
    return _framed(summary_of(view), drawn, **_margins(view))


def summary_html(summary: Summary) -> str:
    """Give a summary for a notebook, with the tables of its details."""
    with own_style():
        return _framed(summary, {name: Drawn.of(section) for name, section in summary.details.items()})


def _margins(view: View) -> dict[str, Any]:
    return {"date": view.record.date, "footer": reading_note(view), "measures": measures_in(view)}


def _framed(summary: Summary, drawn: Mapping[str, Drawn], **margins: Any) -> str:
    """Put a page in a frame, which keeps its styles and the notebook's apart."""
    whole = html.escape(_page(summary, drawn, framed=True, **margins))
    look = "width:100%;height:760px;border:1px solid #dfe3e8;resize:vertical"
    return f'<iframe title="{html.escape(summary.title)}" sandbox style="{look}" srcdoc="{whole}"></iframe>'


def _save(folder: Path, summary: Summary, drawn: Mapping[str, Drawn], exports: bool, **margins: Any) -> None:
    (folder / "report.html").write_text(_page(summary, drawn, framed=False, **margins), encoding="utf-8")
    if exports:
        opening = {name: Drawn.of(marked(part, summary.synthetic)) for name, part in summary.figures.items()}
        _export([*opening.items(), *drawn.items()], folder)


def _page(
    summary: Summary,
    drawn: Mapping[str, Drawn],
    *,
    framed: bool,
    date: str = "",
    footer: str = "",
    measures: Mapping[str, str] | None = None,
) -> str:
    """Give a page that stands alone: the summary, the sections, and the manual's entries for its codes."""
    # A plugin's section may be a sentence alone. One of ours that is, says only what it lacks.
    unfilled = {
        name: part
        for name, part in drawn.items()
        if name.partition("-")[0] in BUILTINS and not (part.guide or part.pictures or part.tables)
    }
    sections = {name: part for name, part in drawn.items() if name not in unfilled}
    numbers = {name: number for number, name in enumerate(sections, start=1)}

    def evidence_for(item: Item) -> int | None:
        """With several labels, the evidence is in that label's own section, or else with all the labels."""
        names = (f"{item.section}-{item.class_}", item.section, "labels" if item.section else "")
        return next((numbers[name] for name in names if name in numbers), None)

    parts = filter(None, (summary, summary.after_repair))
    entries: dict[str, tuple[Wording, Item]] = {}
    for item in (item for part in parts for item in (*part.requirements, *part.findings)):
        for code in filter(WORDINGS.__contains__, item.codes):
            entries.setdefault(code, (WORDINGS[code], item))
    return (
        environment()
        .get_template("report.html")
        .render(
            summary=summary,
            sections=sections,
            unfilled=unfilled,
            numbers=numbers,
            evidence_for=evidence_for,
            entries=entries,
            measures=measures or {},
            manual_entry=manual_entry,
            date=date,
            footer=footer,
            framed=framed,
        )
    )


@contextmanager
def own_style() -> Iterator[None]:
    """Draw the same bytes, whatever the user's matplotlib settings."""
    with matplotlib.style.context(["default", _SETTINGS]), warnings.catch_warnings():
        # The browser draws the report's text in its own fonts, whatever matplotlib's lack.
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not support")
        yield


def picture(figure: Figure, formats: tuple[str, ...]) -> Picture:
    """Draw a figure in each format."""
    files = {}
    for form in formats:
        file = io.BytesIO()
        figure.savefig(file, format=form, metadata=_METADATA[form])
        files[form] = file.getvalue()
    return Picture(str(figure.get_label()), (figure.get_figwidth(), figure.get_figheight()), files)


def environment(*packages: str) -> jinja2.Environment:
    """Load the templates of these packages and of the report, with all text escaped."""
    made = jinja2.Environment(
        loader=jinja2.ChoiceLoader([*map(jinja2.PackageLoader, (*packages, "reliaudit.report"))]),
        autoescape=True,
        finalize=lambda value: value if isinstance(value, markupsafe.Markup) else visible(value),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    kinds = {"cell": Cell, "marked": Marked, "tag": Tag, "term": Term}
    tests: dict[str, Any] = {name: partial(_is_a, kind) for name, kind in kinds.items()}
    made.tests.update(tests)
    made.tests["broad"] = lambda part: any(len(t.columns) > MOST_COLUMNS for t in part.tables.values())
    made.globals |= {"counted": counted, "SYNTHETIC": SYNTHETIC, "version": __version__}
    return made


def _is_a(kind: type, value: object) -> bool:
    return isinstance(value, kind)


def _export(parts: Sequence[tuple[str, Drawn]], folder: Path) -> None:
    files: dict[str, dict[str, dict[str, bytes]]] = {"figures": {}, "tables": {}}
    for key, part in parts:
        for name, each in part.pictures.items():
            files["figures"][f"{key}-{name}"] = each.files
        for name, table in part.tables.items():
            forms = {"md": table.to_markdown().encode(), "tex": table.to_latex().encode()}
            files["tables"][f"{key}-{name}" if name else key] = forms
    for kind, items in files.items():
        (folder / kind).mkdir()
        for name, stem in file_names(items).items():
            for suffix, content in items[name].items():
                (folder / kind / f"{stem}.{suffix}").write_bytes(content)
