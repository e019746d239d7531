"""The Gaussian likelihood of whitened residuals, with one factor on most of their sds."""

from dataclasses import dataclass

import numpy as np

from dolfinx_besov.core.maps import Array
from dolfinx_besov.priors.prior import Belief


@dataclass(frozen=True)
class Likelihood:
    """A function of residuals that are already divided by their readings' sigma.

    Attributes:
        scaled: How many residuals, the first ones, the noise factor applies to.
        fixed: How many follow them and have unit variance.
        freedom: The degrees of freedom behind the scaled residuals: readings less offsets.
        leftover: The scaled sum of squares that no field can change, and that they leave out.
        constant: The remaining part of the negative log-likelihood.
        noise: The factor, or a belief about its logarithm if it is learned.
    """

    scaled: int
    freedom: int
    fixed: int = 0
    leftover: float = 0.0
    constant: float = 0.0
    noise: float | Belief = 1.0

    @property
    def belief(self) -> Belief | None:
        return self.noise if isinstance(self.noise, Belief) else None

    @property
    def first_guess(self) -> float:
        return float(np.exp(self.noise.centre)) if isinstance(self.noise, Belief) else self.noise

    def precisions(self, noise: float) -> Array:
        return np.append(np.full(self.scaled, noise**-2.0), np.ones(self.fixed))

    def misfit(self, residuals: Array, noise: float) -> float:
        """The part of the negative log-likelihood that depends on the field."""
        with np.errstate(over="ignore"):
            return float(self.precisions(noise) @ residuals**2 / 2)

    def normalizer(self, noise: float) -> float:
        """The rest of it."""
        per_reading = np.log(noise * np.sqrt(2 * np.pi))
        return float(self.freedom * per_reading + self.leftover / (2 * noise**2) + self.constant)

    def typical(self, residuals: Array) -> float:
        """The scaled residuals' root mean square. A condensed one sums many readings' misses."""
        return float(np.sqrt(np.sum(residuals[: self.scaled] ** 2) / max(self.scaled, 1)))

    def sum_of_squares(self, residuals: Array) -> float:
        return float(residuals[: self.scaled] @ residuals[: self.scaled] + self.leftover)
