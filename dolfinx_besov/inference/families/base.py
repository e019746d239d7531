"""What a family provides, and the product of its factors over a prior's coordinates."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from dolfinx_besov.core.ensemble import Ensemble
from dolfinx_besov.core.maps import Array
from dolfinx_besov.priors.law import Law

_ALONE = Ensemble()

type PairSampler = Callable[[np.random.Generator], Array]
"""Draws an antithetic pair of deviations from the mean, as two rows."""


class Factors(NamedTuple):
    """For each coordinate: φ, its two derivatives in the mean, and the factor's variance."""

    cost: Array
    slope: Array
    stiffness: Array
    variance: Array


class Family(ABC):
    @abstractmethod
    def standard_factors(self, p: float, mean: Array, curvature: Array) -> Factors:
        """The best factors under the prior Exp(p; 0, 1)."""

    def factors(
        self, law: Law, mean: Array, curvature: Array, ensemble: Ensemble = _ALONE
    ) -> Factors:
        """Collective."""
        pieces = [
            (p, means[own], curvatures[own])
            for p, means, curvatures in standardize(law, mean, curvature)
            for own in ensemble.slices(means.size, means.size)
        ]
        parts = ensemble.map(lambda piece: self.standard_factors(*piece), pieces)
        cost, slope, stiffness, variance = map(np.concatenate, zip(*parts, strict=True))
        weights = law.weights
        return Factors(cost, slope / weights, stiffness / weights**2, variance * weights**2)


class SampledFamily(Family):
    """A family of proper distributions."""

    @abstractmethod
    def standard_sampler(self, p: float, mean: Array, curvature: Array) -> PairSampler:
        """A sampler of the best factors under the prior Exp(p; 0, 1)."""

    def sampler(self, law: Law, mean: Array, curvature: Array) -> PairSampler:
        parts = [self.standard_sampler(*part) for part in standardize(law, mean, curvature)]
        return lambda random: law.weights * np.hstack([part(random) for part in parts])


def standardize(law: Law, mean: Array, curvature: Array) -> list[tuple[float, Array, Array]]:
    mean, curvature = (mean - law.centre) / law.weights, curvature * law.weights**2
    return [(p, mean[part], curvature[part]) for part, p in law.parts]
