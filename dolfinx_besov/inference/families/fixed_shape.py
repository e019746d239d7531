"""The paper's family: factors Exp(q; m, s) under the prior Exp(p; 0, 1)."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.interpolate import CubicSpline

from dolfinx_besov.core.maps import Array
from dolfinx_besov.inference.families.base import Factors, PairSampler, SampledFamily
from dolfinx_besov.priors import exponential

# Beyond sinh of this, the tabulated averages follow their power laws.
_TABLE_END = 16.0


@dataclass(frozen=True)
class Exponential(SampledFamily):
    q: float

    def standard_factors(self, p: float, mean: Array, curvature: Array) -> Factors:
        q, size = self.q, np.abs(mean)
        unit_variance = exponential.absolute_moment(q, 2)
        spread = 1 / np.sqrt(unit_variance * (curvature + (1 + size) ** (p - 2)))
        # The best s balances the entropy's 1 against the data's and the prior's pressure.
        for _ in range(100):
            ratio = size / spread
            value, slope, bend, pressure, pressure_slope = prior_averages(p, q, ratio) * spread**p
            from_data = curvature * unit_variance * spread**2
            total = np.maximum(from_data + pressure, 1e-12)
            growth = np.maximum(2 * from_data + p * pressure - ratio * pressure_slope, 1e-12)
            if not np.abs(total - 1).max() > 1e-4:
                break
            spread = spread * np.exp(np.clip(-np.log(total) * total / growth, -0.5, 0.5))
        constant = exponential.log_normalizer(p) - exponential.entropy(q)
        return Factors(
            cost=from_data / 2 + value - np.log(spread) + constant,
            slope=np.sign(mean) * (slope + pressure_slope * (1 - total) / growth) / spread,
            stiffness=(bend - pressure_slope**2 / growth) / spread**2,
            variance=unit_variance * spread**2 * (1 + 2 * (1 - total) / growth),
        )

    def standard_sampler(self, p: float, mean: Array, curvature: Array) -> PairSampler:
        variance = self.standard_factors(p, mean, curvature).variance
        spread = np.sqrt(variance / exponential.absolute_moment(self.q, 2))
        return lambda random: np.outer(
            [1, -1], spread * exponential.sample(self.q, random, mean.size)
        )


def prior_averages(p: float, q: float, t: Array) -> Array:
    """With V = |t + z|ᵖ/p and z ~ Exp(q; 0, 1), the rows E V, E V′, E V″, E zV′ and E zV″."""
    return _table(p, q)(np.minimum(np.arcsinh(t), _TABLE_END)).T * _growth(p, t)


def _growth(p: float, t: Array) -> Array:
    radius = np.sqrt(1 + t * t)
    second = radius ** (p - 2)
    return np.array([second * radius**2, second * radius, second, second, second])


@cache
def _table(p: float, q: float) -> CubicSpline:
    grid = _TABLE_END * np.linspace(0, 1, 320) ** 2
    t = np.sinh(grid)[:, None]
    roots, weights = np.polynomial.legendre.leggauss(48)
    # Three pieces, split at the kinks, with nodes crowded towards the ends of each.
    nodes = (1 + np.sin(np.pi / 2 * roots)) / 2
    weights = weights * np.cos(np.pi / 2 * roots)
    end = np.full_like(t, (40 * q) ** (1 / q))
    kink = -np.minimum(t, end)
    pieces = [(-end, kink), (kink, 0 * end), (0 * end, end)]
    z = np.hstack([a + (b - a) * nodes for a, b in pieces])
    mass = np.hstack([(b - a) * weights for a, b in pieces]) * np.exp(-(np.abs(z) ** q) / q)
    mass /= mass.sum(axis=1, keepdims=True)
    slope, score = np.sign(t + z) * np.abs(t + z) ** (p - 1), np.sign(z) * np.abs(z) ** (q - 1)
    # Integration by parts moves V's second derivative, a spike at p = 1, onto the density.
    change = slope - t ** (p - 1)
    terms = [slope * (t + z) / p, slope, change * score, change * z, change * (z * score - 1)]
    return CubicSpline(grid, (np.sum(mass * terms, axis=2) / _growth(p, t[:, 0])).T)
