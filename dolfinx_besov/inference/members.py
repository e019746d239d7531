"""Every method's answer in one form: draws of the coefficients, and the moments of θ."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dolfinx_besov.core.ensemble import keyed_random
from dolfinx_besov.core.maps import Array
from dolfinx_besov.inference.families.base import SampledFamily
from dolfinx_besov.inference.fit import Fit
from dolfinx_besov.inference.mcmc import Chains
from dolfinx_besov.inference.precision import Precision
from dolfinx_besov.inference.target import Hyperparameters, Target
from dolfinx_besov.wavelets.projection import Projection

_DRAWS_AT_ONCE = 50


@dataclass(frozen=True, eq=False)
class Member:
    """One posterior in one basis. A result is an equal mixture of members.

    Attributes:
        mean: The coefficients' mean.
        draws: Their draws less that mean, (chains, draws, coefficients), in single precision.
        levels: The noise and the scale at each draw, (chains, draws, 2).
        theta_mean: θ's mean at the points of a projection, and `theta_variance` its variance.
    """

    mean: Array
    draws: np.ndarray
    levels: Array
    theta_mean: Array
    theta_variance: Array
    converged: bool


def mixture_moments(members: Sequence[Member]) -> tuple[Array, Array]:
    """θ's mean and variance."""
    means = np.array([member.theta_mean for member in members])
    within = np.mean([member.theta_variance for member in members], axis=0)
    return means.mean(axis=0), within + means.var(axis=0)


def from_correlated(
    target: Target, fit: Fit, precision: Precision, field: Projection, count: int, number: int
) -> Member:
    """The Gaussian's exact moments, and `count` draws. Collective."""

    def removed(rows: slice) -> Array:
        values = field.apply(precision.factor(rows).T)
        return np.einsum("ij,ij->i", values, values)

    def draw(first: int) -> np.ndarray:
        random = keyed_random(target.seed, "draws", number, first)
        return precision.sample(random, min(_DRAWS_AT_ONCE, count - first)).astype(np.float32)

    variance = field.variance(1 / precision.diagonal)
    if fit.sketch.rank:
        pieces = target.ensemble.slices(fit.sketch.rank, target.block_width)
        variance = np.maximum(variance - target.ensemble.sum(removed, pieces), 0)
    draws = np.vstack(
        [
            np.empty((0, fit.mean.size), np.float32),
            *target.ensemble.map(draw, range(0, count, _DRAWS_AT_ONCE)),
        ]
    )
    return _member(fit.mean, draws, fit.hyper, field, variance, fit.status.converged)


def from_mean_field(
    target: Target, fit: Fit, family: SampledFamily, field: Projection, count: int
) -> Member:
    prior = target.prior(fit.hyper)
    sampler = family.sampler(prior, fit.mean, fit.curvature)
    random = keyed_random(target.seed, "draws")
    draws = np.array([sampler(random)[0] for _ in range(count)]).reshape(count, fit.mean.size)
    variance = field.variance(family.factors(prior, fit.mean, fit.curvature).variance)
    return _member(fit.mean, draws, fit.hyper, field, variance, fit.status.converged)


def from_point(point: Array, hyper: Hyperparameters, field: Projection, converged: bool) -> Member:
    """A single estimate. It says nothing of its own uncertainty, so its variance is NaN."""
    variance = np.full_like(field(point), np.nan)
    return _member(point, np.zeros((1, point.size)), hyper, field, variance, converged)


def from_chains(target: Target, chains: Chains, field: Projection) -> Member:
    """The sample's moments. Collective."""
    mean = chains.draws.mean(axis=(0, 1))
    deviations = (chains.draws - mean).reshape(-1, mean.size)

    def squares(rows: slice) -> Array:
        return np.sum(field.apply(deviations[rows].T) ** 2, axis=1)

    pieces = target.ensemble.slices(len(deviations), target.block_width)
    variance = target.ensemble.sum(squares, pieces) / (len(deviations) - 1)
    draws = deviations.astype(np.float32).reshape(chains.draws.shape)
    levels = chains.trace[:, :: chains.thinning, :2]
    return Member(mean, draws, levels, field(mean), variance, chains.status.converged)


def _member(
    mean: Array,
    draws: np.ndarray,
    hyper: Hyperparameters,
    field: Projection,
    variance: Array,
    converged: bool,
) -> Member:
    levels = np.tile([hyper.noise, hyper.scale], (1, len(draws), 1))
    return Member(mean, draws[None].astype(np.float32), levels, field(mean), variance, converged)
