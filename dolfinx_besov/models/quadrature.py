"""Integrals of formulas against shape functions, over cells and over any facets.

Formulas are evaluated at Gauss points, so nothing is compiled. Those points lie inside the cells,
where a source that jumps across a facet is unambiguous. An integral is linear in the values there,
which makes its derivative by the unknowns exact.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Self

import basix
import numpy as np
from scipy import sparse

from dolfinx_besov.core.errors import InputError
from dolfinx_besov.core.maps import Array, Indices
from dolfinx_besov.models.bilinear import TensorOperator
from dolfinx_besov.models.domain import Domain
from dolfinx_besov.models.operators import Term
from dolfinx_besov.models.parameters import (
    Integrand,
    Joined,
    Sampled,
    Samples,
    product,
    variables_of,
)
from dolfinx_besov.models.space import Space
from dolfinx_besov.observations.functionals import lagrange, shape_values

CELLS_PER_BATCH = 20_000


@dataclass(frozen=True, eq=False)
class Region:
    """This rank's share of some cells or facets.

    Attributes:
        dimension: Theirs.
        cells: For each entity of that dimension in the reference cell, the local cells concerned.
    """

    dimension: int
    cells: list[Indices]

    @classmethod
    def whole(cls, domain: Domain) -> Self:
        return cls(domain.arrays.dimension, [np.arange(len(domain.cells))])

    @classmethod
    def of_facets(cls, domain: Domain, facets: Indices) -> Self:
        return cls(domain.arrays.dimension - 1, domain.owned_sides(facets))

    @classmethod
    def of_group(cls, domain: Domain, group: str) -> Self:
        if group in domain.groups or group not in domain.arrays.cell_groups:
            return cls.of_facets(domain, domain.facets(group))
        cells = domain.local_cell[domain.arrays.cell_groups[group]]
        return cls(domain.arrays.dimension, [cells[cells >= 0]])


@dataclass(frozen=True, eq=False)
class Load:
    """This rank's share of a local vector: `fixed`, plus `matrix` times the samples' values."""

    fixed: Array | float = 0.0
    matrix: sparse.csr_array | None = None
    samples: Samples | None = None


def load(space: Space, component: int, region: Region, integrand: Integrand) -> Load:
    """∫ integrand · v."""
    dofs, values, samples = _integrals(space, component, region, integrand, lambda shapes: shapes)
    if samples is None:
        return Load(np.bincount(dofs.ravel(), values.ravel(), space.local_size))
    places = dofs.ravel(), np.repeat(np.arange(len(dofs)), dofs.shape[1])
    matrix = sparse.csr_array((values.ravel(), places), (space.local_size, samples.size))
    return Load(matrix=matrix, samples=samples)


def mass(
    space: Space, component: int, region: Region, integrand: Integrand, level: int | None = None
) -> Term:
    """∫ integrand · u v, or ∫ integrand · (u − U)(v − V) for the level U in a degree of freedom."""

    def pairs(shapes: Array) -> Array:
        if level is not None:
            shapes = np.column_stack([shapes, np.full(len(shapes), -1)])
        return (shapes[:, :, None] * shapes[:, None]).reshape(len(shapes), -1)

    dofs, values, samples = _integrals(space, component, region, integrand, pairs)
    factors = samples.values(integrand.parameters.typical) if samples else 1
    if (values[:, 0] * factors < 0).any():
        raise InputError(f"The {integrand.name} is negative in places.")
    if level is not None:
        dofs = np.column_stack([dofs, np.full(len(dofs), level)])
    sample = np.arange(len(dofs)) if samples else np.zeros(len(dofs), dtype=int)
    indices = np.broadcast_arrays(dofs[:, :, None], dofs[:, None], sample[:, None, None])
    samples = samples or Joined()
    entries = [each.ravel() for each in (*indices, values)]
    return Term(TensorOperator(space.local_size, samples.size, entries), samples)


def shape_integrals(space: Space, component: int, region: Region, evenly: bool = False) -> Array:
    """This rank's share of ∫ v, or of the region's size dealt `evenly` to each entity's nodes."""
    result = np.zeros(space.local_size)
    for batch in _batches(space, component, region):
        shapes = np.full_like(batch.shapes, 1 / batch.shapes.shape[1]) if evenly else batch.shapes
        np.add.at(result, batch.dofs, batch.weights @ shapes)
    return result


