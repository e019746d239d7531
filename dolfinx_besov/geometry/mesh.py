"""A mesh as plain arrays, in an order that does not depend on the number of ranks."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import wraps
from weakref import WeakKeyDictionary

import numpy as np

from dolfinx_besov.core.errors import InputError, suggest
from dolfinx_besov.core.maps import Array, Indices, Mask
from dolfinx_besov.geometry.shapes import CellShape, degree_of


@dataclass(frozen=True, eq=False)
class Mesh:
    """Cells of one shape.

    Attributes:
        points: Vertex coordinates, (vertices, dimension). Every vertex belongs to a cell.
        cells: Each cell's vertices, in Basix's order.
        shape: The shape of the cells.
        groups: Named sets of facets, each facet as a row of its vertices in any order.
        cell_groups: Named sets of rows of `cells`.
        numbers: The tags that groups of facets have in their file, by their names.
        cell_numbers: The same for groups of cells.
        plane: The user's coordinates that are constant and so not in `points`: {"y": 0} for a
            section in x and z. By default they are the last ones, and zero.
        nodes: For curved cells, what `cell_nodes` gives for all of them.
    """

    points: Array
    cells: Indices
    shape: CellShape
    groups: dict[str, Indices] = field(default_factory=dict)
    cell_groups: dict[str, Indices] = field(default_factory=dict)
    numbers: dict[str, int] = field(default_factory=dict)
    cell_numbers: dict[str, int] = field(default_factory=dict)
    plane: dict[str, float] = field(default_factory=dict)
    nodes: Array | None = None

    @property
    def dimension(self) -> int:
        return self.points.shape[1]

    @property
    def axes(self) -> str:
        """The name of each column of `points`, in tables and expressions."""
        return "".join(axis for axis in "xyz" if axis not in self.plane)[: self.dimension]

    @property
    def degree(self) -> int:
        """The degree of the Lagrange element that maps the reference cell onto the cells."""
        return 1 if self.nodes is None else degree_of(self.shape, self.nodes.shape[1])

    def cell_nodes(self, cells: Indices | slice = slice(None)) -> Array:
        """That element's nodes in some cells, (cells, nodes, dimension), in Basix's order."""
        if self.nodes is None:
            return self.points.take(self.cells[cells], axis=0)
        return self.nodes[cells]

    def in_space(self, points: Array) -> Array:
        """Points of the mesh's plane as the user's x, y and z."""
        columns = (
            dict.fromkeys("xyz", 0.0) | self.plane | dict(zip(self.axes, points.T, strict=True))
        )
        return np.column_stack(np.broadcast_arrays(*columns.values()))

    def group_name(self, key: str | int) -> str:
        """The name of the group of facets that has this name or number. "all" is the boundary."""
        return _named(key, [*dict.fromkeys([*self.groups, "all"])], self.numbers, "group")

    def cell_group_name(self, key: str | int) -> str:
        """The name of the group of cells that has this name or number."""
        return _named(key, [*self.cell_groups], self.cell_numbers, "group of cells")


def flattened(
    points: Array, dimension: int, used: Mask | slice = slice(None)
) -> tuple[Array, dict[str, float]] | None:
    """Points in space as a mesh's `points` and `plane`, unless the used ones span more axes."""
    spans = np.ptp(points[used], axis=0)
    kept = np.sort(np.argsort(-spans, kind="stable")[:dimension])
    if (np.delete(spans, kept) > 1e-9 * spans.max()).any():
        return None
    plane = {"xyz"[axis]: float(points[used, axis][0]) for axis in range(3) if axis not in kept}
    return np.ascontiguousarray(points[:, kept]), plane


def _named(key: str | int, names: list[str], numbers: dict[str, int], kind: str) -> str:
    if str(key) in names:
        return str(key)
    numbered = [name for name, number in numbers.items() if str(number) == str(key)]
    if len(numbered) == 1:
        return numbered[0]
    hint = suggest(str(key), numbered or names) if names else "It has none."
    raise InputError(f"The mesh has no {'single ' * bool(numbered)}{kind} {key!r}. {hint}")


@dataclass(frozen=True, eq=False)
class Locations:
    """Points as places in a mesh: a row of `Mesh.cells`, and Basix's reference coordinates."""

    cells: Indices
    reference: Array


def once_per_mesh[Result](compute: Callable[[Mesh], Result]) -> Callable[[Mesh], Result]:
    """Keep a function's result for as long as its mesh lives. Callers must not change it."""
    results: WeakKeyDictionary[Mesh, Result] = WeakKeyDictionary()

    @wraps(compute)
    def cached(mesh: Mesh) -> Result:
        if mesh not in results:
            results[mesh] = compute(mesh)
        return results[mesh]

    return cached
