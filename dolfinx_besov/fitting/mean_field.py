"""The mean-field stages: the paper's estimator, and every other method's start."""

from dataclasses import replace
from math import ceil

import numpy as np

from dolfinx_besov.app.inversion import Inversion
from dolfinx_besov.app.memory import STORED_DRAWS
from dolfinx_besov.app.settings.schema import Settings
from dolfinx_besov.core.driver import Driver
from dolfinx_besov.fitting.anchor import LOOSE_TOLERANCE, Anchor
from dolfinx_besov.inference.families.base import SampledFamily
from dolfinx_besov.inference.families.exponential import Exponential
from dolfinx_besov.inference.families.free import Free
from dolfinx_besov.inference.fit import Fit
from dolfinx_besov.inference.meanfield import MeanField
from dolfinx_besov.inference.members import Member, from_mean_field
from dolfinx_besov.inference.sampled import Elbo, Estimate, SampledMeanField
from dolfinx_besov.inference.target import Target
from dolfinx_besov.wavelets.basis import Basis

TIGHT_TOLERANCE = 0.02


def chosen_family(settings: Settings) -> SampledFamily:
    q = settings.inference.q or settings.prior.p
    return Free() if q == "free" else Exponential(q)


def fit_mean_field(
    driver: Driver, target: Target, family: SampledFamily, start: Fit, exact: bool
) -> Fit:
    """The linearised optimum. If `exact`, then the optimum of the true bound."""
    tolerance = TIGHT_TOLERANCE if exact else LOOSE_TOLERANCE
    fit = driver.run("mean-field", MeanField(target, family, start, tolerance))
    if not exact:
        return fit
    sampled = driver.run("mean-field, sampled", SampledMeanField(target, family, fit))
    return replace(sampled.fit, status=sampled.status)


def estimate_elbo(
    driver: Driver, inversion: Inversion, target: Target, family: SampledFamily, fit: Fit
) -> Estimate:
    """With more care where the fit is the answer than where it is only a start."""
    is_answer = inversion.settings.inference.method == "meanfield"
    accuracy, seconds = (0.2, 3.0) if is_answer else (0.5, 0.05)
    most_pairs = int(np.clip(seconds / (2 * inversion.solve_cost), 8, 8192))
    return driver.run("ELBO", Elbo(target, family, fit, accuracy, most_pairs))


def mean_field_members(
    driver: Driver, anchor: Anchor, bases: list[Basis], family: SampledFamily
) -> tuple[Member, ...]:
    def finish(number: int, basis: Basis, target: Target, start: Fit) -> Member:
        target = replace(target, seed=target.seed + number)
        fit = fit_mean_field(Driver(), target, family, start, exact=True)
        field = anchor.inversion.summary_projection(basis)
        return from_mean_field(target, fit, family, field, ceil(STORED_DRAWS / len(bases)))

    return anchor.each(driver, bases, len(bases), finish)
