"""Subdiffusion, ∂ₜᵝu − Δu + f u = source, with no time stepping.

With M the mass matrix, A(f) the steady one and K = A(f) + σM = A(f + σ), the state is
u(t) = u₀ + Σₖ cₖ(t) wₖ. The coefficients come from `relaxation`, and the vectors from Chebyshev's
recurrence in X = 2σK⁻¹M − 1:

    w₀ = K⁻¹(load − A u₀),    w₁ = X w₀,    wₖ₊₁ = 2X wₖ − wₖ₋₁.

The tangent and the adjoint are those of this recurrence, so they are exact for the computed state.
"""

from collections.abc import Callable, Sequence
from functools import cached_property, reduce

import numpy as np
from scipy import sparse

from dolfinx_besov.core.agreement import everywhere, shared_errors, total
from dolfinx_besov.core.errors import InputError, SolverError
from dolfinx_besov.core.maps import Array, Linearization, Map
from dolfinx_besov.core.sparse_kernels import multiply
from dolfinx_besov.models.equations import schroedinger
from dolfinx_besov.models.factorizations import Factorization
from dolfinx_besov.models.field import FieldSpace
from dolfinx_besov.models.model import Model
from dolfinx_besov.models.physics import Experiment, Formula
from dolfinx_besov.models.quadrature import evaluate, mass_matrix
from dolfinx_besov.models.relaxation import windows
from dolfinx_besov.models.sensors import sensor_matrix
from dolfinx_besov.models.solvers import SolverSettings
from dolfinx_besov.observations.functionals import Probes


class SubdiffusionModel(Model):
    """The Caputo equation of order β, with sources and conditions that are constant in time.

    Args:
        field: The space of the potential f, which must not be negative.
        experiments: They all start from the same state.
        order: β, with 0 < β ≤ 1.
        initial: The state at t = 0, which is interpolated.
        degree: The degree of the state's element.
        solver: Options for the linear solver.
        tolerance: The error in time, relative to the distance from the initial to the steady state.
    """

    def __init__(
        self,
        field: FieldSpace,
        experiments: Sequence[Experiment],
        order: float,
        initial: Formula,
        degree: int = 1,
        solver: SolverSettings | None = None,
        tolerance: float = 1e-9,
    ) -> None:
        if not 0 < order <= 1:
            raise InputError(f"The order must be above 0 and at most 1, not {order}.")
        super().__init__(field, schroedinger, experiments, degree, 1, solver)
        self.order = order
        self.tolerance = tolerance
        self.mass = mass_matrix(self.space, lambda points: np.ones(len(points)), "density")
        with shared_errors(self.space.comm):
            self.initial = evaluate(initial, self.space.node_points, 1, "initial value")
        # Each experiment's u₀: the boundary values hold from the first instant on.
        self.starts = np.where(self.conditions.fixed[:, None], self.conditions.values, self.initial)

    def observe(self, probes: Probes) -> Map:
        return _Readings(self, probes)


class _Series:
    """The part of the readings that one experiment's series gives in one window of times."""

    def __init__(
        self,
        model: SubdiffusionModel,
        experiment: int,
        shift: float,
        sensors: sparse.csr_array,
        coefficients: Array,
    ) -> None:
        self.model = model
        self.experiment = experiment
        self.shift = shift
        self.terms = coefficients.shape[1]
        self.mass = shift * model.mass
        # Takes the vectors wₖ, stacked one below the other, to the readings.
        weighted = [sensors.multiply(column[:, None]) for column in coefficients.T]
        self.sensors = sparse.hstack(weighted, format="csr")
        self.transposed = self.sensors.T.tocsr()


