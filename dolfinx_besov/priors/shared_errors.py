"""Priors for errors that readings share. Their `field` takes rows of the readings for points."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from dolfinx_besov.core.maps import Array
from dolfinx_besov.priors.prior import Belief, Hyper, Prior

_SPREAD = 1.5


@dataclass(frozen=True, eq=False)
class SharedErrors(Prior):
    """Normal numbers with a learned sd, each of which adds a column of `matrix` to the readings.

    Attributes:
        pattern: If given, each run of columns has this prior's weights, times that sd.
    """

    matrix: sparse.csr_array
    typical_sd: float
    pattern: Prior | None = None

    @staticmethod
    def by_group(group: np.ndarray, effect: Array, typical_sd: float) -> SharedErrors:
        """One number for each group of readings, which it moves by their `effect`."""
        columns = np.unique(group, return_inverse=True)[1]
        return SharedErrors(
            sparse.csr_array((effect, (np.arange(group.size), columns))), typical_sd
        )

    @property
    def beliefs(self) -> dict[str, Belief]:
        own = {"log sd": Belief(np.log(self.typical_sd), _SPREAD)}
        return own | (self.pattern.beliefs if self.pattern else {})

    def weights(self, hyper: Hyper) -> Array:
        shape = self.pattern.weights(hyper) if self.pattern else np.ones(1)
        return np.exp(hyper["log sd"]) * np.tile(shape, self.matrix.shape[1] // shape.size)

    def describe(self, hyper: Hyper) -> dict[str, Any]:
        shape = self.pattern.describe(hyper) if self.pattern else {}
        return shape | {"sd": float(np.exp(hyper["log sd"]))}

    def field(self, points: np.ndarray) -> sparse.csr_array:
        return self.matrix[points]
