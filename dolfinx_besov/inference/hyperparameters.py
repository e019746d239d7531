"""Learning the noise and the prior's scale and smoothness from the evidence."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import brentq

from dolfinx_besov.core.maps import Array, Mask
from dolfinx_besov.inference.precision import Precision
from dolfinx_besov.inference.target import Hyperparameters, Target
from dolfinx_besov.priors.besov import BesovPrior
from dolfinx_besov.priors.modulation import saturate

# The hyperpriors are normal in the logarithms of the noise and of θ's prior sd, and in α.
NOISE_SPREAD = 1.5
AMPLITUDE_SPREAD = 1.0
_ALPHA_SPREAD = 0.5
# α is counted from d/p, below which the field's amplitude grows with the level.
TYPICAL_ALPHA_EXCESS = 0.5
_LEAST_ALPHA_EXCESS = 0.1
# Exact data would drive the noise to zero and the rank to its limit.
_LEAST_NOISE = 1e-3


@dataclass(frozen=True)
class Hyperprior:
    """What is learned, and the weak beliefs that keep it from collapsing with few data.

    Attributes:
        noise: A typical noise factor, or `None` if the noise is given.
        amplitude: A typical prior sd of θ, or `None` if the scale is given.
        alpha: Whether α is learned.
    """

    noise: float | None = None
    amplitude: float | None = None
    alpha: bool = False

    @property
    def learns_prior(self) -> bool:
        return self.amplitude is not None or self.alpha

    @property
    def learns(self) -> bool:
        return self.noise is not None or self.learns_prior

    def best_noise(self, sum_of_squares: float, freedom: float) -> float:
        """MacKay's update, given the degrees of freedom that the fit leaves to the noise."""
        assert self.noise is not None
        centre, ratio = np.log(self.noise), sum_of_squares / self.noise**2

        def slope(excess: float) -> float:
            return ratio * np.exp(-2 * excess) - freedom - excess / NOISE_SPREAD**2

        least = np.log(_LEAST_NOISE)
        return float(np.exp(centre + (brentq(slope, least, 100) if slope(least) > 0 else least)))

    def improve_prior(
        self, target: Target, hyper: Hyperparameters, pull: Array, informed: Array, pace: float
    ) -> tuple[Hyperparameters, float]:
        """One Fisher-scoring step on the log weights, and the log evidence it expects to gain.

        The log evidence's derivative in a coefficient's log weight is `pull` − `informed`: its
        mean times φ′, less the share of its variance that the data remove.
        """
        prior = target.prior(hyper)
        pull, informed = pull[prior.wavelets], informed[prior.wavelets]
        design = np.column_stack([np.ones(pull.size), -np.log(2) * prior.octaves])
        bends = np.empty((0, 0))
        if target.bumps is not None:
            slopes = _saturation_slopes(target.bumps, hyper)
            design = np.hstack([design, slopes[:, None] * target.bumps])
            # Without the saturation's own curvature, the steps overshoot and never settle.
            bends = _information(target.bumps, 2 * slopes * (1 - slopes) * np.abs(pull - informed))
        gradient, information = self._beliefs(prior, hyper, design.shape[1])
        gradient += (pull - informed) @ design
        information += _information(design, prior.p * np.maximum(informed, np.abs(pull)))
        information[2:, 2:] += bends

        def best_step(free: Mask, step: Array) -> Array:
            rest = gradient - information @ step
            step[free] = np.linalg.solve(information[np.ix_(free, free)], rest[free])
            return step

        free = np.append([self.amplitude is not None, self.alpha], np.ones(gradient.size - 2, bool))
        step = best_step(free, np.zeros(free.size))
        if self.alpha and step[1] < (least := _LEAST_ALPHA_EXCESS - _alpha_excess(prior)):
            free[1] = False
            step = best_step(free, least * (np.arange(free.size) == 1))
        step *= pace
        gain = float(step @ information @ step / 2)
        step /= max(1, np.abs(design @ step).max(), abs(step[1]) / 0.4)
        pattern = None if target.bumps is None else _pattern(hyper, step.size - 2) + step[2:]
        scale, alpha = hyper.scale * float(np.exp(step[0])), hyper.alpha + float(step[1])
        return Hyperparameters(hyper.noise, scale, alpha, pattern), gain

    def _beliefs(self, prior: BesovPrior, hyper: Hyperparameters, size: int) -> tuple[Array, Array]:
        """The hyperprior's gradient and information in (log ρ, α, pattern)."""
        alpha_pull = (TYPICAL_ALPHA_EXCESS - _alpha_excess(prior)) / _ALPHA_SPREAD**2
        gradient = np.append([0, alpha_pull], -_pattern(hyper, size - 2))
        information = np.diag(np.append([0, _ALPHA_SPREAD**-2], np.ones(size - 2)))
        if self.amplitude is not None:
            smoother = replace(prior, alpha=prior.alpha + 1e-4)
            along = np.array([1, np.log(smoother.field_sd / prior.field_sd) / 1e-4])
            gradient[:2] -= along * np.log(prior.field_sd / self.amplitude) / AMPLITUDE_SPREAD**2
            information[:2, :2] += np.outer(along, along) / AMPLITUDE_SPREAD**2
        return gradient, information

    def log_density(self, target: Target, hyper: Hyperparameters) -> float:
        """Of the logarithms of the noise and the scale, and of α, up to a constant."""
        prior = target.prior(hyper)
        scores = [self.alpha * (_alpha_excess(prior) - TYPICAL_ALPHA_EXCESS) / _ALPHA_SPREAD]
        if self.noise is not None:
            scores.append(np.log(hyper.noise / self.noise) / NOISE_SPREAD)
        if self.amplitude is not None:
            scores.append(np.log(prior.field_sd / self.amplitude) / AMPLITUDE_SPREAD)
        return -float(np.sum(np.square(scores))) / 2

    def uncertainty(self, target: Target, precision: Precision) -> Array:
        """The sds of log noise and log scale, from their Fisher information."""
        if not self.learns:
            return np.zeros(2)
        # Its eigenvalues are the shares of signal in the data's directions.
        shares = (
            np.eye(len(precision.inverse_factor))
            - precision.inverse_factor.T @ precision.inverse_factor
        )
        fitted, squares = np.trace(shares), np.sum(shares**2)
        noise = 2 * max(target.likelihood.freedom - 2 * fitted + squares, 0) + NOISE_SPREAD**-2
        scale = min(target.base_prior.p, 2) * squares + AMPLITUDE_SPREAD**-2
        learned = np.array([self.noise is not None, self.amplitude is not None])
        return learned / np.sqrt([noise, scale])


def pattern_cost(target: Target, hyper: Hyperparameters, informed: Array) -> float:
    """What integrating over a fitted pattern takes from the log evidence, after Laplace."""
    if target.bumps is None or hyper.pattern is None:
        return 0.0
    weights = informed[target.base_prior.wavelets] * _saturation_slopes(target.bumps, hyper) ** 2
    information = _information(target.bumps, weights)
    volume = np.linalg.slogdet(np.eye(hyper.pattern.size) + information)[1]
    return float(hyper.pattern @ hyper.pattern + volume) / 2


def _saturation_slopes(bumps: Array, hyper: Hyperparameters) -> Array:
    return saturate(bumps @ _pattern(hyper, bumps.shape[1]))[1]


def _information(design: Array, weights: Array) -> Array:
    counted = weights > 1e-4
    rows = design[counted] * np.sqrt(weights[counted, None])
    return rows.T @ rows


def _pattern(hyper: Hyperparameters, size: int) -> Array:
    return np.zeros(size) if hyper.pattern is None else hyper.pattern[:size]


def _alpha_excess(prior: BesovPrior) -> float:
    return prior.alpha - prior.dimension / prior.p
