"""The state of the Gauss–Newton iteration, and where it starts."""

from dataclasses import dataclass, field, replace

import numpy as np

from dolfinx_besov.core.driver import Status
from dolfinx_besov.core.maps import Array
from dolfinx_besov.inference.coupled_precision import CoupledPrecision
from dolfinx_besov.inference.precision import Precision
from dolfinx_besov.inference.sketch import Sketch, sketch_jacobian
from dolfinx_besov.inference.target import Target
from dolfinx_besov.priors.prior import Hyper

# The data are let in gradually: the noise starts high and falls by this factor at each step.
COOLING = 4.0


@dataclass(frozen=True, eq=False)
class Fit:
    """The state of the iteration.

    Attributes:
        curvature: The c of each coordinate.
        sites: The precision with which the prior holds each coordinate: φ″ at convergence.
        force: The data's pull on each coordinate, which φ′ balances at convergence.
        level: The noise factor, and `temperature` the factor by which it is still inflated.
        bonds: Under a coupled prior, the precision of each group of its differences.
        drift: How far the mean has moved since the sketch was made, in posterior sds.
        damping: How stiffly the next step is tied to the mean, relative to the prior.
        heading: How the last step changed the hyperparameters, in their beliefs' sds.
        relaxation: The share of their wanted change that they are given.
        ceiling: The largest `level` that may be learned.
        wanted_bonds: What the last update asked of the `bonds`, before its momentum was added.
    """

    mean: Array
    curvature: Array
    sites: Array
    force: Array
    hyper: Hyper
    level: float
    sketch: Sketch
    bonds: Array | None = None
    temperature: float = 1.0
    drift: float = 0.0
    damping: float = 0.0
    heading: Array = field(default_factory=lambda: np.empty(0))
    relaxation: float = 1.0
    ceiling: float = np.inf
    wanted_bonds: Array | None = None
    status: Status = Status()

    @property
    def noise(self) -> float:
        return self.level * self.temperature

    def precision(self, target: Target) -> Precision:
        """That of the Gaussian which stands in for the posterior. Collective."""
        if self.bonds is not None:
            return CoupledPrecision(target, self.sketch, self.noise, self.sites, self.bonds)
        sites = np.maximum(self.sites, site_floor(target, self))
        return Precision(self.sketch, self.noise, sites, target.ensemble)

    def without_sketch(self) -> Fit:
        """Small enough to send or to store, and enough to start another fit from."""
        empty = np.empty((0, 0))
        return replace(self, sketch=Sketch(empty, empty, empty, 0))

    def with_hyper(self, target: Target, hyper: Hyper) -> Fit:
        stretch = target.law(self.hyper).weights / target.law(hyper).weights
        return replace(self, hyper=hyper, sites=self.sites * stretch**2)


def site_floor(target: Target, fit: Fit) -> Array:
    """Woodbury's identity divides by the sites, so they must not vanish beside the data."""
    return 1e-4 / target.law(fit.hyper).variances + 1e-11 * fit.sketch.diagonal(fit.noise)


def start_at(
    target: Target,
    mean: Array | None = None,
    hyper: Hyper | None = None,
    level: float | None = None,
    directions: Array | None = None,
) -> Fit:
    """The prior as a fit, with the noise so inflated that the data hardly pull on it.

    Args:
        mean: By default the prior's.
        hyper: Values for any of the hyperparameters.
        directions: Those of the sketch of another fit to the same readings.
    """
    likelihood, guess = target.likelihood, target.prior.first_guess
    hyper = {name: (hyper or {}).get(name, value) for name, value in guess.items()}
    law, level = target.law(hyper), level or likelihood.first_guess
    point = target.linearize(mean := law.centre if mean is None else mean)
    sketch, zero = sketch_jacobian(target, point, directions), np.zeros(mean.size)
    temperature = max(likelihood.typical(point.value) / level / COOLING, 1)
    return Fit(mean, zero, 1 / law.variances, zero, hyper, level, sketch, None, temperature)


def start_from(target: Target, other: Fit) -> Fit:
    """A fit to other readings under the same prior, as a start."""
    fresh = start_at(target, other.mean, other.hyper, other.level)
    level = fresh.level if target.likelihood.belief else target.likelihood.first_guess
    return replace(
        other, sketch=fresh.sketch, level=level, temperature=fresh.temperature, drift=0.0
    )
