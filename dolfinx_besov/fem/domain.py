"""A mesh partitioned over the ranks that share a solve."""

from functools import cached_property

import basix
import basix.ufl
import dolfinx.mesh
import numpy as np
import ufl
from mpi4py import MPI

from dolfinx_besov.errors import InputError, suggest
from dolfinx_besov.fem.agreement import everywhere
from dolfinx_besov.geometry.mesh import Mesh
from dolfinx_besov.maps import Indices


class Domain:
    """The DOLFINx mesh of replicated arrays, with their named facets. Collective.

    A facet is known by the number `cell * facets per cell + side`, where `cell` is the first row
    of `Mesh.cells` that has it. So each facet has one owner, also inside the mesh.

    Attributes:
        arrays: The whole mesh.
        comm: The solve group.
        mesh: This rank's part, in the user's coordinates.
        cells: The row of `arrays.cells` for each cell that this rank owns.
        local_cell: For each row of `arrays.cells`, its index here, or −1 if another rank owns it.
        sides: The reference cell's facets, each as a row of its vertices.
    """

    def __init__(self, mesh: Mesh, comm: MPI.Comm) -> None:
        self.arrays = mesh
        self.comm = comm
        too_many_ranks = InputError(
            f"A mesh of {len(mesh.cells)} cells is too small to share among {comm.size} ranks. "
            "Lower ranks_per_solve."
        )
        if len(mesh.cells) < comm.size:
            raise too_many_ranks
        self.mesh = _partition(mesh, comm)
        owned = self.mesh.topology.index_map(mesh.dimension).size_local
        if not everywhere(comm, owned > 0):
            raise too_many_ranks
        self.cells: Indices = np.array(self.mesh.topology.original_cell_index[:owned])
        self.local_cell = np.full(len(mesh.cells), -1)
        self.local_cell[self.cells] = np.arange(owned)
        self.sides = np.array(basix.topology(basix.CellType[mesh.shape])[-2])
        self._facets: dict[str, Indices] = {}

    @property
    def groups(self) -> list[str]:
        """The names that a boundary condition can have."""
        return list(dict.fromkeys([*self.arrays.groups, "all"]))

    def facets(self, group: str) -> Indices:
        """The numbers of a group's facets, on whichever rank they lie."""
        if group not in self.groups:
            raise InputError(f"The mesh has no group {group!r}. {suggest(group, self.groups)}")
        if group not in self.arrays.groups:
            return self._exterior
        if group not in self._facets:
            self._facets[group] = self._find(group)
        return self._facets[group]

    def owned_sides(self, facets: Indices) -> list[Indices]:
        """For each side of the reference cell, the local cells that have one of `facets` there."""
        rows, sides = np.divmod(facets, len(self.sides))
        cells = self.local_cell[rows]
        return [cells[(sides == side) & (cells >= 0)] for side in range(len(self.sides))]

    @cached_property
    def _exterior(self) -> Indices:
        vertices = self.arrays.cells.astype(np.int32)[:, self.sides]
        labels = _label(vertices.reshape(-1, self.sides.shape[1]))
        return np.flatnonzero(np.bincount(labels)[labels] == 1)

    def _find(self, group: str) -> Indices:
        wanted = self.arrays.groups[group].reshape(-1, self.sides.shape[1])
        touched = np.isin(self.arrays.cells, wanted)
        rows, sides = np.nonzero(touched[:, self.sides].all(axis=2))
        candidates = self.arrays.cells[rows[:, None], self.sides[sides]]
        offered, asked = np.split(_label(np.vstack([candidates, wanted])), [len(rows)])
        if not np.isin(asked, offered).all():
            raise InputError(f"The group {group!r} has a facet that belongs to no cell.")
        _, first, _ = np.intersect1d(offered, asked, return_indices=True)
        return rows[first] * len(self.sides) + sides[first]


def _partition(mesh: Mesh, comm: MPI.Comm) -> dolfinx.mesh.Mesh:
    def share[T: np.ndarray](rows: T) -> np.ndarray:
        return np.array_split(rows, comm.size)[comm.rank]

    geometry = ufl.Mesh(basix.ufl.element("Lagrange", mesh.shape, 1, shape=(mesh.dimension,)))
    # Users' equations may integrate over interior facets, which takes a layer of ghost cells.
    partitioner = dolfinx.mesh.create_cell_partitioner(dolfinx.mesh.GhostMode.shared_facet, 2)
    return dolfinx.mesh.create_mesh(
        comm,
        share(mesh.cells),
        geometry,
        share(mesh.points),
        partitioner if comm.size > 1 else None,
    )


def _label(facets: Indices) -> Indices:
    """One integer per row, equal for rows that hold the same vertices in any order."""
    facets = np.sort(facets, axis=1)
    order = np.lexsort(facets.T)
    is_new = np.ones(len(facets), dtype=bool)
    is_new[1:] = np.diff(facets[order], axis=0).any(axis=1)
    labels = np.empty_like(order)
    labels[order] = np.cumsum(is_new)
    return labels
