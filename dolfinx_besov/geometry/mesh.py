"""A mesh as plain arrays, in an order that does not depend on the number of ranks."""

from dataclasses import dataclass, field
from typing import Literal

from dolfinx_besov.maps import Array, Indices

type CellShape = Literal["interval", "triangle", "quadrilateral", "tetrahedron", "hexahedron"]


@dataclass(frozen=True, eq=False)
class Mesh:
    """Straight-sided cells of one shape.

    Attributes:
        points: Vertex coordinates, (vertices, dimension). Every vertex belongs to a cell.
        cells: Each cell's vertices, in Basix's order.
        shape: The shape of the cells.
        groups: Named sets of facets, each facet as a row of its vertices in any order.
    """

    points: Array
    cells: Indices
    shape: CellShape
    groups: dict[str, Indices] = field(default_factory=dict)

    @property
    def dimension(self) -> int:
        return self.points.shape[1]


@dataclass(frozen=True, eq=False)
class Locations:
    """Points as places in a mesh: a row of `Mesh.cells`, and Basix's reference coordinates."""

    cells: Indices
    reference: Array
