"""The finite-element space of an unknown."""

from functools import cached_property

import numpy as np

from dolfinx_besov.core.maps import Array
from dolfinx_besov.models.domain import Domain
from dolfinx_besov.models.space import Space
from dolfinx_besov.observations.functionals import lagrange, shape_values
from dolfinx_besov.priors.unknown import FieldElement

DEGREES = {"DG0": 0, "P1": 1, "P2": 2}


class FieldSpace(Space):
    """Where an unknown and its θ live. Their vectors hold the owned values only. Collective."""

    def __init__(self, domain: Domain, element: FieldElement = "DG0") -> None:
        super().__init__(domain, DEGREES[element])
        self.element = element

    @cached_property
    def points(self) -> Array:
        """The coordinates of the owned degrees of freedom, (size, dimension)."""
        mesh = self.domain.arrays
        points = np.empty((self.local_size, mesh.dimension))
        nodes = lagrange(mesh.shape, self.degree).points
        points[self.cell_dofs] = node_points(self.domain, np.arange(len(self.cell_dofs)), nodes)
        return points[: self.size]


def node_points(domain: Domain, cells: np.ndarray, reference: Array) -> Array:
    """The coordinates of reference points in local cells, (cells, points, dimension).

    DOLFINx's own are off by rounding, which would put √x out of its domain at x = 0.
    """
    mesh, rows = domain.arrays, domain.mesh.topology.original_cell_index[cells]
    return shape_values(mesh.shape, mesh.degree, reference).round(15) @ mesh.cell_nodes(rows)
