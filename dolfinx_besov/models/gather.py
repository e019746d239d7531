"""A user's own DOLFINx mesh, as the plain arrays that a problem takes."""

from collections.abc import Mapping
from typing import Any

import basix
import dolfinx.mesh
import numpy as np

from dolfinx_besov.core.errors import InputError
from dolfinx_besov.core.maps import Indices
from dolfinx_besov.geometry.curved import if_curved
from dolfinx_besov.geometry.mesh import Mesh, flattened
from dolfinx_besov.geometry.shapes import FACET_SHAPES, geometry_element, is_simplex


def is_from_dolfinx(mesh: object) -> bool:
    """Whether it is a DOLFINx mesh, or the `MeshData` that `dolfinx.io.gmsh` returns."""
    return isinstance(getattr(mesh, "mesh", mesh), dolfinx.mesh.Mesh)


def mesh_from_dolfinx(
    mesh: Any,
    groups: Mapping[str, Indices] | None = None,
    facet_tags: dolfinx.mesh.MeshTags | None = None,
    cell_tags: dolfinx.mesh.MeshTags | None = None,
) -> Mesh:
    """The whole mesh on every rank, with its curved cells and its tags. Collective.

    Args:
        mesh: A DOLFINx mesh that is not a curved or tilted surface, or gmsh's `MeshData`.
        groups: By name, this rank's facets, as `locate_entities_boundary` or `MeshTags.find` give.
        facet_tags: Groups of facets, which are named by their numbers.
        cell_tags: Groups of cells, likewise.
    """
    names = {}
    if not isinstance(mesh, dolfinx.mesh.Mesh):
        names = {(group.dim, group.tag): name for name, group in mesh.physical_groups.items()}
        facet_tags, cell_tags = facet_tags or mesh.facet_tags, cell_tags or mesh.cell_tags
        mesh = mesh.mesh
    topology, geometry, comm = mesh.topology, mesh.geometry, mesh.comm
    dimension, shape = topology.dim, mesh.basix_cell().name
    if shape not in FACET_SHAPES:
        raise InputError(f"A DOLFINx mesh cannot have {shape} cells here. Give its file instead.")
    topology.create_entities(dimension - 1)
    topology.create_connectivity(dimension - 1, dimension)
    numbers = np.asarray(geometry.input_global_indices)

    def everyones(own: np.ndarray) -> np.ndarray:
        return np.concatenate(comm.allgather(own))

    def tagged(tags: Any, key: str, wanted: int) -> tuple[dict[str, Indices], dict[str, int]]:
        if tags is None:
            return {}, {}
        if getattr(tags, "dim", None) != wanted:
            raise InputError(f"{key} should be MeshTags of dimension {wanted}.")
        found = np.unique(everyones(np.unique(tags.values))).astype(int).tolist()
        named = {names.get((wanted, tag), str(tag)): tag for tag in found}
        return {name: tags.indices[tags.values == tag] for name, tag in named.items()}, named

    owned = topology.index_map(dimension).size_local
    original = np.asarray(topology.original_cell_index)
    known, order = np.unique(everyones(original[:owned]), return_index=True)
    dofmap, (cmap,) = geometry.dofmaps[0][:owned], geometry.cmaps
    corners = dimension + 1 if is_simplex(shape) else 2**dimension
    nodes = everyones(geometry.x[dofmap].astype(float))[order]
    if (flat := flattened(nodes.reshape(-1, 3), dimension)) is None:
        raise InputError(f"The mesh has {dimension}-D cells that are tilted or bent in space.")
    nodes = flat[0].reshape(len(nodes), -1, dimension)
    used, cells = np.unique(everyones(numbers[dofmap[:, :corners]])[order], return_inverse=True)
    points = np.empty((len(used), dimension))
    points[cells] = nodes[:, :corners]

    def vertices(facets: Indices) -> Indices:
        width = dimension if is_simplex(shape) else corners // 2
        own = dolfinx.mesh.entities_to_geometry(mesh, dimension - 1, np.asarray(facets, np.int32))
        rows = everyones(numbers[own[:, :width]].reshape(-1, width))
        return np.unique(np.sort(used.searchsorted(rows)), axis=0)

    facets, facet_numbers = tagged(facet_tags, "facet_tags", dimension - 1)
    zones, cell_numbers = tagged(cell_tags, "cell_tags", dimension)
    return Mesh(
        points,
        cells,
        shape,
        {str(name): vertices(own) for name, own in {**facets, **(groups or {})}.items()},
        {
            name: np.unique(known.searchsorted(everyones(original[own])))
            for name, own in zones.items()
        },
        facet_numbers,
        cell_numbers,
        flat[1],
        _curved_nodes(shape, cmap, nodes) if cmap.degree > 1 else None,
    )


def _curved_nodes(shape: str, cmap: Any, nodes: np.ndarray) -> np.ndarray | None:
    variant = basix.LagrangeVariant(cmap.variant)
    theirs = basix.create_element(
        basix.ElementFamily.P, basix.CellType[shape], cmap.degree, variant
    )
    weights = theirs.tabulate(0, geometry_element(shape, cmap.degree).points)[0, :, :, 0]
    return if_curved(shape, nodes[:, :1] + weights @ (nodes - nodes[:, :1]))
