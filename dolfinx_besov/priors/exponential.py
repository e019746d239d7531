"""The standard p-exponential law Exp(p; 0, 1), with density exp(−|x|ᵖ/p) / C."""

import numpy as np
from scipy.special import gammaln

from dolfinx_besov.core.maps import Array


def log_normalizer(p: float) -> float:
    """log C."""
    return float(np.log(2) + (1 / p - 1) * np.log(p) + gammaln(1 / p))


def absolute_moment(p: float, order: float) -> float:
    """E|x|ᵗ for t = `order`."""
    return float(p ** (order / p) * np.exp(gammaln((order + 1) / p) - gammaln(1 / p)))


def entropy(p: float) -> float:
    return log_normalizer(p) + 1 / p


def sample(p: float, random: np.random.Generator, size: int | tuple[int, ...]) -> Array:
    if p == 2:
        return random.standard_normal(size)
    # A uniform variable times a Gamma radius, which stays accurate for any p.
    return random.uniform(-1, 1, size) * (p * random.standard_gamma(1 + 1 / p, size)) ** (1 / p)
