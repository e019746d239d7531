"""What mesh files hold, before it is known which elements are cells and which are facets."""

from dataclasses import dataclass, field

from dolfinx_besov.core.maps import Indices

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
