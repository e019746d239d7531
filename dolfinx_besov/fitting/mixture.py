"""The default method: correlated fits, averaged over translations and over what was learned."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from scipy.special import ndtri

from dolfinx_besov.fitting.design import LOOSE_TOLERANCE, Design, alone, linearized_residuals
from dolfinx_besov.inference.correlated import Correlated
from dolfinx_besov.inference.driver import Batch, Driver
from dolfinx_besov.inference.hyperparameters import Hyperprior
from dolfinx_besov.inference.mcmc import Chains, Effort, Sampler
from dolfinx_besov.inference.members import Member, from_chains, from_correlated
from dolfinx_besov.inference.newton import Fit, start_from_prior
from dolfinx_besov.inference.precision import Precision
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


@dataclass(frozen=True, eq=False)
class Translations:
    """Fits in translated bases, which start from the linearisation of the untranslated `fit`."""

    inversion: Inversion
    design: Design
    fit: Fit

    def each[R](self, driver: Driver, count: int, finish: "Finish[R]") -> tuple[R, ...]:
        """`finish(number, basis, target, fit)` for each of `count` members, in turn of basis."""
        inversion, design, bases = self.inversion, self.design, self.design.bases
        tangent = linearized_residuals(inversion, design.basis, self.fit)

        def work(number: int) -> R:
            basis, fit = bases[number % len(bases)], self.fit
            target = alone(inversion.target(basis, design.scale_spread))
            if number % len(bases):
                linear = alone(inversion.target(basis, design.scale_spread, tangent))
                start = start_from_prior(linear, fit.hyper, fit.sketch.directions)
                fit = Driver().run("", Correlated(linear, start, inversion.hyperprior, np.inf))
                start = replace(fit, drift=np.inf)
                fit = Driver().run(
                    "", Correlated(target, start, inversion.hyperprior, LOOSE_TOLERANCE)
                )
            return finish(number, basis, target, fit)

        return driver.run("averaging", Batch(work, range(count), inversion.team.ensemble)).items


type Finish[R] = Callable[[int, Basis, Target, Fit], R]


def gaussian_members(
    translations: Translations, driver: Driver, target: Target, precision: Precision, first: Member
) -> tuple[Member, ...]:
    """One for each translation, and more if the learned noise or scale is uncertain."""
    inversion, shifts = translations.inversion, translations.design.shifts
    shares = (
        np.eye(len(precision.inverse_factor))
        - precision.inverse_factor.T @ precision.inverse_factor
    )
    uncertainty = inversion.hyperprior.uncertainty(target, shares)
    uncertain = uncertainty.max() > _NEGLIGIBLE_UNCERTAINTY
    count = shifts * -(-_UNCERTAIN_MEMBERS // shifts) if uncertain else shifts
    if count == 1:
        return (first,)
    factors = np.exp(uncertainty * _normal_scores(count))

    def finish(number: int, basis: Basis, target: Target, fit: Fit) -> Member:
        if uncertain:
            noise, scale = factors[number] * (fit.hyper.noise, fit.hyper.scale)
            start = replace(fit, hyper=replace(fit.hyper, noise=noise, scale=scale))
            fit = Driver().run("", Correlated(target, start, None, LOOSE_TOLERANCE))
        field, draws = inversion.summary_projection(basis), -(-STORED_DRAWS // count)
        return from_correlated(target, fit, fit.precision(target), field, draws, number)

    return translations.each(driver, count, finish)


def sampled_members(
    translations: Translations, driver: Driver, effort: Effort
) -> tuple[Member, ...]:
    """A short chain in each translation, which together have the effective size asked for."""
    inversion, shifts = translations.inversion, translations.design.shifts
    share = Effort(
        1,
        max(effort.effective_draws // shifts, 8),
        np.inf,
        20,
        max(4 * effort.most_draws // shifts, 40),
    )

    def finish(number: int, basis: Basis, target: Target, fit: Fit) -> Member:
        target = replace(target, seed=target.seed + number)
        chains = sample(inversion, Driver(), basis, target, fit, share)
        return from_chains(target, chains, inversion.summary_projection(basis))

    return translations.each(driver, shifts, finish)


def sample(
    inversion: Inversion, driver: Driver, basis: Basis, target: Target, fit: Fit, effort: Effort
) -> Chains:
    watch = inversion.summary_projection(basis, _WATCHED_POINTS)
    hyperprior: Hyperprior = replace(inversion.hyperprior, alpha=False)
    return driver.run("sampling", Sampler(target, fit, hyperprior, watch, effort))


def _normal_scores(count: int) -> Array:
    """Evenly spread points in the plane, with the mean and variance of standard normals."""
    ranks = lattice_shifts(count, 2).argsort(axis=0).argsort(axis=0)
    scores = ndtri((ranks + 0.5) / count)
    return scores / scores.std(axis=0)
