"""The place that maps show: a box in a mesh, with its sensors and wells."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from dolfinx_besov.core.maps import Array, Indices
from dolfinx_besov.geometry.mesh import Mesh
from dolfinx_besov.report.pixels import Raster
from dolfinx_besov.report.sheet import INK, RED, legible, thinned

_STYLES = {
    "well": {"marker": "v", "ms": 12, "mfc": RED, "mec": "white"},
    "planned well": {"marker": "v", "ms": 10, "mfc": "white", "mec": RED, "mew": 1.6},
    "forecast": {"marker": "*", "ms": 11, "mfc": "#ffe14d", "mec": INK},
    "sensor": {"marker": "o", "ms": 4.5, "mfc": "white", "mec": INK},
    "held out": {"marker": "D", "ms": 4.5, "mfc": "#ffb000", "mec": INK},
    "direct measurement": {"marker": "s", "ms": 5, "mfc": "#f781bf", "mec": INK},
}
_LINE_COLOURS = ("#00a6ff", "#8c613c", "#f06bc0", "#e08a00", "#555555", "#7fd13b")
_CROWD = 150
_MOST_NAMES = 20
# A slice shows the marks within this share of the box's depth.
_NEAR = 0.1


@dataclass(frozen=True, eq=False)
class Marks:
    """Points of one kind, and their names if they have any."""

    kind: str
    points: Array
    names: Sequence[str] = ()


@dataclass(frozen=True, eq=False)
class Scene:
    """What every map of a result has in common.

    Attributes:
        box: The corners of the view.
        on_cells: Whether fields have a value for each cell, and not each vertex, unless they say.
        boundaries: The facets that have a condition, by name. 2-D maps show them.
        axis_labels: By default the axes' names.
    """

    mesh: Mesh
    box: Array
    on_cells: bool
    marks: list[Marks]
    boundaries: dict[str, Indices] = field(default_factory=dict)
    axis_labels: Sequence[str] = ()

    @cached_property
    def rasters(self) -> list[Raster]:
        planes = {1: [], 2: [(0, 1)], 3: [(0, 1), (0, 2), (1, 2)]}[self.mesh.dimension]
        return [Raster(self.mesh, self.box, axes) for axes in planes]

    def label(self, axis: int) -> str:
        return (self.axis_labels or self.mesh.axes)[axis]

    def profile(self, values: Array) -> tuple[Array, Array]:
        """A 1-D field as a line, which has steps if the field is constant in each cell."""
        along, cells = self.mesh.points[:, 0], self.mesh.cells
        ends = np.sort(along[cells])
        seen = np.flatnonzero((ends[:, 1] >= self.box[0]) & (ends[:, 0] <= self.box[1]))
        shown = thinned(seen[np.argsort(ends[seen, 0])])
        if values.size == len(cells):
            return ends[shown].ravel(), np.repeat(values[shown], 2)
        vertices = np.unique(cells[shown])
        vertices = vertices[np.argsort(along[vertices])]
        return along[vertices], values[vertices]

    def legend_entries(self) -> list[Line2D]:
        marks = [Line2D([], [], **mark_style(marks.kind, 1)) for marks in self.marks]
        return marks + [Line2D([], [], **style) for _, style in self._lines]

    @cached_property
    def _lines(self) -> list[tuple[Array, dict]]:
        """The boundaries in view, each as one line with gaps."""
        lines, slack = [], 1e-6 * np.ptp(self.box)
        for name, facets in self.boundaries.items() if self.mesh.dimension == 2 else ():
            ends = self.mesh.points[facets]
            seen = ((ends >= self.box[0] - slack) & (ends <= self.box[1] + slack)).all(axis=(1, 2))
            if seen.any():
                lines.append((broken_line(ends[seen]), name))
        style = {"lw": 3, "solid_capstyle": "round", "clip_on": False, "zorder": 2.6}
        return [
            (line, style | {"color": colour, "label": legible(name)})
            for (line, name), colour in zip(lines, _LINE_COLOURS, strict=False)
        ]

    def outline(self, axes: Axes) -> None:
        for line, style in self._lines:
            axes.plot(*line.T, scalex=False, scaley=False, **style)

    def mark(self, axes: Axes, raster: Raster | None = None, named: bool = False) -> None:
        """Draw the marks on a raster, or along the foot of a 1-D plot."""
        labels: dict[tuple[float, float], str] = {}
        for marks in self.marks:
            points, box = marks.points, self.box
            seen = np.ones(len(points), dtype=bool)
            if raster and (normal := raster.normal) is not None:
                middle, depth = box[:, normal].mean(), np.ptp(box[:, normal])
                seen = np.abs(points[:, normal] - middle) <= _NEAR * depth
            rows = thinned(np.flatnonzero(seen))
            style = mark_style(marks.kind, len(rows))
            if raster is None:
                foot = np.full(len(rows), 0.03)
                axes.plot(points[rows, 0], foot, transform=axes.get_xaxis_transform(), **style)
                continue
            places = points[rows][:, raster.axes]
            axes.plot(*places.T, scalex=False, scaley=False, zorder=3, **style)
            if named and len(marks.names):
                own = {(x, y): marks.names[r] for r, (x, y) in zip(rows, places, strict=True)}
                merged = {place: name for place, name in own.items() if name} | labels
                # Wells come first, and keep their names when the sensors are too many.
                if named := len(merged) <= _MOST_NAMES:
                    labels = merged
        backing = {"boxstyle": "round,pad=0.12", "fc": "white", "ec": "none", "alpha": 0.7}
        for place, name in labels.items():
            side = 1 if place[0] < self.box[:, 0] @ [0.15, 0.85] else -1
            options: dict = {
                "fontsize": 7.5,
                "bbox": backing,
                "ha": "left" if side > 0 else "right",
            }
            options |= {"textcoords": "offset points", "parse_math": False}
            axes.annotate(legible(name), place, (6 * side, 4), **options)


def mark_style(kind: str, count: int) -> dict:
    style: dict = {"ls": "", "mew": 0.7, "label": kind} | _STYLES[kind]
    if count > _CROWD:
        style |= {"ms": 0.4 * style["ms"], "mew": 0.25, "alpha": 0.7}
    return style


def broken_line(segments: Array) -> Array:
    """Segments, (n, 2, 2), as one line with gaps, which is far quicker than a line for each."""
    return np.pad(segments, ((0, 0), (0, 1), (0, 0)), constant_values=np.nan).reshape(-1, 2)


def bounds(points: Array) -> Array:
    return np.array([points.min(axis=0), points.max(axis=0)])


def view_box(mesh: Mesh, interest: Array, margin: float) -> Array:
    """The box of interest with a margin, or the mesh's own box if that is not much larger."""
    whole = bounds(mesh.points)
    box = np.clip(interest + np.array([[-margin], [margin]]), *whole)
    shares = np.ptp(box, axis=0) / np.ptp(whole, axis=0)
    return box if 0 < shares.min() < 0.6 and shares.prod() < 0.6**mesh.dimension else whole
