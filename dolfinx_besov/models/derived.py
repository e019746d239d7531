"""Readings that depend on the unknowns as well as on the state: fluxes, and UFL expressions."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

import basix
import numpy as np
import ufl
from scipy import sparse
from ufl.algorithms import estimate_total_polynomial_degree

from dolfinx_besov.core.errors import InputError
from dolfinx_besov.core.maps import Array, Indices
from dolfinx_besov.models.domain import Domain
from dolfinx_besov.models.forcing import Forcing
from dolfinx_besov.models.operators import AssembledOperator, Term
from dolfinx_besov.models.parameters import Values
from dolfinx_besov.models.quadrature import Region, shape_integrals
from dolfinx_besov.models.space import Space
from dolfinx_besov.models.subdomains import Entities
from dolfinx_besov.models.symbols import Symbols
from dolfinx_besov.models.system import Balance, System
from dolfinx_besov.models.weak_form import WeakForm, users_code
from dolfinx_besov.observations.functionals import shape_values
from dolfinx_besov.observations.sites import FLUX, Places, Sites, distinct
from dolfinx_besov.priors.unknown import COEFFICIENT


class Functionals(Protocol):
    """Some numbers to read off one experiment's local state. Results are this rank's shares."""

    def values(self, state: Array, at: Values, experiment: int) -> Array: ...

    def slopes(
        self, state: Array, at: Values, experiment: int
    ) -> tuple[sparse.csr_array, sparse.csr_array]:
        """The derivatives by the state and by the unknowns."""
        ...


@dataclass(frozen=True, eq=False)
class Derived:
    """Rows of a table that one experiment's functionals give.

    Attributes:
        picks: Which of the functionals each row reads.
    """

    functionals: Functionals
    experiment: int
    rows: Indices
    picks: Indices


def derived_readings(system: System, sites: Sites) -> list[Derived]:
    """All the rows that do not read the state itself. Collective."""
    result, rows = [], np.flatnonzero(~sites.is_state)
    first, kind = distinct(sites.quantity[rows], sites.place.group[rows], sites.component[rows])
    for number, row in enumerate(rows[first]):
        own = rows[kind == number]
        kept, picks = distinct(sites.sensor[own])
        functionals: Functionals
        if (name := sites.quantity[row]) == FLUX:
            functionals = Flux(system, sites.place.group[row], sites.component[row])
        else:
            functionals = Quantity(system, name, sites.place[own[kept]])
        for experiment in np.unique(sites.experiment[own]):
            mine = sites.experiment[own] == experiment
            result.append(Derived(functionals, experiment, own[mine], picks[mine]))
    return result


class Flux:
    """The total inward flux through a group, from the discrete equation's own terms. Collective.

    So the fluxes through all conditions balance the sources to rounding.

    Attributes:
        weights: The flux includes weightsᵀ R, the reaction where the state is held. A node where
            such groups meet is divided among them by the sizes of its facets.
    """

    def __init__(self, system: System, group: str, component: int) -> None:
        space, conditions, self._system = system.space, system.conditions, system
        facets = space.domain.facets(group)
        shared = {name: np.intersect1d(facets, own) for name, own in conditions.facets.items()}
        shared = {name: own for name, own in shared.items() if own.size}
        if not shared and not _is_wall(system, facets):
            raise InputError(
                f"The flux through {group!r} cannot be read. A flux is what a condition in "
                "pde.boundary lets in, and there is no condition there."
            )
        loads = Forcing(space, len(system.experiments))
        self._exchange = Balance(conditions.add_exchange(loads, shared), loads)
        self._ones = np.zeros(space.local_size)
        self._ones[space.component_dofs[component]] = 1

        def held_sizes(groups: dict[str, Indices]) -> Array:
            held = [own for name, own in groups.items() if conditions.is_held(name, component)]
            region = Region.of_facets(space.domain, np.unique(np.concatenate([facets[:0], *held])))
            return space.summed(shape_integrals(space, component, region, evenly=True))

        sizes = held_sizes(conditions.facets)
        self.weights = held_sizes(shared) / np.where(sizes, sizes, 1)
        self._parts: list[tuple[Balance, Array]] = [(self._exchange, -self._ones)]
        if any(conditions.is_held(name, component) for name in shared):
            self._parts.append((system, self.weights))

    def values(self, state: Array, at: Values, experiment: int) -> Array:
        chosen = np.array([experiment])
        return -np.sum(
            [w @ b.imbalance(state[:, None], at, chosen) for b, w in self._parts], axis=0
        )

    def slopes(
        self, state: Array, at: Values, experiment: int
    ) -> tuple[sparse.csr_array, sparse.csr_array]:
        by_state = sum(w[None] @ b.matrix(state, at) for b, w in self._parts)
        by_unknowns = sum(b.gradient(state, at, experiment, w)[None] for b, w in self._parts)
        return sparse.csr_array(by_state), sparse.csr_array(by_unknowns)


def _is_wall(system: System, facets: Indices) -> bool:
    """Whether nothing passes facets that have no condition, so that 0 is their flux."""
    domain, experiments = system.space.domain, system.physics.experiments
    fed = {group for each in experiments if each.wells for group in each.wells.places.group}
    return (
        bool(np.isin(facets, domain.facets("all")).all())
        and not system.weak.form.integrals_by_type("exterior_facet")
        and not any(np.isin(facets, domain.facets(g)).any() for g in fed & set(domain.groups))
    )


class Quantity:
    """A user's UFL expression at points, or integrated over one group. Collective.

    At points it is first projected, in each cell, on polynomials that hold it exactly if it is
    one, and otherwise have two degrees more than the state.
    """

    def __init__(self, system: System, name: str, places: Places) -> None:
        domain, function = system.space.domain, system.physics.quantities[name]
        symbols = Symbols(system.space, system.parameters, system.physics)
        with users_code(f"The quantity {name!r}"):
            expression = _scalar(symbols, function, name)
            if group := places.group[0]:
                tests, write, self._rows = _integral(domain, expression, group)
            else:
                degree = min(estimate_total_polynomial_degree(expression), system.space.degree + 2)
                tests, write, self._rows = _at_points(domain, expression, degree, places)
            weak = WeakForm(write, symbols, tests)
            if weak.u not in weak.form.coefficients():
                raise InputError(f"The quantity {name!r} does not depend on the state u.")
            self._term = Term(AssembledOperator(weak), weak.samples)

    def values(self, state: Array, at: Values, experiment: int) -> Array:
        return self._rows @ self._term.residuals(state[:, None], at)[:, 0]

    def slopes(
        self, state: Array, at: Values, experiment: int
    ) -> tuple[sparse.csr_array, sparse.csr_array]:
        rows, term = self._rows, self._term
        return rows @ term.matrix(state, at), rows @ term.sensitivity(state, at)


type _Recipe = tuple[Space, Callable[[ufl.Argument], ufl.Form], sparse.csr_array]
"""A space of test functions, a form in them, and the matrix from its vector to the readings."""


def _scalar(symbols: Symbols, function: Callable[..., Any], name: str) -> Any:
    expression = symbols.call(function, symbols.u, symbols[COEFFICIENT])
    if not isinstance(expression, ufl.core.expr.Expr) or expression.ufl_shape:
        raise InputError(f"The quantity {name!r} should be a scalar UFL expression, with no dx.")
    return expression


def _integral(domain: Domain, expression: Any, group: str) -> _Recipe:
    tests = Space(domain, 0)
    over_facets = Region.of_group(domain, group).dimension < domain.arrays.dimension
    is_inside = over_facets and not np.isin(domain.facets(group), domain.facets("all")).all()

    def write(v: ufl.Argument) -> ufl.Form:
        if is_inside:
            return ufl.avg(expression * v) * ufl.dS(group)
        return expression * v * (ufl.ds if over_facets else ufl.dx)(group)

    return tests, write, sparse.csr_array(np.ones((1, tests.local_size)))


def _at_points(domain: Domain, expression: Any, degree: int, places: Places) -> _Recipe:
    tests, shape = Space(domain, degree, is_broken=True), domain.arrays.shape
    points, weights = basix.make_quadrature(basix.CellType[shape], 2 * degree)
    shapes = shape_values(shape, degree, points)
    dual = shape_values(shape, degree, places.reference) @ np.linalg.inv(
        shapes.T * weights @ shapes
    )
    cells = domain.local_cell[places.cells]
    read = Entities([(1, np.unique(cells[cells >= 0]).astype(np.int32))])
    exact = 2 * degree + 2

    def write(v: ufl.Argument) -> ufl.Form:
        measure = ufl.dx(1, subdomain_data=read, degree=exact)
        return expression * v / abs(ufl.JacobianDeterminant(domain.mesh)) * measure

    return tests, write, tests.cell_rows(cells, dual, np.zeros_like(cells))
