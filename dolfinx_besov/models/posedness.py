"""Finds out whether the conditions fix the solution, since a solver may not notice."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from dolfinx_besov.core.agreement import largest, total
from dolfinx_besov.core.errors import InputError, SolverError
from dolfinx_besov.core.maps import Array, Indices
from dolfinx_besov.geometry.mesh import Mesh
from dolfinx_besov.models.model import Model
from dolfinx_besov.models.quadrature import describe

# Relative to a matrix's entries, less than this is rounding error.
NEGLIGIBLE = 1e-14
REMEDY = "Give a value, or a value with a transfer, on some of its boundary."
SINGULAR = (
    "The equation is singular at the boundary values, with zero inside: its conditions may leave "
    "something free, such as a rotation."
)


def check_well_posed(model: Model, f: Array) -> None:
    """Raise `InputError` if the Jacobian at the boundary values is singular. Collective."""
    state = model.conditions.values[:, 0]
    operator = model.operator
    matrix = operator.pattern.matrix(operator.jacobian(state, f)) + model.conditions.transfer
    _check_constants(model, matrix)

    # Other null vectors, such as a rotation, are what inverse iteration converges to.
    space = model.space
    try:
        jacobian = model.factorizer.factorize(state, f)
    except SolverError as error:
        raise InputError(f"{SINGULAR} {error}") from error
    row_sizes = abs(matrix).sum(axis=1)[:, None]
    vector = space.spread(np.random.default_rng(0).uniform(-1, 1, (space.size, 1)))
    for _ in range(2):
        vector = jacobian.solve(row_sizes * vector)
        growth = largest(space.comm, vector)
        if growth * NEGLIGIBLE > 1:
            raise InputError(SINGULAR)
        vector /= growth or 1


def _check_constants(model: Model, matrix: sparse.csr_array) -> None:
    """Look for a connected part of the mesh on which a constant can be added to the state."""
    space, mesh = model.space, model.space.domain.arrays
    count, part_of_vertex = _parts(mesh)
    part_of_cell = part_of_vertex[mesh.cells[space.domain.cells, 0]]
    for component in range(space.components):
        constant = np.zeros(space.local_size)
        constant[component :: space.components] = 1
        # Written so that a NaN counts as resisting: the factorisation reports it better.
        resists = ~(np.abs(matrix @ constant) <= NEGLIGIBLE * (abs(matrix) @ constant))
        holds = (resists | model.conditions.fixed)[space.dofs(space.cell_nodes)].any(axis=(1, 2))
        held = total(space.comm, np.bincount(part_of_cell, holds, minlength=count))
        if held.all():
            continue
        what = f"component {component} of the state" if space.components > 1 else "the state"
        vertex = mesh.points[np.argmax(held[part_of_vertex] == 0)]
        where = f"the separate part of the mesh at {describe(vertex)}" if count > 1 else "the mesh"
        raise InputError(
            f"No condition fixes the solution: any constant can be added to {what} on {where}. "
            + REMEDY
        )


def _parts(mesh: Mesh) -> tuple[int, Indices]:
    first = np.repeat(mesh.cells[:, 0], mesh.cells.shape[1])
    links = np.ones(len(first), dtype=bool), (first, mesh.cells.ravel())
    return connected_components(sparse.coo_array(links, (len(mesh.points),) * 2), directed=False)
