"""Tests of a map's derivatives, for the package's stages and for users' own equations."""

import numpy as np

from dolfinx_besov.core.maps import Array, Map


def adjoint_error(stage: Map, x: Array, seed: int = 0) -> float:
    """The relative gap between ⟨W, J V⟩ and ⟨Jᵀ W, V⟩ on random blocks; rounding error if exact."""
    random = np.random.default_rng(seed)
    point = stage.linearize(x)
    directions = random.standard_normal((x.size, 3))
    weights = random.standard_normal((point.value.size, 3))
    forward = weights.T @ point.jvp(directions)
    backward = point.vjp(weights).T @ directions
    return float(np.linalg.norm(forward - backward) / np.linalg.norm(forward))


def taylor_order(stage: Map, x: Array, seed: int = 0) -> float:
    """The order at which F(x + h v) − F(x) − h J v vanishes with h.

    It is 2 for a right Jacobian, 1 for a wrong one, and infinite for an affine map.
    """
    size = np.sqrt(np.mean(x**2)) or 1.0
    direction = size * np.random.default_rng(seed).uniform(-1, 1, x.size)
    point = stage.linearize(x)
    change = point.jvp(direction[:, None])[:, 0]
    steps = 0.02 / 2.0 ** np.arange(4)
    remainders = [
        np.linalg.norm(stage(x + step * direction) - point.value - step * change) for step in steps
    ]
    if max(remainders) <= 1e-13 * (np.linalg.norm(point.value) + np.linalg.norm(change)):
        return np.inf
    return float(np.polyfit(np.log(steps), np.log(remainders), 1)[0])
