"""Steady equations F(u; f) = load, with their exact discrete tangent and adjoint."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from dolfinx import fem
from scipy import sparse

from dolfinx_besov.core.agreement import require_finite, total
from dolfinx_besov.core.maps import Array, Indices, Linearization, Map
from dolfinx_besov.core.sparse_kernels import multiply
from dolfinx_besov.models.factorizations import Factorization
from dolfinx_besov.models.model import Model
from dolfinx_besov.models.newton import newton
from dolfinx_besov.models.posedness import check_well_posed
from dolfinx_besov.models.sensors import sensor_matrix
from dolfinx_besov.observations.functionals import Probes


@dataclass(frozen=True, eq=False)
class Solution:
    """One experiment's local state, as a block of one column, and the Jacobian ∂F/∂u there."""

    state: Array
    jacobian: Factorization


class SteadyModel(Model):
    """Any UFL residual: linear or not, symmetric or not, with a scalar or a vector state.

    If it is linear, one factorisation serves every experiment, the adjoint and all products.
    """

    def observe(self, probes: Probes) -> Map:
        return _Readings(self, probes)

    def states(self, f: Array) -> list[fem.Function]:
        """Each experiment's state for the coefficient's owned values. Collective."""
        experiments = np.arange(self.conditions.loads.shape[1])
        solutions = self.solve(self.local_coefficient(f), experiments)
        return [self.space.function(each.state[: self.space.size, 0]) for each in solutions]

    def check_well_posed(self, f: Array) -> None:
        """Raise `InputError` if the conditions do not fix the solution. Collective."""
        check_well_posed(self, self.local_coefficient(f))

    @np.errstate(all="ignore")
    def solve(self, f: Array, experiments: Indices) -> list[Solution]:
        """The solutions of some experiments for a local coefficient. Collective."""
        if not self.operator.is_linear or len(experiments) == 0:
            return [Solution(*newton(self, f, experiment)) for experiment in experiments]
        start = self.conditions.values[:, experiments]
        jacobian = self.factorizer.factorize(start[:, 0], f)
        states = start + jacobian.solve(self.imbalance(start, f, experiments))
        return [Solution(state[:, None], jacobian) for state in states.T]


class _Readings(Map):
    """Readings P u(f). Their Jacobian is −P (∂F/∂u)⁻¹ ∂F/∂f, experiment by experiment."""

    def __init__(self, model: SteadyModel, probes: Probes) -> None:
        self._model = model
        self._count = len(probes)
        self._experiments = model.experiments_of(probes)
        self._rows = [np.flatnonzero(probes.experiment == each) for each in self._experiments]
        matrix = sensor_matrix(model.space, probes)
        self._sensors = [matrix[rows] for rows in self._rows]
        self._negated = [-sensors for sensors in self._sensors]
        self._adjoint_loads = [negated.T.tocsr() for negated in self._negated]

    def linearize(self, x: Array) -> Linearization:
        model, field, comm = self._model, self._model.field, self._model.space.comm
        f = model.local_coefficient(x)
        solutions = model.solve(f, self._experiments)

        @cache
        def sensitivity(index: int) -> sparse.csr_array:
            return model.operator.sensitivity(solutions[index].state[:, 0], f)

        @cache
        def transposed(index: int) -> sparse.csr_array:
            return sensitivity(index).T.tocsr()

        def jvp(block: Array) -> Array:
            block = field.spread(block)
            result = np.empty((self._count, block.shape[1]))
            for index, solution in enumerate(solutions):
                change = solution.jacobian.solve(multiply(sensitivity(index), block))
                result[self._rows[index]] = multiply(self._negated[index], change)
            return total(comm, result)

        def pull_back(index: int, block: Array) -> Array:
            solution = solutions[index]
            loads = multiply(self._adjoint_loads[index], block[self._rows[index]])
            adjoints = solution.jacobian.solve(loads, transpose=True)
            if block.shape[1] == 1:
                return model.operator.gradient(solution.state, f, adjoints)[:, None]
            return multiply(transposed(index), adjoints)

        def vjp(block: Array) -> Array:
            result = pull_back(0, block) if solutions else np.zeros((len(f), block.shape[1]))
            for index in range(1, len(solutions)):
                result += pull_back(index, block)
            return field.collect(result)

        value = np.empty(self._count)
        for rows, sensors, solution in zip(self._rows, self._sensors, solutions, strict=True):
            value[rows] = sensors @ solution.state[:, 0]
        require_finite(comm, value, "state at the sensors")
        return Linearization(total(comm, value), jvp, vjp)
