"""Damped Newton iteration, judged by the size of its steps so that units do not matter."""

import numpy as np

from dolfinx_besov.core.agreement import everywhere, largest
from dolfinx_besov.core.errors import SolverError
from dolfinx_besov.core.maps import Array
from dolfinx_besov.models.factorizations import Deferred, Factorization
from dolfinx_besov.models.parameters import Values
from dolfinx_besov.models.system import System

MOST_STEPS = 100
DAMPINGS = 0.5 ** np.arange(30)
TOLERANCE = 1e-11
# Below this relative size, a full step that brings no progress has met rounding error.
ROUNDING = 1e-8
# While each step is this much shorter than the last, a new factorisation does not pay.
CONTRACTION = 0.05


def newton(system: System, at: Values, experiment: int) -> tuple[Array, Factorization]:
    """One experiment's local state, as a block, with the Jacobian there. Collective.

    It always starts from the same guess, so the result does not depend on earlier calls.

    Raises:
        SolverError: If it does not converge.
    """
    comm, chosen = system.space.comm, np.array([experiment])

    def correction(state: Array, jacobian: Factorization) -> tuple[Array, float]:
        imbalance = system.imbalance(state, at, chosen)
        if not everywhere(comm, np.isfinite(imbalance).all()):
            return imbalance, np.inf
        step = jacobian.solve(imbalance)
        return step, largest(comm, step)

    def solution(state: Array) -> tuple[Array, Factorization]:
        return state, Deferred(lambda: system.factorize(state[:, 0], at))

    state, jacobian = system.start(at, chosen), None
    for _ in range(MOST_STEPS):
        if jacobian is None:
            jacobian = system.factorize(state[:, 0], at)
            step, length = correction(state, jacobian)
        if length == np.inf:
            raise SolverError("The equation's residual is not finite where Newton's method starts.")
        size = largest(comm, state)
        if length <= TOLERANCE * size:
            return solution(state + step)
        for damping in DAMPINGS:
            trial = state + damping * step
            next_step, next_length = correction(trial, jacobian)
            # Deuflhard's test: with the same Jacobian, the next step must be shorter.
            if next_length <= (1 - damping / 4) * length:
                break
            if length <= ROUNDING * size:
                return solution(state)
        else:
            raise SolverError("Newton's method is stuck: the equation may have no solution.")
        if next_length > CONTRACTION * length:
            jacobian = None
        state, step, length = trial, next_step, next_length
    raise SolverError(f"Newton's method did not converge in {MOST_STEPS} steps.")
