"""Which facets, edges and vertices the cells share."""

import numpy as np

from dolfinx_besov.core.maps import Indices
from dolfinx_besov.geometry.mesh import Mesh, once_per_mesh
from dolfinx_besov.geometry.shapes import local_facets


def vertex_set_keys(rows: Indices) -> Indices:
    """One integer per row, equal exactly for rows that hold the same vertices in any order."""
    base = int(rows.max(initial=0)) + 1
    keys = np.zeros(len(rows), dtype=np.int64)
    for column in np.sort(rows, axis=1).T:
        if (int(keys.max(initial=0)) + 1) * base >= 2**63:
            keys = np.unique(keys, return_inverse=True)[1]
        keys = keys * base + column
    return keys


def all_facets(cells: Indices, shape: str) -> Indices:
    """The facets of the first cell, then those of the second, and so on."""
    local = local_facets(shape)
    return cells[:, local].reshape(-1, local.shape[1])


def twins(rows: Indices) -> tuple[Indices, Indices]:
    """The positions of the pairs of rows that hold the same vertices."""
    keys = vertex_set_keys(rows)
    order = np.argsort(keys)
    repeats = np.flatnonzero(np.diff(keys[order]) == 0)
    return order[repeats], order[repeats + 1]


@once_per_mesh
def neighbours(mesh: Mesh) -> Indices:
    """For each cell and side, the same facet's row of `all_facets` for the other cell, or −1."""
    one, other = twins(facets := all_facets(mesh.cells, mesh.shape))
    across = np.full(len(facets), -1)
    across[one], across[other] = other, one
    return across.reshape(len(mesh.cells), -1)


def boundary_sides(mesh: Mesh) -> tuple[Indices, ...]:
    """The cell and the side of each facet that belongs to one cell only."""
    return np.nonzero(neighbours(mesh) < 0)


@once_per_mesh
def boundary(mesh: Mesh) -> tuple[Indices, Indices]:
    """The facets that belong to one cell only, and those cells."""
    cells, sides = boundary_sides(mesh)
    return mesh.cells[cells[:, None], local_facets(mesh.shape)[sides]], cells


def boundary_facets(mesh: Mesh) -> Indices:
    """The facets on the boundary, each as a row of its vertices."""
    return boundary(mesh)[0]
