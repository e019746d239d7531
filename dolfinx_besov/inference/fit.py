"""The state of the Gauss–Newton iteration, and where it starts."""

from dataclasses import dataclass, replace

import numpy as np

from dolfinx_besov.core.driver import Status
from dolfinx_besov.core.errors import SolverError
from dolfinx_besov.core.maps import Array
from dolfinx_besov.inference.precision import Precision
from dolfinx_besov.inference.sketch import Sketch, sketch_jacobian
from dolfinx_besov.inference.target import Hyperparameters, Target

# The data are let in gradually: the noise starts high and falls by this factor at each step.
COOLING = 4.0


@dataclass(frozen=True, eq=False)
class Fit:
    """The state of the iteration.

    Attributes:
        curvature: The c of each coordinate.
        sites: The precision with which the prior holds each coordinate: φ″ at convergence.
        force: The data's pull on each coordinate, which φ′ balances at convergence.
        temperature: The factor by which the noise is still inflated.
        drift: How far the mean has moved since the sketch was made, in posterior sds.
        damping: How stiffly the next step is tied to the mean, relative to the prior.
    """

    mean: Array
    curvature: Array
    sites: Array
    force: Array
    hyper: Hyperparameters
    sketch: Sketch
    temperature: float = 1.0
    drift: float = 0.0
    damping: float = 0.0
    status: Status = Status()

    @property
    def noise(self) -> float:
        return self.hyper.noise * self.temperature

    def precision(self, target: Target) -> Precision:
        sites = np.maximum(self.sites, site_floor(target, self))
        return Precision(self.sketch, self.noise, sites, target.ensemble)


def site_floor(target: Target, fit: Fit) -> Array:
    """Woodbury's identity divides by the sites, so they must not vanish beside the data."""
    return 1e-4 / target.prior(fit.hyper).variances + 1e-11 * fit.sketch.diagonal(fit.noise)


def start_from_prior(target: Target, hyper: Hyperparameters) -> Fit:
    """The prior as a fit, with the noise so inflated that the data hardly pull on it."""
    mean = (
        _best_constant(target)
        if target.base_prior.constant_sd
        else np.zeros(target.base_prior.size)
    )
    return _unfitted(target, hyper, mean, None)


def start_beside(target: Target, hyper: Hyperparameters, mean: Array, other: Fit) -> Fit:
    """A start at `mean`, with the data directions of a fit in another basis."""
    # The sketch may be of that fit's tangent, so a failed step should ask for a fresh one.
    return replace(_unfitted(target, hyper, mean, other.sketch.directions), drift=1e-3, damping=1.0)


def start_from_sample(target: Target, other: Fit) -> Fit:
    """A fit to some of the readings, as a start for all of them."""
    sketch = sketch_jacobian(target, target.linearize(other.mean), None)
    return replace(other, sketch=sketch, temperature=COOLING, drift=0.0)


def _unfitted(
    target: Target,
    hyper: Hyperparameters,
    mean: Array,
    directions: Array | None,
) -> Fit:
    point, likelihood = target.linearize(mean), target.likelihood
    misfit = np.sqrt(likelihood.sum_of_squares(point.value) / max(likelihood.freedom, 1))
    temperature = max(misfit / hyper.noise / COOLING, 1)
    sketch, zero = sketch_jacobian(target, point, directions), np.zeros(mean.size)
    return Fit(mean, zero, 1 / target.prior(hyper).variances, zero, hyper, sketch, temperature)


def _best_constant(target: Target) -> Array:
    """Roughly the uniform field that fits best, by steps of a factor of e in the coefficient.

    Where the background is orders of magnitude off, the linearised model can explain so little
    that a learned noise would take the whole signal.
    """
    likelihood, sd = target.likelihood, target.base_prior.constant_sd
    unit = np.eye(1, target.base_prior.size, target.base_prior.size - 1)[0]

    def misfit(constant: float) -> float:
        try:
            squares = likelihood.sum_of_squares(target.linearize(constant * unit).value)
        except SolverError:
            return np.inf
        return likelihood.freedom * np.log(max(squares, 1e-300)) / 2

    point = target.linearize(0 * unit)
    slope = point.jvp(unit[:, None])[: likelihood.scaled, 0]
    descent = -slope @ point.value[: likelihood.scaled]
    if abs(descent) <= 0.7 * (slope @ slope):
        return 0 * unit
    constants, misfits = [0.0], [misfit(0)]
    while len(constants) < 25 and misfits[-1] == min(misfits):
        constants.append(constants[-1] + float(np.sign(descent)))
        misfits.append(misfit(constants[-1]))
    return constants[np.argmin(misfits + (np.array(constants) / sd) ** 2 / 2)] * unit
