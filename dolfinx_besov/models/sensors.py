"""Probes as sparse matrices. A reading is taken by the rank that owns its cell."""

from scipy import sparse

from dolfinx_besov.core.agreement import total
from dolfinx_besov.core.errors import InputError
from dolfinx_besov.core.maps import Array, LinearMap
from dolfinx_besov.models.field import FieldSpace
from dolfinx_besov.models.space import Space
from dolfinx_besov.observations.functionals import Probes


def sensor_matrix(space: Space, probes: Probes) -> sparse.csr_array:
    """The matrix from local vectors to this rank's readings, with zeros for the others'."""
    if (probes.cells < 0).any():
        raise InputError("A sensor lies outside the mesh.")
    if ((probes.component < 0) | (probes.component >= space.components)).any():
        raise InputError(f"A reading's component is not between 0 and {space.components - 1}.")
    return space.cell_rows(probes.cells, probes.weights, probes.component)


class FieldSensors(LinearMap):
    """From the owned values of a field to replicated readings of it. Products are collective."""

    def __init__(self, field: FieldSpace, probes: Probes) -> None:
        self._field = field
        self._matrix = sensor_matrix(field, probes)
        self._transposed = self._matrix.T

    def apply(self, block: Array) -> Array:
        return total(self._field.comm, self._matrix @ self._field.spread(block))

    def transpose(self, block: Array) -> Array:
        return self._field.collect(self._transposed @ block)
