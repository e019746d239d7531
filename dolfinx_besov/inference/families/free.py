"""The free family: the prior tilted by the data, exp(−|x|ᵖ/p − c (x − m)²/2 + φ′ (x − m)).

No density does better against a quadratic misfit. These are also the tilted densities of
expectation propagation.
"""

from functools import cache

import numpy as np

from dolfinx_besov.core.compiling import compiled
from dolfinx_besov.core.maps import Array
from dolfinx_besov.inference.families.base import Factors, PairSampler, SampledFamily
from dolfinx_besov.priors.exponential import log_normalizer

_SAMPLING_CELLS = 256


class Free(SampledFamily):
    def standard_factors(self, p: float, mean: Array, curvature: Array) -> Factors:
        if p == 2:
            cost = (mean**2 + np.log1p(curvature)) / 2
            return Factors(cost, mean, np.ones_like(mean), 1 / (1 + curvature))
        size = np.abs(mean)
        log_mass, slope, stiffness, variance = _tilt(
            p, size, curvature, *_reach(p, size, curvature), _rule(p)
        )
        return Factors(log_normalizer(p) - log_mass, np.sign(mean) * slope, stiffness, variance)

    def standard_sampler(self, p: float, mean: Array, curvature: Array) -> PairSampler:
        size = np.abs(mean)
        slope = self.standard_factors(p, size, curvature).slope
        lower, upper = _reach(p, size, curvature)
        width = (upper - lower) / _SAMPLING_CELLS
        x = lower + width * (np.arange(_SAMPLING_CELLS)[:, None] + 0.5)
        exponent = (slope - curvature * (x - size) / 2) * (x - size) - np.abs(x) ** p / p
        mass = np.cumsum(np.exp(exponent - exponent.max(axis=0)), axis=0)
        # The coordinates' distribution functions end to end, so that one look-up inverts them all.
        coordinates = np.arange(mean.size)
        table = np.append(0, (mass / mass[-1] + coordinates).T)
        positions = np.arange(table.size, dtype=float)

        def draw(random: np.random.Generator) -> Array:
            uniform = random.random(mean.size)
            cells = np.interp(coordinates + np.array([uniform, 1 - uniform]), table, positions)
            x = lower + width * (cells - _SAMPLING_CELLS * coordinates)
            return np.where(mean < 0, size - x, x - size)

        return draw


def _reach(p: float, size: Array, curvature: Array) -> tuple[Array, Array]:
    """An interval that holds all but about 1e-9 of the factor with the mean `size` ≥ 0."""
    prior_reach = (22 * p) ** (1 / p)
    if p < 2:
        radius = (
            prior_reach * (1 + size) ** (1 - p / 2) / np.sqrt(np.maximum(p - 1, 1 / (1 + size)))
        )
    else:
        radius = 6.6 / np.sqrt(np.maximum(size ** (p - 2), 1))
    radius /= np.maximum(radius * np.sqrt(curvature) / 6.5, 1)
    above = radius if p < 2 else np.minimum(radius, prior_reach)
    return np.maximum(size - radius, -prior_reach), size + above


@cache
def _rule(p: float) -> Array:
    """Gauss–Legendre on [0, 1] after t ↦ t², which crowds the nodes towards the prior's kink."""
    roots, weights = np.polynomial.legendre.leggauss(24 if p == 1 else 26 + int(4 * p))
    return np.array([(roots + 1) ** 2 / 4, weights * (roots + 1) / 2])


@compiled("f8[:, ::1](f8, f8[::1], f8[::1], f8[::1], f8[::1], f8[:, ::1])")
def _tilt(
    p: float, mean: Array, curvature: Array, lower: Array, upper: Array, rule: Array
) -> Array:
    """The log mass, φ′, φ″ and variance, after Newton's method has found the tilt φ′."""
    nodes, weights = rule[0], rule[1]
    result = np.empty((4, mean.size))
    offset, force, mass = np.empty((3, 2 * nodes.size))
    for i in range(mean.size):
        m, c, start = mean[i], curvature[i], max(lower[i], 0.0)
        count = nodes.size * (2 if lower[i] < 0 else 1)
        slope = m * (m * m + 1 / (1 + c)) ** (p / 2 - 1)
        log_mass = -(m**p) / p
        for j in range(count):
            node = j % nodes.size
            length = upper[i] - start if j == node else lower[i]
            x = start + length * nodes[node]
            offset[j] = x - m
            force[j] = np.sign(x) if p == 1 else np.sign(x) * abs(x) ** (p - 1)
            exponent = (slope - c * offset[j] / 2) * offset[j] - force[j] * x / p - log_mass
            mass[j] = abs(length) * weights[node] * np.exp(exponent)
        for _ in range(100):
            total = first = second = pull = work = 0.0
            for j in range(count):
                total += mass[j]
                first += mass[j] * offset[j]
                second += mass[j] * offset[j] ** 2
                pull += mass[j] * force[j]
                work += mass[j] * force[j] * offset[j]
            first /= total
            variance = second / total - first**2
            step = -first / max(variance, first**2)
            slope += step
            if not first**2 > 1e-7 * variance:
                break
            for j in range(count):
                mass[j] *= np.exp(step * offset[j])
        result[0, i] = log_mass + np.log(total) + step * first / 2
        result[1, i] = slope
        # Cov(V′, x) / Var(x) equals 1/Var − c, without that form's cancellation.
        result[2, i] = (work - pull * first) / total / variance
        result[3, i] = variance
    return result
