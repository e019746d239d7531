"""The default method: correlated fits, averaged over translations and over what was learned."""

from dataclasses import replace
from math import ceil
from typing import Literal

import numpy as np
from scipy.special import ndtri

from dolfinx_besov.fitting.anchor import LOOSE_TOLERANCE, Anchor
from dolfinx_besov.inference.correlated import Correlated
from dolfinx_besov.inference.driver import Driver
from dolfinx_besov.inference.mcmc import Chains, Effort, Sampler
from dolfinx_besov.inference.members import Member, from_chains, from_correlated
from dolfinx_besov.inference.newton import Fit
from dolfinx_besov.inference.target import Target
from dolfinx_besov.maps import Array
from dolfinx_besov.problem.inversion import Inversion
from dolfinx_besov.problem.memory import STORED_DRAWS
from dolfinx_besov.wavelets.basis import Basis, lattice_shifts

type Correction = Literal["none", "sampling", "widening"]

# Below this sd in the logarithm, a learned value's uncertainty adds under 1% to an interval.
_NEGLIGIBLE_UNCERTAINTY = 0.1
_UNCERTAIN_MEMBERS = 9
_WATCHED_POINTS = 64


def gaussian_members(
    driver: Driver, anchor: Anchor, bases: list[Basis], uncertainty: Array, own: Member
) -> tuple[Member, ...]:
    """One for each basis, and more if the sds of log noise and log scale are not negligible."""
    uncertain = uncertainty.max() > _NEGLIGIBLE_UNCERTAINTY
    count = len(bases) * (ceil(_UNCERTAIN_MEMBERS / len(bases)) if uncertain else 1)
    if count == 1:
        return (own,)
    factors = np.exp(uncertainty * _normal_scores(count))

    def finish(number: int, basis: Basis, target: Target, fit: Fit) -> Member:
        if uncertain:
            noise, scale = factors[number] * (fit.hyper.noise, fit.hyper.scale)
            start = replace(fit, hyper=replace(fit.hyper, noise=noise, scale=scale))
            fit = Driver().run("", Correlated(target, start, None, LOOSE_TOLERANCE))
        field, draws = anchor.inversion.summary_projection(basis), ceil(STORED_DRAWS / count)
        return from_correlated(target, fit, fit.precision(target), field, draws, number)

    return anchor.each(driver, bases, count, finish)


def sampled_members(
    driver: Driver, anchor: Anchor, bases: list[Basis], effort: Effort
) -> tuple[Member, ...]:
    """A short chain in each basis. Together they have the effective size that is asked for."""
    share = Effort(
        chains=1,
        effective_draws=max(effort.effective_draws // len(bases), 8),
        r_hat=np.inf,
        warmup=effort.warmup // 2,
        most_draws=max(effort.chains * effort.most_draws // len(bases), 100),
    )

    def finish(number: int, basis: Basis, target: Target, fit: Fit) -> Member:
        target = replace(target, seed=target.seed + number)
        chains = sample(Driver(), anchor.inversion, basis, target, fit, share)
        return from_chains(target, chains, anchor.inversion.summary_projection(basis))

    return anchor.each(driver, bases, len(bases), finish)


def sample(
    driver: Driver, inversion: Inversion, basis: Basis, target: Target, fit: Fit, effort: Effort
) -> Chains:
    watch = inversion.summary_projection(basis, _WATCHED_POINTS)
    hyperprior = replace(inversion.hyperprior, alpha=False)
    return driver.run("sampling", Sampler(target, fit, hyperprior, watch, effort))


def _normal_scores(count: int) -> Array:
    """Evenly spread points in the plane, with the mean and variance of standard normals."""
    ranks = lattice_shifts(count, 2).argsort(axis=0).argsort(axis=0)
    scores = ndtri((ranks + 0.5) / count)
    return scores / scores.std(axis=0)
