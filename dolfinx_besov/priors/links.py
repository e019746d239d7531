"""Links Φ from θ to the positive coefficient, each increasing with Φ(0) = 1."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from dolfinx_besov.maps import Array, Linearization, Map


class Link(ABC):
    @abstractmethod
    def __call__(self, theta: Array) -> Array: ...

    @abstractmethod
    def slope(self, theta: Array) -> Array: ...


class Exp(Link):
    def __call__(self, theta: Array) -> Array:
        return np.exp(theta)

    slope = __call__


@dataclass(frozen=True)
class Softplus(Link):
    """Bounded below by `lower`, with bounded derivatives, as the Darcy theorem asks."""

    lower: float

    def __call__(self, theta: Array) -> Array:
        return self.lower + (1 - self.lower) * np.logaddexp(0, theta) / np.log(2)

    def slope(self, theta: Array) -> Array:
        return (1 - self.lower) * expit(theta) / np.log(2)


@dataclass(frozen=True)
class Logistic(Link):
    """Between 0 and `upper`, as the subdiffusion theorem asks."""

    upper: float

    def __call__(self, theta: Array) -> Array:
        return self.upper * expit(theta - np.log(self.upper - 1))

    def slope(self, theta: Array) -> Array:
        return self(theta) * expit(np.log(self.upper - 1) - theta)


class Coefficient(Map):
    """θ ↦ background · Φ(θ), point by point.

    An overflow is passed on as infinity. The forward model refuses it on all its ranks at once.
    """

    def __init__(self, link: Link, background: Array) -> None:
        self._link = link
        self._background = background

    def linearize(self, x: Array) -> Linearization:
        with np.errstate(over="ignore"):
            value, slope = self._background * self._link(x), self._background * self._link.slope(x)

        def product(block: Array) -> Array:
            return slope[:, None] * block

        return Linearization(value, product, product)
