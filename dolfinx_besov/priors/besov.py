"""The Besov prior, as independent p-exponential wavelet coefficients."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dolfinx_besov.maps import Array, Indices
from dolfinx_besov.priors import exponential


@dataclass(frozen=True, eq=False)
class BesovPrior:
    """Coefficients xᵢ = wᵢ ξᵢ with ξᵢ ~ Exp(p; 0, 1) and wᵢ = ρ 2^(−l (α + d/2 − d/p)).

    Attributes:
        levels: Each wavelet's level l. Level −1 has the weight of level 0, unless `literal`.
        constant_sd: If positive, one more coordinate follows the wavelets': a Gaussian constant.
        literal: Whether level −1 has the paper's weight.
    """

    p: float
    alpha: float
    scale: float
    levels: Indices
    dimension: int
    constant_sd: float = 0.0
    literal: bool = False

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

    @cached_property
    def weights(self) -> Array:
        decay = self.alpha + self.dimension / 2 - self.dimension / self.p
        weights = self.scale * 2.0 ** (-decay * self.octaves)
        return np.append(weights, self.constant_sd)[: self.size]

    @property
    def variances(self) -> Array:
        result = self.weights**2
        result[self.wavelets] *= exponential.absolute_moment(self.p, 2)
        return result

    @property
    def field_sd(self) -> float:
        """The wavelet series' pointwise standard deviation, as a root mean square over K."""
        levels, first = np.unique(self.levels, return_index=True)
        per_volume = np.where(levels < 0, 1, (2**self.dimension - 1) * 2.0 ** (self.dimension * levels))
        return float(np.sqrt(per_volume @ self.variances[first]))

    def potential(self, standardized: Array) -> tuple[float, Array]:
        """Σ |ξᵢ|ᵖ/p and its gradient."""
        value, slope = 0.0, np.empty_like(standardized)
        for part, p in self.parts:
            xi = standardized[part]
            slope[part] = np.sign(xi) * np.abs(xi) ** (p - 1)
            value += slope[part] @ xi / p
        return value, slope

    def sample(self, random: np.random.Generator) -> Array:
        draws = [exponential.sample(p, random, self.weights[part].size) for part, p in self.parts]
        return self.weights * np.concatenate(draws)
