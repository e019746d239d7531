"""Links from θ to an unknown's value. Each increases with θ, and gives the background at 0."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from dolfinx_besov.core.maps import Array, Linearization, Map


class Link(ABC):
    is_positive = True

    @abstractmethod
    def __call__(self, theta: Array, background: Array | float = 1.0) -> Array: ...

    @abstractmethod
    def slope(self, theta: Array, background: Array | float = 1.0) -> Array: ...


class Identity(Link):
    """For unknowns that may have either sign, such as a head."""

    is_positive = False

    def __call__(self, theta: Array, background: Array | float = 1.0) -> Array:
        return background + theta

    def slope(self, theta: Array, background: Array | float = 1.0) -> Array:
        return np.ones_like(theta)


class Exp(Link):
    def __call__(self, theta: Array, background: Array | float = 1.0) -> Array:
        return background * np.exp(theta)

    slope = __call__


@dataclass(frozen=True)
class Softplus(Link):
    """Above `lower` times the background, with bounded derivatives, as the Darcy theorem asks."""

    lower: float

    def __call__(self, theta: Array, background: Array | float = 1.0) -> Array:
        return background * (self.lower + (1 - self.lower) * np.logaddexp(0, theta) / np.log(2))

    def slope(self, theta: Array, background: Array | float = 1.0) -> Array:
        return background * (1 - self.lower) * expit(theta) / np.log(2)


@dataclass(frozen=True)
class Logistic(Link):
    """Between 0 and `upper` times the background, as the subdiffusion theorem asks."""

    upper: float

    def __call__(self, theta: Array, background: Array | float = 1.0) -> Array:
        return background * self.upper * expit(theta - np.log(self.upper - 1))

    def slope(self, theta: Array, background: Array | float = 1.0) -> Array:
        return self(theta, background) * expit(np.log(self.upper - 1) - theta)


@dataclass(frozen=True)
class Joined(Link):
    """Several unknowns' links, each for its own part of a vector."""

    parts: Sequence[tuple[Link, slice]]

    def __call__(self, theta: Array, background: Array | float = 1.0) -> Array:
        scale = np.broadcast_to(background, theta.shape)
        return np.concatenate([link(theta[part], scale[part]) for link, part in self.parts])

    def slope(self, theta: Array, background: Array | float = 1.0) -> Array:
        scale = np.broadcast_to(background, theta.shape)
        return np.concatenate([link.slope(theta[part], scale[part]) for link, part in self.parts])


def coefficient_link(
    link: str = "exp", lower: float | None = None, upper: float | None = None, **_: object
) -> Link:
    """The one that the keys of a problem's [field] describe."""
    if upper is not None:
        return Logistic(upper)
    return Softplus(lower or 0.0) if link == "softplus" else Exp()


class Coefficient(Map):
    """θ ↦ link(θ, background), point by point.

    An overflow is passed on as infinity. The forward model refuses it on all its ranks at once.
    """

    def __init__(self, link: Link, background: Array) -> None:
        self._link = link
        self._background = background

    def linearize(self, x: Array) -> Linearization:
        with np.errstate(over="ignore"):
            value, slope = self._link(x, self._background), self._link.slope(x, self._background)

        def product(block: Array) -> Array:
            return slope[:, None] * block

        return Linearization(value, product, product)
