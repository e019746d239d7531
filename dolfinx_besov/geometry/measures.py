"""The sizes and positions of cells."""

from itertools import product

import numpy as np

from dolfinx_besov.core.maps import Array
from dolfinx_besov.geometry.mesh import Locations, Mesh, once_per_mesh
from dolfinx_besov.geometry.shapes import determinant, is_simplex, push_forward, tangents

_GAUSS_POINTS = (0.5 - 12**-0.5, 0.5 + 12**-0.5)


def jacobian_determinants(mesh: Mesh) -> Array:
    """Each cell's signed determinant at equally weighted Gauss points, (points, cells)."""
    corners = mesh.points[mesh.cells]
    corners -= corners[:, :1].copy()
    size = (len(corners), mesh.dimension)
    nodes = product([0.0] if is_simplex(mesh.shape) else _GAUSS_POINTS, repeat=mesh.dimension)
    return np.array(
        [determinant(tangents(mesh.shape, corners, np.broadcast_to(at, size))) for at in nodes]
    )


@once_per_mesh
def cell_volumes(mesh: Mesh) -> Array:
    """Each cell's length, area or volume."""
    reference_volume = (1, 1 / 2, 1 / 6)[mesh.dimension - 1] if is_simplex(mesh.shape) else 1
    return reference_volume * abs(jacobian_determinants(mesh).mean(axis=0))


@once_per_mesh
def cell_centres(mesh: Mesh) -> Array:
    """The mean of each cell's vertices, which is where DG0 has its interpolation point."""
    return np.einsum("cvd->cd", mesh.points[mesh.cells]) / mesh.cells.shape[1]


def map_to_physical(mesh: Mesh, locations: Locations) -> Array:
    """The coordinates of located points, or NaN for those outside the mesh."""
    corners = mesh.points[mesh.cells[locations.cells]]
    points = push_forward(mesh.shape, corners, locations.reference)
    return np.where(locations.cells[:, None] < 0, np.nan, points)


def random_reference(mesh: Mesh, count: int, random: np.random.Generator) -> Array:
    """Uniform points in the reference cell."""
    if is_simplex(mesh.shape):
        return random.dirichlet(np.ones(mesh.dimension + 1), count)[:, 1:]
    return random.random((count, mesh.dimension))
