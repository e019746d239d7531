"""Finding the cell that holds each point."""

from functools import reduce

import numpy as np

from dolfinx_besov.core.errors import InputError
from dolfinx_besov.core.maps import Array, Indices
from dolfinx_besov.geometry.boxtree import BoxTree
from dolfinx_besov.geometry.curved import overhangs
from dolfinx_besov.geometry.margin import margin
from dolfinx_besov.geometry.mesh import Locations, Mesh, once_per_mesh
from dolfinx_besov.geometry.shapes import pull_back, push_forward

# Points per pass: enough to hide the interpreter, few enough to stay in the processor's cache.
_BATCH = 8192


def locate(mesh: Mesh, points: Array) -> Locations:
    """Find points, (n, dimension), in a mesh.

    A point that several cells share takes the lowest of them. A point on a curved boundary that
    the mesh cuts off is moved onto the mesh. A point really outside gets cell −1.
    """
    points = np.asarray(points, dtype=float)
    if points.ndim != 2 or points.shape[1] != mesh.dimension:
        raise InputError(
            f"Points in this mesh need shape (n, {mesh.dimension}), not {points.shape}."
        )
    cells = np.full(len(points), -1)
    reference = np.zeros(points.shape)
    for search in _inside, _on_margin:
        missing = np.flatnonzero(cells < 0)
        for start in range(0, len(missing), _BATCH):
            batch = missing[start : start + _BATCH]
            rows, found = search(mesh, points[batch])
            cells[batch[rows]], reference[batch[rows]] = found.cells, found.reference
    return Locations(cells, reference)


def holders(mesh: Mesh, points: Array) -> tuple[Indices, Locations]:
    """Every pair of a point's row and a place in a cell that holds it, up to round-off."""
    tree, tolerances = _cell_tree(mesh)
    rows, cells = tree.holding(points)
    reference, misses = _nearby_place(mesh, cells, points.take(rows, axis=0))
    hits = np.flatnonzero(np.einsum("pd,pd->p", misses, misses) <= tolerances[cells] ** 2)
    return rows[hits], Locations(cells[hits], reference[hits])


def _inside(mesh: Mesh, points: Array) -> tuple[Indices, Locations]:
    """The rows of the points that lie in a cell, and their places in the lowest."""
    rows, found = holders(mesh, points)
    best = _least_per_row(rows, found.cells)
    return rows[best], Locations(found.cells[best], found.reference[best])


def _on_margin(mesh: Mesh, points: Array) -> tuple[Indices, Locations]:
    """The rows of the points within a boundary facet's reach, and their feet on the boundary."""
    layer = margin(mesh)
    rows, facets = layer.tree.holding(points)
    points, cells, normals = points[rows], layer.cells[facets], layer.normals[facets]
    # Clamping moves a point along the cell's edges, so use it only to measure the height.
    _, misses = _nearby_place(mesh, cells, points)
    drops = np.vecdot(misses, normals)[:, None] * normals
    reference, misses = _nearby_place(mesh, cells, points - drops)
    distances = np.linalg.norm(drops + misses, axis=1)
    hits = np.flatnonzero(distances <= layer.reach[facets])
    best = hits[_least_per_row(rows[hits], distances[hits], cells[hits])]
    return rows[best], Locations(cells[best], reference[best])


def _nearby_place(mesh: Mesh, cells: Indices, points: Array) -> tuple[Array, Array]:
    """Reference coordinates in each cell, and the vectors from there to the points."""
    corners = mesh.cell_nodes(cells)
    # Working from a corner keeps the digits that UTM coordinates would take.
    corners, points = corners - corners[:, :1], points - corners[:, 0]
    reference = pull_back(mesh.shape, corners, points)
    return reference, points - push_forward(mesh.shape, corners, reference)


def _least_per_row(rows: Indices, *ranks: Array | Indices) -> Indices:
    """For each distinct row, the position of its entry that ranks first."""
    order = np.lexsort((*reversed(ranks), rows))
    return order[np.diff(rows[order], prepend=-1) > 0]


@once_per_mesh
def _cell_tree(mesh: Mesh) -> tuple[BoxTree, Array]:
    """The cells' boxes, and for each cell the distance that is only round-off."""
    corners = mesh.points.take(mesh.cells.T, axis=0)
    lower, upper = corners.min(axis=0), corners.max(axis=0)
    sizes = reduce(np.maximum, (upper - lower).T)
    tolerances = 1e-11 * sizes + 4 * np.spacing(reduce(np.maximum, abs(upper).T))
    pads = (tolerances + overhangs(mesh))[:, None]
    return BoxTree(lower - pads, upper + pads), tolerances
