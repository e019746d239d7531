"""Coordinates in terms of standard normal scores, under the Gaussian for given hyperparameters.

A sampler that holds the scores while it moves a hyperparameter keeps what the data fix, and
stretches the rest with the prior. Moves that hold or stretch all coordinates alike do not mix
where the data fix some and not others.
"""

from dataclasses import replace

import numpy as np

from dolfinx_besov.core.ensemble import Ensemble
from dolfinx_besov.core.maps import Array
from dolfinx_besov.inference.fit import Fit
from dolfinx_besov.inference.target import Target
from dolfinx_besov.priors.prior import Hyper


class Standardized:
    """x = mean + P⁻¹ G ξ, where G = [√D, Bᵀ√W] is a root of the precision P, and ξ the scores."""

    def __init__(self, target: Target, fit: Fit, noise: float, hyper: Hyper) -> None:
        moved = replace(fit.with_hyper(target, hyper), level=noise)
        self.precision = moved.precision(replace(target, ensemble=Ensemble()))
        pull = (fit.sites - moved.sites) * (fit.mean - target.law(hyper).centre)
        self._mean = fit.mean + self.precision.solve(pull)
        self._rows, self._roots = fit.sketch.rows, np.sqrt(fit.sketch.row_precisions(noise))
        self._diagonal = np.sqrt(self.precision.diagonal)

    def coordinates(self, scores: Array) -> Array:
        own, seen = np.split(scores, [self._mean.size])
        return self._mean + self.precision.solve(
            self._diagonal * own + (self._roots * seen) @ self._rows
        )

    def draw_scores(self, x: Array, random: np.random.Generator) -> Array:
        """Standard normal ones, given that they lead to x."""
        free = random.standard_normal(x.size + self._roots.size)
        return free + self._transposed_root(x - self.coordinates(free))

    def log_density(self, x: Array) -> float:
        distance = self._transposed_root(x - self._mean)
        return float(self.precision.log_determinant - distance @ distance) / 2

    def _transposed_root(self, change: Array) -> Array:
        return np.append(self._diagonal * change, self._roots * (self._rows @ change))
