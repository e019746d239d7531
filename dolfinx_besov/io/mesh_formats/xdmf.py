"""XDMF. meshio reads one grid only, and DOLFINx's text files in single precision."""

from collections import Counter
from math import prod
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import h5py
import numpy as np

from dolfinx_besov.core.errors import InputError
from dolfinx_besov.core.limits import MAX_MESH_BYTES, require_at_most
from dolfinx_besov.io.mesh_formats.elements import (
    DIMENSIONS,
    NO_POINTS,
    Content,
    block_tags,
    renumbered,
    shape_named,
    side_by_side,
    tag_array,
    tagged,
)


def read_xdmf(path: Path, content: bytes) -> Content:
    """The file's one mesh, whose tags may be in grids of their own."""
    root = ElementTree.fromstring(content)
    grids = [grid for grid in root.iter("Grid") if grid.find("Topology/DataItem") is not None]
    if not grids:
        raise ValueError("it has no grid of cells")
    # The later steps of a time series repeat the mesh.
    for series in root.iterfind(".//Grid[@CollectionType='Temporal']"):
        later = {grid for step in series.findall("Grid")[1:] for grid in step.iter("Grid")}
        grids = [grid for grid in grids if grid not in later]
    parts = {grid: _read_grid(path, grid) for grid in grids}

    def dimension(grid: Element, grouped: bool = False) -> int:
        blocks = [block for block in parts[grid][1] if block.groups or not grouped]
        return max((DIMENSIONS[block.shape] for block in blocks), default=-1)

    placed = [grid for grid in grids if len(parts[grid][0])]
    first = max(placed or grids, key=dimension)
    collections = [
        collection.findall("Grid")
        for collection in root.iterfind(".//Grid[@GridType='Collection']")
    ]
    mesh = next(
        ([g for g in c if g in placed] for c in collections if first in c and placed), [first]
    )
    points, elements = side_by_side([parts[grid] for grid in mesh])
    others = [grid for grid in grids if grid not in mesh]
    sets = Counter(dimension(grid, grouped=True) for grid in [first, *others])
    for grid in others:
        name = grid.get("Name")
        # Two sets of tags may use one number for different things.
        part = _read_grid(path, grid, f"{name}_") if sets[dimension(grid)] > 1 else parts[grid]
        if (blocks := renumbered(part, points)) is None:
            raise InputError(
                f"{path} holds more than one mesh: the grids {first.get('Name')!r} and {name!r} "
                "have different nodes. Save the one that you mean in a file of its own."
            )
        elements += blocks
    return points, elements


def _read_grid(path: Path, grid: Element, prefix: str = "") -> Content:
    def array(owner: Element) -> np.ndarray:
        return _array(path, owner.findall("DataItem")[0])

    points = NO_POINTS
    for geometry in grid.iterfind("Geometry[DataItem]"):
        layout = geometry.get("GeometryType") or geometry.get("Type") or "XYZ"
        columns = [_array(path, item) for item in geometry.iterfind("DataItem")]
        points = np.column_stack(columns).reshape(-1, len(layout.replace("_", "")))

    topology = grid.findall("Topology")[0]
    kind = topology.get("TopologyType") or topology.attrib["Type"]
    nodes = array(topology).astype(np.int64)
    if kind.lower() == "mixed":
        from meshio.xdmf.common import translate_mixed_cells

        blocks = [(block.type, block.data) for block in translate_mixed_cells(nodes.ravel())]
    else:
        count = topology.get("NumberOfElements") if nodes.ndim == 1 else None
        blocks = [(kind, nodes.reshape(int(count), -1) if count else nodes)] * bool(nodes.size)

    attributes = grid.iterfind("Attribute[@Center='Cell'][DataItem]")
    tags = tag_array({attribute.get("Name", ""): array(attribute) for attribute in attributes})
    names = {
        (int(entry.text or 0), int(entry.attrib["dim"])): entry.attrib["key"]
        for note in grid.iterfind("Information")
        if (note.text or "").lstrip().startswith("<main")
        for entry in ElementTree.fromstring(note.text or "")
    }
    pieces = zip(blocks, block_tags([len(rows) for _, rows in blocks], tags), strict=False)
    return points, [
        block
        for (name, rows), own in pieces
        for block in tagged(shape_named(name), rows, own, names, prefix)
    ]


def _array(path: Path, item: Element) -> np.ndarray:
    shape, text = list(map(int, item.get("Dimensions", "-1").split())), (item.text or "").strip()
    require_at_most(MAX_MESH_BYTES, 8 * prod(shape), "bytes in one array", path)
    kind = item.get("NumberType") or item.get("DataType")
    match item.get("Format", "XML"):
        case "HDF":
            name, _, key = text.rpartition(":")
            with h5py.File(path.parent / name, "r", locking=False) as file:
                require_at_most(MAX_MESH_BYTES, file[key].nbytes, "bytes in one array", path)
                return file[key][()]
        case "Binary":
            letter = {"Int": "i", "UInt": "u"}.get(kind or "", "f")
            dtype = letter + item.get("Precision", "4")
            return np.fromfile(path.parent / text, dtype, prod(shape)).reshape(shape)
    values = np.fromstring(text, sep=" ").reshape(shape)
    # DOLFINx does not say that its tags are integers.
    whole = kind != "Float" and (values == values.round()).all()
    return values.clip(-(2**62), 2**62).astype(np.int64) if whole else values
