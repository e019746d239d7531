"""A binary tree of bounding boxes, which finds the boxes that hold each point."""

from collections.abc import Callable
from functools import cache

import numpy as np

from dolfinx_besov.core.maps import Array, Indices

# Up to this many points, the interpreter finishes before Numba has loaded.
_FEW_POINTS = 2000


class BoxTree:
    """Boxes given by their lower and upper corners, (boxes, dimension)."""

    def __init__(self, lower: Array, upper: Array) -> None:
        self._order = _along_z_curve((lower - lower.min(axis=0)) / (upper - lower).mean(axis=0))
        # Node k has children 2k and 2k + 1. The leaves that pad the last level hold nothing.
        width = 1 << (len(lower) - 1).bit_length()
        self._lower = np.full((2 * width, lower.shape[1]), np.inf)
        self._upper = -self._lower
        for nodes, leaves, join in (self._lower, lower, np.fmin), (self._upper, upper, np.fmax):
            nodes[width : width + len(leaves)] = leaves[self._order]
            for level in reversed(range(width.bit_length() - 1)):
                children = nodes[2 << level : 4 << level]
                nodes[1 << level : 2 << level] = join(children[::2], children[1::2])

    def holding(self, points: Array) -> tuple[Indices, Indices]:
        """Every pair of a point and a box that holds it, as two arrays sorted by point."""
        descend = _descend if len(points) <= _FEW_POINTS else _compiled_descend()
        rows, leaves = descend(self._lower, self._upper, np.array(points, order="C"))
        return rows, self._order[leaves]


def _along_z_curve(points: Array) -> Indices:
    """An order in which neighbours in the list are mostly neighbours in space."""
    dimension = points.shape[1]
    octets = 6 // dimension
    digits = (points / (points.max() or 1) * (256**octets - 1)).astype(np.int64)
    spread = sum((np.arange(256) >> bit & 1) << bit * dimension for bit in range(8))
    codes = np.zeros(len(points), dtype=np.int64)
    for axis, octet in np.ndindex(dimension, octets):
        codes |= np.take(spread, digits[:, axis] >> 8 * octet & 255) << 8 * octet * dimension + axis
    return np.argsort(codes)


def _descend(lower: Array, upper: Array, points: Array) -> tuple[Indices, Indices]:
    first_leaf = len(lower) // 2
    rows, leaves = [], []
    for row in range(len(points)):
        node = 1
        while node:
            inside = True
            for axis in range(points.shape[1]):
                inside &= lower[node, axis] <= points[row, axis] <= upper[node, axis]
            if inside and node < first_leaf:
                node *= 2
                continue
            if inside:
                rows.append(row)
                leaves.append(node - first_leaf)
            # Climb out of finished right-hand branches, then step to the sibling.
            while node & 1:
                node >>= 1
            node += node > 0
    return np.array(rows, dtype=np.int64), np.array(leaves, dtype=np.int64)


@cache
def _compiled_descend() -> Callable[[Array, Array, Array], tuple[Indices, Indices]]:
    from dolfinx_besov.core.compiling import compiled

    return compiled()(_descend)
