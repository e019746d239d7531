"""Learning the noise and a prior's hyperparameters from the evidence, and how sure that is."""

from dataclasses import replace

import numpy as np
from scipy.optimize import brentq
from scipy.special import ndtri

from dolfinx_besov.core.ensemble import keyed_random, random_signs
from dolfinx_besov.core.maps import Array
from dolfinx_besov.inference.families.base import Factors
from dolfinx_besov.inference.fit import Fit
from dolfinx_besov.inference.precision import Precision
from dolfinx_besov.inference.target import Target
from dolfinx_besov.priors.prior import Hyper

_PROBES = 16
# Below this sd in the logarithm, a learned value's uncertainty adds under 1% to an interval.
_NEGLIGIBLE = 0.1


def best_noise(target: Target, fit: Fit, precision: Precision) -> tuple[float, float]:
    """MacKay's update of the noise factor, and the log evidence that it expects to gain."""
    likelihood, belief = target.likelihood, target.likelihood.belief
    assert belief is not None
    fixed_rows = precision.inverse_factor[:, : likelihood.fixed]
    fitted = precision.fitted - likelihood.fixed + np.sum(fixed_rows**2)
    freedom = max(likelihood.freedom - fitted, 0)
    squares = likelihood.sum_of_squares(target.linearize(fit.mean).value)

    def slope(log: float) -> float:
        return squares * np.exp(-2 * log) - freedom - (log - belief.centre) / belief.spread**2

    least = max(belief.lower, np.log(fit.noise / 10))
    best = brentq(slope, least, least + 200) if slope(least) > 0 else least
    change = min(best, np.log(fit.ceiling)) - np.log(fit.noise)
    return float(fit.noise * np.exp(fit.relaxation * change)), (freedom + 1) * change**2


def improve_prior(
    target: Target, fit: Fit, factors: Factors, precision: Precision
) -> tuple[Hyper, float]:
    """One scoring step on the hyperparameters, and the log evidence that it expects to gain.

    The log evidence's derivative in a coordinate's log weight is `pull` − `informed`: its mean
    times φ′, less the share of its variance that the data remove.
    """
    law, slopes = target.law(fit.hyper), target.prior.slopes(fit.hyper)
    centre, spread, lower, upper = np.array(
        [(b.centre, b.spread, b.lower, b.upper) for b in target.prior.beliefs.values()]
    ).T
    values, offset = np.array(list(fit.hyper.values())), fit.mean - law.centre
    pull, informed = offset * factors.slope, fit.curvature * factors.variance
    gradient = (pull - informed) @ slopes + (centre - values) / spread**2
    # Gaussian coordinates give their average information. For the others this bound serves.
    normal = law.exponents == 2
    information = _gram(slopes, ~normal * law.exponents * np.maximum(informed, np.abs(pull)))
    seen = (
        precision.whitened((normal * offset) * slopes.T)
        if slopes[normal].any()
        else slopes.T[:, :0]
    )
    information += 2 * seen @ seen.T + np.diag(spread**-2)
    free = ~((values <= lower) & (gradient < 0) | (values >= upper) & (gradient > 0))
    step = np.zeros(values.size)
    step[free] = np.linalg.solve(information[np.ix_(free, free)], gradient[free])
    # The quadratic model holds while no weight that matters changes by more than a factor of e.
    reach = np.abs(slopes @ step)[np.maximum(informed, np.abs(pull)) > 0.01].max(initial=0)
    length = fit.relaxation / max(1, reach, np.abs(step / spread).max())
    moved = np.clip(values + length * step, lower, upper)
    return dict(zip(fit.hyper, moved.tolist(), strict=True)), float(step @ gradient / 2)


def plausible_fits(target: Target, fit: Fit, precision: Precision, count: int) -> list[Fit]:
    """The fit with `count` sets of values that span their uncertainty, or alone if that is small.

    They are antithetic points of the normal law that has their Fisher information.
    """
    beliefs, likelihood = target.prior.beliefs, target.likelihood
    counted = np.array([b.integrated and fit.bonds is None for b in beliefs.values()], bool)
    names = [name for name, counts in zip(beliefs, counted, strict=True) if counts]
    slopes = target.prior.slopes_in(fit.hyper, names)
    covariance = np.zeros((len(names) + 1,) * 2)
    if names:
        prior_information = np.diag([beliefs[name].spread ** -2 for name in names])
        information = _fisher(target, fit, precision, slopes) + prior_information
        covariance[1:, 1:] = np.linalg.inv(information)
    if likelihood.belief:
        # Its eigenvalues are the shares of noise in the sketch's directions.
        shares = precision.inverse_factor.T @ precision.inverse_factor
        freedom = max(likelihood.freedom - fit.sketch.rank + np.sum(shares**2), 0)
        covariance[0, 0] = 1 / (2 * freedom + likelihood.belief.spread**-2)
    doubt = np.sum(slopes @ covariance[1:, 1:] * slopes, axis=1)
    unresolved = precision.variances * (1 - precision.informed) if names else 1.0
    unsure = max(covariance[0, 0], np.sum(doubt * unresolved) / np.sum(unresolved))
    if count < 2 or not unsure > _NEGLIGIBLE**2:
        return [fit]
    sizes, axes = np.linalg.eigh(covariance)
    fits = []
    for noise, *moves in _normal_scores(count, sizes.size) * sizes.clip(min=0) ** 0.5 @ axes.T:
        hyper = dict(fit.hyper)
        for name, move in zip(names, moves, strict=True):
            hyper[name] = float(
                np.clip(hyper[name] + move, beliefs[name].lower, beliefs[name].upper)
            )
        fits.append(replace(fit.with_hyper(target, hyper), level=fit.level * np.exp(noise)))
    return fits


def _fisher(target: Target, fit: Fit, precision: Precision, slopes: Array) -> Array:
    """½ tr(S⁻¹ ∂S S⁻¹ ∂S) for the readings' covariance S, by random probes."""
    probes = random_signs("information", _PROBES, fit.sketch.rank)
    means = precision.unwhitened(probes) * np.minimum(target.law(fit.hyper).exponents, 2) ** 0.5
    seen = np.array([precision.whitened(means * slope).ravel() for slope in slopes.T])
    return seen @ seen.T / _PROBES


def _normal_scores(count: int, dimension: int) -> Array:
    """Antithetic points whose every coordinate has evenly spread normal scores."""
    scores = ndtri(0.5 + (np.arange(count // 2) + 0.5) / count)
    random = keyed_random(0, "scores")
    half = np.array([random.permutation(scores) for _ in range(dimension)]).T
    half *= random.choice([-1, 1], half.shape) / np.sqrt(np.mean(scores**2))
    return np.vstack([half, -half])


def _gram(design: Array, weights: Array) -> Array:
    counted = weights > 1e-4
    rows = design[counted] * np.sqrt(weights[counted, None])
    return rows.T @ rows
