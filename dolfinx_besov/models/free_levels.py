"""Finds the constants that no condition fixes, as in a closed domain."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from dolfinx_besov.core.agreement import total
from dolfinx_besov.core.errors import InputError
from dolfinx_besov.core.maps import Indices, Mask
from dolfinx_besov.models.conditions import Conditions
from dolfinx_besov.models.constraints import FreeLevels
from dolfinx_besov.models.parameters import describe
from dolfinx_besov.models.quadrature import Region, shape_integrals

# Relative to a matrix's entries, less than this is rounding error.
NEGLIGIBLE = 1e-14
REMEDY = "Give a value, or a value with a transfer, on some of the boundary."


def free_levels(conditions: Conditions, matrices: list[sparse.csr_array]) -> FreeLevels | None:
    """The constants, each of a component on a part of the mesh, that no term feels. Collective."""
    space, fixed = conditions.space, conditions.fixed
    count, part = _parts(conditions)

    def anywhere(dofs: Mask) -> Mask:
        return total(space.comm, np.bincount(part, dofs, minlength=count)) > 0

    def felt(terms: list[sparse.sparray], constant: Mask) -> Mask:
        change = space.summed(np.column_stack([each @ constant for each in terms]))
        # A whole row may be rounding error, so an entry counts as large as its column's largest.
        sizes = [(each != 0) @ (constant * abs(each).max(axis=0).toarray()) for each in terms]
        scale = space.summed(np.column_stack(sizes))
        # Written so that a NaN counts as felt: the factorisation reports it better.
        return anywhere(~(np.abs(change) <= NEGLIGIBLE * scale).all(axis=1) & ~fixed)

    constants, means = [], []
    for component, dofs in enumerate(space.component_dofs):
        own = np.arange(space.local_size) >= space.element_size
        own[dofs] = True
        for number in np.flatnonzero(~(anywhere(own & fixed) | felt(matrices, own))):
            constants.append(own & (part == number))
            if felt([each.T for each in matrices], own)[number]:
                raise InputError(describe_free(conditions, constants[-1]) + f". {REMEDY}")
            weights = constants[-1] * shape_integrals(space, component, Region.whole(space.domain))
            means.append(weights / space.comm.allreduce(weights.sum()))
    return FreeLevels(np.column_stack(constants) * 1.0, np.column_stack(means)) if means else None


def describe_free(conditions: Conditions, constant: Mask) -> str:
    """The start of a message about a free constant. Collective."""
    space, mesh = conditions.space, conditions.space.domain.arrays
    cells, components = np.nonzero([constant[d[:, 0]] for d in space.component_dofs])[::-1]
    rows = space.domain.mesh.topology.original_cell_index[cells]
    own = min(zip(rows, components, strict=True), default=(len(mesh.cells), 0))
    row, component = min(space.comm.allgather(own))
    what = f"component {component} of the state" if space.components > 1 else "the state"
    where = "the mesh"
    if _parts(conditions)[0] > 1:
        where = f"the separate part of the mesh at {describe(mesh.points[mesh.cells[row].min()])}"
    return f"No condition fixes the solution: any constant can be added to {what} on {where}"


def _parts(conditions: Conditions) -> tuple[int, Indices]:
    """The number of the mesh's connected parts, and that of each local degree of freedom."""
    space, domain, mesh = conditions.space, conditions.space.domain, conditions.space.domain.arrays
    sides = len(domain.sides)
    groups = [mesh.cells[conditions.facets[name] // sides, 0] for name in conditions.levels]
    rows = [mesh.cells, *(each[None] for each in groups)]
    first = np.concatenate([np.repeat(each[:, 0], each.shape[1]) for each in rows])
    links = np.ones(len(first), dtype=bool), (first, np.concatenate(rows, axis=None))
    graph = sparse.coo_array(links, (len(mesh.points),) * 2)
    count, of_vertex = connected_components(graph, directed=False)
    part = np.empty(space.local_size, dtype=int)
    part[space.cell_dofs] = of_vertex[mesh.cells[domain.mesh.topology.original_cell_index, :1]]
    part[space.element_size :] = [of_vertex[each[0]] for each in groups]
    return count, part
