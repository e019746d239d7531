"""The mean-field bound of the true model.

The sketched quadratic model of the misfit has a known expectation and serves as a control
variate, so only the remainder is sampled, on antithetic pairs of draws.
"""

from dataclasses import dataclass, replace
from math import ceil

import numpy as np

from dolfinx_besov.core.driver import Method, Status
from dolfinx_besov.core.ensemble import keyed_random
from dolfinx_besov.core.errors import SolverError
from dolfinx_besov.core.maps import Array
from dolfinx_besov.inference.families.base import SampledFamily
from dolfinx_besov.inference.fit import Fit
from dolfinx_besov.inference.target import Target

_FEWEST_PAIRS = 8


class Bound:
    """The negative ELBO, with the quadratic model around one fit's mean. Collective."""

    def __init__(self, target: Target, family: SampledFamily, fit: Fit) -> None:
        self._target, self._family, self._fit = target, family, fit
        self._law = target.law(fit.hyper)
        point = target.linearize(fit.mean)
        self._misfit = target.likelihood.misfit(point.value, fit.noise)
        self.gradient = target.gradient(point, point.value, fit.noise)

    def known_part(self, mean: Array, curvature: Array) -> float:
        """All but the expected remainder."""
        factors = self._family.factors(self._law, mean, curvature)
        unpaid = (self._fit.sketch.diagonal(self._fit.noise) - curvature) @ factors.variance / 2
        normalizer = self._target.likelihood.normalizer(self._fit.noise)
        return float(self._quadratic(mean)[0] + factors.cost.sum() + unpaid + normalizer)

    def remainders(
        self, mean: Array, curvature: Array, purpose: str, pairs: range, gradients: bool = False
    ) -> Array:
        """A row for each pair of draws: the remainder R, then if asked ∇R and (x − m) ∇R."""
        target, noise = self._target, self._fit.noise
        sampler = self._family.sampler(self._law, mean, curvature)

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
    """Adds draws until the standard error is `accuracy`, or there are `most_pairs`."""

    measure = "standard error"

    def __init__(
        self, target: Target, family: SampledFamily, fit: Fit, accuracy: float, most_pairs: int
    ) -> None:
        self._bound, self._fit = Bound(target, family, fit), fit
        self._accuracy, self._most_pairs = accuracy, most_pairs

    def init(self) -> Estimate:
        return Estimate(self._bound.known_part(self._fit.mean, self._fit.curvature), np.empty(0))

    def step(self, state: Estimate) -> Estimate:
        made = state.remainders.size
        growth = min((state.standard_error / self._accuracy) ** 2, 2) if made else 0
        pairs = range(made, max(ceil(growth * made), made + _FEWEST_PAIRS))
        more = self._bound.remainders(self._fit.mean, self._fit.curvature, "elbo", pairs)
        state = replace(state, remainders=np.append(state.remainders, more))
        precise = state.standard_error < self._accuracy and pairs.start > 0
        enough = precise or pairs.stop >= self._most_pairs
        return replace(state, status=state.status.next(state.standard_error, enough))
