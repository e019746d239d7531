"""The finite-element field at any points, from the mesh's arrays alone."""

import numpy as np
from scipy import sparse

from dolfinx_besov.app.settings.field import FieldSettings
from dolfinx_besov.core.errors import InputError
from dolfinx_besov.core.expressions import Expression
from dolfinx_besov.core.maps import Array
from dolfinx_besov.geometry.measures import cell_centres, map_to_physical
from dolfinx_besov.geometry.mesh import Locations, Mesh
from dolfinx_besov.observations.functionals import lagrange, shape_values
from dolfinx_besov.priors.links import Exp, Link, Logistic, Softplus

_DEGREES = {"DG0": 0, "P1": 1, "P2": 2}


def link(field: FieldSettings) -> Link:
    if field.upper is not None:
        return Logistic(field.upper)
    return Softplus(field.lower or 0.0) if field.link == "softplus" else Exp()


def background(field: FieldSettings, points: Array) -> Array:
    values = Expression(field.background)(points)
    if not np.all(values > 0):
        raise InputError(f"field.background = {field.background!r} should be positive everywhere.")
    return values


def summary_points(field: FieldSettings, mesh: Mesh) -> Array:
    """Where results are kept and drawn: the cells' centres for DG0, and else the vertices."""
    return cell_centres(mesh) if field.element == "DG0" else mesh.points


class FieldAtPoints:
    """How the field's values at located points follow from those at its nodes.

    Attributes:
        nodes: The interpolation points of the cells concerned.
        from_nodes: The matrix from values at `nodes` to values at the points.
        from_summary: The matrix that interpolates values at the `summary_points`.
    """

    def __init__(self, field: FieldSettings, mesh: Mesh, locations: Locations) -> None:
        degree, self._field = _DEGREES[field.element], field
        reference = lagrange(mesh.shape, degree).points
        cells, own = np.unique(locations.cells, return_inverse=True)
        places = Locations(np.repeat(cells, len(reference)), np.tile(reference, (cells.size, 1)))
        self.nodes = map_to_physical(mesh, places)

        def matrix(degree: int, columns: np.ndarray, width: int) -> sparse.csr_array:
            weights = shape_values(mesh.shape, degree, locations.reference)
            starts = np.arange(0, weights.size + 1, weights.shape[1])
            return sparse.csr_array((weights.ravel(), columns.ravel(), starts), (own.size, width))

        own_nodes = len(reference) * own[:, None] + np.arange(len(reference))
        self.from_nodes = matrix(degree, own_nodes, len(self.nodes))
        if degree == 0:
            self.from_summary = matrix(0, locations.cells, len(mesh.cells))
        else:
            self.from_summary = matrix(1, mesh.cells[locations.cells], len(mesh.points))

    @property
    def background(self) -> Array:
        return np.exp(self.from_nodes @ np.log(background(self._field, self.nodes)))
