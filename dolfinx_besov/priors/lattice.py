"""A rectilinear lattice of cells over the region, on which the Matérn and edge priors live.

It is uniform where there is something to see, and graded beyond. So a prior does not change when
the mesh is graded, and a correlation length along an axis means the same on any mesh.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from dolfinx_besov.core.maps import Array, Indices
from dolfinx_besov.wavelets.region import Region

_MOST_ALONG_AXIS = 1024


@dataclass(frozen=True, eq=False)
class Lattice:
    """Values belong to the cells' centres, in C order, and are interpolated linearly between them.

    Attributes:
        axes: The cells' ends along each axis.
        core: The corners of the uniform part.
        region: Its cut-off multiplies the values.
    """

    axes: tuple[Array, ...]
    core: Array
    region: Region

    @staticmethod
    def over(region: Region, whole: Array, core: Array, spacing: Array, most: int) -> Lattice:
        """Up to `most` cells of about `spacing` in the `core` box, and more out to the `whole`."""
        counts = np.maximum(np.ptp(core, axis=0) / spacing, 1)
        # The axes give up cells in proportion, as long as each keeps a few.
        while (excess := counts.round().prod() / most) > 1.02:
            crowded = counts > min(8, counts.max() / 2)
            counts[crowded] /= excess ** (1 / crowded.sum())
        counts = np.minimum(counts.round(), _MOST_ALONG_AXIS).astype(int)
        axes = (
            _graded(np.linspace(ends[0], ends[1], count + 1), bounds[0], bounds[1], growth=1.4)
            for ends, count, bounds in zip(core.T, counts, whole.T, strict=True)
        )
        return Lattice(tuple(axes), core, region)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(axis.size - 1 for axis in self.axes)

    @property
    def centres(self) -> list[Array]:
        return [(axis[1:] + axis[:-1]) / 2 for axis in self.axes]

    def padded(self) -> Lattice:
        """With a few ever wider cells around it, which keep a field's reflections far away."""
        reach = max(np.ptp(axis) for axis in self.axes)
        axes = (_graded(axis, axis[0] - reach, axis[-1] + reach, growth=3) for axis in self.axes)
        return replace(self, axes=tuple(axes))

    def brackets(self, points: Array) -> list[tuple[Indices, Array]]:
        """For each axis, the centre below each point and the share of the way to the next one."""
        found = []
        for centres, along in zip(self.centres, points.T, strict=True):
            place = np.interp(along, centres, np.arange(centres.size)).round(7)
            below = np.minimum(place.astype(int), max(centres.size - 2, 0))
            found.append((below, place - below))
        return found

    def interpolation(self, points: Array) -> sparse.csr_array:
        factors = [(below, np.array([1 - t, t])) for below, t in self.brackets(points)]
        return tensor_rows(factors, self.shape, self.region.cutoff(points))

    def record(self) -> dict[str, Any]:
        axes = [axis.tolist() for axis in self.axes]
        return {"axes": axes, "core": self.core.tolist(), "region": self.region.record()}

    @staticmethod
    def restore(record: dict[str, Any]) -> Lattice:
        axes = tuple(map(np.array, record["axes"]))
        return Lattice(axes, np.array(record["core"]), Region.restore(record["region"]))


def tensor_rows(
    factors: Sequence[tuple[Indices, Array]], shape: Sequence[int], scale: Array
) -> sparse.csr_array:
    """Rows that weigh blocks of a grid. Each axis has first indices, and (block, rows) weights."""
    columns, values = np.zeros((1, scale.size), dtype=int), scale[None]
    for (first, weights), length in zip(factors, shape, strict=True):
        along = np.minimum(first + np.arange(len(weights))[:, None], length - 1)
        columns = (length * columns[:, None] + along).reshape(-1, scale.size)
        values = (values[:, None] * weights).reshape(columns.shape)
    starts = len(columns) * np.arange(scale.size + 1)
    matrix = sparse.csr_array(
        (values.T.ravel(), columns.T.ravel(), starts), (scale.size, np.prod(shape))
    )
    matrix.eliminate_zeros()
    return matrix


def _graded(axis: Array, lower: float, upper: float, growth: float) -> Array:
    """The axis with cells that grow by a constant factor, until they reach the bounds."""

    def beyond(width: float, distance: float) -> Array:
        count = np.log1p(max(distance / width - 1e-6, 0) * (1 - 1 / growth)) / np.log(growth)
        return width * np.cumsum(growth ** np.arange(1, np.ceil(count) + 1))

    below = axis[0] - beyond(axis[1] - axis[0], axis[0] - lower)
    above = axis[-1] + beyond(axis[-1] - axis[-2], upper - axis[-1])
    return np.concatenate([below[::-1], axis, above])
