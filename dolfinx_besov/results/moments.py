"""The posterior mean and variance of readings."""

import numpy as np

from dolfinx_besov.app.forward import Forward
from dolfinx_besov.core.maps import Array, Chain, Map
from dolfinx_besov.results.posterior import Posterior

_MOST_SOLVED_DRAWS = 400
_BLOCK_ENTRIES = 2**22


def reading_moments(
    posterior: Posterior, forward: Forward, readings: Map, with_variance: bool = True
) -> tuple[Array, Array]:
    """The moments of a map of θ. Collective.

    Sampled draws go through the true model. A fit's draws go through the tangent at its mean:
    that is the model it was fitted with, and the one in which they agree with the data.
    """
    chains, count = posterior.draws.shape[:2]
    maps = {
        basis: Chain(forward.projection(basis, posterior.has_constant), readings)
        for basis in dict.fromkeys(posterior.bases)
    }

    def by_solving(number: int) -> Array:
        most = _MOST_SOLVED_DRAWS if with_variance else _MOST_SOLVED_DRAWS // 2
        draws = posterior.chain(number)[1][:: max(chains * count // most, 1)]
        mean = squares = np.zeros(1)
        for seen, draw in enumerate(draws, start=1):
            change = maps[posterior.bases[number]](draw) - mean
            mean, squares = mean + change / seen, squares + change**2 * (seen - 1) / seen
        return np.array([mean, squares / np.float64(len(draws))])

    def by_tangent(number: int) -> Array:
        mean, draws = posterior.chain(number)
        point = maps[posterior.bases[number]].linearize(mean)
        width = int(
            np.clip(_BLOCK_ENTRIES // max(point.value.size, forward.space.global_size), 4, 32)
        )
        squares = np.zeros(point.value.size)
        for first in range(0, count if with_variance else 0, width):
            squares += np.sum(point.jvp((draws[first : first + width] - mean).T) ** 2, axis=1)
        return np.array([point.value, squares / count])

    work = by_solving if posterior.sampled else by_tangent
    means, variances = np.array(forward.team.ensemble.map(work, range(chains))).swapaxes(0, 1)
    known = with_variance and chains * count > 1
    return means.mean(axis=0), variances.mean(axis=0) + means.var(axis=0) + (0 if known else np.nan)
