"""Differentiable maps, from which the chain from coefficients to residuals is built.

A *block* is a two-dimensional array with one vector per column. Derivatives act on blocks,
since a factorisation serves many right-hand sides much faster than one at a time.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[np.float64]
type Indices = NDArray[np.signedinteger]
type Mask = NDArray[np.bool_]
type BlockProduct = Callable[[Array], Array]


@dataclass(frozen=True)
class Linearization:
    """A map's value at one point, with its Jacobian J there. Later calls never change it.

    Attributes:
        value: The map's value, a vector.
        jvp: Takes a block V to J V.
        vjp: Takes a block W to Jᵀ W.
    """

    value: Array
    jvp: BlockProduct
    vjp: BlockProduct


class Map(ABC):
    """A differentiable function from vectors to vectors."""

    @abstractmethod
    def linearize(self, x: Array) -> Linearization:
        """The value at `x`, with the Jacobian's products.

        Raises:
            SolverError: If the map has no finite value at `x`.
        """

    def __call__(self, x: Array) -> Array:
        return self.linearize(x).value


class LinearMap(Map):
    """A map that is its own Jacobian."""

    @abstractmethod
    def apply(self, block: Array) -> Array:
        """The map's matrix times a block."""

    @abstractmethod
    def transpose(self, block: Array) -> Array:
        """The transposed matrix times a block."""

    def linearize(self, x: Array) -> Linearization:
        return Linearization(self.apply(x[:, None])[:, 0], self.apply, self.transpose)

    def variance(self, variances: Array) -> Array:
        """The variance of each output, when the inputs are independent."""
        size = variances.size
        blocks = (np.eye(size, 32, -first) for first in range(0, size, 32))
        roots = np.sqrt(variances)[:, None]
        return reduce(np.add, (np.sum(self.apply(b * roots) ** 2, axis=1) for b in blocks))


class Matrix(LinearMap):
    """A dense or sparse matrix."""

    def __init__(self, matrix: Any) -> None:
        self._matrix, self._transposed = matrix, matrix.T

    def apply(self, block: Array) -> Array:
        return self._matrix @ block

    def transpose(self, block: Array) -> Array:
        return self._transposed @ block

    def variance(self, variances: Array) -> Array:
        return self._matrix**2 @ variances


class Chain(Map):
    """Maps applied one after another, first to last."""

    def __init__(self, *stages: Map) -> None:
        self.stages = stages

    def linearize(self, x: Array) -> Linearization:
        parts = []
        for stage in self.stages:
            parts.append(stage.linearize(x))
            x = parts[-1].value

        def jvp(block: Array) -> Array:
            for part in parts:
                block = part.jvp(block)
            return block

        def vjp(block: Array) -> Array:
            for part in reversed(parts):
                block = part.vjp(block)
            return block

        return Linearization(x, jvp, vjp)


class Stack(Map):
    """Maps of one input, with their outputs joined end to end."""

    def __init__(self, *maps: Map) -> None:
        self.maps = maps

    def linearize(self, x: Array) -> Linearization:
        parts = [member.linearize(x) for member in self.maps]
        if len(parts) == 1:
            return parts[0]
        ends = np.cumsum([part.value.size for part in parts])[:-1]

        def vjp(block: Array) -> Array:
            pieces = zip(parts, np.split(block, ends), strict=True)
            return np.sum([part.vjp(piece) for part, piece in pieces], axis=0)

        return Linearization(
            np.concatenate([part.value for part in parts]),
            lambda block: np.vstack([part.jvp(block) for part in parts]),
            vjp,
        )


class Sum(Map):
    """Two maps of one input, with their outputs added."""

    def __init__(self, one: Map, other: Map) -> None:
        self._one, self._other = one, other

    def linearize(self, x: Array) -> Linearization:
        one, other = self._one.linearize(x), self._other.linearize(x)
        return Linearization(
            one.value + other.value,
            lambda block: one.jvp(block) + other.jvp(block),
            lambda block: one.vjp(block) + other.vjp(block),
        )


class Tangent(Map):
    """The affine map that touches another at one point. It needs no further factorisation."""

    def __init__(self, curved: Map, point: Array) -> None:
        self._point = point
        self._touch = curved.linearize(point)

    def linearize(self, x: Array) -> Linearization:
        change = self._touch.jvp((x - self._point)[:, None])[:, 0]
        return Linearization(self._touch.value + change, self._touch.jvp, self._touch.vjp)
