"""The Matérn prior: a Gaussian field with a learned sd, smoothness, and range along each axis.

Its precision is a power of the sparse matrix 1 − Σ (rangeₐ² / 8ν) ∂ₐ², on a padded lattice. Each
axis's ∂ₐ² is diagonalised once. In the product of those bases the coordinates are independent for
every value of the hyperparameters, so nothing is ever factorised and any smoothness ν is exact.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import eigh_tridiagonal

from dolfinx_besov.core.maps import Array, LinearMap, Matrix
from dolfinx_besov.priors.lattice import Lattice, tensor_rows
from dolfinx_besov.priors.prior import Belief, Hyper, Prior, belief_in_sd

# Real log-coefficients are rough: ν = ½ is the exponential covariance.
_SMOOTHNESS = Belief(np.log(0.7), 0.7, np.log(0.1), np.log(10))
# As a share of the extent. A given sd is of variation within it, which a long range would not be.
_RANGE = Belief(np.log(0.3), 1.0)
_RANGE_FOR_GIVEN_SD = Belief(np.log(0.2), 0.5)


class _Modes(NamedTuple):
    """Of −∂² along one axis: the eigenvalues, and the vectors' values and mean squares."""

    eigenvalues: Array
    vectors: Array
    mean_squares: Array


@dataclass(frozen=True, eq=False)
class Matern(Prior):
    """What is `None` is learned. `ranges` are the distances at which the correlation is 0.14."""

    lattice: Lattice
    sd: float | None = None
    ranges: Sequence[float] | None = None
    smoothness: float | None = None
    typical_sd: float = 1.0
    name = "matern"

    @cached_property
    def beliefs(self) -> dict[str, Belief]:
        beliefs = {"log sd": belief_in_sd(self.typical_sd)} if self.sd is None else {}
        if self.ranges is None:
            beliefs["log range"] = _RANGE if self.sd is None else _RANGE_FOR_GIVEN_SD
            if (dimension := len(self.lattice.axes)) > 1:
                beliefs |= {f"log stretch {axis}": Belief(0, 0.6) for axis in range(dimension)}
        return beliefs | ({"log smoothness": _SMOOTHNESS} if self.smoothness is None else {})

    def describe(self, hyper: Hyper) -> dict[str, Any]:
        learned = [
            extent * np.exp(hyper.get("log range", 0) + hyper.get(f"log stretch {axis}", 0))
            for axis, extent in enumerate(np.ptp(self.lattice.core, axis=0))
        ]
        return {
            "sd": self.sd or float(np.exp(hyper["log sd"])),
            "range": list(map(float, learned if self.ranges is None else self.ranges)),
            "smoothness": self.smoothness or float(np.exp(hyper["log smoothness"])),
        }

    def weights(self, hyper: Hyper) -> Array:
        sd, ranges, smoothness = self.describe(hyper).values()
        terms = [r**2 * modes.eigenvalues for r, modes in zip(ranges, self._modes, strict=True)]
        symbol = 1 + reduce(np.add.outer, terms).ravel() / (8 * smoothness)
        # The floor is far below rounding error in θ's variance, and keeps 1/weight finite.
        spectrum = symbol ** -(smoothness + len(ranges) / 2) + 1e-30
        return sd * np.sqrt(spectrum / (spectrum @ self._mean_squares))

    def field(self, points: Array) -> LinearMap:
        return _Synthesis(self._padded, [modes.vectors for modes in self._modes], points)

    def record(self) -> dict[str, Any]:
        return {"kind": self.name, "lattice": self.lattice.record()}

    @cached_property
    def _padded(self) -> Lattice:
        return self.lattice.padded()

    @cached_property
    def _modes(self) -> list[_Modes]:
        return list(map(_axis_modes, self._padded.axes, self.lattice.core.T, strict=True))

    @cached_property
    def _mean_squares(self) -> Array:
        return reduce(np.multiply.outer, [modes.mean_squares for modes in self._modes]).ravel()


def _axis_modes(ends: Array, core: Array) -> _Modes:
    """By finite volumes, with no flux through the ends."""
    widths, centres = np.diff(ends), (ends[1:] + ends[:-1]) / 2
    links = 1 / np.diff(centres)
    diagonal = (np.append(links, 0) + np.append(0, links)) / widths
    eigenvalues, vectors = eigh_tridiagonal(diagonal, -links / np.sqrt(widths[1:] * widths[:-1]))
    # Stored coordinates need the same signs on every machine.
    vectors *= np.sign(np.cos(np.arange(widths.size)) @ vectors)
    vectors *= np.sqrt(np.ptp(core) / widths)[:, None]
    inside = (core[0] < centres) & (centres < core[1])
    return _Modes(eigenvalues.clip(min=0), vectors, np.mean(vectors[inside] ** 2, axis=0))


class _Synthesis(LinearMap):
    def __init__(self, lattice: Lattice, vectors: list[Array], points: Array) -> None:
        self._lattice, self._vectors, self._points = lattice, vectors, points
        self._interpolation = Matrix(lattice.interpolation(points))

    def apply(self, block: Array) -> Array:
        return self._interpolation.apply(_along_axes(self._vectors, block))

    def transpose(self, block: Array) -> Array:
        return _along_axes([each.T for each in self._vectors], self._interpolation.transpose(block))

    def variance(self, variances: Array) -> Array:
        """From the covariances of each centre with itself and with the next, along every axis."""
        pairs = [
            np.repeat(each, 2, axis=0)[:-1] * np.repeat(each, 2, axis=0)[1:]
            for each in self._vectors
        ]
        factors = [
            (2 * below, np.array([(1 - t) ** 2, 2 * t * (1 - t), t**2]))
            for below, t in self._lattice.brackets(self._points)
        ]
        cutoff = self._lattice.region.cutoff(self._points)
        rows = tensor_rows(factors, list(map(len, pairs)), cutoff**2)
        return rows @ _along_axes(pairs, variances[:, None])[:, 0]


def _along_axes(matrices: list[Array], block: Array) -> Array:
    """The Kronecker product of the matrices, times a block."""
    width, before = block.shape[1], 1
    for matrix in matrices:
        block = matrix @ block.reshape(before, matrix.shape[1], -1)
        before *= len(matrix)
    return block.reshape(before, width)
