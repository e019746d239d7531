"""One transition of Hamiltonian Monte Carlo."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from dolfinx_besov.core.maps import Array
from dolfinx_besov.inference.precision import Precision

_MOST_LEAPS = 400
_DIVERGENCE = 200.0

type Potential = Callable[[Array], tuple[float, Array]]
"""The negative log density, infinite where the model fails, and the force to follow."""


class Move(NamedTuple):
    """Where the chain now is, the probability with which it moved, and for how long it flew."""

    position: Array
    acceptance: float
    duration: float


@np.errstate(over="ignore", invalid="ignore")
def transition(
    potential: Potential,
    mass: Precision,
    start: Array,
    step: float,
    duration: float | None,
    random: np.random.Generator,
) -> Move:
    """Leapfrog steps and a Metropolis test.

    With no `duration` the path ends where it turns back. That measures how long paths should
    be, but it is not reversible, so it is for the warm-up only.
    """
    position, (value, gradient) = start, potential(start)
    momentum = mass.sample_momentum(random)
    velocity, acceleration = mass.solve(np.array([momentum, gradient]))
    energy = value + momentum @ velocity / 2
    most = _MOST_LEAPS if duration is None else min(int(duration / step) + 1, _MOST_LEAPS)
    flown = 0.0
    for _ in range(most):
        flown += step
        momentum, velocity = momentum - step / 2 * gradient, velocity - step / 2 * acceleration
        position = position + step * velocity
        value, gradient = potential(position)
        acceleration = mass.solve(gradient)
        momentum, velocity = momentum - step / 2 * gradient, velocity - step / 2 * acceleration
        error = value + momentum @ velocity / 2 - energy
        if not abs(error) < _DIVERGENCE and not (duration is None and error < 0):
            return Move(start, 0.0, np.nan)
        if duration is None and (position - start) @ momentum < 0:
            break
    acceptance = float(np.exp(min(-error, 0)))
    return Move(position if random.random() < acceptance else start, acceptance, flown)
