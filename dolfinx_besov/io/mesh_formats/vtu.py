"""VTK's unstructured grids, through meshio, which takes them one piece at a time."""

import re
from base64 import b64encode
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory
from xml.etree import ElementTree

import meshio
import numpy as np

from dolfinx_besov.core.limits import MAX_CELLS, MAX_MESH_BYTES, require_at_most
from dolfinx_besov.io.mesh_formats.elements import (
    NO_POINTS,
    Content,
    Elements,
    block_tags,
    shape_named,
    side_by_side,
    tag_array,
    tagged,
)
from dolfinx_besov.io.text import read_bytes


def read_pvtu(path: Path, content: bytes) -> Content:
    files = [
        path.parent / p.attrib["Source"] for p in ElementTree.fromstring(content).iter("Piece")
    ]
    return side_by_side([read_vtu(file, read_bytes(file, MAX_MESH_BYTES)) for file in files])


def read_vtu(path: Path, content: bytes) -> Content:
    counts = re.findall(rb'NumberOfCells="(\d+)', content)
    require_at_most(MAX_CELLS, sum(map(int, counts)), "cells", path)
    appended = b"<AppendedData" in content
    root = _with_arrays_inline(content) if appended else ElementTree.fromstring(content)
    # meshio refuses newer versions, which differ only in the order of higher-order nodes.
    root.set("version", "1.0")
    if (parent := root.find("UnstructuredGrid")) is None:
        raise ValueError("it is not an unstructured grid")
    pieces, shared = parent.findall("Piece"), parent.findall("FieldData")
    contents: list[Content] = [(NO_POINTS, [])]
    with TemporaryDirectory() as folder:
        for piece in pieces:
            if count := int(piece.attrib["NumberOfCells"]):
                parent[:] = [*shared, piece]
                ElementTree.ElementTree(root).write(copy := Path(folder, path.name))
                contents.append(_content(meshio.vtu.read(copy), count))
    return side_by_side(contents)


def _content(grid: meshio.Mesh, count: int) -> Content:
    lengths = list(map(len, grid.cells))
    if sum(lengths) != count:
        raise ValueError("it has cells of an unknown type")
    arrays = {name: np.concatenate(parts) for name, parts in grid.cell_data.items()}
    names = {tuple(entry): name for name, entry in grid.field_data.items() if entry.shape == (2,)}
    # Ghost cells are copies of another piece's.
    owned = block_tags(lengths, arrays.get("vtkGhostType", np.zeros(count)).ravel() % 2 == 0)
    elements: list[Elements] = []
    for block, tags, rows in zip(
        grid.cells, block_tags(lengths, tag_array(arrays)), owned, strict=True
    ):
        if rows.any():
            own = None if tags is None else tags[rows]
            elements += tagged(shape_named(block.type), np.asarray(block.data)[rows], own, names)
    return grid.points, elements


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
