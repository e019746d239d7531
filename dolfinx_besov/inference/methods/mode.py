"""The posterior's mode, by rounding the prior's kink and then sharpening it away."""

from dataclasses import replace

import numpy as np

from dolfinx_besov.core.driver import Driver
from dolfinx_besov.core.maps import Array, LinearMap
from dolfinx_besov.inference.approximation import Approximation
from dolfinx_besov.inference.families.base import Factors, Family
from dolfinx_besov.inference.fit import Fit
from dolfinx_besov.inference.precision import Precision
from dolfinx_besov.inference.separable import Separable
from dolfinx_besov.inference.target import Target

# At the end the kink is rounded over 1e-7 of a coefficient's mean-field sd.
_FINAL_SHARPNESS = 1e14
_SHARPENING = 30.0


class RoundedPoint(Family):
    """Point masses, with |m|ᵖ rounded over the width 1/√c."""

    def standard_factors(self, p: float, mean: Array, curvature: Array) -> Factors:
        square = mean**2 + 1 / curvature
        secant = square ** (p / 2 - 1)
        stiffness = secant * ((p - 1) * mean**2 + 1 / curvature) / square
        return Factors(secant * square / p, secant * mean, stiffness, np.zeros_like(mean))


class Mode(Separable):
    def __init__(self, target: Target, start: Fit) -> None:
        self._precisions = start.curvature + 1 / target.law(start.hyper).variances
        super().__init__(target, RoundedPoint(), replace(start, curvature=self._precisions), 1e-4)

    def adapt(self, fit: Fit, precision: Precision) -> Fit:
        return fit

    def cool(self, fit: Fit, precision: Precision, length: float) -> tuple[Fit, float]:
        if fit.curvature[0] >= _FINAL_SHARPNESS * self._precisions[0]:
            return fit, 0.0
        return replace(fit, curvature=fit.curvature * _SHARPENING), np.inf

    def coefficients(self, fit: Fit) -> Array:
        """The mode. At p = 1, the coefficients that are caught in the kink are exactly zero."""
        law = self.target.law(fit.hyper)
        caught = np.abs(fit.mean) * np.sqrt(fit.curvature) < 1e3
        return np.where(caught & (law.exponents == 1), 0, fit.mean)


def mode_approximation(
    driver: Driver, target: Target, start: Fit, field: LinearMap
) -> Approximation:
    """A single estimate. It says nothing of its own uncertainty, so its variance is NaN."""
    method = Mode(target, start)
    peak = driver.run("mode", method)
    peak = replace(peak, mean=method.coefficients(peak))
    variance = np.full_like(field(peak.mean), np.nan)
    return Approximation.of_fit(target, peak, np.zeros((1, peak.mean.size)), field, variance)
