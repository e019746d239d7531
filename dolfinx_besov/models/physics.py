"""An equation and what drives it, as plain descriptions that know nothing of finite elements."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from dolfinx_besov.core.errors import InputError
from dolfinx_besov.core.maps import Array, Indices
from dolfinx_besov.models.equations import Equation
from dolfinx_besov.observations.sites import Places

type Formula = Callable[[Array], Array]
"""From points, (n, dimension), to values, (n,). An `Expression` may also name unknowns and t."""
type Data = Formula | tuple[Formula | None, ...] | None
"""A formula for every component of the state, or one for each, with `None` where there is none."""


@dataclass(frozen=True)
class Boundary:
    """The condition on a group of facets, which may also lie inside the mesh.

    Attributes:
        value: Alone, the state's value there. With `transfer`, the value outside.
        flux: The inward flux.
        transfer: Makes the inward flux transfer · (value − u).
        floating: Whether the value is one unknown level, set by the group's total inward flux.
    """

    value: Data = None
    flux: Data = None
    transfer: Data = None
    floating: bool = False


@dataclass(frozen=True, eq=False)
class Wells:
    """Sources at points or on groups. A positive rate injects into its component of the state.

    Attributes:
        period: For wells that do not always run, when each one starts and when it stops.
    """

    places: Places
    rates: Array
    component: Indices | int = 0
    period: tuple[Array, Array] | None = None


@dataclass(frozen=True)
class Experiment:
    """One set of sources and boundary data.

    The experiments of a model have the same kinds of condition and the same transfer, so that
    they share a matrix. Facets with no condition let nothing through, and a named group
    overrides "all" on its facets.
    """

    source: Data
    boundaries: dict[str, Boundary] = field(default_factory=dict)
    wells: Wells | None = None
    name: str = ""


@dataclass(frozen=True)
class Physics:
    """storage · ∂ₜu + residual(u) = sources, in each experiment.

    Attributes:
        degree: Of the state's element: one for all components, or one for each.
        formulas: What the residual and the quantities may ask for by name, beside the unknowns.
        anisotropy: A factor on the coefficient for each axis, which makes it a vector.
        start: Newton's first guess. By default it follows the boundary values.
        quantities: By name, functions of u and f that give a scalar UFL expression to read.
    """

    equation: Equation
    experiments: Sequence[Experiment]
    degree: int | Sequence[int] = 1
    components: int = 1
    formulas: Mapping[str, Formula] = field(default_factory=dict)
    anisotropy: Sequence[Formula] = ()
    start: Data = None
    storage: Data = None
    quantities: Mapping[str, Callable[..., Any]] = field(default_factory=dict)


def part_of(data: Data, component: int, components: int) -> Formula | None:
    """One component's formula."""
    if not isinstance(data, tuple):
        return data
    if len(data) != components:
        raise InputError(f"A formula has {len(data)} components, not {components}.")
    return data[component]
