"""Subdiffusion, ∂ₜᵝu − Δu + f u = source, with no time stepping.

With M the mass matrix, A(f) the steady one and K = A(f) + σM = A(f + σ), the state is
u(t) = u₀ + Σₖ cₖ(t) wₖ. The coefficients come from `relaxation`, and the vectors from Chebyshev's
recurrence in X = 2σK⁻¹M − 1:

    w₀ = K⁻¹(load − A u₀),    w₁ = X w₀,    wₖ₊₁ = 2X wₖ − wₖ₋₁.

The tangent and the adjoint are those of this recurrence, so they are exact for the computed state.
"""

from collections.abc import Callable
from functools import cached_property, reduce

import numpy as np
from scipy import sparse

from dolfinx_besov.core.agreement import everywhere, total
from dolfinx_besov.core.errors import InputError, SolverError
from dolfinx_besov.core.maps import Array, Linearization, Map
from dolfinx_besov.core.sparse_kernels import multiply
from dolfinx_besov.models.factorizations import Factorization
from dolfinx_besov.models.forcing import interpolant
from dolfinx_besov.models.parameters import Values
from dolfinx_besov.models.physics import Data
from dolfinx_besov.models.relaxation import windows
from dolfinx_besov.models.sensors import linear_sensors
from dolfinx_besov.models.system import System
from dolfinx_besov.observations.functionals import Probes
from dolfinx_besov.observations.sites import Sites


class SubdiffusionModel:
    """The Caputo equation of order β, with sources and conditions that are constant in time.

    Args:
        system: Schrödinger's, with a storage of 1. The potential f must not be negative.
        order: β, with 0 < β ≤ 1.
        initial: The state at t = 0 in every experiment, which is interpolated.
        tolerance: The error in time, relative to the distance from the initial to the steady state.
    """

    is_transient = True
    is_regression = has_free_level = False

    def __init__(
        self, system: System, order: float, initial: Data, tolerance: float = 1e-9
    ) -> None:
        if not 0 < order <= 1:
            raise InputError(f"The order must be above 0 and at most 1, not {order}.")
        space, at = system.space, system.parameters.typical
        self.system, self.order, self.tolerance = system, order, tolerance
        self.degree, self.state_size = space.degree, space.global_size
        self.counts = system.factorizer.counts
        if len(system.parameters.spaces) > 1:
            raise InputError("Subdiffusion has no unknowns beside its potential.")
        self.mass = system.storage[0].matrix(np.zeros(space.local_size), at)
        given = interpolant(space, system.parameters, initial, "initial value")
        self.initial = space.summed(given(at, system.experiments[:1]))
        # Each experiment's u₀: the boundary values hold from the first instant on.
        values = system.prescribed(at, system.experiments)
        self.starts = np.where(system.conditions.fixed[:, None], values, self.initial)

    def observe(self, rows: Sites | Probes) -> Map:
        return _Readings(self, rows)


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

    def __init__(self, series: _Series, f: Values, inverse: Factorization) -> None:
        self._series, self._f, self._inverse = series, f, inverse
        self._operator = series.model.system.terms[0]
        chosen = np.array([series.experiment])
        start = series.model.starts[:, chosen]
        first = series.model.system.imbalance(start, f, chosen)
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
    def __init__(self, model: SubdiffusionModel, probes: Sites | Probes) -> None:
        if not (np.isfinite(probes.time) & (probes.time >= 0)).all():
            raise InputError("The time of a reading must be finite and not negative.")
        self._model = model
        if isinstance(probes, Sites) and not probes.is_state.all():
            raise InputError("Subdiffusion has readings of the state and the coefficient only.")
        sensors = linear_sensors(model.system.space, probes, model.system.conditions.levels).matrix
        self._at_start = sensors @ model.initial[:, 0]
        experiments = np.unique(probes.experiment)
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
        model, field, comm = (
            self._model,
            self._model.system.parameters,
            self._model.system.space.comm,
        )
        f = field.at(x)
        if not everywhere(comm, (f.vector >= 0).all()):
            raise SolverError("The potential of subdiffusion is negative.")
        shifts = dict.fromkeys(series.shift for _, series in self._parts)
        inverses = {each: model.system.factorize(model.starts[:, 0], f, each) for each in shifts}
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
            result = np.zeros((len(f.vector), block.shape[1]))
            for rows, expansion in parts:
                result += expansion.vjp(block[rows])
            return field.collect(result)

        value = self._at_start.copy()
        for rows, expansion in parts:
            value[rows] += expansion.value
        return Linearization(total(comm, value), jvp, vjp)
