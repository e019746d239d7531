"""What mesh files hold, before it is known which elements are cells and which are facets."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from dolfinx_besov.core.maps import Array, Indices

DIMENSIONS = {
    "point": 0,
    "interval": 1,
    "triangle": 2,
    "quadrilateral": 2,
    "polygon": 2,
    "tetrahedron": 3,
    "hexahedron": 3,
    "prism": 3,
    "pyramid": 3,
    "polyhedron": 3,
}
_PREFIXES = {
    "point": ("vertex", "polyvertex", "sphere", "circle"),
    "interval": ("line", "polyline", "curve", "edge", "bar", "beam", "truss", "interval"),
    "triangle": ("tri",),
    "quadrilateral": ("quad", "shell"),
    "polygon": ("polygon", "nsided"),
    "tetrahedron": ("tet",),
    "hexahedron": ("hex",),
    "prism": ("wedge",),
    "pyramid": ("pyramid",),
    "polyhedron": ("polyhedron", "nfaced"),
}


@dataclass(frozen=True)
class Elements:
    """Elements of one shape.

    Attributes:
        shape: A key of `DIMENSIONS`.
        nodes: Each element's rows of the file's points: first its vertices, in VTK's order.
        groups: The groups that all of them belong to, with their numbers.
    """

    shape: str
    nodes: Indices
    groups: dict[str, int] = field(default_factory=dict)


type Content = tuple[Array, list[Elements]]
"""Points, and elements made of them. A file of tags alone may have no points."""

NO_POINTS = np.empty((0, 3))


def shape_named(name: str) -> str:
    """The shape of an element type of VTK, XDMF, Exodus or DOLFIN."""
    for shape, prefixes in _PREFIXES.items():
        if name.lower().removeprefix("vtk_lagrange_").startswith(prefixes):
            return shape
    raise ValueError(f"it has elements of the unknown type {name}")


def in_space(points: Array) -> Array:
    return np.pad(np.asarray(points, dtype=float), ((0, 0), (0, 3 - points.shape[1])))


def tag_array(arrays: Mapping[str, np.ndarray]) -> np.ndarray | None:
    """gmsh's physical tags, or else the first integer array that does not just count the cells."""
    if "gmsh:physical" in arrays:
        tags = arrays["gmsh:physical"].ravel().astype(np.int64)
        return np.ma.masked_equal(tags, 0)
    for name, array in arrays.items():
        is_tags = array.dtype.kind in "iu" and array.size == len(array)
        is_tags &= not name.startswith(("gmsh:", "vtk"))
        if is_tags and len(np.unique(array)) <= max(100, len(array) // 2):
            return array.ravel()
    return None


def tagged(
    shape: str,
    nodes: Indices,
    tags: np.ndarray | None,
    names: Mapping[tuple, str],
    prefix: str = "",
) -> Iterator[Elements]:
    """The elements in the file's order, then each tag's. `names` are by tag and dimension."""
    nodes = np.asarray(nodes, dtype=np.int64).reshape(len(nodes), -1)
    if shape == "polygon":
        shape = {3: "triangle", 4: "quadrilateral"}.get(nodes.shape[1], shape)
    yield Elements(shape, nodes)
    if tags is None or not len(tags):
        return
    if len(tags) != len(nodes):
        raise ValueError("its tags do not match its elements")
    nodes, tags = nodes[~np.ma.getmaskarray(tags)], np.ma.compressed(tags)
    order = np.argsort(tags, kind="stable")
    values, starts = np.unique(tags[order], return_index=True)
    for tag, rows in zip(values.tolist(), np.split(order, starts[1:]), strict=False):
        # Legacy DOLFIN leaves what is not marked at the largest integer.
        if abs(tag) < 2**31:
            name = names.get((tag, DIMENSIONS[shape]), f"{prefix}{tag}")
            yield Elements(shape, nodes[rows], {name: tag})


def block_tags(lengths: Sequence[int], tags: np.ndarray | None) -> list:
    """One array of tags, cut up for consecutive blocks of elements."""
    return [None] * len(lengths) if tags is None else np.split(tags, np.cumsum(lengths)[:-1])


def side_by_side(pieces: Sequence[Content]) -> Content:
    """The pieces of one mesh, each of which numbers its own points."""
    starts = np.cumsum([0, *(len(points) for points, _ in pieces)])
    elements = [
        replace(block, nodes=block.nodes + start)
        for start, (_, blocks) in zip(starts, pieces, strict=False)
        for block in blocks
    ]
    return np.vstack([in_space(points) for points, _ in pieces]), elements


def renumbered(content: Content, points: Array) -> list[Elements] | None:
    """The elements on other points, or None if one of their nodes is not among those."""
    from scipy.spatial import KDTree

    own, elements = content
    if not len(own) or np.array_equal(in_space(own), points := in_space(points)):
        return elements
    distances, numbers = KDTree(points).query(in_space(own), k=2)
    # Rounded copies still lie far nearer to their point than to any other.
    found = distances[:, 0] <= 1e-3 * distances[:, 1]
    if not all(found[block.nodes].all() for block in elements):
        return None
    return [replace(block, nodes=numbers[block.nodes, 0]) for block in elements]
