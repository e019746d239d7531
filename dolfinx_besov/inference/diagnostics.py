"""A fit's check on itself: how far the true model departs from its linearisation."""

from dataclasses import dataclass

import numpy as np

from dolfinx_besov.core.ensemble import keyed_random
from dolfinx_besov.core.errors import SolverError
from dolfinx_besov.core.maps import Array
from dolfinx_besov.inference.fit import Fit
from dolfinx_besov.inference.precision import Precision
from dolfinx_besov.inference.target import Target
from dolfinx_besov.wavelets.projection import Projection

_DRAWS = 12


@dataclass(frozen=True, eq=False)
class Departure:
    """The departure over draws from a Gaussian fit.

    Attributes:
        in_noise: Its root mean square over the readings, in units of their noise.
        theta_squares: The mean square of the change in θ that would make up for it.
        failures: The share of the draws at which the model could not be solved.
    """

    in_noise: float
    theta_squares: Array
    failures: float

    def in_sds(self, theta_variance: Array) -> float:
        """That change in posterior sds, as a root mean square over the field."""
        varies = theta_variance > 1e-12 * theta_variance.max()
        ratios = self.theta_squares[varies] / theta_variance[varies]
        return float(np.sqrt(ratios.mean())) if ratios.size else 0.0


def measure_departure(
    target: Target, fit: Fit, precision: Precision, field: Projection
) -> Departure:
    """Collective."""
    likelihood, points = target.likelihood, field(fit.mean).size
    deviations = precision.sample(keyed_random(target.seed, "departure"), _DRAWS)
    straight = target.products(target.linearize(fit.mean).jvp, deviations)
    straight += target.linearize(fit.mean).value

    def one_draw(number: int) -> Array:
        try:
            excess = target.linearize(fit.mean + deviations[number]).value - straight[number]
        except SolverError:
            return np.zeros(2 + points)
        change = field(precision.response(fit.sketch.directions @ excess))
        return np.append([1, 2 * likelihood.misfit(excess, fit.noise)], change**2)

    totals = target.ensemble.sum(one_draw, range(_DRAWS))
    means = totals / max(totals[0], 1)
    in_noise = np.sqrt(means[1] / (likelihood.freedom + likelihood.fixed))
    return Departure(float(in_noise), means[2:], float(1 - totals[0] / _DRAWS))
