"""One data set: the mean-field fit to it, and that fit's errors."""

from dataclasses import dataclass

import numpy as np

from dolfinx_besov.app.case import Case
from dolfinx_besov.core.driver import Driver
from dolfinx_besov.core.ensemble import keyed_random
from dolfinx_besov.core.errors import SolverError
from dolfinx_besov.inference.fit import start_at
from dolfinx_besov.inference.methods.mean_field import fit_mean_field
from dolfinx_besov.inference.pipeline import settle_priors
from dolfinx_besov.studies.truth import Truth

# Antithetic pairs cancel the cross term of bias and spread, so a few suffice.
_PAIRS = 12


@dataclass(frozen=True)
class Trial:
    """What one data set gave. The errors are NaN where a solve failed.

    Attributes:
        prediction_error: The root of E_Q‖G(θ) − G(θ₀)‖².
        coefficient_error: The root of E_Q‖f − f₀‖².
        prediction_error_of_mean: The prediction error of Q's mean alone.
        divergence: KL(Q ‖ prior).
        risk: R(Q), with the prediction error in units of the noise.
    """

    size: int
    repeat: int
    converged: bool = False
    prediction_error: float = np.nan
    coefficient_error: float = np.nan
    prediction_error_of_mean: float = np.nan
    divergence: float = np.nan
    risk: float = np.nan


def simulated_case(truth: Truth, noise: float, size: int, repeat: int) -> Case:
    """One data set, on the forward model that all of them share."""
    random = keyed_random(truth.inputs.settings.inference.seed, "data set", size, repeat)
    return Case(truth.inputs, truth.forward, truth.observe(size, noise, random))


def run_trial(truth: Truth, noise: float, size: int, repeat: int) -> Trial:
    """Collective over the solve group."""
    case, driver = simulated_case(truth, noise, size, repeat), Driver()
    family, product = case.plan.family, case.plan.prior
    target = case.inversion.target(product)
    try:
        if case.plan.prior.beliefs or case.plan.prior.lead.rivals():
            anchor = settle_priors(case.inversion, case.plan, driver)[1][0].anchor
            product, target, start = anchor.prior, anchor.target, anchor.fit
        else:
            start = start_at(target)
        fit = fit_mean_field(driver, target, family, start, exact=True)
        prior, field = target.law(fit.hyper), case.inversion.theta(product)
        sampler = family.sampler(prior, fit.mean, fit.curvature)
        random = keyed_random(target.seed, "errors", size, repeat)
        draws = fit.mean + np.vstack([sampler(random) for _ in range(_PAIRS)])
        squares = np.mean([truth.squared_errors(field(draw)) for draw in draws], axis=0)
        squares_of_mean = truth.squared_errors(field(fit.mean))
    except SolverError:
        return Trial(size, repeat)

    # A factor's cost is its divergence from the prior, plus what its variance adds to the misfit.
    factors = family.factors(prior, fit.mean, fit.curvature)
    divergence = float(factors.cost.sum() - fit.curvature @ factors.variance / 2)
    return Trial(
        size,
        repeat,
        converged=fit.status.converged,
        prediction_error=np.sqrt(squares[0]),
        coefficient_error=np.sqrt(squares[1]),
        prediction_error_of_mean=np.sqrt(squares_of_mean[0]),
        divergence=divergence,
        risk=divergence / size + squares[0] / (2 * noise**2),
    )
