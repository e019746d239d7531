"""The Gauss–Newton iteration behind every method.

It minimises misfit(m) + Σ φ(mᵢ; cᵢ). A method chooses the family that defines φ, and the
curvatures c. Each step linearises the model, solves the linearised problem on a sketch of the
Jacobian with no further PDE solves, and checks the result against the true model.
"""

from abc import abstractmethod
from dataclasses import replace

import numpy as np

from dolfinx_besov.core.driver import Method, Status
from dolfinx_besov.core.errors import SolverError
from dolfinx_besov.core.maps import Array, Linearization
from dolfinx_besov.inference.families.base import Factors, Family
from dolfinx_besov.inference.fit import COOLING, Fit, site_floor
from dolfinx_besov.inference.precision import Precision
from dolfinx_besov.inference.sketch import extend, sketch_jacobian
from dolfinx_besov.inference.target import Hyperparameters, Target

_MAX_STEPS = 200
_INNER_STEPS = 4
# The Jacobian is sketched again once the mean has moved this many sds, root mean square.
_DRIFT = 0.1


class Newton(Method[Fit]):
    omitted_information = 0.4
    """What the sketch may leave to its diagonal, relative to the prior's information."""

    def __init__(self, target: Target, family: Family, start: Fit, tolerance: float) -> None:
        """`tolerance` is the gain in nats, per thousand coefficients, below which it stops."""
        self.target, self.family, self._start = target, family, start
        self.tolerance = tolerance * np.clip(target.base_prior.size / 1000, 0.1, 10)

    @abstractmethod
    def adapt(self, fit: Fit, precision: Precision) -> Fit:
        """The fit with the method's curvatures, given the Newton system's matrix."""

    def learn_prior(self, fit: Fit, factors: Factors) -> tuple[Hyperparameters, float]:
        """Better hyperparameters of the prior, and the gain expected of them."""
        return fit.hyper, 0.0

    def cool(self, fit: Fit, precision: Precision, length: float) -> tuple[Fit, float]:
        """The fit with its next noise level, and the gain expected of that."""
        temperature = max(fit.temperature / COOLING**length, 1)
        return replace(fit, temperature=temperature), 0.0 if fit.temperature == 1 else np.inf

    def init(self) -> Fit:
        return replace(self._start, status=Status())

    def step(self, state: Fit) -> Fit:
        while not (result := self._attempt(state)):
            state = replace(state, drift=np.inf)
        return result

    def _attempt(self, state: Fit) -> Fit | None:
        """A step, or `None` if an old sketch may have spoilt it."""
        point = self.target.linearize(state.mean)
        fit = self._with_current_sketch(state, point)
        gradient = self.target.gradient(point, point.value, fit.noise)
        proposal, precision, unsettled = self._solve_linearized(fit, gradient)

        change = proposal.mean - fit.mean
        bend = change @ fit.sketch.times(change, fit.noise)
        predicted = self.target.likelihood.misfit(point.value, fit.noise) + gradient @ change
        if fit.drift and predicted + bend / 2 < 0:
            # No misfit is negative: the gradient points where an old sketch sees no curvature.
            return None
        costs = self._cost(proposal, fit.mean), self._cost(proposal, proposal.mean)
        gain = float(costs[0] - costs[1] - gradient @ change - bend / 2)
        mean, length = fit.mean, 1.0
        if gain > 1e-3 * self.tolerance:
            line = point.value, point.jvp(change[:, None])[:, 0]
            # Letting go of its factorisation halves the solver's memory.
            del point
            mean, length = self._search(proposal, fit.mean, line, precision, costs[0], gain)
        if length < 1 and fit.drift:
            return None
        if length == 0:
            proposal = fit
        moved = length * float(np.sqrt((bend + precision.sites @ change**2) / change.size))
        drift = fit.drift + moved if length == 1 else np.inf
        result = replace(proposal, mean=mean, drift=drift, damping=_damping(fit.damping, length))
        result, cooling = self.cool(result, precision, length)

        remaining = max(gain, 0) * (1 + fit.damping) + unsettled + cooling
        settled = fit.drift + moved < max(2 * _DRIFT, self.tolerance / 10)
        converged = remaining < self.tolerance and settled
        stuck = length == 0 or state.status.step + 1 >= _MAX_STEPS
        return replace(result, status=state.status.next(gain, converged, stuck))

    def factors(self, fit: Fit, mean: Array) -> Factors:
        prior = self.target.prior(fit.hyper)
        return self.family.factors(prior, mean, fit.curvature, self.target.ensemble)

    def _cost(self, fit: Fit, mean: Array) -> float:
        return float(self.factors(fit, mean).cost.sum())

    def _reach(self, fit: Fit) -> Array:
        """How far each coefficient may move, squared. Where φ is flat, its own size says most."""
        prior = self.target.prior(fit.hyper)
        return prior.variances + np.abs(fit.mean) * prior.weights

    def _with_current_sketch(self, fit: Fit, point: Linearization) -> Fit:
        if fit.drift > _DRIFT:
            sketch = sketch_jacobian(self.target, point, fit.sketch.directions)
            fit = replace(fit, sketch=sketch, drift=0.0)
        variances = np.minimum(1 / fit.sites, self._reach(fit))
        return replace(
            fit,
            sketch=extend(
                self.target, point, fit.sketch, variances, fit.noise, self.omitted_information
            ),
        )

    def _solve_linearized(self, fit: Fit, gradient: Array) -> tuple[Fit, Precision, float]:
        """A few primal–dual Newton steps on the linearised problem, and the last one's gain."""
        first_gain, tether = 0.0, fit.damping / self._reach(fit)
        for _ in range(_INNER_STEPS):
            precision = fit.precision(self.target)
            fit = self.adapt(fit, precision)
            factors = self.factors(fit, fit.mean)
            system = precision
            if fit.damping:
                system = replace(fit, sites=fit.sites + tether).precision(self.target)
            direction = -system.solve(gradient + factors.slope)
            pushed = fit.sketch.times(direction, fit.noise) + tether * direction
            force = -(gradient + pushed)
            descent = -(gradient + factors.slope) @ direction
            for length in 0.5 ** np.arange(20):
                trial = self.factors(fit, fit.mean + length * direction)
                rise = length * (gradient + length * pushed / 2) @ direction
                if rise + (trial.cost - factors.cost).sum() <= 1e-4 * self.tolerance:
                    break
            gradient = gradient + length * pushed
            fit = replace(fit, mean=fit.mean + length * direction, force=force)
            sites = self._sites(fit, trial)
            hyper, learning = self.learn_prior(fit, trial)
            unsettled = np.sum(((sites - fit.sites) / (sites + fit.sites + 2 * fit.curvature)) ** 2)
            stretch = self.target.prior(fit.hyper).weights / self.target.prior(hyper).weights
            fit = replace(fit, sites=sites * stretch**2, hyper=hyper)
            gain = float(descent / 2 + unsettled + learning)
            first_gain = first_gain or gain
            if gain < max(self.tolerance, 0.03 * first_gain):
                break
        return fit, precision, unsettled + learning

    def _sites(self, fit: Fit, factors: Factors) -> Array:
        """φ″, stiffened towards the secant φ′/m where the data's force falls short of φ′.

        Near a sharp φ, plain Newton steps overshoot zero and the line search stalls. This is the
        primal–dual remedy of Chan, Golub and Mulet, and it vanishes at the solution.
        """
        off_zero = np.abs(fit.mean) * np.sqrt(fit.curvature + factors.stiffness) > 1e-4
        off_zero &= factors.slope != 0
        mean, slope = np.where(off_zero, [fit.mean, factors.slope], 1)
        excess = np.maximum(slope / mean - factors.stiffness, 0)
        stiffening = off_zero * excess * np.clip(1 - fit.force / slope, 0, 1)
        return np.maximum(factors.stiffness + stiffening, site_floor(self.target, fit))

    def _search(
        self,
        proposal: Fit,
        origin: Array,
        line: tuple[Array, Array],
        precision: Precision,
        cost: float,
        gain: float,
    ) -> tuple[Array, float]:
        """A point towards the proposal that lowers the true objective, and the step's length.

        `line` has the residuals at the origin, and their linearised change over the whole step.
        """
        target, noise, change = self.target, proposal.noise, proposal.mean - origin
        before = target.likelihood.misfit(line[0], noise) + cost

        def decrease(mean: Array) -> float:
            try:
                misfit = target.likelihood.misfit(target.linearize(mean).value, noise)
            except SolverError:
                return -np.inf
            return before - misfit - self._cost(proposal, mean)

        for length in 0.5 ** np.arange(16):
            trial = origin + length * change
            achieved = decrease(trial)
            if -np.inf < achieved < 0.7 * length * gain:
                # Precise data make a narrow, curved valley. Bend the step back into it.
                departure = target.linearize(trial).value - line[0] - length * line[1]
                bent = trial - precision.response(proposal.sketch.directions @ departure)
                if (improved := decrease(bent)) > achieved:
                    trial, achieved = bent, improved
            if achieved > 0.1 * length * gain:
                return trial, float(length)
        return origin, 0.0


def _damping(last: float, length: float) -> float:
    """More after a step that had to be shortened, and soon none after whole ones."""
    if length < 1:
        return min(2 * max(last, 0.1) / max(length, 0.1), 100)
    return last / 3 if last > 0.05 else 0.0
