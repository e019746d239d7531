"""Integrals of formulas against shape functions, over cells and over any facets.

Formulas are Python functions, so they are evaluated at Gauss points and nothing is compiled. Those
points lie inside the cells, where a source that jumps across a facet is unambiguous.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import basix
import numpy as np
from scipy import sparse

from dolfinx_besov.core.errors import InputError
from dolfinx_besov.core.maps import Array, Indices
from dolfinx_besov.models.physics import Formula
from dolfinx_besov.models.space import Space
from dolfinx_besov.observations.functionals import lagrange, shape_values

CELLS_PER_BATCH = 20_000


def evaluate(formula: Formula, points: Array, components: int, name: str) -> Array:
    """A formula's values, (points, components). A scalar formula serves every component."""
    if len(points) == 0:
        return np.empty((0, components))
    with np.errstate(all="ignore"):
        values = np.asarray(formula(points), dtype=float)
    if values.ndim < 2:
        values = values.reshape(-1, 1)
    if values.shape[1] not in (1, components):
        raise InputError(f"The {name} has {values.shape[1]} components, not {components}.")
    values = np.broadcast_to(values, (len(points), components))
    if not np.isfinite(values).all():
        where = points[~np.isfinite(values).all(axis=1)][0]
        raise InputError(f"The {name} is not finite at {describe(where)}.")
    return values


def describe(point: Array) -> str:
    """A point as messages show it."""
    return f"({', '.join(f'{coordinate:.9g}' for coordinate in point)})"


def load_vector(space: Space, formula: Formula, name: str, facets: Indices | None = None) -> Array:
    """The local vector ∫ formula · v, over this rank's cells or its share of `facets`."""
    load = np.zeros(space.local_size)
    for batch in _batches(space, formula, name, facets):
        np.add.at(load, batch.dofs, batch.shapes.T @ batch.weighted)
    return load


def mass_matrix(
    space: Space, formula: Formula, name: str, facets: Indices | None = None
) -> sparse.csr_array:
    """The local matrix ∫ formula u · v, over this rank's cells or its share of `facets`."""
    matrix = sparse.csr_array((space.local_size, space.local_size))
    for batch in _batches(space, formula, name, facets):
        entries = np.einsum(
            "cqk,qi,qj->cijk", batch.weighted, batch.shapes, batch.shapes, optimize=True
        )
        rows, columns = np.broadcast_arrays(batch.dofs[:, :, None], batch.dofs[:, None])
        matrix += sparse.csr_array((entries.ravel(), (rows.ravel(), columns.ravel())), matrix.shape)
    return matrix


@dataclass(frozen=True)
class _Batch:
    dofs: Indices  # (cells, nodes, components)
    shapes: Array  # (points, nodes)
    weighted: Array  # The formula times the quadrature weight: (cells, points, components).


def _batches(space: Space, formula: Formula, name: str, facets: Indices | None) -> Iterator[_Batch]:
    domain, mesh = space.domain, space.domain.arrays
    if facets is None:
        dimension, groups = mesh.dimension, [np.arange(len(domain.cells))]
    else:
        dimension, groups = mesh.dimension - 1, domain.owned_sides(facets)
    for entity, group in enumerate(groups):
        reference, weights, tangents = _rule(space, dimension, entity)
        nodes = space.scalar_element.entity_closure_dofs[dimension][entity]
        shapes = shape_values(mesh.shape, space.degree, reference)[:, nodes]
        geometry = lagrange(mesh.shape, mesh.degree).tabulate(1, reference)[..., 0]
        slopes = np.einsum("td,dqv->qtv", tangents, geometry[1:])
        if geometry.shape[2] == mesh.dimension + 1:
            slopes = slopes[:1]  # A straight simplex has the same Jacobian at every point.
        for start in range(0, len(group), CELLS_PER_BATCH):
            cells = group[start : start + CELLS_PER_BATCH]
            corners = mesh.cell_nodes(domain.cells[cells])
            # Offsets from one corner keep their digits in UTM coordinates.
            origin, offsets = corners[:, :1], corners - corners[:, :1]
            points = origin + geometry[0] @ offsets
            values = evaluate(formula, points.reshape(-1, mesh.dimension), space.components, name)
            measure = weights * _volume(slopes @ offsets[:, None])
            yield _Batch(
                space.dofs(space.cell_nodes[cells][:, nodes]),
                shapes,
                values.reshape(*measure.shape, -1) * measure[..., None],
            )


def _rule(space: Space, dimension: int, entity: int) -> tuple[Array, Array, Array]:
    """Gauss points and weights on the reference cell or a facet of it, with that one's axes."""
    cell = space.scalar_element.cell_type
    corners = basix.geometry(cell)[basix.topology(cell)[dimension][entity]]
    kind = basix.cell.subentity_types(cell)[dimension][entity]
    if dimension == 0:
        return corners, np.ones(1), corners[:0]
    points, weights = basix.make_quadrature(kind, 2 * space.degree + 2)
    on_an_axis = basix.geometry(kind).sum(axis=1) == 1
    tangents = corners[on_an_axis] - corners[0]
    return corners[0] + points @ tangents, weights, tangents


def _volume(edges: Array) -> Array:
    """The volume of the parallelepiped that the rows of each matrix span."""
    if edges.shape[-2] == edges.shape[-1]:
        return np.abs(np.linalg.det(edges))
    return np.sqrt(np.linalg.det(edges @ edges.swapaxes(-1, -2)))
