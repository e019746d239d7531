"""Functions of a mesh's points that users give as data. `source` is what messages call each."""

from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np

from dolfinx_besov.core.errors import InputError
from dolfinx_besov.core.maps import Array, Indices
from dolfinx_besov.geometry.contacts import place
from dolfinx_besov.geometry.locate import locate
from dolfinx_besov.geometry.mesh import Mesh

_ROUNDING = 1e-4  # of a pixel


@dataclass(frozen=True, eq=False)
class RasterMap:
    """Each pixel's value throughout that pixel, or else `linear` between the pixels' centres.

    Attributes:
        values: (rows, columns), with NaN for no data.
        transform: (2, 3), which takes (column, row, 1) at pixels' corners to coordinates.
    """

    mesh: Mesh
    source: str
    values: Array
    transform: Array
    linear: bool = False

    def __call__(self, points: Array) -> Array:
        pixels, size = self.pixels(points), np.array(self.values.shape[::-1])
        if (outside := ((pixels < -_ROUNDING) | (pixels > size + _ROUNDING)).any(axis=1)).any():
            raise InputError(
                f"{self.source} does not reach {place(points[outside][0])}. Extend it, and check "
                "that it has the mesh's coordinate system."
            )
        values = np.full(len(points), np.nan)
        # A point on the edge of the data belongs to it.
        for nudge in [(0, 0), *product((-_ROUNDING, _ROUNDING), repeat=2)]:
            empty = np.isnan(values)
            values[empty] = self._at(pixels[empty] + nudge)
        if (empty := np.isnan(values)).any():
            raise InputError(
                f"{self.source} has no data at {place(points[empty][0])}. Fill the gap, or clip "
                "it with a margin around the mesh."
            )
        return self._between(pixels) if self.linear else values

    def pixels(self, points: Array) -> Array:
        """Fractional columns and rows. A section's raster lies in its plane; others in x and y."""
        flat = points if self.mesh.dimension == 2 else self.mesh.in_space(points)[:, :2]
        return (flat - self.transform[:, 2]) @ np.linalg.inv(self.transform[:, :2]).T

    def _at(self, pixels: Array) -> Array:
        columns, rows = np.floor(pixels).astype(int).clip(0, np.array(self.values.T.shape) - 1).T
        return self.values[rows, columns]

    def _between(self, pixels: Array) -> Array:
        first = np.floor(pixels - 0.5)
        corners = np.array(list(product((0, 1), repeat=2)))[:, None]
        weights = (1 - abs(pixels - 0.5 - first - corners)).prod(axis=2)
        values = np.array([self._at(first + corner) for corner in corners])
        weights[np.isnan(values)] = 0
        return np.nansum(weights * values, axis=0) / weights.sum(axis=0)


@dataclass(frozen=True, eq=False)
class PointMap:
    """The value at the nearest of some points, which have the mesh's coordinates `columns`."""

    mesh: Mesh
    source: str
    values: Array
    points: Array
    columns: Indices

    def __call__(self, points: Array) -> Array:
        return self.values[self._tree.query(points[:, self.columns])[1]]

    @cached_property
    def _tree(self) -> Any:
        from scipy.spatial import KDTree

        return KDTree(self.points)


@dataclass(frozen=True, eq=False)
class CellMap:
    """A value in each cell."""

    mesh: Mesh
    source: str
    by_cell: Array

    def __call__(self, points: Array) -> Array:
        cells = locate(self.mesh, points).cells
        if (cells < 0).any():
            raise InputError(f"{self.source} has no value at {place(points[cells < 0][0])}.")
        return self.by_cell[cells]


type KnownMap = RasterMap | PointMap | CellMap
