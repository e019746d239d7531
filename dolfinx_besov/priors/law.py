"""The law of a prior's coordinates, at given hyperparameters."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from dolfinx_besov.core.maps import Array, Indices
from dolfinx_besov.priors import exponential


@dataclass(frozen=True, eq=False)
class Law:
    """Independent coordinates xᵢ = centreᵢ + weightsᵢ ξᵢ, with ξᵢ ~ Exp(p; 0, 1).

    Attributes:
        parts: The runs of coordinates that share an exponent p, each with that exponent.
    """

    weights: Array
    centre: Array
    parts: tuple[tuple[slice, float], ...]

    @cached_property
    def exponents(self) -> Array:
        return np.concatenate([np.full(part.stop - part.start, p) for part, p in self.parts])

    @cached_property
    def variances(self) -> Array:
        return np.concatenate(
            [self.weights[part] ** 2 * exponential.absolute_moment(p, 2) for part, p in self.parts]
        )

    def potential(self, x: Array, rounding: Array | float = 1e-100) -> tuple[float, Array]:
        """Σ |ξᵢ|ᵖ/p, and its gradient in x, made linear within `rounding` of the kink at ξ = 0."""
        xi = (x - self.centre) / self.weights
        value, slope = 0.0, np.maximum(np.abs(xi), rounding)
        for part, p in self.parts:
            value += np.sum(np.abs(xi[part]) ** p) / p
            slope[part] = xi[part] * slope[part] ** (p - 2)
        return value, slope / self.weights

    def sample(self, random: np.random.Generator) -> Array:
        draws = [exponential.sample(p, random, part.stop - part.start) for part, p in self.parts]
        return self.centre + self.weights * np.concatenate(draws)


@dataclass(frozen=True, eq=False)
class Coupling:
    """The density's further factor Π (floor + |D x|²)^(−power/2) exp(−least |D x|²/2).

    It is a mixture of Gaussians, with one unknown precision for each group of D's rows.

    Attributes:
        matrix: D.
        group: The group of each of its rows.
    """

    matrix: sparse.csr_array
    group: Indices
    power: Array
    floor: Array
    least: float = 0.0

    def squares(self, block: Array) -> Array:
        """Each group's |D x|², as a mean over the columns of a block."""
        values = self.matrix @ block
        squares = np.einsum("ij,ij->i", values, values) / block.shape[1]
        return np.bincount(self.group, squares, self.power.size)

    def times(self, precisions: Array, x: Array) -> Array:
        """Dᵀ diag(precisions) D times a vector."""
        return self._transposed @ (precisions[self.group] * (self.matrix @ x))

    @cached_property
    def _transposed(self) -> sparse.csc_array:
        return self.matrix.T

    def precisions(self, squares: Array | float) -> Array:
        """Each group's expected precision, given the expectation of its |D x|²."""
        return self.least + self.power / (self.floor + squares)
