"""What a prior provides: coordinates with a law, their map to θ, and named hyperparameters."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from dolfinx_besov.core.maps import Array, LinearMap, Matrix
from dolfinx_besov.priors.law import Coupling, Law

type Hyper = Mapping[str, float]
"""A value for each of a prior's learned hyperparameters."""


@dataclass(frozen=True)
class Belief:
    """A normal hyperprior. Take the logarithm of whatever must be positive.

    Attributes:
        integrated: Whether its uncertainty goes into the intervals. If not, its best value is used.
    """

    centre: float
    spread: float
    lower: float = -np.inf
    upper: float = np.inf
    integrated: bool = True

    def cost(self, value: float) -> float:
        """The negative log density, up to a constant."""
        inside = self.lower <= value <= self.upper
        return ((value - self.centre) / self.spread) ** 2 / 2 if inside else np.inf


def belief_in_sd(typical: float) -> Belief:
    """For the logarithm of a field's sd: nine in ten lie within a factor of 3.5 of `typical`."""
    return Belief(np.log(typical), 0.75)


class Prior(ABC):
    """θ = field(points) x, with independent coordinates xᵢ = weightsᵢ ξᵢ and ξᵢ ~ Exp(p; 0, 1).

    A prior of your own needs `weights` and `field`, and `beliefs` if it has something to learn.

    Attributes:
        name: Its key among the summary's `priors`.
        p: The exponent of the coordinates' law. 2 is Gaussian, and 1 is Laplace's.
        log_odds: Its log prior odds among `rivals`.
    """

    name = "custom"
    p = 2.0
    log_odds = 0.0

    @abstractmethod
    def weights(self, hyper: Hyper) -> Array:
        """The scale of each coordinate."""

    @abstractmethod
    def field(self, points: Array) -> LinearMap | Array | sparse.sparray:
        """The matrix, or the linear map, from the coordinates to θ at points, (n, dimension)."""

    @property
    def beliefs(self) -> dict[str, Belief]:
        """The hyperparameters that are learned from the data, by name."""
        return {}

    @property
    def first_guess(self) -> dict[str, float]:
        return {name: belief.centre for name, belief in self.beliefs.items()}

    @property
    def size(self) -> int:
        return self.weights(self.first_guess).size

    @property
    def coupling(self) -> Coupling | None:
        """A heavy-tailed penalty on combinations of the coordinates, if there is one."""
        return None

    def at(self, points: Array) -> LinearMap:
        """`field`, as a map."""
        field = self.field(points)
        return field if isinstance(field, LinearMap) else Matrix(field)

    def law(self, hyper: Hyper) -> Law:
        weights = np.asarray(self.weights(hyper), dtype=float)
        return Law(weights, np.zeros(weights.size), ((slice(0, weights.size), self.p),))

    def slopes(self, hyper: Hyper) -> Array:
        """The derivatives of the weights' logarithms, a column for each of the `beliefs`."""
        return self.slopes_in(hyper, list(self.beliefs))

    def slopes_in(self, hyper: Hyper, names: Sequence[str], step: float = 1e-6) -> Array:
        weights = self.weights(hyper)
        moved = [self.weights({**hyper, name: hyper[name] + step}) for name in names]
        return np.log(np.reshape(moved, (len(names), weights.size)) / weights).T / step

    def describe(self, hyper: Hyper) -> dict[str, Any]:
        """What the summary says of it."""
        return dict(hyper)

    def rivals(self) -> Sequence[Prior]:
        """Its variants in the next discrete choice that is left to the evidence, if any is."""
        return ()

    def translations(self) -> Sequence[Prior]:
        """The priors whose posteriors are averaged in its place, itself first."""
        return (self,)

    def following(self, pilot: Mapping[str, Any]) -> Prior:
        """Itself, given what `describe` says of a smooth prior that was fitted before it."""
        return self

    def record(self) -> dict[str, Any] | None:
        """JSON from which `field` can be built again. Without it, θ's own values are stored."""
        return None