class _Expansion:
    """A series at one coefficient. Each step solves once, for what is here called its image."""

    def __init__(self, series: _Series, f: Array, inverse: Factorization) -> None:
        self._series, self._f, self._inverse = series, f, inverse
        self._operator = series.model.operator
        chosen = np.array([series.experiment])
        start = series.model.starts[:, chosen]
        first = series.model.imbalance(start, f, chosen)
        readings, images = self._recur(first, lambda step: 0.0)
        self.value = readings[:, 0]
        # Step k's equation changes with f by the potential's term at this state.
        self._states = np.hstack([start + images[0], *images[1:]])

    def jvp(self, block: Array) -> Array:
        def forcing(step: int) -> Array:
            return multiply(self._sensitivities[step], block)

        return -self._recur(forcing(0), forcing)[0]

    def vjp(self, block: Array) -> Array:
        series = self._series
        weights = multiply(series.transposed, block).reshape(series.terms, -1, block.shape[1])
        adjoints = np.empty_like(weights)
        for step in range(series.terms - 1, 0, -1):
            weight = weights[step] if step == 1 else 2 * weights[step]
            adjoints[step] = self._inverse.solve(2 * weight)
            weights[step - 1] += multiply(series.mass, adjoints[step]) - weight
            if step > 1:
                weights[step - 2] -= weights[step]
        adjoints[0] = self._inverse.solve(weights[0])
        if block.shape[1] == 1:
            return -self._operator.gradient(self._states, self._f, adjoints[..., 0].T)[:, None]
        pairs = zip(self._sensitivities, adjoints, strict=True)
        return -reduce(np.add, (sensitivity.T @ adjoint for sensitivity, adjoint in pairs))

    @cached_property
    def _sensitivities(self) -> list[sparse.csr_array]:
        # The stiffness term does not depend on f, so ∂F/∂f is the same at f and f + σ.
        return [self._operator.sensitivity(state, self._f) for state in self._states.T]

    def _recur(
        self, first: Array, forcing: Callable[[int], Array | float]
    ) -> tuple[Array, list[Array]]:
        """The readings of the recurrence with extra loads, and each step's image."""
        series = self._series
        vectors = np.empty((series.terms, *first.shape))
        images = [self._inverse.solve(first)]
        vectors[0] = images[0]
        for step in range(1, series.terms):
            loads = multiply(series.mass, vectors[step - 1]) + forcing(step)
            images.append(self._inverse.solve(loads))
            moved = 2 * images[step] - vectors[step - 1]
            vectors[step] = moved if step == 1 else 2 * moved - vectors[step - 2]
        return multiply(series.sensors, vectors.reshape(-1, first.shape[1])), images


class _Readings(Map):
    def __init__(self, model: SubdiffusionModel, probes: Probes) -> None:
        if not (np.isfinite(probes.time) & (probes.time >= 0)).all():
            raise InputError("The time of a reading must be finite and not negative.")
        self._model = model
        sensors = sensor_matrix(model.space, probes)
        self._at_start = sensors @ model.initial[:, 0]
        experiments = model.experiments_of(probes)
        for experiment in experiments:
            rows = np.flatnonzero((probes.experiment == experiment) & (probes.time > 0))
            self._at_start[rows] = sensors[rows] @ model.starts[:, experiment]

        self._parts = []
        for window in windows(probes.time, model.order, model.tolerance):
            for experiment in experiments:
                mine = probes.experiment[window.members] == experiment
                if len(rows := window.members[mine]):
                    coefficients = window.coefficients[mine]
                    series = _Series(model, experiment, window.shift, sensors[rows], coefficients)
                    self._parts.append((rows, series))

    def linearize(self, x: Array) -> Linearization:
        model, field, comm = self._model, self._model.field, self._model.space.comm
        f = model.local_coefficient(x)
        if not everywhere(comm, (f >= 0).all()):
            raise SolverError("The potential of subdiffusion is negative.")
        shifts = dict.fromkeys(series.shift for _, series in self._parts)
        inverses = {
            each: model.factorizer.factorize(model.starts[:, 0], f + each) for each in shifts
        }
        parts = [
            (rows, _Expansion(series, f, inverses[series.shift])) for rows, series in self._parts
        ]

        def jvp(block: Array) -> Array:
            block = field.spread(block)
            result = np.zeros((len(self._at_start), block.shape[1]))
            for rows, expansion in parts:
                result[rows] = expansion.jvp(block)
            return total(comm, result)

        def vjp(block: Array) -> Array:
            result = np.zeros((len(f), block.shape[1]))
            for rows, expansion in parts:
                result += expansion.vjp(block[rows])
            return field.collect(result)

        value = self._at_start.copy()
        for rows, expansion in parts:
            value[rows] += expansion.value
        return Linearization(total(comm, value), jvp, vjp)
