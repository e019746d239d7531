"""Learning the noise and the prior's scale and smoothness from the evidence."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import brentq

from dolfinx_besov.inference.target import Hyperparameters
from dolfinx_besov.maps import Array
from dolfinx_besov.priors.besov import BesovPrior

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

    def log_density(self, hyper: Hyperparameters, prior: BesovPrior) -> float:
        scores = [self.alpha * (_alpha_excess(prior) - TYPICAL_ALPHA_EXCESS) / _ALPHA_SPREAD]
        if self.noise is not None:
            scores.append(np.log(hyper.noise / self.noise) / NOISE_SPREAD)
        if self.amplitude is not None:
            scores.append(np.log(prior.field_sd / self.amplitude) / AMPLITUDE_SPREAD)
        return -float(np.sum(np.square(scores))) / 2

    def best_noise(self, sum_of_squares: float, freedom: float) -> float:
        """MacKay's update, given the degrees of freedom that the fit leaves to the noise."""
        assert self.noise is not None
        centre, ratio = np.log(self.noise), sum_of_squares / self.noise**2

        def slope(excess: float) -> float:
            return ratio * np.exp(-2 * excess) - freedom - excess / NOISE_SPREAD**2

        least = np.log(_LEAST_NOISE)
        return float(np.exp(centre + (brentq(slope, least, 100) if slope(least) > 0 else least)))

    def improve_prior(
        self, hyper: Hyperparameters, prior: BesovPrior, pull: Array, informed: Array
    ) -> tuple[Hyperparameters, float]:
        """One Fisher-scoring step on (log ρ, α), and the log evidence that it expects to gain.

        The log evidence's derivative in a coefficient's log weight is `pull` − `informed`: its
        mean times the data's force on it, less the share of its variance that the data remove.
        """
        pull, informed = pull[prior.wavelets], informed[prior.wavelets]
        design = np.array([np.ones(pull.size), -np.log(2) * prior.octaves])
        gradient = design @ (pull - informed)
        information = (design * prior.p * (informed + np.abs(pull)) / 2) @ design.T
        gradient[1] -= (_alpha_excess(prior) - TYPICAL_ALPHA_EXCESS) / _ALPHA_SPREAD**2
        information[1, 1] += _ALPHA_SPREAD**-2
        if self.amplitude is not None:
            smoother = replace(prior, alpha=prior.alpha + 1e-4)
            along = np.array([1, np.log(smoother.field_sd / prior.field_sd) / 1e-4])
            gradient -= along * np.log(prior.field_sd / self.amplitude) / AMPLITUDE_SPREAD**2
            information += np.outer(along, along) / AMPLITUDE_SPREAD**2

        step = np.zeros(2)
        if self.alpha:
            free = slice(0 if self.amplitude is not None else 1, 2)
            best = np.linalg.solve(information[free, free], gradient[free])[-1]
            step[1] = np.clip(best, max(_LEAST_ALPHA_EXCESS - _alpha_excess(prior), -0.3), 0.3)
        if self.amplitude is not None:
            step[0] = (gradient[0] - information[0, 1] * step[1]) / information[0, 0]
        scale, alpha = hyper.scale * float(np.exp(step[0])), hyper.alpha + float(step[1])
        return replace(hyper, scale=scale, alpha=alpha), float(step @ information @ step / 2)


def _alpha_excess(prior: BesovPrior) -> float:
    return prior.alpha - prior.dimension / prior.p
