"""Damped Newton iteration, judged by the size of its steps so that units do not matter."""

import numpy as np

from dolfinx_besov.core.agreement import everywhere, largest
from dolfinx_besov.core.errors import SolverError
from dolfinx_besov.core.maps import Array
from dolfinx_besov.models.factorizations import Factorization
from dolfinx_besov.models.parameters import Values
from dolfinx_besov.models.system import System

MOST_STEPS = 100
DAMPINGS = 0.5 ** np.arange(30)
TOLERANCE = 1e-11
# Below this relative size, a full step that brings no progress has met rounding error.
ROUNDING = 1e-8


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

    state = system.start(at, chosen)
    for _ in range(MOST_STEPS):
        jacobian = system.factorize(state[:, 0], at)
        step, length = correction(state, jacobian)
        if length == np.inf:
            raise SolverError("The equation's residual is not finite where Newton's method starts.")
        size = largest(comm, state)
        if length <= TOLERANCE * size:
            return state + step, jacobian
        for damping in DAMPINGS:
            trial = state + damping * step
            # Deuflhard's test: with the same Jacobian, the next step must be shorter.
            if correction(trial, jacobian)[1] <= (1 - damping / 4) * length:
                break
            if length <= ROUNDING * size:
                return state, jacobian
        else:
            raise SolverError("Newton's method is stuck: the equation may have no solution.")
        state = trial
        del jacobian  # The next factorisation can then take its solver.
    raise SolverError(f"Newton's method did not converge in {MOST_STEPS} steps.")
