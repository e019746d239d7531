"""A mesh partitioned over the ranks that share a solve."""

import basix.ufl
import dolfinx.fem
import dolfinx.mesh
import numpy as np
import ufl
from mpi4py import MPI

from dolfinx_besov.core.agreement import everywhere
from dolfinx_besov.core.errors import InputError
from dolfinx_besov.core.maps import Indices
from dolfinx_besov.geometry.mesh import Mesh
from dolfinx_besov.geometry.shapes import geometry_element, local_facets
from dolfinx_besov.geometry.topology import boundary_facets, vertex_set_keys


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
        self.sides = local_facets(mesh.shape)

    @property
    def groups(self) -> list[str]:
        """The names that a boundary condition can have."""
        return list(dict.fromkeys([*self.arrays.groups, "all"]))

    def facets(self, group: str | int) -> Indices:
        """The numbers of a group's facets, on whichever rank they lie."""
        group, named = self.arrays.group_name(group), self.arrays.groups
        wanted = named[group] if group in named else boundary_facets(self.arrays)
        wanted = wanted.reshape(-1, self.sides.shape[1])
        touched = np.isin(self.arrays.cells, wanted)
        rows, sides = np.nonzero(touched[:, self.sides].all(axis=2))
        candidates = self.arrays.cells[rows[:, None], self.sides[sides]]
        offered, asked = np.split(vertex_set_keys(np.vstack([candidates, wanted])), [len(rows)])
        if not np.isin(asked, offered).all():
            raise InputError(f"The group {group!r} has a facet that belongs to no cell.")
        _, first, _ = np.intersect1d(offered, asked, return_indices=True)
        return rows[first] * len(self.sides) + sides[first]

    def owned_sides(self, facets: Indices) -> list[Indices]:
        """For each side of the reference cell, the local cells that have one of `facets` there."""
        rows, sides = np.divmod(facets, len(self.sides))
        cells = self.local_cell[rows]
        return [cells[(sides == side) & (cells >= 0)] for side in range(len(self.sides))]


def _partition(mesh: Mesh, comm: MPI.Comm) -> dolfinx.mesh.Mesh:
    def share(rows: np.ndarray) -> np.ndarray:
        return np.array_split(rows, comm.size)[comm.rank]

    geometry = ufl.Mesh(basix.ufl.element("Lagrange", mesh.shape, 1, shape=(mesh.dimension,)))
    # Users' equations may integrate over interior facets, which takes a layer of ghost cells.
    partitioner = dolfinx.mesh.create_cell_partitioner(dolfinx.mesh.GhostMode.shared_facet, 2)
    straight = dolfinx.mesh.create_mesh(
        comm,
        share(mesh.cells),
        geometry,
        share(mesh.points),
        partitioner if comm.size > 1 else None,
    )
    if mesh.degree == 1:
        return straight
    element = dolfinx.fem.coordinate_element(geometry_element(mesh.shape, mesh.degree))
    curved = dolfinx.fem.interpolate_geometry(straight, element)
    nodes = mesh.cell_nodes(np.asarray(curved.topology.original_cell_index))
    curved.geometry.x[curved.geometry.dofmaps[0], : mesh.dimension] = nodes
    return curved
