"""The time dependence of subdiffusion, as a Chebyshev series in one resolvent.

A mode with eigenvalue λ ≥ 0 of ∂ₜᵝu + λu = r, starting from 0, is r times the inverse Laplace
transform of 1 / (z (zᵝ + λ)). Taking that contour integral with matrices costs a complex
factorisation per node. Here it is taken for scalars, and expanded in s = σ / (σ + λ) ∈ (0, 1]:

    u(t) = Σₖ cₖ(t) Tₖ(2s − 1) r / (σ + λ).

One real, positive definite factorisation then serves a whole window of times.
"""

from dataclasses import dataclass

import numpy as np
from numpy.polynomial import chebyshev

from dolfinx_besov.core.maps import Array, Indices

WINDOW_RATIO = 16  # The largest ratio of tᵝ within a window.
SHIFTS = np.geomspace(1, 256, 17)  # The candidates for σ tᵝ at a window's end.
SAMPLES = 128
CONTOUR_NODES = 26
MOST_EXACT_TIMES = 32


@dataclass(frozen=True, eq=False)
class Window:
    """Times that share a factorisation.

    Attributes:
        members: Their positions among all the times.
        shift: σ.
        coefficients: cₖ(t), (members, terms).
    """

    members: Indices
    shift: float
    coefficients: Array


def windows(times: Array, order: float, tolerance: float) -> list[Window]:
    """Cover the positive times with series whose neglected terms sum to less than `tolerance`."""
    powers = times**order
    remaining = np.flatnonzero(times > 0)
    found = []
    while len(remaining):
        inside = powers[remaining] <= WINDOW_RATIO * powers[remaining].min()
        members, remaining = remaining[inside], remaining[~inside]
        distinct, position = np.unique(powers[members], return_inverse=True)
        spread = np.geomspace(distinct[0], distinct[-1], min(len(distinct), 4))
        terms, shift = min(
            (_terms_needed(_series(shift * spread, order), tolerance), shift)
            for shift in SHIFTS / distinct[-1]
        )
        coefficients = _leading_terms(shift * distinct, order, terms)
        found.append(Window(members, shift, coefficients[position]))
    return found


def _terms_needed(coefficients: Array, tolerance: float) -> int:
    tails = np.cumsum(np.abs(coefficients[:, ::-1]), axis=1).max(axis=0)
    return max(int((tails > tolerance).sum()), 1)


def _leading_terms(scaled: Array, order: float, terms: int) -> Array:
    """The start of `_series` for sorted values, interpolated in log t if there are many."""
    first, last = np.log(scaled[[0, -1]])
    if len(scaled) <= MOST_EXACT_TIMES or first == last:
        return _series(scaled, order)[:, :terms]
    knots = chebyshev.chebpts1(MOST_EXACT_TIMES)
    exact = _series(np.exp(first + (last - first) * (knots + 1) / 2), order)[:, :terms]
    fit = chebyshev.chebfit(knots, exact, len(knots) - 1)
    places = 2 * (np.log(scaled) - first) / (last - first) - 1
    return chebyshev.chebvander(places, len(knots) - 1) @ fit


def _series(scaled: Array, order: float) -> Array:
    """The coefficients cₖ for each value of σ tᵝ, (values, SAMPLES)."""
    nodes, weights = _talbot_contour()
    points = chebyshev.chebpts1(SAMPLES)
    shift = scaled[:, None, None]
    eigenvalue = shift * ((1 - points) / (1 + points))[:, None]
    values = (((shift + eigenvalue) / (nodes * (nodes**order + eigenvalue))) @ weights).real
    coefficients = values @ chebyshev.chebvander(points, SAMPLES - 1) * (2 / SAMPLES)
    coefficients[:, 0] /= 2
    return coefficients


def _talbot_contour() -> tuple[np.ndarray, np.ndarray]:
    """Nodes z and weights w for which Re Σ w F(z) is F's inverse Laplace transform at t = 1.

    The constants are those of Trefethen, Weideman and Schmelzer's optimised cotangent contour.
    """
    angle = np.pi * np.arange(1, CONTOUR_NODES, 2) / CONTOUR_NODES
    cotangent = 1 / np.tan(0.6407 * angle)
    nodes = CONTOUR_NODES * (0.5017 * angle * cotangent - 0.6122 + 0.2645j * angle)
    slopes = 0.5017 * (cotangent - 0.6407 * angle * (1 + cotangent**2)) + 0.2645j
    return nodes, -2j * np.exp(nodes) * slopes
