"""The tangent and the adjoint of one implicit solve."""

import numpy as np

from dolfinx_besov.core.maps import Array
from dolfinx_besov.models.factorizations import Factorization
from dolfinx_besov.models.parameters import Values
from dolfinx_besov.models.system import System


class Linearized:
    """How the solution of R(u) + storage · (shift · u + history) = 0 moves. Collective.

    Args:
        inverse: That of the equation's derivative by u.
        rate: shift · u + history, which stands for ∂ₜu.
    """

    def __init__(
        self,
        system: System,
        at: Values,
        experiment: int,
        state: Array,
        inverse: Factorization,
        shift: float = 0.0,
        rate: Array | None = None,
    ) -> None:
        self._space, self._inverse, self._lift = system.space, inverse, None
        self._slopes = [system.sensitivity(state, at, experiment)]
        if rate is not None:
            self._slopes += [t.sensitivity(rate, at) for t in system.storage if t.samples.variables]
        if system.conditions.values.has_unknowns:
            self._lift = system.conditions.values.slopes(at, experiment)
            self._matrix = system.matrix(state, at) + shift * system.capacity(at)

    def push(self, block: Array, loads: Array | float = 0.0) -> Array:
        """The change of u for local changes of the unknowns, and shares of extra loads."""
        loads = loads - np.sum([each @ block for each in self._slopes], axis=0)
        if self._lift is None:
            return self._inverse.solve(loads)
        lift = self._space.summed(self._lift @ block)
        return lift + self._inverse.solve(loads - self._matrix @ lift)

    def pull(self, shares: Array) -> tuple[Array, Array]:
        """The transpose of `push`: what goes to the unknowns, and to the loads."""
        adjoints = self._inverse.solve(shares.copy(), transpose=True)
        result = -np.sum([each.T @ adjoints for each in self._slopes], axis=0)
        if self._lift is not None:
            result += self._lift.T @ self._space.summed(shares - self._matrix.T @ adjoints)
        return result, adjoints
