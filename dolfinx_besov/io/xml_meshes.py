"""XDMF and VTU meshes, through meshio. A damaged file may raise any exception here."""

import re
from base64 import b64encode
from collections.abc import Iterator
from itertools import pairwise
from math import prod
from pathlib import Path
from tempfile import TemporaryDirectory
from xml.etree import ElementTree

import meshio
import numpy as np
from meshio.xdmf.main import XdmfReader

from dolfinx_besov.core.limits import MAX_CELLS, MAX_MESH_BYTES, require_at_most
from dolfinx_besov.core.maps import Array
from dolfinx_besov.io.elements import DIMENSIONS, Elements

_SHAPES = {
    "vertex": "point",
    "line": "interval",
    "curve": "interval",
    "quad": "quadrilateral",
    "tetra": "tetrahedron",
    "wedge": "prism",
}


def read_vtu(path: Path, content: bytes) -> tuple[Array, list[Elements]]:
    """The points and the elements of a .vtu file."""
    counts = re.findall(rb'NumberOfCells="(\d+)', content)
    require_at_most(MAX_CELLS, sum(map(int, counts)), "cells", path)
    appended = b"<AppendedData" in content
    root = _with_arrays_inline(content) if appended else ElementTree.fromstring(content)
    # meshio refuses newer versions, which differ only in the order of higher-order nodes.
    root.set("version", "1.0")
    with TemporaryDirectory() as folder:
        ElementTree.ElementTree(root).write(copy := Path(folder, path.name))
        grid = meshio.vtu.read(copy)
    return grid.points, list(_elements(grid))


def _with_arrays_inline(content: bytes) -> ElementTree.Element:
    """Move a VTU file's appended arrays into its XML, since meshio can mix up their offsets."""
    head, _, tail = content.partition(b"<AppendedData")
    opening, _, appended = tail[: tail.index(b"</AppendedData>")].partition(b"_")
    root = ElementTree.fromstring(head + b"</VTKFile>")
    word = 8 if root.get("header_type") == "UInt64" else 4
    arrays = root.findall(".//DataArray[@format='appended']")
    ends = dict(pairwise([*sorted({int(a.attrib["offset"]) for a in arrays}), len(appended)]))
    for array in arrays:
        start = int(array.attrib["offset"])
        data = appended[start : ends[start]]
        if b"raw" in opening:
            # A compressed array begins with its table of blocks, which is encoded by itself.
            blocks = int.from_bytes(data[:word], "little")
            cut = word * (3 + blocks) if root.get("compressor") else 0
            data = b64encode(data[:cut]) + b64encode(data[cut:])
        array.set("format", "binary")
        array.text = data.decode()
    return root


def read_xdmf(path: Path, content: bytes) -> tuple[Array, list[Elements]]:
    """The points and the elements of a .xdmf file, whose tags may be in grids of their own."""
    root = ElementTree.fromstring(content)
    for item in root.iter("DataItem"):
        size = 8 * prod(map(int, item.get("Dimensions", "").split()))
        require_at_most(MAX_MESH_BYTES, size, "bytes in one array", path)
    geometry = root.find(".//Geometry")
    if geometry is None:
        raise ValueError("it has no geometry")
    grids = [
        (source.get("Name"), _read_grid(path, source, geometry))
        for source in root.iter("Grid")
        if source.find("Topology") is not None
    ]
    tags = [(name, list(_elements(grid))) for name, grid in grids]
    top = max(DIMENSIONS[block.shape] for _, blocks in tags for block in blocks)
    facet_sets = sum(any(DIMENSIONS[b.shape] == top - 1 for b in blocks) for _, blocks in tags)
    if facet_sets > 1:
        # Two sets of facet tags may use one number for different things.
        tags = [(name, list(_elements(grid, f"{name}_"))) for name, grid in grids]
    return grids[0][1].points, [block for _, blocks in tags for block in blocks]


def _read_grid(
    path: Path, source: ElementTree.Element, geometry: ElementTree.Element
) -> meshio.Mesh:
    """meshio reads documents of one grid, so give it one with the file's first geometry."""
    root = ElementTree.Element("Xdmf")
    grid = ElementTree.SubElement(ElementTree.SubElement(root, "Domain"), "Grid")
    grid.append(geometry)
    for part in "Topology", "Information", "Attribute[@Center='Cell']":
        grid.extend(source.findall(part))
    for topology in grid.iterfind("Topology[@TopologyType]"):
        # DOLFINx writes PolyLine, where meshio knows Polyline.
        topology.set("TopologyType", topology.attrib["TopologyType"].capitalize())
    return XdmfReader(path).read_xdmf3(root)


def _elements(grid: meshio.Mesh, prefix: str = "") -> Iterator[Elements]:
    """The grid's elements, grouped by gmsh's physical tags or else by its first integer array."""
    integers = [
        key
        for key, arrays in grid.cell_data.items()
        if arrays[0].dtype.kind in "iu" and not key.startswith(("gmsh:", "vtk"))
    ]
    key = next((key for key in ["gmsh:physical", *integers] if key in grid.cell_data), None)
    names = {tuple(entry): name for name, entry in grid.field_data.items() if entry.shape == (2,)}
    for index, block in enumerate(grid.cells):
        kind = block.type.lower().removeprefix("vtk_lagrange_").rstrip("0123456789")
        shape = _SHAPES.get(kind, kind)
        dimension = DIMENSIONS[shape]
        nodes = np.asarray(block.data, dtype=np.int64).reshape(len(block), -1)
        if key is None:
            yield Elements(shape, nodes)
            continue
        tags = grid.cell_data[key][index].ravel()
        order = np.argsort(tags, kind="stable")
        values, starts = np.unique(tags[order], return_index=True)
        # The untagged copy comes first, so that cells keep the file's order.
        yield Elements(shape, nodes)
        for tag, rows in zip(values.tolist(), np.split(order, starts[1:]), strict=True):
            if tag or key != "gmsh:physical":
                name = names.get((tag, dimension), f"{prefix}{tag}")
                yield Elements(shape, nodes[rows], {name: tag})
