"""The default method: correlated fits, averaged over translations and over what was learned."""

from dataclasses import replace
from math import ceil

import numpy as np
from scipy.special import ndtri

from dolfinx_besov.app.memory import STORED_DRAWS
from dolfinx_besov.core.driver import Driver
from dolfinx_besov.core.maps import Array
from dolfinx_besov.fitting.anchor import LOOSE_TOLERANCE, Anchor
from dolfinx_besov.inference.correlated import Correlated
from dolfinx_besov.inference.fit import Fit
from dolfinx_besov.inference.members import Member, from_correlated
from dolfinx_besov.inference.target import Target
from dolfinx_besov.wavelets.basis import Basis, lattice_shifts

# Below this sd in the logarithm, a learned value's uncertainty adds under 1% to an interval.
_NEGLIGIBLE_UNCERTAINTY = 0.1
_UNCERTAIN_MEMBERS = 9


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


def _normal_scores(count: int) -> Array:
    """Evenly spread points in the plane, with the mean and variance of standard normals."""
    ranks = lattice_shifts(count, 2).argsort(axis=0).argsort(axis=0)
    scores = ndtri((ranks + 0.5) / count)
    return scores / scores.std(axis=0)
