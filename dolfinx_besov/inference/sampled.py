"""The mean-field bound of the true model, and the sampled phase that maximises it.

The sketched quadratic model of the misfit has a known expectation and serves as a control
variate, so only the remainder is sampled, on antithetic pairs of draws.
"""

from dataclasses import dataclass, replace

import numpy as np

from dolfinx_besov.core.driver import Method, Status
from dolfinx_besov.core.ensemble import keyed_random
from dolfinx_besov.core.errors import SolverError
from dolfinx_besov.core.maps import Array
from dolfinx_besov.inference.families.base import SampledFamily
from dolfinx_besov.inference.fit import Fit
from dolfinx_besov.inference.sketch import sketch_jacobian
from dolfinx_besov.inference.target import Target

_FIRST_PAIRS = 32
_MOST_PAIRS = 1024
_MAX_STEPS = 60


class Bound:
    """The negative ELBO, with the quadratic model around one fit's mean. Collective."""

    def __init__(self, target: Target, family: SampledFamily, fit: Fit) -> None:
        self._target, self._family, self._fit = target, family, fit
        self._prior = target.prior(fit.hyper)
        point = target.linearize(fit.mean)
        self._misfit = target.likelihood.misfit(point.value, fit.noise)
        self.gradient = target.gradient(point, point.value, fit.noise)

    def known_part(self, mean: Array, curvature: Array) -> float:
        """All but the expected remainder."""
        factors = self._family.factors(self._prior, mean, curvature)
        unpaid = (self._fit.sketch.diagonal(self._fit.noise) - curvature) @ factors.variance / 2
        normalizer = self._target.likelihood.normalizer(self._fit.noise)
        return float(self._quadratic(mean)[0] + factors.cost.sum() + unpaid + normalizer)

    def remainders(
        self, mean: Array, curvature: Array, purpose: str, pairs: range, gradients: bool = False
    ) -> Array:
        """A row for each pair of draws: the remainder R, then if asked ∇R and (x − m) ∇R."""
        target, noise = self._target, self._fit.noise
        sampler = self._family.sampler(self._prior, mean, curvature)

        def remainder(deviation: Array) -> Array:
            point = target.linearize(mean + deviation)
            value, slope = self._quadratic(mean + deviation)
            excess = target.likelihood.misfit(point.value, noise) - value
            if not gradients:
                return np.array([excess])
            slope = target.gradient(point, point.value, noise) - slope
            return np.concatenate([[excess], slope, deviation * slope])

        def pair(number: int) -> Array:
            first, second = sampler(keyed_random(target.seed, purpose, number))
            try:
                return (remainder(first) + remainder(second)) / 2
            except SolverError:
                return np.full(1 + 2 * gradients * mean.size, np.inf)

        return np.array(target.ensemble.map(pair, pairs))

    def _quadratic(self, x: Array) -> tuple[float, Array]:
        change = x - self._fit.mean
        pushed = self._fit.sketch.times(change, self._fit.noise)
        return self._misfit + float((self.gradient + pushed / 2) @ change), self.gradient + pushed


@dataclass(frozen=True, eq=False)
class Estimate:
    """The ELBO, from fresh draws."""

    known_part: float
    remainders: Array
    status: Status = Status()

    @property
    def value(self) -> float:
        return -float(self.known_part + self.remainders.mean())

    @property
    def standard_error(self) -> float:
        if not np.isfinite(self.remainders).all():
            return np.inf
        return float(self.remainders.std(ddof=1) / np.sqrt(self.remainders.size))


class Elbo(Method[Estimate]):
    """Doubles the number of draws until the standard error is `accuracy`, or `most_pairs`."""

    measure = "standard error"

    def __init__(
        self, target: Target, family: SampledFamily, fit: Fit, accuracy: float, most_pairs: int
    ) -> None:
        self._bound, self._fit = Bound(target, family, fit), fit
        self._accuracy, self._most_pairs = accuracy, most_pairs

    def init(self) -> Estimate:
        return Estimate(self._bound.known_part(self._fit.mean, self._fit.curvature), np.empty(0))

    def step(self, state: Estimate) -> Estimate:
        pairs = range(state.remainders.size, max(2 * state.remainders.size, 8))
        more = self._bound.remainders(self._fit.mean, self._fit.curvature, "elbo", pairs)
        state = replace(state, remainders=np.append(state.remainders, more))
        precise = state.standard_error < self._accuracy and pairs.start > 0
        enough = precise or pairs.stop >= self._most_pairs
        return replace(state, status=state.status.next(state.standard_error, enough))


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
        factors = self._family.factors(target.prior(fit.hyper), fit.mean, fit.curvature)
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
