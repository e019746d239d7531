"""A scale ρ that varies in space, so that the prior can be rough at edges and flat elsewhere.

log ρ(x) is a sum of Gaussian bumps on a grid over K, with standard normal weights.
"""

import numpy as np
from scipy.special import expit

from dolfinx_besov.core.maps import Array
from dolfinx_besov.wavelets.basis import Basis

_BUMPS_PER_SIDE = {1: 48, 2: 14, 3: 6}
_MOST_LOG_FACTOR = 2.0


def bumps(basis: Basis, spread: float) -> Array:
    """The bumps as columns, at each function's centre. `spread` is the prior sd of log ρ(x)."""
    spacing = 1 / _BUMPS_PER_SIDE[basis.dimension]
    extent = basis.region.normalize(basis.region.upper)
    values = np.ones((basis.size, 1))
    for centres, length in zip(basis.centres.T, extent, strict=True):
        grid = np.linspace(0, length, round(length / spacing) + 1)
        distances = (np.clip(centres, 0, length)[:, None] - grid) / spacing
        along = np.exp(-(distances**2) / (2 * 0.75**2))
        along /= np.linalg.norm(along, axis=1, keepdims=True)
        values = (values[:, :, None] * along[:, None, :]).reshape(basis.size, -1)
    # A function much wider than a bump averages over many of them.
    reach = np.minimum(3 * spacing * 2.0**basis.levels, 1) ** 2
    return spread * reach[:, None] * values


def saturate(sums: Array) -> tuple[Array, Array]:
    """The logarithm of ρ's factor for the bumps' weighted sums, and its slope in them.

    The factor is bounded. Readings stop responding to a coefficient that is already extreme, so
    the evidence alone would let the scale run away in places.
    """
    excess = 2 * (sums - _MOST_LOG_FACTOR)
    return sums - np.logaddexp(0, excess) / 2, expit(-excess)
