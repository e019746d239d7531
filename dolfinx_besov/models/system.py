"""An equation made discrete: what steady and transient models solve."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, reduce
from operator import add
from typing import cast

import numpy as np
from scipy import sparse

from dolfinx_besov.core.agreement import everywhere, largest, shared_errors
from dolfinx_besov.core.errors import InputError, SolverError
from dolfinx_besov.core.maps import Array, Indices, Mask
from dolfinx_besov.models.bilinear import suits_tensor, tabulate
from dolfinx_besov.models.conditions import Conditions, floating_groups
from dolfinx_besov.models.constraints import Constraints, FreeLevels
from dolfinx_besov.models.equations import EQUATIONS, Residual
from dolfinx_besov.models.factorizations import Factorization, Factorizer
from dolfinx_besov.models.forcing import Forcing, interpolant
from dolfinx_besov.models.free_levels import free_levels
from dolfinx_besov.models.operators import AssembledOperator, Term
from dolfinx_besov.models.parameters import TIME, Integrand, Parameters, Values
from dolfinx_besov.models.physics import Boundary, Experiment, Physics, part_of
from dolfinx_besov.models.quadrature import Region, mass
from dolfinx_besov.models.solvers import SolverSettings
from dolfinx_besov.models.space import Space
from dolfinx_besov.models.symbols import Symbols
from dolfinx_besov.models.weak_form import WeakForm, users_code
from dolfinx_besov.priors.unknown import COEFFICIENT

_ROUNDING = 1e-9


class Balance:
    """R(u) = Σ terms(u) − loads in each experiment. Results are this rank's shares."""

    def __init__(self, terms: Sequence[Term], loads: Forcing) -> None:
        self.terms, self.loads = terms, loads
        self._varying = [each for each in terms if each.samples.variables - {TIME}]

    def imbalance(self, states: Array, at: Values, experiments: Indices) -> Array:
        """−R: what local states leave of their experiments' loads."""
        loads = self.loads(at, experiments)
        for term in self.terms:
            loads -= term.residuals(states, at)
        return loads

    def matrix(self, state: Array, at: Values) -> sparse.csr_array:
        """∂R/∂u."""
        parts = [each.matrix(state, at) for each in self.terms]
        return reduce(add, parts or [sparse.csr_array((len(state), len(state)))])

    def sensitivity(self, state: Array, at: Values, experiment: int) -> sparse.csr_array:
        """The derivative of R by the unknowns."""
        parts = [each.sensitivity(state, at) for each in self._varying]
        if self.loads.has_unknowns or not parts:
            parts.append(-self.loads.slopes(at, experiment))
        return reduce(add, parts)

    def gradient(self, state: Array, at: Values, experiment: int, adjoint: Array) -> Array:
        """The transposed `sensitivity` times a vector, without forming the matrix."""
        return self.gradients(state[:, None], at, [experiment], adjoint[:, None])

    def gradients(
        self, states: Array, at: Values, experiments: Sequence[int], adjoints: Array
    ) -> Array:
        """The sum of `gradient` over paired columns."""
        parts = [each.gradient(states, at, adjoints) for each in self._varying]
        if self.loads.has_unknowns or not parts:
            pairs = zip(experiments, adjoints.T, strict=True)
            parts += [-self.loads.pull_back(adjoint, at, each) for each, adjoint in pairs]
        return reduce(add, parts)


