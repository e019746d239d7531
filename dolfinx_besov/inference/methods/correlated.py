"""The correlated fit: a Gaussian that keeps the data's correlations, by expectation propagation.

Its curvatures are the cavity precisions. The precision JᵀJ + diag(φ″) then gives each coordinate
the mean and variance that it has under its exact prior and the Gaussian rest.
"""

from dataclasses import replace

import numpy as np

from dolfinx_besov.inference.families.free import Free
from dolfinx_besov.inference.fit import Fit
from dolfinx_besov.inference.gauss_newton import USUAL, Newton
from dolfinx_besov.inference.precision import Precision
from dolfinx_besov.inference.separable import Separable
from dolfinx_besov.inference.target import Target


class Correlated(Separable):
    def __init__(
        self, target: Target, start: Fit, tolerance: float = USUAL, learns: bool = True
    ) -> None:
        super().__init__(target, Free(), start, tolerance)
        self.learns = learns
        # A fit that may stop sooner may also be sketched more roughly.
        self.omitted_information = min(max(4 * tolerance, Newton.omitted_information), 2.0)

    def adapt(self, fit: Fit, precision: Precision) -> Fit:
        return replace(fit, curvature=precision.cavity)


def log_evidence(target: Target, fit: Fit, precision: Precision) -> float:
    """Expectation propagation's estimate, for the model linearised at the fit's mean."""
    factors = Free().factors(target.law(fit.hyper), fit.mean, precision.cavity)
    misfit = target.likelihood.misfit(target.linearize(fit.mean).value, fit.noise)
    dependence = (np.log(precision.variances).sum() + precision.log_determinant) / 2
    costs = factors.cost.sum() + dependence
    return -float(misfit + target.likelihood.normalizer(fit.noise) + costs)
