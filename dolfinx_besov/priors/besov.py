"""The Besov prior, as independent p-exponential wavelet coefficients."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dolfinx_besov.core.maps import Array, Indices
from dolfinx_besov.priors import exponential


@dataclass(frozen=True, eq=False)
class BesovPrior:
    """Coefficients xᵢ = wᵢ ξᵢ with ξᵢ ~ Exp(p; 0, 1) and wᵢ = ρ 2^(−l (α + d/2 − d/p)).

    Attributes:
        levels: Each wavelet's level l. Level −1 has the weight of level 0, unless `literal`.
        constant_sd: If positive, one more coordinate follows the wavelets': a Gaussian constant.
        literal: Whether level −1 has the paper's weight.
        log_modulation: Where ρ varies in space, the logarithm of its factor at each wavelet.
    """

    p: float
    alpha: float
    scale: float
    levels: Indices
    dimension: int
    constant_sd: float = 0.0
    literal: bool = False
    log_modulation: Array | float = 0.0

    @property
    def size(self) -> int:
        return self.levels.size + (self.constant_sd > 0)

    @property
    def wavelets(self) -> slice:
        return slice(self.levels.size)

    @property
    def parts(self) -> list[tuple[slice, float]]:
        """The runs of coordinates that share an exponent, each with that exponent."""
        constant = [(slice(self.levels.size, None), 2.0)] if self.constant_sd > 0 else []
        return [(self.wavelets, self.p), *constant]

    @property
    def octaves(self) -> Indices:
        """The l in each wavelet's weight."""
        return self.levels if self.literal else np.maximum(self.levels, 0)

    @property
    def decay(self) -> float:
        return self.alpha + self.dimension / 2 - self.dimension / self.p

    @cached_property
    def weights(self) -> Array:
        weights = self.scale * np.exp(self.log_modulation - np.log(2) * self.decay * self.octaves)
        return np.append(weights, self.constant_sd)[: self.size]

    @property
    def variances(self) -> Array:
        result = self.weights**2
        result[self.wavelets] *= exponential.absolute_moment(self.p, 2)
        return result

    @property
    def field_sd(self) -> float:
        """The unmodulated series' pointwise standard deviation, as a root mean square over K."""
        levels = np.arange(self.levels[-1] + 1)
        details = (2**self.dimension - 1) * 2.0 ** ((self.dimension - 2 * self.decay) * levels)
        squares = 4.0 ** (-self.decay * self.octaves[0]) + details.sum()
        return float(self.scale * np.sqrt(squares * exponential.absolute_moment(self.p, 2)))

    def potential(self, x: Array, rounding: Array | float = 1e-100) -> tuple[float, Array]:
        """Σ |ξᵢ|ᵖ/p, and its gradient in x, made linear within `rounding` of the kink at ξ = 0."""
        xi = x / self.weights
        value, slope = 0.0, np.maximum(np.abs(xi), rounding)
        for part, p in self.parts:
            value += np.sum(np.abs(xi[part]) ** p) / p
            slope[part] = xi[part] * slope[part] ** (p - 2)
        return value, slope / self.weights

    def sample(self, random: np.random.Generator) -> Array:
        draws = [exponential.sample(p, random, self.weights[part].size) for part, p in self.parts]
        return self.weights * np.concatenate(draws)
