"""The frame that every plot shares: one panel, as wide as a phone or a paper's column.

Margins are worked out from the text beforehand, because a layout engine would draw each figure twice.
"""

import io
import math
import textwrap
import unicodedata
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from reliaudit.report.cell import Cell
from reliaudit.report.view import View
from reliaudit.report.wording import Unit, visible

WIDTH = 3.6
INK, MUTED, RULE, BAND = "#1b2430", "#56616f", "#dfe3e8", "#d9dee5"
TEXT: dict[str, Any] = {"fontsize": 8.5, "color": INK, "parse_math": False, "usetex": False}
SMALL: dict[str, Any] = TEXT | {"fontsize": 7.8, "color": MUTED}
LETTER = 0.064  # inches that a letter of TEXT takes, with some room to spare
_LINE = 0.16


class Style(NamedTuple):
    """How a series is drawn. No two differ by colour alone."""

    colour: str
    marker: str
    line: str = "-"
    hollow: bool = False

    def points(self) -> dict[str, Any]:
        face = "white" if self.hollow else self.colour
        return {"color": self.colour, "marker": self.marker, "markersize": 4.2, "markerfacecolor": face}


# Okabe and Ito's colours, which readers with any common colour blindness tell apart.
STYLES = (
    Style("#0072B2", "o"),
    Style("#D55E00", "s", "--"),
    Style("#009E73", "^", "-."),
    Style("#CC79A7", "D", ":"),
    Style("#E69F00", "v", "-"),
    Style("#56B4E9", "P", "--"),
    Style("#000000", "X", "-."),
)
REFERENCE = Style(MUTED, "o", ":", hollow=True)


class Plot(Figure):
    """A figure that shows itself in a notebook without pyplot."""

    def _repr_png_(self) -> tuple[bytes, dict[str, int]]:
        file = io.BytesIO()
        self.savefig(file, format="png", dpi=200)
        return file.getvalue(), {"width": round(100 * self.get_figwidth())}


def style_of(view: View, dataset: str) -> Style:
    """Give a dataset the same look in every plot."""
    index = view.datasets.index(dataset)
    return STYLES[index and 1 + (index - 1) % (len(STYLES) - 1)]


def panel(
    view: View,
    title: str,
    height: float,
    *,
    left: float = 0.56,
    right: float = 0.16,
    bottom: float = 0.42,
    legend: Mapping[str, Style | Artist] | None = None,
) -> Axes:
    """Make a figure with a title, a legend and axes ``height`` inches tall. Margins are in inches too."""
    keys = [(shortened(name, 46), key) for name, key in (legend or {}).items()]
    longest = max((width_of(name) for name, _ in keys), default=0)
    columns = max(1, min(len(keys), int(WIDTH / (0.42 + LETTER * longest))))
    lines = wrapped(title, 50, 3)
    heading = 0.08 + _LINE * (len(lines) + view.record.synthetic)
    total = bottom + height + heading + _LINE * math.ceil(len(keys) / columns) + 0.1
    figure = Plot(figsize=(WIDTH, total), facecolor="white", layout="none")
    figure.set_label(visible(title))
    for index, line in enumerate(lines):
        figure.text(0.01, 1 - (index + 1) * _LINE / total, line, **TEXT | {"fontsize": 9.3, "weight": "bold"})
    if view.record.synthetic:
        figure.text(
            0.01, 1 - (len(lines) + 1) * _LINE / total, "Synthetic data", **TEXT | {"color": "#8a3ffc"}
        )
    if keys:
        _add_legend(figure, keys, columns, 1 - heading / total)
    axes = figure.add_axes((left / WIDTH, bottom / total, 1 - (left + right) / WIDTH, height / total))
    axes.set_axis_off()
    return axes


