"""From wavelet coefficients to θ at points, such as a finite element's interpolation points."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from dolfinx_besov.core.maps import Array, Indices, LinearMap
from dolfinx_besov.wavelets.basis import Basis
from dolfinx_besov.wavelets.filters import DIGITS, refinement, scaling_values, translates
from dolfinx_besov.wavelets.kronecker import GridOperator, at_points


@dataclass(frozen=True)
class _Level:
    """One step of the synthesis, on an array whose axes hold φ's translates and then ψ's."""

    matrices: list[sparse.csr_array]
    operator: GridOperator
    coefficients: slice
    places: Indices

    @property
    def corner(self) -> tuple[slice, ...]:
        """Where the coarser levels' result goes."""
        return tuple(slice(length // 2) for length in self.operator.shape_in)

    def spread(self, block: Array) -> Array:
        array = np.zeros((*self.operator.shape_in, block.shape[1]))
        array.reshape(-1, block.shape[1])[self.places] = block[self.coefficients]
        return array


class Projection(LinearMap):
    """θ = χ Σ xᵢ ψᵢ at the given points, in time linear in the sizes."""

    def __init__(self, basis: Basis, points: Array) -> None:
        self.size = basis.size
        cutoff = basis.region.cutoff(points)[:, None]
        self._cutoff = None if np.all(cutoff == 1) else cutoff

        lower, upper = basis.coordinates(np.array([basis.region.lower, basis.region.upper]))
        t = np.where(cutoff > 0, basis.coordinates(points), lower)
        # Haar functions are half-open, so K's upper faces are read from inside.
        t = np.where(t == upper, t - 2.0**-DIGITS, t)
        box = np.vstack([t, t + 2.0**-DIGITS, lower, upper])
        ranges = [
            [translates(basis.wavelet, level, axis.min(), axis.max()) for axis in box.T]
            for level in range(basis.max_level + 2)
        ]
        self._levels = [
            _level(basis, level, ranges[level], ranges[level + 1])
            for level in range(basis.max_level + 1)
        ]
        distinct = [pd.factorize(axis, sort=True) for axis in t.T]
        self._rows = [rows for rows, _ in distinct]
        self._finest = [
            scaling_values(basis.wavelet, basis.max_level + 1, kept, values)
            for kept, (_, values) in zip(ranges[-1], distinct, strict=True)
        ]
        self._evaluation = at_points(self._finest, self._rows)

    def apply(self, block: Array) -> Array:
        coarse = None
        for level in self._levels:
            array = level.spread(block)
            if coarse is not None:
                array[level.corner] = coarse
            coarse = level.operator.apply(array)
        assert coarse is not None
        field = self._evaluation.apply(coarse)
        if self._cutoff is not None:
            field *= self._cutoff
        return field

    def transpose(self, block: Array) -> Array:
        result = np.empty((self.size, block.shape[1]))
        fine = self._evaluation.transpose(block if self._cutoff is None else block * self._cutoff)
        for level in reversed(self._levels):
            array = level.operator.transpose(fine)
            result[level.coefficients] = array.reshape(-1, block.shape[1])[level.places]
            fine = array[level.corner]
        return result

    def variance(self, variances: Array) -> Array:
        """The exact pointwise variance of θ when the coefficients are independent."""
        total = np.zeros(self._rows[0].size)
        scaling = self._finest
        for level in reversed(self._levels):
            values = [left @ right for left, right in zip(scaling, level.matrices, strict=True)]
            squares = at_points([matrix.power(2) for matrix in values], self._rows)
            total += squares.apply(level.spread(variances[:, None]))[:, 0]
            scaling = [matrix[:, half] for matrix, half in zip(values, level.corner, strict=True)]
        if self._cutoff is not None:
            total *= self._cutoff[:, 0] ** 2
        return total


def _level(basis: Basis, level: int, coarse: list[range], fine: list[range]) -> _Level:
    matrices = [refinement(basis.wavelet, *pair) for pair in zip(coarse, fine, strict=True)]
    operator = GridOperator(matrices)
    coefficients = slice(*np.searchsorted(np.maximum(basis.levels, 0), [level, level + 1]))
    is_wavelet, k = np.hsplit(basis.functions[coefficients, 1:], 2)
    index = is_wavelet * [len(axis) for axis in coarse] + k - [axis.start for axis in coarse]
    places = np.ravel_multi_index(tuple(index.T), operator.shape_in)
    return _Level(matrices, operator, coefficients, places)
