"""Draws that fit the readings through the true model, where its tangent is not enough.

A draw from a Gaussian fit gives plausible readings through the tangent. It is moved, by the least
change under the prior, until it gives the same readings through the true model.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from dolfinx_besov.core.ensemble import keyed_random
from dolfinx_besov.core.errors import SolverError
from dolfinx_besov.core.maps import Array, LinearMap
from dolfinx_besov.inference.fit import COOLING, Fit
from dolfinx_besov.inference.precision import Precision
from dolfinx_besov.inference.target import Target

_CHECKED_DRAWS = 12
# A draw has settled when its miss is this many sds, as a root mean square over the readings, and
# at most half as much again over the sketch's directions.
_SETTLED = 0.7
_MOST_JACOBIANS, _MOST_STEPS = 12, 50
# A Jacobian is kept while a whole step with it leaves less than this share of the miss.
_PROGRESS = 0.7


@dataclass(frozen=True)
class Departure:
    """How far the true model departs from its tangent, over draws from a Gaussian fit.

    Attributes:
        in_noise: Its root mean square over the readings, in units of their noise.
        in_sds: The change in θ that would make up for it, in posterior sds, likewise.
    """

    in_noise: float
    in_sds: float


def measure_departure(
    target: Target, fit: Fit, precision: Precision, field: LinearMap
) -> Departure:
    """Both figures are infinite if the model cannot be solved at some draw. Collective."""
    likelihood, point = target.likelihood, target.linearize(fit.mean)
    # Not the user's seed, which must not sway whether the draws are refitted.
    deviations = precision.sample(keyed_random(0, "departure"), _CHECKED_DRAWS)
    straight = point.value + target.products(point.jvp, deviations)

    def excess(number: int) -> Array:
        try:
            return target.residual(fit.mean + deviations[number]) - straight[number]
        except SolverError:
            return np.full(point.value.size, np.inf)

    excesses = np.array(target.ensemble.map(excess, range(_CHECKED_DRAWS)))
    if not np.isfinite(excesses).all():
        return Departure(np.inf, np.inf)
    misfit = np.mean([likelihood.misfit(each, fit.noise) for each in excesses])
    changes = precision.response(excesses @ fit.sketch.directions.T)
    moved, spread = (np.mean(field.apply(rows.T) ** 2, axis=1) for rows in (changes, deviations))
    varies = spread > 1e-12 * spread.max()
    return Departure(
        float(np.sqrt(2 * misfit / (likelihood.freedom + likelihood.fixed))),
        float(np.sqrt(np.mean(moved[varies] / spread[varies]))) if varies.any() else 0.0,
    )


def refit(
    target: Target, fit: Fit, precision: Precision, origin: Array, x: Array, wanted: Array
) -> tuple[Array, float]:
    """One draw, and the root mean square of its standardised residuals.

    Args:
        fit: Its Jacobian serves first, with its `precision`. Then the draw's own do.
        origin: Where the model is known to be solvable. `x` retreats towards it if need be.
        wanted: The tangent's residuals at `x`, along the sketch's directions.
    """
    directions, weights = fit.sketch.directions, fit.sketch.row_precisions(fit.noise)
    own, reach = fit, np.sqrt(precision.fitted + 1)
    settled = _SETTLED * min(np.sqrt(directions.shape[1] / max(len(directions), 1)), 1.5)

    def attempt(x: Array) -> _Attempt:
        try:
            residuals = target.linearize(x).value
        except SolverError:
            return _Attempt(x, np.inf, x, x)
        with np.errstate(all="ignore"):
            miss = wanted - directions @ residuals
            step = precision.response(miss)
            seen = own.sketch.rows @ step
            size = np.sqrt(abs((weights * miss) @ seen) / miss.size)
            # In the prior's sds. No step is longer than the part of a draw that the readings see.
            length = np.sqrt(abs((own.sketch.row_precisions(own.noise) * (miss - seen)) @ seen))
            step /= max(length / reach, 1)
        return _Attempt(x, float(size) if np.isfinite(size) else np.inf, step, residuals)

    for share in *0.5 ** np.arange(6), 0:
        if (best := attempt(origin + share * (x - origin))).size < np.inf:
            break
    jacobians, is_fresh = 0, False
    for _ in range(_MOST_STEPS):
        if (best.size <= settled and own.level == fit.level) or jacobians > _MOST_JACOBIANS:
            break
        before = best.size
        for length in 0.5 ** np.arange(6 if is_fresh else 1):
            if (trial := attempt(best.x + length * best.step)).size < before:
                best = trial
                break
        if is_fresh and best.size == before:
            break
        if is_fresh := best.size > max(_PROGRESS * before, settled):
            rows = target.rows_along(target.linearize(best.x), directions)
            own, jacobians = replace(fit, sketch=replace(fit.sketch, rows=rows)), jacobians + 1
        # Far from its readings, a draw is first asked to fit them only roughly.
        if is_fresh or best.size < own.level / fit.level > 1:
            own = replace(own, level=fit.level * max(best.size / COOLING, 1))
            precision = own.precision(target)
            best = attempt(best.x)
    return best.x, _rms(target, fit, best.residuals)


class _Attempt(NamedTuple):
    """`size` is the root mean square of the part of the miss that the `step` could make up for."""

    x: Array
    size: float
    step: Array
    residuals: Array


def _rms(target: Target, fit: Fit, residuals: Array) -> float:
    likelihood = target.likelihood
    squares = 2 * likelihood.misfit(residuals, fit.noise) + likelihood.leftover / fit.noise**2
    return float(np.sqrt(squares / (likelihood.freedom + likelihood.fixed)))
