"""What each sensor and each unknown means for a forecast's variance."""

import numpy as np
from scipy import linalg

from dolfinx_besov.core.maps import Array, Indices

_COMPONENTS = 12


def forgetting(covariance: Array, sensor: Indices) -> Array:
    """How a linear Gaussian posterior widens when each sensor is left out.

    Args:
        covariance: Of the readings under the prior, with their errors.
        sensor: Each reading's.

    Returns:
        A column w for each reading. If c is a forecast's prior covariance with the readings,
        leaving a sensor out adds to its variance the sum of (c·w)² over that sensor's columns.
    """
    scale = np.sqrt(np.diagonal(covariance))
    precision = linalg.pinvh(covariance / scale / scale[:, None], rtol=1e-14)
    weights = np.zeros(covariance.shape)
    for own in (sensor == each for each in np.unique(sensor)):
        sizes, axes = np.linalg.eigh(precision[np.ix_(own, own)])
        weights[:, own] = precision[:, own] @ axes / np.sqrt(np.where(sizes > 0, sizes, np.inf))
    return weights / scale[:, None]


def explained(target: Array, values: Array, effect: Array) -> float:
    """The share of a target's variance that knowing an unknown would remove, at least.

    Args:
        target: Its draws.
        values: The unknown's, as rows.
        effect: The target's, if the other unknowns stay at their means.
    """
    values = values - values.mean(axis=0)
    sizes, components = np.linalg.eigh(values @ values.T)
    leading = components[:, sizes > 1e-8 * sizes[-1]][:, -_COMPONENTS:]
    basis = linalg.orth(
        np.column_stack([np.ones(len(target)), leading, leading[:, -1:] ** [2, 3], effect]), 1e-8
    )
    left = np.sum((target - basis @ (basis.T @ target)) ** 2) / (len(target) - basis.shape[1])
    return max(1 - left / (target.var(ddof=1) or left or 1), 0.0)
