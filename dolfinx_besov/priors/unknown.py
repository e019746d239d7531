"""A named quantity that is estimated."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from dolfinx_besov.core.maps import Array
from dolfinx_besov.priors.links import Link

COEFFICIENT = "coefficient"
"""The name of the first unknown, which every problem has."""

type FieldElement = Literal["DG0", "P1", "P2"]


@dataclass(frozen=True, eq=False)
class Unknown:
    """Its value is `link(θ, background)`, and its prior is on θ.

    Attributes:
        background: A function of points, (n, dimension).
        spread: The prior sd of the constant in θ.
        varies: True for a field, False for one number, or "zones" for one in each cell group.
    """

    name: str
    link: Link
    background: Callable[[Array], Array]
    element: FieldElement = "DG0"
    spread: float = 1.0
    varies: bool | Literal["zones"] = True
