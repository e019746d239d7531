"""gmsh's formats 2.2, 4.1 and 4.2, as text or binary.

meshio refuses files saved with `Mesh.SaveAll`, and loses an entity's second group if it has no
name. A damaged file raises `ValueError` or `LookupError` here.
"""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from dolfinx_besov.core.maps import Array, Indices
from dolfinx_besov.io.mesh_formats.elements import DIMENSIONS, Content, Elements

# For each shape, gmsh's element types with their numbers of nodes.
_FAMILIES = {
    "point": {15: 1},
    "interval": {1: 2, 8: 3, 26: 4, 27: 5, 28: 6},
    "triangle": {2: 3, 9: 6, 20: 9, 21: 10, 22: 12, 23: 15, 24: 15, 25: 21},
    "quadrilateral": {3: 4, 16: 8, 10: 9, 36: 16, 37: 25, 38: 36},
    "tetrahedron": {4: 4, 11: 10, 29: 20, 30: 35, 31: 56},
    "hexahedron": {5: 8, 17: 20, 12: 27, 92: 64, 93: 125},
    "prism": {6: 6, 18: 15, 13: 18},
    "pyramid": {7: 5, 19: 13, 14: 14},
}
_TYPES = {code: (shape, n) for shape, family in _FAMILIES.items() for code, n in family.items()}
_INT, _SIZE, _REAL = "<i4", "<i8", "<f8"

# A shape, the elements' node tags, and their physical tags.
type _Block = tuple[str, Indices, list[int]]


def read_msh(path: Path, content: bytes) -> Content:
    """The points and the elements of a .msh file."""
    version, mode = _section(content, "MeshFormat").split()[:2]
    if version not in (b"2", b"2.0", b"2.1", b"2.2", b"4.1", b"4.2"):
        raise ValueError(f"it has format {version.decode()}, not 2.2, 4.1 or 4.2")
    if b"\n$PartitionedEntities" in content:
        raise ValueError("it is partitioned")
    if version.startswith(b"4"):
        tags, points, blocks = _read_version_4(content, mode == b"1", float(version))
    else:
        tags, points, blocks = _read_version_2(content, mode == b"1")

    names = _physical_names(content)
    order = np.argsort(tags)
    sorted_tags = tags[order]
    elements = []
    for shape, nodes, physical in blocks:
        places = np.searchsorted(sorted_tags, nodes).clip(max=len(tags) - 1)
        if (sorted_tags[places] != nodes).any():
            raise ValueError("an element has a node that the file lacks")
        # The sign of a physical tag is an orientation, and 0 is no group.
        groups = {names.get((DIMENSIONS[shape], t), str(t)): t for t in map(abs, physical) if t}
        elements.append(Elements(shape, order[places], groups))
    return points, elements


def _section(content: bytes, name: str) -> bytes:
    start, end = content.find(f"${name}".encode()), content.find(f"$End{name}".encode())
    if not 0 <= start < end:
        raise ValueError(f"its ${name} section is {'missing' if start < 0 else 'cut short'}")
    return content[content.index(b"\n", start) + 1 : end]


def _physical_names(content: bytes) -> dict[tuple[int, int], str]:
    if b"$PhysicalNames" not in content:
        return {}
    text = _section(content, "PhysicalNames").decode(errors="replace")
    entries = re.findall(r'^ *(\d) +(\d+) +"(.+)"', text, re.MULTILINE)
    return {(int(dimension), int(tag)): name for dimension, tag, name in entries}


class _Stream:
    """A section's numbers, one after another. No count can ask for more than the file holds."""

    def __init__(self, section: bytes, binary: bool, text_type: str = _REAL) -> None:
        self._binary = binary
        self._rest = (
            np.frombuffer(section, np.uint8)
            if binary
            else np.fromstring(section, text_type, sep=" ")
        )

    def take(self, kind: str, count: int) -> NDArray:
        size = count * (np.dtype(kind).itemsize if self._binary else 1)
        if not 0 <= size <= len(self._rest):
            raise ValueError("a section is shorter than it says")
        taken, self._rest = self._rest[:size], self._rest[size:]
        return taken.view(kind) if self._binary else taken.astype(kind)

    def counted(self, kind: str) -> list:
        return self.take(kind, self.take(_SIZE, 1).item()).tolist()


