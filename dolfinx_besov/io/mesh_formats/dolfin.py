"""Legacy DOLFIN's XML. meshio reads neither its markers of facets nor its intervals."""

import gzip
from collections.abc import Iterator
from io import BytesIO
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np

from dolfinx_besov.core.limits import MAX_MESH_BYTES, require_at_most
from dolfinx_besov.core.maps import Indices
from dolfinx_besov.geometry.shapes import FACET_SHAPES, SIMPLICES, reference_vertices
from dolfinx_besov.geometry.topology import all_facets
from dolfinx_besov.io.mesh_formats.elements import DIMENSIONS, Content, Elements, tagged


def read_dolfin(path: Path, content: bytes) -> Content:
    root = _parse(path, content)
    if (mesh := root.find("mesh")) is None:
        raise ValueError("it is not a mesh of DOLFIN's")
    shape = mesh.attrib["celltype"]
    if shape not in SIMPLICES.values():
        raise ValueError(f"it has {shape} cells")
    corners = [f"v{k}" for k in range(len(reference_vertices(shape)))]
    points = _table(mesh.findall("vertices/vertex"), [*"xyz"[: int(mesh.attrib["dim"])]])
    cells = Elements(shape, _table(mesh.findall(f"cells/{shape}"), corners).astype(np.int64))
    return points, [cells, *_markers(root, cells)]


def read_dolfin_markers(path: Path, content: bytes, cells: Elements) -> list[Elements]:
    """A MeshFunction or MeshValueCollection that was saved beside its mesh."""
    if not (markers := list(_markers(_parse(path, content), cells))):
        raise ValueError("it marks neither cells nor facets")
    return markers


def _parse(path: Path, content: bytes) -> Element:
    if path.suffix.lower() == ".gz":
        content = gzip.GzipFile(fileobj=BytesIO(content)).read(MAX_MESH_BYTES + 1)
        require_at_most(MAX_MESH_BYTES, len(content), "bytes or more", path)
    return ElementTree.fromstring(content)


def _table(entries: list[Element], keys: list[str]) -> np.ndarray:
    rows = np.array([[entry.attrib[key] for key in ["index", *keys]] for entry in entries], float)
    return rows[np.argsort(rows[:, 0]), 1:]


def _markers(root: Element, cells: Elements) -> Iterator[Elements]:
    top, ordered = DIMENSIONS[cells.shape], np.sort(cells.nodes, axis=1)
    facets = all_facets(ordered, cells.shape)
    for marker in [*root.iter("mesh_value_collection"), *root.iterfind("mesh_function[entity]")]:
        dimension = int(marker.attrib["dim"])
        if dimension < top - 1 or not len(marker):
            continue
        listed = marker.tag == "mesh_value_collection"
        keys = ["cell_index", "local_entity", "value"] if listed else ["index", "value"]
        table = np.array([[entry.attrib[key] for key in keys] for entry in marker], float)
        rows, *_, tags = (table := table.clip(max=2**62).astype(np.int64)).T
        if dimension == top:
            yield from tagged(cells.shape, cells.nodes[rows], tags, {})
        else:
            own = (
                facets[rows * (top + 1) + table[:, 1]] if listed else _by_number(facets, rows, tags)
            )
            yield from tagged(FACET_SHAPES[cells.shape], own, tags, {})


def _by_number(facets: Indices, numbers: Indices, tags: Indices) -> Indices:
    """The facets that have DOLFIN's `numbers`.

    Its later versions sort facets by their vertices, and earlier ones count them cell by cell.
    Files do not say which, but the wrong order scatters each group over more vertices.
    """
    by_vertices, first = np.unique(facets, axis=0, return_index=True)
    if len(numbers) != len(by_vertices):
        raise ValueError(f"it marks {len(numbers)} facets, and the mesh has {len(by_vertices)}")
    if facets.shape[1] == 1:
        return by_vertices[numbers]
    return min(
        (order[numbers] for order in (by_vertices, facets[np.sort(first)])),
        key=lambda own: sum(len(np.unique(own[tags == tag])) for tag in np.unique(tags)),
    )
