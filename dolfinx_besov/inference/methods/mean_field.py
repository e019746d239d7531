"""The paper's estimator: the linearised mean-field fit, and then the optimum of the true bound."""

from dataclasses import dataclass, replace

import numpy as np

from dolfinx_besov.core.driver import Driver, Method, Status
from dolfinx_besov.core.ensemble import keyed_random
from dolfinx_besov.core.maps import Array, LinearMap
from dolfinx_besov.inference.approximation import Approximation
from dolfinx_besov.inference.families.base import SampledFamily
from dolfinx_besov.inference.fit import Fit
from dolfinx_besov.inference.gauss_newton import LOOSE, TIGHT
from dolfinx_besov.inference.methods.elbo import Bound
from dolfinx_besov.inference.precision import Precision
from dolfinx_besov.inference.separable import Separable
from dolfinx_besov.inference.sketch import sketch_jacobian
from dolfinx_besov.inference.target import Target

_FIRST_PAIRS = 32
_MOST_PAIRS = 1024
_MAX_STEPS = 60


def fit_mean_field(
    driver: Driver, target: Target, family: SampledFamily, start: Fit, exact: bool
) -> Fit:
    """The linearised optimum. If `exact`, then the optimum of the true bound. Collective."""
    if not exact:
        return driver.run("mean-field", RoughMeanField(target, family, start, LOOSE))
    fit = driver.run("mean-field", MeanField(target, family, start, TIGHT))
    sampled = driver.run("sampled-mean-field", SampledMeanField(target, family, fit))
    return replace(sampled.fit, status=sampled.status)


def mean_field_approximation(
    target: Target, fit: Fit, family: SampledFamily, field: LinearMap, count: int
) -> Approximation:
    law, random = target.law(fit.hyper), keyed_random(target.seed, "draws")
    sampler = family.sampler(law, fit.mean, fit.curvature)
    draws = np.array([sampler(random)[0] for _ in range(count)])
    variance = field.variance(family.factors(law, fit.mean, fit.curvature).variance)
    return Approximation.of_fit(target, fit, draws, field, variance)


class MeanField(Separable):
    """The fit to the linearised model, whose curvatures are the Hessian's diagonal."""

    def adapt(self, fit: Fit, precision: Precision) -> Fit:
        return replace(fit, curvature=fit.sketch.diagonal(fit.noise))


class RoughMeanField(MeanField):
    """Any fit gives a true bound, so one that is made only for that keeps its start's sketch."""

    drift = np.inf


@dataclass(frozen=True, eq=False)
class Sampling:
    fit: Fit
    pairs: int = _FIRST_PAIRS
    status: Status = Status()


class SampledMeanField(Method[Sampling]):
    """Newton steps on sampled gradients, each shrunk by the share of it that is noise.

    A step must improve the bound on half of the draws that gave it. The draws double when noise
    dominates, and it stops once the gain still to be had is surely small.
    """

    def __init__(self, target: Target, family: SampledFamily, start: Fit) -> None:
        self._target, self._family, self._start = target, family, start
        # This much is lost by an error of about 0.03 sd in each coefficient.
        self._tolerance = max(5e-4 * start.mean.size, 0.25)

    def init(self) -> Sampling:
        return Sampling(self._start)

    def step(self, state: Sampling) -> Sampling:
        target, fit, purpose = self._target, state.fit, f"sampled {state.status.step}"
        if state.status.step and fit.drift:
            sketch = sketch_jacobian(target, target.linearize(fit.mean), fit.sketch.directions)
            fit = replace(fit, sketch=sketch, drift=0.0)
        bound, pairs = Bound(target, self._family, fit), range(state.pairs)
        factors = self._family.factors(target.law(fit.hyper), fit.mean, fit.curvature)
        drawn = bound.remainders(fit.mean, fit.curvature, purpose, pairs, gradients=True)
        stuck = state.status.step + 1 >= _MAX_STEPS
        if not np.isfinite(drawn).all():
            narrower = replace(fit, curvature=fit.curvature + 1 / factors.variance)
            return Sampling(narrower, state.pairs, state.status.next(np.inf, False, stuck))

        slopes, moments = np.hsplit(drawn[:, 1:], 2)
        excess = fit.curvature - fit.sketch.diagonal(fit.noise)
        sites = factors.stiffness + np.maximum(excess, 0)
        gradients = bound.gradient + factors.slope + slopes
        moves = replace(fit, sites=sites).precision(target).solve(gradients)
        # The relative change of precision that each pair asks for. Curvatures stay positive.
        tightening = moments - excess * factors.variance
        tightening *= (fit.curvature * factors.variance > 1e-3) | (tightening.mean(axis=0) > 0)
        mean_gain = _Gain(gradients, moves / 2)
        spread_gain = _Gain(tightening, tightening / 4)

        gain = mean_gain.signal + spread_gain.signal
        doubt = 2 * np.hypot(mean_gain.error, spread_gain.error)
        move = -mean_gain.shrinkage * moves.mean(axis=0)
        tighten = np.clip(spread_gain.shrinkage * tightening.mean(axis=0), -0.5, 3)
        judges, remaining = range(state.pairs // 2), gain
        before = bound.known_part(fit.mean, fit.curvature) + drawn[judges, 0].mean()
        for length in 0.5 ** np.arange(4 if gain > 0 else 0):
            mean = fit.mean + length * move
            curvature = np.maximum(fit.curvature + length * tighten / factors.variance, 0)
            remainder = bound.remainders(mean, curvature, purpose, judges).mean()
            if bound.known_part(mean, curvature) + remainder < before:
                fit = replace(fit, mean=mean, curvature=curvature, drift=np.inf)
                remaining = gain * max(1 - length * mean_gain.shrinkage, 0.5)
                break
        noisy = gain < max(doubt, 2 * (mean_gain.noise + spread_gain.noise))
        count = min(state.pairs * (2 if noisy else 1), _MOST_PAIRS)
        converged = remaining + doubt * (state.pairs < _MOST_PAIRS) < self._tolerance
        return Sampling(fit, count, state.status.next(gain, converged, stuck))


class _Gain:
    """⟨E a, E b⟩ from paired rows: an unbiased estimate, its standard error, and the noise.

    The noise is what the plain product of the two sample means would add to it.
    """

    def __init__(self, left: Array, right: Array) -> None:
        count = len(left)
        with_others = (left @ right.sum(axis=0) - np.einsum("ij,ij->i", left, right)) / (count - 1)
        plain = float(left.mean(axis=0) @ right.mean(axis=0))
        self.signal = float(with_others.mean())
        self.error = float(2 * with_others.std() / np.sqrt(count))
        self.noise = plain - self.signal
        self.shrinkage = max(self.signal, 0) / plain if plain > 0 else 0.0
