"""A mesh as plain arrays, in an order that does not depend on the number of ranks."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import wraps
from typing import Literal
from weakref import WeakKeyDictionary

from dolfinx_besov.core.errors import InputError, suggest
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
        numbers: The tags that groups of facets have in their file, by their names.
        cell_numbers: The same for groups of cells.
        frame: The user's coordinates, beginning with those of `points`: "xz" for a section.
    """

    points: Array
    cells: Indices
    shape: CellShape
    groups: dict[str, Indices] = field(default_factory=dict)
    cell_groups: dict[str, Indices] = field(default_factory=dict)
    numbers: dict[str, int] = field(default_factory=dict)
    cell_numbers: dict[str, int] = field(default_factory=dict)
    frame: str = "xyz"

    @property
    def dimension(self) -> int:
        return self.points.shape[1]

    @property
    def axes(self) -> str:
        """The name of each column of `points`, in tables and expressions."""
        return self.frame[: self.dimension]

    @property
    def degree(self) -> int:
        """The degree of the Lagrange element that maps the reference cell onto the cells."""
        return 1

    def cell_nodes(self, cells: Indices) -> Array:
        """That element's nodes in some cells, (cells, nodes, dimension), in Basix's order."""
        return self.points[self.cells[cells]]

    def group_name(self, key: str | int) -> str:
        """The name of the group of facets that has this name or number. "all" is the boundary."""
        return _named(key, [*dict.fromkeys([*self.groups, "all"])], self.numbers, "group")

    def cell_group_name(self, key: str | int) -> str:
        """The name of the group of cells that has this name or number."""
        return _named(key, [*self.cell_groups], self.cell_numbers, "group of cells")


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
