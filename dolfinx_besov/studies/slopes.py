"""The slope of an error against N on logarithmic axes, and its uncertainty."""

from typing import NamedTuple

import numpy as np

from dolfinx_besov.core.ensemble import keyed_random
from dolfinx_besov.core.maps import Array

_RESAMPLES = 2000


class Slope(NamedTuple):
    """A least-squares slope and its 95% bootstrap interval."""

    value: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.value:.3f} [{self.low:.3f}, {self.high:.3f}]"


def fit_slope(samples: dict[int, Array], power: float) -> Slope:
    """The slope of the power mean of each size's samples, which are resampled size by size."""
    if len(samples) < 2:
        return Slope(np.nan, np.nan, np.nan)
    random = keyed_random(0, "bootstrap")
    means = []
    for values in samples.values():
        versions = np.vstack([values, random.choice(values, (_RESAMPLES, values.size))])
        means.append(power_mean(versions, power))
    slopes = np.polyfit(np.log(list(samples)), np.log(means), 1)[0]
    return Slope(float(slopes[0]), *np.quantile(slopes[1:], [0.025, 0.975]).tolist())


def power_mean(values: Array, power: float) -> Array:
    """Along the last axis."""
    return np.mean(values**power, axis=-1) ** (1 / power)
