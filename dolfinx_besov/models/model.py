"""What the rest of the package needs of an equation."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

from dolfinx_besov.core.maps import Map
from dolfinx_besov.observations.functionals import Probes
from dolfinx_besov.observations.sites import Sites

type Functionals = Sites | Probes
"""What is read of a state: any places and quantities, or weights on its degrees of freedom."""


@dataclass
class Counts:
    """The work of one solve group so far. `solves` counts right-hand sides."""

    factorizations: int = 0
    solves: int = 0

    def __iter__(self) -> Iterator[int]:
        return iter((self.factorizations, self.solves))


class Model(Protocol):
    """From unknowns to readings, with an exact tangent and adjoint.

    Attributes:
        degree: The degree of the element that `Probes` must weigh.
        state_size: The state's degrees of freedom on all ranks together.
        is_regression: Whether the state is θ itself, which the model then takes with no link.
        has_free_level: Whether no condition fixes the state's level, so that its mean is set to 0.
    """

    degree: int
    state_size: int
    counts: Counts
    is_regression: bool
    is_transient: bool
    has_free_level: bool

    def observe(self, rows: Functionals) -> Map:
        """The map from the unknowns' owned values, end to end, to replicated readings.

        Making it, calling it, linearising it and the Jacobian's products are collective.
        """
        ...
