"""A user's own DOLFINx mesh, as the plain arrays that a problem takes."""

from collections.abc import Mapping

import dolfinx.mesh
import numpy as np

from dolfinx_besov.core.errors import InputError
from dolfinx_besov.core.maps import Indices
from dolfinx_besov.geometry.mesh import Mesh
from dolfinx_besov.geometry.shapes import is_simplex


def mesh_from_dolfinx(mesh: dolfinx.mesh.Mesh, groups: Mapping[str, Indices] | None = None) -> Mesh:
    """The whole mesh on every rank, with curved cells made straight. Collective.

    Args:
        mesh: A mesh whose cells fill its space, so not a surface in 3-D.
        groups: By name, this rank's facets, as `locate_entities_boundary` or `MeshTags.find` give.
    """
    topology, geometry, comm = mesh.topology, mesh.geometry, mesh.comm
    dimension, shape = topology.dim, mesh.basix_cell().name
    if geometry.dim != dimension:
        raise InputError(f"The mesh has {dimension}-D cells in {geometry.dim}-D space.")
    topology.create_entities(dimension - 1)
    topology.create_connectivity(dimension - 1, dimension)
    topology.create_connectivity(dimension, dimension)
    numbers = np.asarray(geometry.input_global_indices)

    def vertices(entity_dimension: int, entities: Indices) -> Indices:
        nodes = dolfinx.mesh.entities_to_geometry(
            mesh, entity_dimension, np.asarray(entities, np.int32)
        )
        corners = entity_dimension + 1 if is_simplex(shape) else 2**entity_dimension
        return np.vstack(comm.allgather(numbers[nodes[:, :corners]].reshape(-1, corners)))

    owned = np.arange(topology.index_map(dimension).size_local)
    order = np.argsort(np.concatenate(comm.allgather(topology.original_cell_index[owned])))
    used, cells = np.unique(vertices(dimension, owned)[order], return_inverse=True)
    known, first = np.unique(np.concatenate(comm.allgather(numbers)), return_index=True)
    points = np.vstack(comm.allgather(geometry.x[:, :dimension]))[first[known.searchsorted(used)]]
    facets = {
        name: np.unique(np.sort(used.searchsorted(vertices(dimension - 1, own))), axis=0)
        for name, own in (groups or {}).items()
    }
    return Mesh(points, cells, shape, facets)
