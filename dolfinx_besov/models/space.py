"""Lagrange spaces, and blocks of their vectors on a partitioned mesh."""

from functools import cached_property

import basix.ufl
import numpy as np
from dolfinx import fem
from scipy import sparse

from dolfinx_besov.core.maps import Array, Indices
from dolfinx_besov.models.domain import Domain
from dolfinx_besov.observations.functionals import lagrange, shape_values


class Space:
    """A Lagrange space, whose degrees of freedom are numbered node by node. Collective.

    An *owned* vector holds this rank's degrees of freedom. A *local* one goes on with the ghosts,
    which other ranks own. Matrices are kept as each rank assembles them, from local to local
    vectors, so a product is `collect(matrix @ spread(block))`.

    Attributes:
        size: The length of an owned vector.
        local_size: The length of a local vector.
        global_size: The number of degrees of freedom on all ranks together.
        cell_nodes: The local nodes of each owned cell.
    """

    def __init__(self, domain: Domain, degree: int, components: int = 1) -> None:
        self.domain = domain
        self.comm = domain.comm
        self.degree = degree
        self.components = components
        self.scalar_element = lagrange(domain.arrays.shape, degree)
        self.dolfinx = self._build(discontinuous=degree == 0)
        self.cell_nodes = self.dolfinx.dofmap.list[: len(domain.cells)]
        nodes = self.dolfinx.dofmap.index_map
        self.size = nodes.size_local * components
        self.local_size = self.size + nodes.num_ghosts * components
        self.global_size = nodes.size_global * components
        self._start = nodes.local_range[0] * components
        self._ghosts = self.dofs(nodes.ghosts).ravel()

        owners = np.repeat(nodes.owners, components)
        wanted = [self._ghosts[owners == rank] for rank in range(self.comm.size)]
        asked = self.comm.alltoall(wanted)
        self._borrowed = self.size + np.argsort(owners, kind="stable")
        self._borrowed_counts = np.array([len(dofs) for dofs in wanted])
        self._lent = np.concatenate(asked) - self._start
        self._lent_counts = np.array([len(dofs) for dofs in asked])

    def dofs(self, nodes: Indices) -> Indices:
        """The degrees of freedom at nodes, with a last axis for the components."""
        return nodes[..., None] * self.components + np.arange(self.components)

    @cached_property
    def global_dofs(self) -> Indices:
        """The global number of each local degree of freedom."""
        return np.concatenate([self._start + np.arange(self.size), self._ghosts])

    @cached_property
    def node_points(self) -> Array:
        """The coordinates of the local nodes.

        DOLFINx's own are off by rounding, which would put √x out of its domain at x = 0.
        """
        mesh = self.domain.arrays
        corners = mesh.cell_nodes(self.domain.mesh.topology.original_cell_index)
        weights = shape_values(mesh.shape, mesh.degree, self.scalar_element.points).round(15)
        points = np.empty((self.local_size // self.components, mesh.dimension))
        points[self.dolfinx.dofmap.list] = weights @ corners
        return points

    def spread(self, owned: Array) -> Array:
        """Owned vectors as local ones, with the owners' values on the ghosts. Collective."""
        if self.comm.size == 1:
            return owned
        local = np.empty((self.local_size, *owned.shape[1:]))
        local[: self.size] = owned
        sent = local[self._lent]
        local[self._borrowed] = self._exchange(sent, self._lent_counts, self._borrowed_counts)
        return local

    def collect(self, local: Array) -> Array:
        """The transpose of `spread`: ghost entries are added to their owners'. Collective."""
        if self.comm.size == 1:
            return local
        owned = local[: self.size].copy()
        sent = local[self._borrowed]
        np.add.at(owned, self._lent, self._exchange(sent, self._borrowed_counts, self._lent_counts))
        return owned

    def function(self, values: Array) -> fem.Function:
        """An owned vector as a DOLFINx function. Collective."""
        function = fem.Function(self.dolfinx)
        function.x.array[:] = self.spread(values)
        return function

    def cell_rows(self, cells: Indices, weights: Array, component: Indices) -> sparse.csr_array:
        """The matrix whose row i weighs one component's local degrees of freedom in a cell.

        Args:
            cells: Rows of `Mesh.cells`. Those that another rank owns give empty rows.
            weights: (rows, nodes per cell).
            component: Each row's component.
        """
        local = self.domain.local_cell[cells]
        mine = local >= 0
        columns = self.cell_nodes[local[mine]] * self.components + component[mine, None]
        starts = np.append(0, np.cumsum(mine)) * self.cell_nodes.shape[1]
        return sparse.csr_array(
            (weights[mine].ravel(), columns.ravel(), starts), shape=(len(cells), self.local_size)
        )

    def broken(self) -> fem.FunctionSpace:
        """The space with the same shape functions and no continuity between cells. Collective."""
        return self.dolfinx if self.degree == 0 else self._build(discontinuous=True)

    def _build(self, discontinuous: bool) -> fem.FunctionSpace:
        element = basix.ufl.element(
            "Lagrange",
            self.domain.arrays.shape,
            self.degree,
            self.scalar_element.lagrange_variant,
            discontinuous=discontinuous,
            shape=(self.components,) if self.components > 1 else None,
        )
        return fem.functionspace(self.domain.mesh, element)

    def _exchange(self, rows: Array, sent: Indices, received: Indices) -> Array:
        width = int(np.prod(rows.shape[1:]))
        result = np.empty((received.sum(), *rows.shape[1:]))
        self.comm.Alltoallv([np.ascontiguousarray(rows), sent * width], [result, received * width])
        return result
