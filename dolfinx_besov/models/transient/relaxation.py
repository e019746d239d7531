"""How one mode responds in time, as a rational function of its eigenvalue with fixed poles.

A mode of ∂ₜᵝu + λu = ℓ(t) that starts from 0 has some value h(λ, t). With s = σ / (σ + λ) for
each of a few shifts σ, it is fitted over all λ ≥ 0 by least squares as

    h(λ, t) = Σ_σ (c₀(t) s + Σₖ cₖ(t) · 2s² (2s − 1)ᵏ⁻¹) / σ,    with Σ_σ c₀(t) = ℓ(t).

The same coefficients then hold for matrices, where a shift costs one real, positive definite
factorisation and a term costs one solve. The constraint makes the sum satisfy the equation exactly.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

from dolfinx_besov.core.compiling import compiled
from dolfinx_besov.core.maps import Array

# Closer shifts save no terms, and at wider gaps the terms cost more than a factorisation.
SHIFT_RATIO = 50
CONTOUR_NODES = 26
SAMPLES_PER_DECADE = 60


@dataclass(frozen=True, eq=False)
class Basis:
    """The terms for times up to 1.

    Attributes:
        terms: How many each shift has.
        rates: The λ at which responses are sampled.
        analysis: From the samples, followed by ℓ, to amplitudes. It is well conditioned.
        synthesis: From those to the coefficients. Multiplying the two would lose digits.
    """

    shifts: Array
    terms: int
    rates: Array
    analysis: Array
    synthesis: Array


class Relaxation:
    """The expansion for readings from `shortest` to `longest` after a change.

    Args:
        order: β.
        tolerance: The error in the response to a unit step, relative to 1 / (λ + longest⁻ᵝ).
    """

    def __init__(self, order: float, shortest: float, longest: float, tolerance: float) -> None:
        octaves = int(np.ceil(order * np.log2(longest / shortest)))
        self._order, self._longest = order, longest
        self._basis = _choose_basis(order, octaves, tolerance)
        self.shifts, self.terms = self._basis.shifts / longest**order, self._basis.terms

    def coefficients(self, knots: Array, levels: Array, times: Array) -> Array:
        """(sources, times, shifts · terms), for sorted times.

        Args:
            knots: Where the sources' strengths ℓ are given. They are 0 before the first.
            levels: (sources, knots). Between knots ℓ is linear, or for β < 1 it jumps.
        """
        basis, knots, times = self._basis, knots / self._longest, times / self._longest
        if self._order == 1:
            levels = np.ascontiguousarray(levels)
            amplitudes = _follow(knots, levels, times, basis.rates, basis.analysis)
        else:
            amplitudes = np.zeros((len(levels), len(times), len(basis.analysis)))
            jumps = np.diff(levels, prepend=0)
            for knot in np.flatnonzero(jumps.any(axis=0)):
                if (later := times > knots[knot]).any():
                    response = self._after_step(times[later] - knots[knot])
                    amplitudes[:, later] += jumps[:, knot, None, None] * response
        return amplitudes @ basis.synthesis

    def _after_step(self, lags: Array) -> Array:
        from scipy.interpolate import make_interp_spline

        samples = int(SAMPLES_PER_DECADE * (np.log10(lags[-1] / lags[0]) + 1))
        exact = lags if len(lags) <= samples else np.geomspace(lags[0] / 2, 2 * lags[-1], samples)
        amplitudes = _step_responses(self._basis.rates, exact, self._order) @ self._basis.analysis.T
        if exact is lags:
            return amplitudes
        return make_interp_spline(np.log(exact), amplitudes, k=7)(np.log(lags))


@cache
def _choose_basis(order: float, octaves: int, tolerance: float) -> Basis:
    """The fewest terms that meet the tolerance for steps that are 2^−octaves ≤ tᵝ ≤ 1 old."""
    digits = -np.log10(tolerance)
    # More digits are best had from larger shifts.
    low, high = digits**2 / 10, 16 * 2.0**octaves
    poles = max(int(np.ceil(np.log(high / low) / np.log(SHIFT_RATIO / order**2))), 1)
    shifts = np.geomspace(low, high, 2 * poles + 1)[1::2]
    lags = np.geomspace(2.0**-octaves, 1, 2 * octaves + 1) ** (1 / order)
    rates = np.append(
        0, np.geomspace(1e-2, 1e3 * high, int((8 + 2 * digits) * np.log10(1e5 * high)))
    )
    exact = _step_responses(rates, lags, order)

    def fit(factor: float, terms: int) -> tuple[float, Basis]:
        values = _terms(factor * shifts, terms, rates)
        basis = _least_squares(factor * shifts, terms, rates, values, 1e-3 * tolerance)
        fitted = exact @ basis.analysis.T @ basis.synthesis @ values.T
        return np.abs((fitted - exact[:, :-1]) * (rates + 1)).max(), basis

    # A lower order is best had from smaller ones.
    factors = np.geomspace(1, 1 / 16, 9 if order < 1 else 1)
    for terms in range(2, int(10 * digits)):
        errors, bases = zip(*(fit(factor, terms) for factor in factors), strict=True)
        if errors[best := int(np.argmin(errors))] <= tolerance:
            return bases[best]
        factors = factors[max(best - 1, 0) : best + 2] if terms == 6 else factors
    raise ValueError(f"The tolerance {tolerance} is too near to rounding error.")


def _terms(shifts: Array, terms: int, rates: Array) -> Array:
    s = (shifts / (shifts + rates[:, None]))[..., None]
    values = np.concatenate([s, 2 * s**2 * (2 * s - 1) ** np.arange(terms - 1)], axis=2)
    return (values / shifts[:, None]).reshape(len(rates), -1)


def _least_squares(shifts: Array, terms: int, rates: Array, values: Array, damping: float) -> Basis:
    # The first coefficient is what the other shifts' first ones leave of ℓ.
    free = np.eye(values.shape[1])[:, 1:]
    free[0, terms - 1 :: terms] = -1
    left, sizes, right = np.linalg.svd((rates + 1)[:, None] * values @ free, full_matrices=False)
    analysis = np.eye(values.shape[1], len(rates) + 1, len(rates))
    analysis[1:, :-1] = left.T * (rates + 1)
    analysis[1:, -1] = -analysis[1:, :-1] @ values[:, 0]
    synthesis = np.eye(values.shape[1])
    synthesis[1:] = (sizes / (sizes**2 + damping**2))[:, None] * right @ free.T
    return Basis(shifts, terms, rates, analysis, synthesis)


def _step_responses(rates: Array, lags: Array, order: float) -> Array:
    """h for ℓ = 1, followed by ℓ itself, (lags, rates + 1). Its transform is 1 / (z (zᵝ + λ))."""
    nodes, weights = _talbot_contour()
    powers = lags[:, None] ** order
    values = (1 / (nodes**order + (powers * rates)[..., None]) @ (weights / nodes)).real
    return np.column_stack([powers * values, np.ones(len(lags))])


def _talbot_contour() -> tuple[np.ndarray, np.ndarray]:
    """Nodes z and weights w for which Re Σ w F(z) is F's inverse Laplace transform at t = 1.

    The constants are those of Trefethen, Weideman and Schmelzer's optimised cotangent contour.
    """
    angle = np.pi * np.arange(1, CONTOUR_NODES, 2) / CONTOUR_NODES
    cotangent = 1 / np.tan(0.6407 * angle)
    nodes = CONTOUR_NODES * (0.5017 * angle * cotangent - 0.6122 + 0.2645j * angle)
    slopes = 0.5017 * (cotangent - 0.6407 * angle * (1 + cotangent**2)) + 0.2645j
    return nodes, -2j * np.exp(nodes) * slopes


@compiled()
def _follow(knots: Array, levels: Array, times: Array, rates: Array, analysis: Array) -> Array:
    """The amplitudes for β = 1, by integrating each sampled mode exactly along the ramps."""
    result = np.zeros((len(levels), len(times), len(analysis)))
    modes = np.zeros((len(levels), len(rates) + 1))
    modes[:, -1] = levels[:, 0]
    factors = np.empty((3, len(rates)))
    now, knot, last_span = knots[0], 1, -1.0
    for row in range(len(times)):
        while now < times[row] and knot < len(knots):
            span = min(times[row], knots[knot]) - now
            share = span / (knots[knot] - now)
            if abs(span - last_span) > 1e-11 * span:
                last_span = span
                for i in range(len(rates)):
                    x = rates[i] * span
                    mean = -np.expm1(-x) / x if x > 0 else 1.0
                    ramp = (1 - mean) / x if x > 1e-3 else 1 / 2 - x / 6 + x * x / 24
                    factors[0, i], factors[1, i], factors[2, i] = 1 - x * mean, mean, ramp
            for source in range(len(levels)):
                own = modes[source]
                level, rise = own[-1], share * (levels[source, knot] - own[-1])
                for i in range(len(rates)):
                    own[i] *= factors[0, i]
                    own[i] += span * (factors[1, i] * level + factors[2, i] * rise)
                own[-1] += rise
            now = min(times[row], knots[knot])
            knot += now == knots[knot]
        for source in range(len(levels) if times[row] >= knots[0] else 0):
            for term in range(len(analysis)):
                amplitude = 0.0
                for i in range(len(rates) + 1):
                    amplitude += analysis[term, i] * modes[source, i]
                result[source, row, term] = amplitude
    return result