def scale(axes: Axes, which: str, name: str, unit: Unit, cells: Sequence[Cell], *also: float) -> None:
    """Fit the "x" or "y" axis to the figures, their intervals and any other values, with a light grid."""
    values = np.array([*(value for cell in cells for value in cell[:3]), *also], dtype=float)
    values = values[np.isfinite(values)]
    low, high = (values.min(), values.max()) if len(values) else (0.0, 1.0)
    if high - low < 0.02:
        low, high = low - 0.01, high + 0.01
    if unit == "share" and len(values) and values.min() >= 0:
        low, high = max(low, 0), min(high, max(1, values.max()))
    ticks = np.asarray(MaxNLocator(4, steps=[1, 2, 2.5, 5, 10]).tick_values(low, high))
    margin = 0.04 * (high - low)
    ticks = ticks[(ticks >= low - margin) & (ticks <= high + margin)]
    factor, suffix = (100, "%" if unit == "share" else "") if unit in ("share", "points") else (1, "")
    mark(axes, which, name, {tick: f"{round(tick * factor, 6):z,g}{suffix}" for tick in ticks.tolist()})
    axes.set(**{f"{which}lim": (low - margin, high + margin)})


def mark(axes: Axes, which: str, name: str, ticks: Mapping[float, str]) -> None:
    """Name the "x" or "y" axis, and draw a labelled grid line at each tick.

    These are plain lines and texts: matplotlib's own ticks would take most of the time of a whole report.
    """
    along = axes.get_xaxis_transform() if which == "x" else axes.get_yaxis_transform()
    width, height = axes.bbox.size / axes.figure.dpi
    grid = (np.repeat(list(ticks), 3), np.tile([0, 1, np.nan], len(ticks)))
    axes.add_line(
        Line2D(
            *(grid if which == "x" else grid[::-1]), color=RULE, linewidth=0.6, transform=along, zorder=0.6
        )
    )
    for tick, text in ticks.items():
        if which == "x":
            axes.text(tick, -0.15 / height, text, transform=along, ha="center", **SMALL)
        else:
            axes.text(-0.04 / width, tick, text, transform=along, ha="right", va="center", **SMALL)
    if name and which == "x":
        axes.text(0.5, -0.33 / height, name, transform=axes.transAxes, ha="center", **TEXT)
    elif name:
        turned = {"rotation": 90, "rotation_mode": "anchor", "ha": "center"}
        axes.text(-0.42 / width, 0.5, name, transform=axes.transAxes, **turned, **TEXT)


def figure_of(axes: Axes) -> Figure:
    """Give the figure that `panel` made."""
    assert isinstance(axes.figure, Figure)
    return axes.figure


def width_of(text: str) -> float:
    """Measure a text in letters of average width."""
    return sum(1.9 if unicodedata.east_asian_width(c) in "WF" else 1.3 if c.isupper() else 1 for c in text)


def shortened(text: str, letters: float) -> str:
    """Cut the middle out of a text that is too wide, since names often differ only at one end."""
    text = visible(text)
    if width_of(text) <= letters:
        return text
    half = max(1, int((letters - 1) / 2 * len(text) / width_of(text)))
    return f"{text[:half]}…{text[-half:]}"


def wrapped(text: str, letters: float, most_lines: int) -> list[str]:
    """Break a text into lines, shortening the last one if they are too few."""
    text = visible(text)
    per_line = max(4, int(letters * len(text) / max(width_of(text), 1)))
    lines = textwrap.wrap(text, per_line, break_long_words=False) or [""]
    lines[most_lines - 1 :] = [" ".join(lines[most_lines - 1 :])]
    return [shortened(line, letters + 2) for line in lines if line]


def _add_legend(figure: Figure, keys: Sequence[tuple[str, Style | Artist]], columns: int, top: float) -> None:
    handles = [
        Line2D([], [], linewidth=1.1, linestyle=key.line, **key.points()) if isinstance(key, Style) else key
        for _, key in keys
    ]
    legend = figure.legend(
        handles,
        [""] * len(handles),
        loc="upper left",
        bbox_to_anchor=(0.012, top),
        ncols=columns,
        frameon=False,
        fontsize=TEXT["fontsize"],
        borderpad=0,
        borderaxespad=0,
        labelspacing=0.35,
        columnspacing=1.2,
        handlelength=1.8,
        handletextpad=0.4,
    )
    for text, (name, _) in zip(legend.get_texts(), keys, strict=True):
        text.set(text=name, **TEXT)