def _read_version_4(
    content: bytes, binary: bool, version: float
) -> tuple[Indices, Array, list[_Block]]:
    physical = {}
    if b"$Entities" in content:
        stream = _Stream(_section(content, "Entities"), binary)
        for dimension, count in enumerate(stream.take(_SIZE, 4)):
            for _ in range(count):
                entity = stream.take(_INT, 1).item()
                stream.take(_REAL, 6 if dimension else 3)  # its bounding box
                physical[dimension, entity] = stream.counted(_INT)
                if dimension:
                    stream.counted(_INT)  # the entities around it
                if dimension and version >= 4.2:
                    stream.take(_INT, 2 * stream.take(_SIZE, 1).item())  # and those embedded in it

    tags, points = [], []
    stream = _Stream(_section(content, "Nodes"), binary)
    for _ in range(stream.take(_SIZE, 4)[0]):
        dimension, _, parametric = stream.take(_INT, 3).tolist()
        count, width = stream.take(_SIZE, 1).item(), 3 + dimension * parametric
        tags.append(stream.take(_SIZE, count))
        points.append(stream.take(_REAL, count * width).reshape(count, width)[:, :3])

    blocks = []
    stream = _Stream(_section(content, "Elements"), binary, _SIZE)
    for _ in range(stream.take(_SIZE, 4)[0]):
        dimension, entity, code = stream.take(_INT, 3).tolist()
        shape, size = _element_type(code)
        rows = stream.take(_SIZE, stream.take(_SIZE, 1).item() * (1 + size)).reshape(-1, 1 + size)
        blocks.append((shape, rows[:, 1:], physical.get((dimension, entity), [])))
    return np.concatenate(tags), np.vstack(points), blocks


def _read_version_2(content: bytes, binary: bool) -> tuple[Indices, Array, list[_Block]]:
    parametric = b"$ParametricNodes" in content
    count, _, section = _section(content, "Parametric" * parametric + "Nodes").partition(b"\n")
    if parametric:
        section = _without_parameters(section, int(count), binary)
    if binary:
        nodes = np.frombuffer(section, [("tag", _INT), ("point", _REAL, 3)], int(count))
        tags, points = nodes["tag"], nodes["point"]
    else:
        table = np.fromstring(section, sep=" ").reshape(int(count), 4)
        tags, points = table[:, 0], table[:, 1:]

    count, _, section = _section(content, "Elements").partition(b"\n")
    values = (
        np.frombuffer(section, _INT, len(section) // 4)
        if binary
        else np.fromstring(section, _SIZE, sep=" ")
    )
    blocks = list(_version_2_blocks(values, binary))
    if sum(len(nodes) for _, nodes, _ in blocks) != int(count):
        raise ValueError(f"it does not hold the {int(count)} elements that it announces")
    return tags.astype(np.int64), points, blocks


def _without_parameters(section: bytes, count: int, binary: bool) -> bytes:
    """A node goes on with its entity's dimension and tag, and up to two parameters."""
    if not binary:
        return b" ".join(word for line in section.splitlines() for word in line.split()[:4])
    stream, nodes = _Stream(section, binary), []
    for _ in range(count):
        nodes.append(stream.take("u1", 28).tobytes())
        stream.take(_REAL, stream.take(_INT, 2)[0] % 3)
    return b"".join(nodes)


def _version_2_blocks(values: Indices, binary: bool) -> Iterator[_Block]:
    """Read runs of records that have one layout, since a loop over elements would be slow."""
    while len(values):
        if binary:  # type, elements, tags; then for each element its number, tags and nodes
            code, count, tags = values[:3].tolist()
            layout, skipped = slice(0, 3), 1
        else:  # number, type, tags; then the tags and nodes
            count, (code, tags) = 1, values[1:3].tolist()
            layout, skipped = slice(1, 3), 0
        shape, size = _element_type(code)
        width = skipped + tags + size
        stride = 3 + count * width
        if tags < 0 or count < 1 or stride > len(values):
            raise ValueError("its list of elements is damaged")
        records = values[: min(len(values) // stride, 10_000) * stride].reshape(-1, stride)
        alike = np.logical_and.accumulate((records[:, layout] == values[layout]).all(axis=1))
        rows = records[alike, 3:].reshape(-1, width)
        physical = rows[:, skipped] if tags else np.zeros(len(rows), dtype=int)
        for tag in np.unique(physical).tolist():
            yield shape, rows[physical == tag, -size:], [tag]
        values = values[alike.sum() * stride :]


def _element_type(code: int) -> tuple[str, int]:
    if code not in _TYPES:
        raise ValueError(f"it has elements of the unknown type {code}")
    return _TYPES[code]
