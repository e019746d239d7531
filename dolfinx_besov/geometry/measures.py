"""The sizes and positions of cells."""

import basix
import numpy as np

from dolfinx_besov.core.maps import Array
from dolfinx_besov.geometry.mesh import Locations, Mesh, once_per_mesh
from dolfinx_besov.geometry.shapes import (
    determinant,
    geometry_element,
    is_simplex,
    local_facets,
    push_forward,
    reference_vertices,
)


def jacobian_determinants(mesh: Mesh) -> Array:
    """Each cell's signed determinant at the points of a quadrature rule, (points, cells)."""
    nodes = mesh.cell_nodes()
    nodes = nodes - nodes[:, :1]
    if mesh.degree == 1 and is_simplex(mesh.shape):
        return determinant(list(nodes[:, 1:].swapaxes(0, 1)))[None]
    slopes = geometry_element(mesh.shape, mesh.degree).tabulate(1, _rule(mesh)[0])[1:, ..., 0]
    return np.array(
        [determinant(list(np.tensordot(at, nodes, (1, 1)))) for at in slopes.swapaxes(0, 1)]
    )


def _rule(mesh: Mesh) -> tuple[Array, Array]:
    """The points and weights that integrate the determinant exactly."""
    degree = mesh.dimension * mesh.degree - (mesh.dimension if is_simplex(mesh.shape) else 0)
    return basix.make_quadrature(basix.CellType[mesh.shape], degree)


@once_per_mesh
def cell_volumes(mesh: Mesh) -> Array:
    """Each cell's length, area or volume."""
    return abs(_rule(mesh)[1] @ jacobian_determinants(mesh))


@once_per_mesh
def cell_centres(mesh: Mesh) -> Array:
    """The image of the reference cell's centre, which is where DG0 has its interpolation point."""
    if mesh.degree == 1:
        return np.einsum("cvd->cd", mesh.cell_nodes()) / mesh.cells.shape[1]
    centre = reference_vertices(mesh.shape).mean(axis=0)
    return push_forward(mesh.shape, mesh.cell_nodes(), np.tile(centre, (len(mesh.cells), 1)))


def side_vectors(mesh: Mesh) -> tuple[Array, Array]:
    """For each side of each cell: its outward normal times its size, and the centre's depth."""
    corners = mesh.points[mesh.cells]
    sides = (corners - corners.mean(axis=1, keepdims=True))[:, local_facets(mesh.shape)]
    along = sides[:, :, -1] - sides[:, :, 0]
    if mesh.dimension == 3:
        vectors = np.cross(along, sides[:, :, 2] - sides[:, :, 1]) / 2
    else:
        vectors = along[..., ::-1] * [1, -1] if mesh.dimension == 2 else along + 1
    depths = np.vecdot(vectors, sides.mean(axis=2)) / np.linalg.norm(vectors, axis=2)
    return vectors * np.sign(depths)[..., None], abs(depths)


def map_to_physical(mesh: Mesh, locations: Locations) -> Array:
    """The coordinates of located points, or NaN for those outside the mesh."""
    points = push_forward(mesh.shape, mesh.cell_nodes(locations.cells), locations.reference)
    return np.where(locations.cells[:, None] < 0, np.nan, points)


def random_reference(mesh: Mesh, count: int, random: np.random.Generator) -> Array:
    """Uniform points in the reference cell."""
    if is_simplex(mesh.shape):
        return random.dirichlet(np.ones(mesh.dimension + 1), count)[:, 1:]
    return random.random((count, mesh.dimension))