@dataclass(frozen=True)
class _Batch:
    cells: Indices
    dofs: Indices  # (cells, nodes)
    reference: Array  # (points, dimension)
    shapes: Array  # (points, nodes)
    points: Array  # (cells, points, dimension)
    weights: Array  # (cells, points)


def _integrals(
    space: Space,
    component: int,
    region: Region,
    integrand: Integrand,
    table: Callable[[Array], Array],
) -> tuple[Indices, Array, Samples | None]:
    """Rows of degrees of freedom, rows of integrals of `table(shapes)`, and a factor for each."""
    varying = [each for each in integrand.factors if variables_of(each)]
    fixed = [each for each in integrand.factors if not variables_of(each)]
    dimension, pieces = space.domain.arrays.dimension, []
    for batch in _batches(space, component, region):
        cells, dofs, columns = batch.cells, batch.dofs, table(batch.shapes)
        points = batch.points.reshape(-1, dimension)
        weights = batch.weights * product(fixed, points, integrand.name).reshape(
            batch.weights.shape
        )
        if integrand.is_cellwise:
            values, points, reference = weights @ columns, batch.points[:, 0], batch.reference[:1]
        else:
            values, reference = (weights[..., None] * columns), batch.reference
            cells, dofs = (np.repeat(each, len(reference), axis=0) for each in (cells, dofs))
        reference = np.tile(reference, (len(batch.cells), 1))
        pieces.append((dofs, values.reshape(-1, columns.shape[1]), cells, reference, points.copy()))
    dofs, values, *places = (np.concatenate(each) for each in zip(*pieces, strict=True))
    if not varying:
        return dofs, values, None
    return dofs, values, Sampled(integrand.parameters, varying, integrand.name, *places)


def _batches(space: Space, component: int, region: Region) -> Iterator[_Batch]:
    """At least one, though it may be empty."""
    domain, mesh, degree = space.domain, space.domain.arrays, space.degrees[component]
    element = lagrange(mesh.shape, degree)
    for entity, group in enumerate(region.cells):
        reference, weights, tangents = _rule(element.cell_type, degree, region.dimension, entity)
        nodes = element.entity_closure_dofs[region.dimension][entity] if degree else [0]
        shapes = shape_values(mesh.shape, degree, reference)[:, nodes]
        geometry = lagrange(mesh.shape, mesh.degree).tabulate(1, reference)[..., 0]
        slopes = np.einsum("td,dqv->qtv", tangents, geometry[1:])
        if geometry.shape[2] == mesh.dimension + 1:
            slopes = slopes[:1]  # A straight simplex has the same Jacobian at every point.
        for start in range(0, max(len(group), 1), CELLS_PER_BATCH):
            cells = group[start : start + CELLS_PER_BATCH]
            corners = mesh.cell_nodes(domain.cells[cells])
            # Offsets from one corner keep their digits in UTM coordinates.
            origin, offsets = corners[:, :1], corners - corners[:, :1]
            yield _Batch(
                cells,
                space.component_dofs[component][cells][:, nodes],
                reference,
                shapes,
                origin + geometry[0] @ offsets,
                weights * _volume(slopes @ offsets[:, None]),
            )


def _rule(
    cell: basix.CellType, degree: int, dimension: int, entity: int
) -> tuple[Array, Array, Array]:
    """Gauss points and weights on the reference cell or a facet of it, with that one's axes."""
    corners = basix.geometry(cell)[basix.topology(cell)[dimension][entity]]
    kind = basix.cell.subentity_types(cell)[dimension][entity]
    if dimension == 0:
        return corners, np.ones(1), corners[:0]
    # Basix's default for tetrahedra has points on the edges.
    rule = basix.QuadratureType["xiao_gimbutas" if kind.name == "tetrahedron" else "default"]
    points, weights = basix.make_quadrature(kind, 2 * degree + 2, rule)
    on_an_axis = basix.geometry(kind).sum(axis=1) == 1
    tangents = corners[on_an_axis] - corners[0]
    return corners[0] + points @ tangents, weights, tangents


def _volume(edges: Array) -> Array:
    """The volume of the parallelepiped that the rows of each matrix span."""
    if edges.shape[-2] == edges.shape[-1]:
        return np.abs(np.linalg.det(edges))
    return np.sqrt(np.linalg.det(edges @ edges.swapaxes(-1, -2)))
