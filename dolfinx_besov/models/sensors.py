"""Readings that are linear in what is read, as sparse matrices: points, means and differences.

A point is read by the rank that owns its cell, so the matrices give each rank's share.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from dolfinx_besov.core.agreement import total
from dolfinx_besov.core.errors import InputError
from dolfinx_besov.core.maps import Array, Indices, LinearMap
from dolfinx_besov.models.combinations import spanning_columns
from dolfinx_besov.models.parameters import Parameters
from dolfinx_besov.models.quadrature import Region, shape_integrals
from dolfinx_besov.models.space import Space
from dolfinx_besov.observations.functionals import Probes, shape_values
from dolfinx_besov.observations.sites import STATE, Places, Sites, distinct

# By dimension. Past this many, a dense product with their adjoint states costs more than a solve.
FEW_SENSORS = {1: 16, 2: 192, 3: 768}


@dataclass(frozen=True, eq=False)
class Sensors:
    """Readings as combinations of as few sensors as could cheaply be found.

    Attributes:
        mix: From the sensors to the readings, the same on every rank.
        basis: From a local vector to this rank's share of the sensors' values.
    """

    mix: sparse.csr_array
    basis: sparse.csr_array

    @cached_property
    def matrix(self) -> sparse.csr_array:
        """From a local vector to this rank's share of the readings."""
        return self.mix @ self.basis


def linear_sensors(
    space: Space, rows: Sites | Probes, levels: Mapping[str, int] | None = None
) -> Sensors:
    """The readings of the state. Rows of other quantities read 0. Collective."""
    if isinstance(rows, Probes):
        return _probe_sensors(space, rows)
    read = np.flatnonzero(rows.quantity == STATE)
    first, sensor = distinct(rows.sensor[read])
    sensors = rows[read[first]]
    has_datum = np.flatnonzero(sensors.datum.is_given)
    places = sensors.place.joined(sensors.datum[has_datum])
    owner = np.append(np.arange(len(first)), has_datum)
    component = sensors.component[owner]
    kept, place = distinct(places.keys, component)
    basis = place_matrix(space, places[kept], component[kept], levels)
    signs = np.append(np.ones(len(first)), -np.ones(len(has_datum)))
    mix = sparse.csr_array((signs, (owner, place)), (len(first), len(kept)))
    if has_datum.size and len(kept) <= 2 * FEW_SENSORS[space.domain.arrays.dimension]:
        chosen, weights = spanning_columns(mix.T.toarray())
        mix, basis = sparse.csr_array(weights.T), mix[chosen] @ basis
    elif has_datum.size and len(first) < len(kept):
        mix, basis = sparse.eye_array(len(first), format="csr"), mix @ basis
    picks = sparse.csr_array((np.ones(len(read)), (read, sensor)), (len(rows), len(first)))
    return Sensors(picks @ mix, basis)


def place_matrix(
    space: Space,
    places: Places,
    component: Indices,
    levels: Mapping[str, int] | None = None,
    means: dict[tuple[str, int], Any] | None = None,
) -> sparse.csr_array:
    """From a local vector to its values at points, its means over groups, or their levels.

    Collective. `means` keeps the groups' rows for later calls.
    """
    on_group, means = places.group != "", {} if means is None else means
    weights = shape_values(space.domain.arrays.shape, space.degree, places.reference)
    _require_inside(space, places.cells, component)
    cells = np.where(on_group, -1, space.domain.local_cell[places.cells])
    matrix = space.cell_rows(cells, weights, component)
    if not on_group.any():
        return matrix
    rows = np.flatnonzero(on_group)
    keys = list(zip(places.group[rows], component[rows].tolist(), strict=True))
    for key in dict.fromkeys(keys):
        if key not in means:
            means[key] = sparse.csr_array(_mean(space, *key, levels or {})[None])
    entries = np.ones(len(rows)), (rows, np.arange(len(rows)))
    picks = sparse.csr_array(entries, (len(cells), len(rows)))
    return matrix + picks @ sparse.vstack([means[key] for key in keys], format="csr")


class FieldSensors(LinearMap):
    """From the unknowns' owned values to replicated readings of one. Products are collective."""

    def __init__(self, parameters: Parameters, name: str, matrix: sparse.csr_array) -> None:
        self._parameters = parameters
        self._matrix = parameters.widen(name, matrix)
        self._transposed = self._matrix.T

    def apply(self, block: Array) -> Array:
        return total(self._parameters.comm, self._matrix @ self._parameters.spread(block))

    def transpose(self, block: Array) -> Array:
        return self._parameters.collect(self._transposed @ block)


def _mean(space: Space, group: str, component: int, levels: Mapping[str, int]) -> Array:
    if group in levels:
        return (np.arange(space.local_size) == levels[group]) * float(space.comm.rank == 0)
    weights = shape_integrals(space, component, Region.of_group(space.domain, group))
    if not (size := space.comm.allreduce(weights.sum())):
        raise InputError(f"The group {group!r} is empty.")
    return weights / size


def _probe_sensors(space: Space, probes: Probes) -> Sensors:
    _require_inside(space, probes.cells, probes.component)
    first = sensor = np.arange(len(probes))
    weights, scale = probes.weights, np.ones(len(probes))
    if np.count_nonzero(np.bincount(probes.cells)) <= FEW_SENSORS[space.domain.arrays.dimension]:
        # One sensor's probes differ by a factor, such as 1/sigma, and by rounding.
        scale = np.linalg.norm(weights, axis=1)
        weights = weights / np.where(scale, scale, 1)[:, None]
        first, sensor = distinct(probes.cells, probes.component, *weights.round(13).T)
    cells = space.domain.local_cell[probes.cells[first]]
    mix = sparse.csr_array((scale, sensor, np.arange(len(probes) + 1)), (len(probes), len(first)))
    return Sensors(mix, space.cell_rows(cells, weights[first], probes.component[first]))


def _require_inside(space: Space, cells: Indices, component: Indices) -> None:
    if (cells < 0).any():
        raise InputError("A sensor or a well lies outside the mesh.")
    if ((component < 0) | (component >= space.components)).any():
        raise InputError(f"A component is not between 0 and {space.components - 1}.")
