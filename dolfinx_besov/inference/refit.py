"""Draws that fit the readings through the true model, where its tangent is not enough.

A draw from a Gaussian fit solves a linear problem: to stay near a draw from the prior, while
fitting readings with fresh errors. Here the same problem is solved with the true model.
"""

from dataclasses import dataclass, replace

import numpy as np

from dolfinx_besov.core.ensemble import keyed_random
from dolfinx_besov.core.errors import SolverError
from dolfinx_besov.core.maps import Array, LinearMap
from dolfinx_besov.inference.fit import Fit
from dolfinx_besov.inference.precision import Precision
from dolfinx_besov.inference.target import Target

_CHECKED_DRAWS = 12
# A draw has settled when its next step would move its readings by this many sds, root mean square.
_SETTLED = 0.4
_SOLVES_PER_JACOBIAN = 10
_MOST_JACOBIANS = 6
_MEMORY = 5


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
    target: Target, fit: Fit, precision: Precision, seen: Array, free: Array, errors: Array
) -> tuple[Array, float]:
    """One draw, and the root mean square of its standardised residuals.

    The fit's own Jacobian serves as long as it helps, with Anderson's acceleration.

    Args:
        seen: The tangent's residuals at the fit's mean, along the sketch's directions.
        free: With `errors`, one of the precision's `perturbations`.
    """
    directions = fit.sketch.directions
    weights = fit.sketch.row_precisions(fit.noise)
    deviation = free - precision.response(fit.sketch.rows @ free + errors)
    # The prior's mean and the readings, moved just so far that the fit's mean is their solution.
    pull = fit.sketch.rows @ (target.law(fit.hyper).centre - fit.mean)
    towards_prior = precision.response(pull)
    origin = fit.mean + towards_prior + free
    errors = errors + pull - fit.sketch.rows @ towards_prior - seen

    def evaluate(x: Array) -> _Point | None:
        try:
            residuals = target.linearize(x).value
        except SolverError:
            return None
        misses = directions @ residuals + errors
        with np.errstate(over="ignore"):
            cost = weights @ misses**2 + (x - origin) @ precision.prior_precision(x - origin)
        return _Point(x, residuals, misses, float(cost))

    while not (best := evaluate(fit.mean + deviation)):
        deviation /= 2
    for jacobians in range(_MOST_JACOBIANS):
        if jacobians:
            rows = target.products(target.linearize(best.x).vjp, directions)
            fit = replace(fit, sketch=replace(fit.sketch, rows=rows))
            precision = fit.precision(target)
        history: list[tuple[Array, Array]] = []
        rows, length, point = fit.sketch.rows, 1.0, best
        for _ in range(_SOLVES_PER_JACOBIAN):
            step = origin - precision.response(point.misses - rows @ (point.x - origin)) - point.x
            moved = np.sqrt(weights) * (rows @ step)
            if moved @ moved <= _SETTLED**2 * moved.size:
                return point.x, _rms(target, fit, point.residuals)
            history = [*history[-_MEMORY:], (point.x + length * step, moved)]
            trial = evaluate(_extrapolated(history))
            if trial and trial.cost < best.cost + moved.size:
                best, point = min(best, trial, key=lambda each: each.cost), trial
            else:
                point, history, length = best, [], length / 2
    return best.x, _rms(target, fit, best.residuals)


@dataclass(frozen=True, eq=False)
class _Point:
    x: Array
    residuals: Array
    misses: Array
    cost: float


def _extrapolated(history: list[tuple[Array, Array]]) -> Array:
    """Anderson's blend of the places that steps led to, whose steps cancel as far as they can."""
    places, steps = map(np.array, zip(*history, strict=True))
    blend = np.linalg.lstsq(np.diff(steps, axis=0).T, steps[-1], rcond=1e-6)[0]
    return places[-1] - blend @ np.diff(places, axis=0)


def _rms(target: Target, fit: Fit, residuals: Array) -> float:
    likelihood = target.likelihood
    squares = 2 * likelihood.misfit(residuals, fit.noise) + likelihood.leftover / fit.noise**2
    return float(np.sqrt(squares / (likelihood.freedom + likelihood.fixed)))
