"""The finite-element space of the unknown coefficient."""

from dolfinx_besov.core.maps import Array
from dolfinx_besov.models.domain import Domain
from dolfinx_besov.models.space import Space
from dolfinx_besov.priors.unknown import FieldElement

DEGREES = {"DG0": 0, "P1": 1, "P2": 2}


class FieldSpace(Space):
    """Where θ and the coefficient live. Their vectors hold the owned values only. Collective."""

    def __init__(self, domain: Domain, element: FieldElement = "DG0") -> None:
        super().__init__(domain, DEGREES[element])
        self.element = element

    @property
    def points(self) -> Array:
        """The coordinates of the owned degrees of freedom, (size, dimension)."""
        return self.node_points[: self.size]
