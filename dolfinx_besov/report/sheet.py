"""Figures laid out in inches, and the style that they share.

Layout engines draw a figure several times and mathtext is slow to load, so neither is used.
"""

import re
import warnings
from base64 import b64encode
from io import BytesIO
from statistics import NormalDist
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.axis import Axis, XAxis
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator

WIDTH = 10.0
REACH_90 = NormalDist().inv_cdf(0.95)
INK, GREY, BLUE, RED = "#1f2933", "#9aa5b1", "#1f6699", "#d1402f"
COLOURS = (BLUE, "#e08a00", "#1b9e77", "#b5529c", "#56b4e9", "#8c613c", "#6a51a3", "#99a800")
_MOST_POINTS = 1000
_LONGEST_NAME = 28
_MULTIPLES = {20: (1, 2, 3, 5, 7), 300: (1, 2, 5), 3000: (1, 3)}


class Sheet(Figure):
    """A figure that a notebook shows without pyplot."""

    def panel(self, left: float, top: float, width: float, height: float, **options: Any) -> Axes:
        """Axes at so many inches from the sheet's top left corner."""
        across, up = self.get_size_inches()
        place = left / across, 1 - (top + height) / up, width / across, height / up
        return self.add_axes(place, **options)

    def encoded(self, suffix: str) -> bytes:
        """The content of a png, pdf or svg file. The same figure gives the same bytes."""
        stream = BytesIO()
        undated = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}.get(suffix)
        with (
            rc_context({"svg.hashsalt": "besov", "svg.image_inline": True}),
            warnings.catch_warnings(),
        ):
            warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not")
            self.savefig(stream, format=suffix, dpi=150, metadata=undated)
        return stream.getvalue()

    def data_uri(self) -> str:
        return f"data:image/svg+xml;base64,{b64encode(self.encoded('svg')).decode()}"

    def _repr_png_(self) -> bytes:
        return self.encoded("png")


def new_sheet(height: float, width: float = WIDTH) -> Sheet:
    sheet = Sheet(figsize=(width, height))
    sheet.set_layout_engine("none")
    return sheet


def panel_grid(
    count: int, most_abreast: int, height: float, left: float = 0.85, foot: float = 0.0
) -> tuple[Sheet, list[Axes]]:
    """Panels in rows, each with room to its `left`, and with inches to spare at the `foot`."""
    abreast = int(np.clip(count, 2, most_abreast))
    width, pitch = WIDTH / abreast, height + 0.95
    sheet = new_sheet(pitch * -(-count // abreast) + foot)
    return sheet, [
        sheet.panel(column * width + left, row * pitch + 0.35, width - left - 0.25, height)
        for row, column in (divmod(number, abreast) for number in range(count))
    ]


def dress(axes: Axes, title: str, across: str = "", up: str = "") -> None:
    """A title, labels, and a few ticks whose numbers are written out, as UTM coordinates need."""
    entitle(axes, title)
    axes.set_xlabel(across, fontsize=9, color=INK, parse_math=False)
    axes.set_ylabel(up, fontsize=9, color=INK, parse_math=False)
    axes.tick_params(labelsize=8.5, length=3, color=GREY, labelcolor=INK)
    for axis in axes.xaxis, axes.yaxis:
        axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        axis.set_major_formatter(lambda value, _: tick(value))


def entitle(axes: Axes, title: str) -> None:
    # Given y, Matplotlib does not measure everything else in order to place the title.
    axes.set_title(title, loc="left", fontsize=10.5, color=INK, y=1, pad=7, parse_math=False)
    axes.spines[:].set_color(GREY)


def logarithmic_ticks(axis: Axis, low: float, high: float) -> None:
    # Numbers that stand side by side need more room than those above each other.
    span = (high / low) ** (1.7 if isinstance(axis, XAxis) else 1)
    multiples = next((each for most, each in _MULTIPLES.items() if span < most), (1,))
    axis.set_major_locator(LogLocator(subs=multiples, numticks=7))
    if high < 3 * low:
        axis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
    axis.set_major_formatter(lambda value, _: tick(value, 5 if high > 3 * low else 10))
    axis.set_minor_locator(NullLocator())


def upright_ticks(axes: Axes) -> None:
    """Northings run along their axis, as on a printed map, and are as many as have room."""
    inches = np.array(axes.get_position().size) * axes.figure.bbox.size / axes.figure.dpi
    for axis, length in zip((axes.xaxis, axes.yaxis), inches, strict=True):
        digits = len(f"{np.abs(axis.get_view_interval()).max():.0f}")
        bins = np.clip(int(length / max(0.09 * digits, 0.45)), 2, 5)
        axis.set_major_locator(MaxNLocator(bins, steps=[1, 2, 2.5, 5, 10]))
    for label in axes.get_yticklabels():
        label.set(rotation=90, va="center")


def add_legend(owner: Axes | Figure, **options: Any) -> None:
    legend = owner.legend(**{"fontsize": 8.5, "frameon": False, "handletextpad": 0.4} | options)
    for text in legend.get_texts():
        text.set_parse_math(False)


def tick(value: float, digits: int = 10) -> str:
    return re.sub(r"e\+?(-?)0?", r"e\1", f"{value + 0:.{digits}g}").replace("-", "−")


def legible(name: str) -> str:
    """A user's name, short, and without what SVG refuses or a legend takes as "leave me out"."""
    text = "".join(letter if letter.isprintable() else " " for letter in name)
    text = text if len(text) <= _LONGEST_NAME else f"{text[: _LONGEST_NAME - 1]}…"
    return f" {text}" if text.startswith("_") else text


def thinned(rows: np.ndarray, most: int = _MOST_POINTS) -> np.ndarray:
    """A random subset in order, since a regular one could fall in step with a grid of sensors."""
    if len(rows) <= most:
        return rows
    return rows[np.sort(np.random.default_rng(0).choice(len(rows), most, replace=False))]