class System(Balance):
    """Σ storage(∂ₜu) + R(u) = 0 where u is not prescribed. Building it is collective.

    Attributes:
        weak: The residual as UFL, whose term is the first.
        storage: The terms ∫ storage · u v, one for each component that has any.
        is_linear: Whether R is affine in u, so that all experiments share its matrix.
    """

    def __init__(
        self, parameters: Parameters, physics: Physics, solver: SolverSettings | None = None
    ) -> None:
        self.parameters, self.physics = parameters, physics
        self._solver = replace(solver or SolverSettings(), has_storage=physics.storage is not None)
        levels = len(floating_groups(physics.experiments))
        self.space = space = Space(parameters.domain, physics.degree, physics.components, levels)
        self.conditions = Conditions(space, parameters, physics.experiments)
        with users_code("The equation"):
            self.weak = weak = self._weak_form()
            operator = tabulate(weak) if suits_tensor(weak) else AssembledOperator(weak)
        terms = [Term(operator, weak.samples), *self.conditions.transfers]
        super().__init__(terms, self.conditions.loads)
        self.is_linear = operator.is_linear
        with shared_errors(space.comm):
            self.storage = [
                mass(space, c, Region.whole(space.domain), Integrand(parameters, [f], "storage"))
                for c in range(space.components)
                if (f := part_of(physics.storage, c, space.components))
            ]

    @property
    def experiments(self) -> Indices:
        return np.arange(len(self.physics.experiments))

    def prescribed(self, at: Values, experiments: Indices) -> Array:
        """Local states that have the boundary values, and are zero elsewhere. Collective."""
        return self.space.summed(self.conditions.values(at, experiments))

    def start(self, at: Values, experiments: Indices) -> Array:
        """Local states to correct, which meet the conditions on the state. Collective."""
        values = self.prescribed(at, experiments)
        if self.is_linear:
            return values
        return np.where(self.conditions.fixed[:, None], values, self._guesses[:, experiments])

    def capacity(self, at: Values) -> sparse.csr_array:
        """The matrix of the storage."""
        state = np.zeros(self.space.local_size)
        return at.once("capacity", lambda: reduce(add, [t.matrix(state, at) for t in self.storage]))

    def factorize(self, state: Array, at: Values, shift: float = 0.0) -> Factorization:
        """The inverse of ∂R/∂u + shift · storage. Collective."""
        terms = [*self.terms, *self.storage]
        parts = [each.jacobian(state, at) for each in terms]
        is_symmetric = terms[0].operator.is_symmetric(parts[0])
        parts[len(self.terms) :] = [shift * each for each in parts[len(self.terms) :]]
        return self.factorizer.factorize(parts, is_symmetric)

    def require_floor(self, states: Array, at: Values, where: Mask | None = None) -> None:
        """Raise `SolverError` if local states fall below the equation's floor. Collective."""
        if self._floor is None:
            return
        space = self.space
        heights = states - space.summed(self._floor(at, self.experiments[:1]))
        heights = (heights if where is None else heights * where[:, None])[: space.element_size]
        depth = largest(space.comm, np.minimum(heights, 0))
        if depth > _ROUNDING * largest(space.comm, heights):
            name = self.physics.equation.floor
            raise SolverError(f"The aquifer runs dry: the head is {depth:.3g} below pde.{name}.")

    @cached_property
    def _floor(self) -> Forcing | None:
        if (name := self.physics.equation.floor) is None:
            return None
        return interpolant(self.space, self.parameters, self.physics.formulas[name], name)

    @cached_property
    def factorizer(self) -> Factorizer:
        """Collective at first."""
        conditions = self.conditions
        constraints = Constraints(self.space, conditions.fixed, conditions.follows, self.free)
        patterns = [each.operator.pattern for each in [*self.terms, *self.storage]]
        return Factorizer(constraints, patterns, self._solver, self.physics.equation.is_coercive)

    @cached_property
    def free(self) -> FreeLevels | None:
        """The constants that no condition fixes. Collective at first."""
        at = self.parameters.typical
        state = self.start(at, self.experiments[:1])[:, 0]
        if not self.is_linear:
            # A term such as u³ resists a constant everywhere but at special states.
            state = state + (np.abs(state) + 1e-3) * np.sin(self.space.global_dofs) ** 2 / 100
        return free_levels(
            self.conditions, [each.matrix(state, at) for each in [*self.terms, *self.storage]]
        )

    @cached_property
    def _guesses(self) -> Array:
        """Newton's start in each experiment: the user's, or the boundary values spread inward."""
        at, physics = self.parameters.typical, self.physics
        guesses = np.zeros((self.space.local_size, len(self.experiments)))
        if physics.start is not None:
            given = interpolant(self.space, self.parameters, physics.start, "start")
            guesses += self.space.summed(given(at, self.experiments[:1]))
        elif any(each.value for each in physics.experiments[0].boundaries.values()):
            smoothing = self._smoothing()
            values = smoothing.prescribed(at, self.experiments)
            if not everywhere(self.space.comm, not values.any()):
                imbalance = smoothing.imbalance(values, at, self.experiments)
                guesses = values + smoothing.factorize(values[:, 0], at).solve(imbalance)
        if self._floor is not None and physics.start is None:
            # With no thickness anywhere, as between two drains on the base, no step is defined.
            floor = self.space.summed(self._floor(at, self.experiments[:1]))
            extent = np.ptp(self.space.domain.arrays.points, axis=0).max()
            for guess in guesses.T[:, : self.space.element_size]:
                heights = guess - floor[: len(guess), 0]
                if largest(self.space.comm, heights) <= _ROUNDING * largest(self.space.comm, floor):
                    guess += extent / 100
        # Each level's nodes must start equal to it, since every step moves them together.
        follows = self.conditions.follows
        for level in self.conditions.levels.values():
            nodes = self.space.comm.allgather(guesses[(follows == level).argmax()])
            guesses[follows == level] = max(nodes, key=lambda each: np.abs(each).sum())
        return guesses

    def _smoothing(self) -> System:
        """Laplace's equation, in which every value holds, also those behind a transfer."""

        def held(boundary: Boundary) -> Boundary:
            return boundary if boundary.floating else Boundary(boundary.value)

        experiments = [
            Experiment(None, {name: held(given) for name, given in each.boundaries.items()})
            for each in self.physics.experiments
        ]
        physics = Physics(
            EQUATIONS["darcy"], experiments, self.space.degrees, self.space.components
        )
        return System(self.parameters, physics)

    def _weak_form(self) -> WeakForm:
        symbols = Symbols(self.space, self.parameters, self.physics)
        residual, f = cast(Residual, self.physics.equation.residual), symbols.coefficient()
        weak = WeakForm(lambda v: symbols.call(residual, symbols.u, v, f), symbols, self.space)
        if weak.u not in weak.form.coefficients():
            raise InputError("The equation does not depend on the state u.")
        if COEFFICIENT not in weak.samples.variables:
            raise InputError("The equation does not depend on the coefficient f.")
        return weak
