"""Lagrange spaces, and blocks of their vectors on a partitioned mesh."""

from collections.abc import Sequence
from functools import reduce
from itertools import accumulate, groupby, pairwise
from operator import add
from typing import Any

import basix.ufl
import numpy as np
from dolfinx import fem
from scipy import sparse

from dolfinx_besov.core.maps import Array, Indices
from dolfinx_besov.models.domain import Domain
from dolfinx_besov.observations.functionals import lagrange, shape_values


class Space:
    """A Lagrange space, with any number of further scalars, its *levels*. Collective.

    An *owned* vector holds this rank's degrees of freedom. A *local* one goes on with the ghosts,
    which other ranks own, and ends with the levels, which the last rank owns. Matrices are kept as
    each rank assembles them, from local to local vectors, so a product is
    `collect(matrix @ spread(block))`.

    Args:
        domain: The mesh.
        degree: One for all components, or one for each.
        components: How many there are.
        levels: How many there are.
        is_broken: Whether there is no continuity between cells.

    Attributes:
        degree: The highest of the components' `degrees`.
        size: The length of an owned vector.
        local_size: The length of a local vector.
        element_size: That length without the levels.
        global_size: The number of degrees of freedom on all ranks together.
        cell_dofs: The local degrees of freedom of each cell, those of ghost cells last.
        component_columns: Each component's columns of `cell_dofs`.
        component_dofs: What they hold.
    """

    def __init__(
        self,
        domain: Domain,
        degree: int | Sequence[int],
        components: int = 1,
        levels: int = 0,
        is_broken: bool = False,
    ) -> None:
        self.domain, self.comm, self.components = domain, domain.comm, components
        self.degrees = [int(each) for each in np.broadcast_to(degree, components)]
        self.degree = max(self.degrees)
        self.is_broken = is_broken or self.degree == 0
        # Neighbouring components of one degree form a vector, as `ufl.split` then gives them.
        runs = [(each, len(list(run))) for each, run in groupby(self.degrees)]
        elements = [self._element(*run) for run in runs]
        element = basix.ufl.mixed_element(elements) if len(runs) > 1 else elements[0]
        self.dolfinx = fem.functionspace(domain.mesh, element)
        self.block_size = self.dolfinx.dofmap.index_map_bs
        self.cell_dofs = self._unrolled(self.dolfinx.dofmap.list)
        ends = pairwise(accumulate([each.dim for each in elements], initial=0))
        self.component_columns = [
            slice(start + first, stop, width)
            for (start, stop), (_, width) in zip(ends, runs, strict=True)
            for first in range(width)
        ]
        self.component_dofs = [self.cell_dofs[:, each] for each in self.component_columns]

        nodes, last = self.dolfinx.dofmap.index_map, self.comm.size - 1
        first, stop = (self.block_size * end for end in nodes.local_range)
        self.global_size = nodes.size_global * self.block_size + levels
        self.global_dofs: Indices = np.concatenate(
            [
                np.arange(first, stop),
                self._unrolled(nodes.ghosts[:, None]).ravel(),
                np.arange(self.global_size - levels, self.global_size),
            ]
        )
        self.local_size = len(self.global_dofs)
        self.element_size = self.local_size - levels
        owners = np.concatenate(
            [
                np.full(stop - first, self.comm.rank),
                np.repeat(nodes.owners, self.block_size),
                np.full(levels, last),
            ]
        )
        places = [np.flatnonzero(owners == rank) for rank in range(self.comm.size)]
        self._owned, places[self.comm.rank] = places[self.comm.rank], places[0][:0]
        self.size = len(self._owned)
        asked = self.comm.alltoall([self.global_dofs[each] for each in places])
        self._borrowed, self._lent = np.concatenate(places), np.concatenate(asked) - first
        self._borrowed_counts = np.array([len(each) for each in places])
        self._lent_counts = np.array([len(each) for each in asked])

    def owned(self, local: np.ndarray) -> np.ndarray:
        """The entries of local vectors that this rank owns."""
        return local if self.comm.size == 1 else local[self._owned]

    def spread(self, owned: Array) -> Array:
        """Owned vectors as local ones, with the owners' values on the ghosts. Collective."""
        if self.comm.size == 1:
            return owned
        local = np.empty((self.local_size, *owned.shape[1:]))
        local[self._owned] = owned
        sent = np.asarray(owned[self._lent], dtype=float)
        local[self._borrowed] = self._exchange(sent, self._lent_counts, self._borrowed_counts)
        return local

    def collect(self, local: Array) -> Array:
        """The transpose of `spread`: ghost entries are added to their owners'. Collective."""
        if self.comm.size == 1:
            return local
        owned, sent = local[self._owned], local[self._borrowed]
        np.add.at(owned, self._lent, self._exchange(sent, self._borrowed_counts, self._lent_counts))
        return owned

    def summed(self, shares: np.ndarray) -> Array:
        """The local vectors that the ranks' shares add up to. Collective."""
        return self.spread(self.collect(np.asarray(shares, dtype=float)))

    def function(self, values: Array) -> fem.Function:
        """An owned vector as a DOLFINx function. Collective."""
        function = fem.Function(self.dolfinx)
        function.x.array[:] = self.spread(values)[: self.element_size]
        return function

    def cell_rows(self, cells: Indices, weights: Array, component: Indices) -> sparse.csr_array:
        """The matrix whose row i weighs one component's local degrees of freedom in a cell.

        Args:
            cells: Local cells. Negative ones give empty rows.
            weights: On the nodes of the element of the highest degree, (rows, nodes per cell).
            component: Each row's component.
        """
        shape, parts = self.domain.arrays.shape, []
        for number, degree in enumerate(self.degrees):
            mine = (cells >= 0) & (component == number)
            own = weights[mine]
            if degree < self.degree:
                own = own @ shape_values(shape, degree, lagrange(shape, self.degree).points)
            columns = self.component_dofs[number][cells[mine]].ravel()
            starts = np.append(0, np.cumsum(mine)) * own.shape[1]
            size = len(cells), self.local_size
            parts.append(sparse.csr_array((own.ravel(), columns, starts), size))
        return reduce(add, parts)

    def broken(self) -> Space:
        """The space with the same shape functions and no continuity between cells. Collective."""
        if self.is_broken:
            return self
        return Space(self.domain, self.degrees, self.components, is_broken=True)

    def _element(self, degree: int, width: int) -> Any:
        shape = self.domain.arrays.shape
        return basix.ufl.element(
            "Lagrange",
            shape,
            degree,
            lagrange(shape, degree).lagrange_variant,
            discontinuous=self.is_broken,
            shape=(width,) if width > 1 else None,
        )

    def _unrolled(self, nodes: np.ndarray) -> np.ndarray:
        """From rows of DOLFINx's blocks to rows of degrees of freedom."""
        dofs = nodes[..., None] * self.block_size + np.arange(self.block_size, dtype=nodes.dtype)
        return dofs.reshape(len(nodes), nodes.shape[1] * self.block_size)

    def _exchange(self, rows: Array, sent: Indices, received: Indices) -> Array:
        width = int(np.prod(rows.shape[1:]))
        result = np.empty((received.sum(), *rows.shape[1:]))
        self.comm.Alltoallv([np.ascontiguousarray(rows), sent * width], [result, received * width])
        return result
