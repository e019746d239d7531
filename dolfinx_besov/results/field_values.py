"""An unknown's finite-element field at any points, from the mesh's arrays alone."""

import numpy as np
from scipy import sparse

from dolfinx_besov.core.maps import Array
from dolfinx_besov.geometry.measures import cell_centres, map_to_physical
from dolfinx_besov.geometry.mesh import Locations, Mesh
from dolfinx_besov.models.field import DEGREES
from dolfinx_besov.observations.functionals import lagrange, shape_values
from dolfinx_besov.priors.unknown import FieldElement, Unknown


def summary_points(element: FieldElement, mesh: Mesh) -> Array:
    """Where results are kept and drawn: the cells' centres for DG0, and else the vertices."""
    return mesh.points if DEGREES[element] else cell_centres(mesh)


def cell_nodes(element: FieldElement, mesh: Mesh, cells: np.ndarray) -> Array:
    """The element's interpolation points in the first cell, then in the second, and so on."""
    reference = lagrange(mesh.shape, DEGREES[element]).points
    places = Locations(np.repeat(cells, len(reference)), np.tile(reference, (cells.size, 1)))
    return map_to_physical(mesh, places)


class FieldAtPoints:
    """How the field's values at located points follow from those at its nodes.

    Attributes:
        nodes: The interpolation points of the cells concerned.
        from_nodes: The matrix from values at `nodes` to values at the points.
        from_summary: The matrix that interpolates values at the `summary_points`.
    """

    def __init__(self, unknown: Unknown, mesh: Mesh, locations: Locations) -> None:
        degree, self._unknown = DEGREES[unknown.element], unknown
        cells, own = np.unique(locations.cells, return_inverse=True)
        self.nodes = cell_nodes(unknown.element, mesh, cells)
        per_cell = len(self.nodes) // cells.size

        def matrix(degree: int, columns: np.ndarray, width: int) -> sparse.csr_array:
            weights = shape_values(mesh.shape, degree, locations.reference)
            starts = np.arange(0, weights.size + 1, weights.shape[1])
            return sparse.csr_array((weights.ravel(), columns.ravel(), starts), (own.size, width))

        own_nodes = per_cell * own[:, None] + np.arange(per_cell)
        self.from_nodes = matrix(degree, own_nodes, len(self.nodes))
        if degree == 0:
            self.from_summary = matrix(0, locations.cells, len(mesh.cells))
        else:
            self.from_summary = matrix(1, mesh.cells[locations.cells], len(mesh.points))

    @property
    def background(self) -> Array:
        values = self._unknown.background(self.nodes)
        if self._unknown.link.is_positive:
            return np.exp(self.from_nodes @ np.log(values))
        return self.from_nodes @ values
