"""The correlated fit: a Gaussian that keeps the data's correlations, by expectation propagation.

Its curvatures are the cavity precisions. The precision JᵀJ + diag(φ″) then gives each
coefficient the mean and variance that it has under its exact prior and the Gaussian rest.
"""

from dataclasses import replace

import numpy as np

from dolfinx_besov.inference.families.base import Factors
from dolfinx_besov.inference.families.free import Free
from dolfinx_besov.inference.fit import Fit
from dolfinx_besov.inference.hyperparameters import Hyperprior, pattern_cost
from dolfinx_besov.inference.newton import Newton
from dolfinx_besov.inference.precision import Precision
from dolfinx_besov.inference.target import Hyperparameters, Target


class Correlated(Newton):
    """The fit, and whichever hyperparameters `hyperprior` leaves to the evidence."""

    def __init__(
        self,
        target: Target,
        start: Fit,
        hyperprior: Hyperprior | None = None,
        tolerance: float = 0.1,
    ) -> None:
        super().__init__(target, Free(), start, tolerance)
        self._hyperprior = hyperprior
        # A fit that may stop sooner may also be sketched more roughly.
        self.omitted_information = min(max(4 * tolerance, Newton.omitted_information), 2.0)

    def adapt(self, fit: Fit, precision: Precision) -> Fit:
        return replace(fit, curvature=precision.cavity)

    def learn_prior(self, fit: Fit, factors: Factors) -> tuple[Hyperparameters, float]:
        if not self._hyperprior or not (
            self._hyperprior.learns_prior or self.target.bumps is not None
        ):
            return fit.hyper, 0.0
        pull, informed = fit.mean * factors.slope, fit.curvature * factors.variance
        return self._hyperprior.improve_prior(self.target, fit.hyper, pull, informed, _pace(fit))

    def cool(self, fit: Fit, precision: Precision, length: float) -> tuple[Fit, float]:
        if not self._hyperprior or self._hyperprior.noise is None:
            return super().cool(fit, precision, length)
        likelihood = self.target.likelihood
        fixed_rows = precision.inverse_factor[:, : likelihood.fixed]
        fitted = precision.informed.sum() - likelihood.fixed + np.sum(fixed_rows**2)
        freedom = max(likelihood.freedom - fitted, 0)
        squares = likelihood.sum_of_squares(self.target.linearize(fit.mean).value)
        noise = max(self._hyperprior.best_noise(squares, freedom), fit.noise / 10)
        noise = fit.noise * (noise / fit.noise) ** _pace(fit)
        gain = (freedom + 1) * np.log(noise / fit.noise) ** 2
        return replace(fit, hyper=replace(fit.hyper, noise=noise), temperature=1.0), gain


def _pace(fit: Fit) -> float:
    """Learning slows in a long fit, where it would otherwise chase the moving linearisation."""
    return 0.8 ** max(fit.status.step - 12, 0)


def log_evidence(target: Target, fit: Fit, precision: Precision) -> float:
    """Expectation propagation's estimate, for the model linearised at the fit's mean."""
    factors = Free().factors(target.prior(fit.hyper), fit.mean, precision.cavity)
    misfit = target.likelihood.misfit(target.linearize(fit.mean).value, fit.noise)
    dependence = (np.log(precision.variances).sum() + precision.log_determinant) / 2
    costs = factors.cost.sum() + dependence + pattern_cost(target, fit.hyper, precision.informed)
    return -float(misfit + target.likelihood.normalizer(fit.noise) + costs)
