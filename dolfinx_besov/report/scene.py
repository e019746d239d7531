"""The place that maps show: a box in a mesh, with its sensors and wells."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from dolfinx_besov.core.maps import Array
from dolfinx_besov.geometry.mesh import Mesh
from dolfinx_besov.report.raster import Raster
from dolfinx_besov.report.sheet import INK, RED, legible, thinned

_STYLES = {
    "well": {"marker": "v", "ms": 12, "mfc": RED, "mec": "white"},
    "sensor": {"marker": "o", "ms": 4.5, "mfc": "white", "mec": INK},
    "held out": {"marker": "D", "ms": 4.5, "mfc": "#ffb000", "mec": INK},
    "coefficient reading": {"marker": "s", "ms": 5, "mfc": "#f781bf", "mec": INK},
}
_CROWD = 150
_MOST_NAMES = 15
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
    """`box` holds the corners of the view. Fields have a value for each cell, or each vertex."""

    mesh: Mesh
    box: Array
    on_cells: bool
    marks: list[Marks]

    @cached_property
    def rasters(self) -> list[Raster]:
        planes = {1: [], 2: [(0, 1)], 3: [(0, 1), (0, 2), (1, 2)]}[self.mesh.dimension]
        return [Raster(self.mesh, self.box, axes) for axes in planes]

    def profile(self, values: Array) -> tuple[Array, Array]:
        """A 1-D field as a line, which has steps if the field is constant in each cell."""
        along, cells = self.mesh.points[:, 0], self.mesh.cells
        ends = np.sort(along[cells])
        seen = np.flatnonzero((ends[:, 1] >= self.box[0]) & (ends[:, 0] <= self.box[1]))
        shown = thinned(seen[np.argsort(ends[seen, 0])])
        if self.on_cells:
            return ends[shown].ravel(), np.repeat(values[shown], 2)
        vertices = np.unique(cells[shown])
        vertices = vertices[np.argsort(along[vertices])]
        return along[vertices], values[vertices]

    def legend_entries(self) -> list[Line2D]:
        return [Line2D([], [], **mark_style(marks.kind, 1)) for marks in self.marks]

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
            axes.plot(*places.T, scalex=False, scaley=False, **style)
            if named and len(marks.names):
                labels |= {(x, y): marks.names[r] for r, (x, y) in zip(rows, places, strict=True)}
        backing = {"boxstyle": "round,pad=0.12", "fc": "white", "ec": "none", "alpha": 0.7}
        for place, name in labels.items() if len(labels) <= _MOST_NAMES else ():
            options: dict = {"fontsize": 7.5, "bbox": backing, "parse_math": False}
            axes.annotate(legible(name), place, (6, 4), textcoords="offset points", **options)


def mark_style(kind: str, count: int) -> dict:
    style: dict = _STYLES[kind] | {"ls": "", "mew": 0.7, "label": kind}
    if count > _CROWD:
        style |= {"ms": 0.4 * style["ms"], "mew": 0.25, "alpha": 0.7}
    return style


def bounds(points: Array) -> Array:
    return np.array([points.min(axis=0), points.max(axis=0)])


def view_box(mesh: Mesh, interest: Array, margin: float) -> Array:
    """The box of interest with a margin, or the mesh's own box if that is not much larger."""
    whole = bounds(mesh.points)
    box = np.clip(interest + np.array([[-margin], [margin]]), *whole)
    shares = np.ptp(box, axis=0) / np.ptp(whole, axis=0)
    return box if 0 < shares.min() < 0.6 and shares.prod() < 0.6**mesh.dimension else whole
