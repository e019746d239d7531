"""What drives an experiment, as plain descriptions that know nothing of finite elements."""

from collections.abc import Callable
from dataclasses import dataclass, field

from dolfinx_besov.core.maps import Array, Indices
from dolfinx_besov.geometry.mesh import Locations

# From points, (n, dimension), to values: (n,), or (n, components) for a vector state.
type Formula = Callable[[Array], Array]


@dataclass(frozen=True)
class Boundary:
    """The condition on a group of facets, which may also lie inside the mesh.

    Attributes:
        value: Alone, the state's value there. With `transfer`, the value outside.
        flux: The inward flux.
        transfer: Makes the inward flux transfer · (value − u).
    """

    value: Formula | None = None
    flux: Formula | None = None
    transfer: Formula | None = None


@dataclass(frozen=True, eq=False)
class Wells:
    """Point sources. A positive rate injects into the well's component of the state."""

    locations: Locations
    rates: Array
    component: Indices | int = 0


@dataclass(frozen=True)
class Experiment:
    """One set of sources and boundary data.

    The experiments of a model have the same kinds of condition and the same transfer, so that
    they share a matrix. Facets with no condition let nothing through, and a named group
    overrides "all" on its facets.
    """

    source: Formula
    boundaries: dict[str, Boundary] = field(default_factory=dict)
    wells: Wells | None = None
