"""A mesh as plain arrays, in an order that does not depend on the number of ranks."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import wraps
from typing import Literal
from weakref import WeakKeyDictionary

from dolfinx_besov.core.maps import Array, Indices

type CellShape = Literal["interval", "triangle", "quadrilateral", "tetrahedron", "hexahedron"]


@dataclass(frozen=True, eq=False)
class Mesh:
    """Straight-sided cells of one shape.

    Attributes:
        points: Vertex coordinates, (vertices, dimension). Every vertex belongs to a cell.
        cells: Each cell's vertices, in Basix's order.
        shape: The shape of the cells.
        groups: Named sets of facets, each facet as a row of its vertices in any order.
        cell_groups: Named sets of rows of `cells`.
        numbers: The tags that the groups of either kind have in their file, by their names.
    """

    points: Array
    cells: Indices
    shape: CellShape
    groups: dict[str, Indices] = field(default_factory=dict)
    cell_groups: dict[str, Indices] = field(default_factory=dict)
    numbers: dict[str, int] = field(default_factory=dict)

    @property
    def dimension(self) -> int:
        return self.points.shape[1]

    @property
    def degree(self) -> int:
        """The degree of the Lagrange element that maps the reference cell onto the cells."""
        return 1

    def cell_nodes(self, cells: Indices) -> Array:
        """That element's nodes in some cells, (cells, nodes, dimension), in Basix's order."""
        return self.points[self.cells[cells]]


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
