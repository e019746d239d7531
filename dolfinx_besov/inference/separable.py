"""Gauss–Newton under independent coordinates, whose cost is Σ φ(mᵢ; cᵢ).

A method chooses the family that defines φ, and the curvatures c.
"""

from abc import abstractmethod
from dataclasses import replace

import numpy as np

from dolfinx_besov.core.maps import Array, BlockProduct
from dolfinx_besov.inference.families.base import Factors, Family
from dolfinx_besov.inference.fit import Fit, site_floor
from dolfinx_besov.inference.gauss_newton import Newton, Proposal
from dolfinx_besov.inference.hyperparameters import improve_prior
from dolfinx_besov.inference.precision import Precision
from dolfinx_besov.inference.target import Target

_INNER_STEPS = 4


class Separable(Newton):
    def __init__(self, target: Target, family: Family, start: Fit, tolerance: float) -> None:
        super().__init__(target, start, tolerance)
        self.family = family

    @abstractmethod
    def adapt(self, fit: Fit, precision: Precision) -> Fit:
        """The fit with the method's curvatures, given the Newton system's matrix."""

    def factors(self, fit: Fit, mean: Array) -> Factors:
        law = self.target.law(fit.hyper)
        return self.family.factors(law, mean, fit.curvature, self.target.ensemble)

    def cost(self, fit: Fit, mean: Array) -> float:
        return float(self.factors(fit, mean).cost.sum())

    def prior_covariance(self, fit: Fit) -> BlockProduct:
        variances = np.minimum(1 / fit.sites, self._reach(fit))
        return lambda rows: rows * variances

    def solve_linearized(self, fit: Fit, gradient: Array) -> Proposal:
        """A few primal–dual Newton steps."""
        origin, first_gain, tether = fit.mean, 0.0, fit.damping / self._reach(fit)
        for _ in range(_INNER_STEPS):
            precision = fit.precision(self.target)
            fit = self.adapt(fit, precision)
            factors = self.factors(fit, fit.mean)
            system = precision
            if fit.damping:
                system = replace(fit, sites=fit.sites + tether).precision(self.target)
            direction = -system.solve(gradient + factors.slope)
            pushed = fit.sketch.times(direction, fit.noise) + tether * direction
            force = -(gradient + pushed)
            descent = -(gradient + factors.slope) @ direction
            for length in 0.5 ** np.arange(20):
                trial = self.factors(fit, fit.mean + length * direction)
                rise = length * (gradient + length * pushed / 2) @ direction
                if rise + (trial.cost - factors.cost).sum() <= 1e-4 * self.tolerance:
                    break
            gradient = gradient + length * pushed
            fit = replace(fit, mean=fit.mean + length * direction, force=force)
            sites = self._sites(fit, trial)
            unsettled = np.sum(((sites - fit.sites) / (sites + fit.sites + 2 * fit.curvature)) ** 2)
            fit, hyper, learning = replace(fit, sites=sites), fit.hyper, 0.0
            if self.learns and hyper:
                hyper, learning = improve_prior(self.target, fit, trial, precision)
            gain = float(descent / 2 + unsettled + learning)
            first_gain = first_gain or gain
            if gain < max(self.tolerance, 0.03 * first_gain) or _ == _INNER_STEPS - 1:
                break
            fit = fit.with_hyper(self.target, hyper)
        change = fit.mean - origin
        bend = float(change @ fit.sketch.times(change, fit.noise))
        return Proposal(
            fit, precision, bend, bend + float(precision.sites @ change**2), unsettled + learning
        )

    def _reach(self, fit: Fit) -> Array:
        """How far each coordinate may move, squared. Where φ is flat, its own size says most."""
        law = self.target.law(fit.hyper)
        return law.variances + np.abs(fit.mean - law.centre) * law.weights

    def _sites(self, fit: Fit, factors: Factors) -> Array:
        """φ″, stiffened towards the secant φ′/m where the data's force falls short of φ′.

        Near a sharp φ, plain Newton steps overshoot zero and the line search stalls. This is the
        primal–dual remedy of Chan, Golub and Mulet, and it vanishes at the solution.
        """
        offset = fit.mean - self.target.law(fit.hyper).centre
        off_zero = np.abs(offset) * np.sqrt(fit.curvature + factors.stiffness) > 1e-4
        off_zero &= factors.slope != 0
        mean, slope = np.where(off_zero, [offset, factors.slope], 1)
        excess = np.maximum(slope / mean - factors.stiffness, 0)
        stiffening = off_zero * excess * np.clip(1 - fit.force / slope, 0, 1)
        return np.maximum(factors.stiffness + stiffening, site_floor(self.target, fit))
