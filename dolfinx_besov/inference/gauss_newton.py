"""The Gauss–Newton iteration behind every method.

It minimises misfit(m) + cost(m), where a method defines the cost. Each step linearises the model,
solves the linearised problem on a sketch of the Jacobian with no further PDE solves, and checks
the result against the true model. Three rules keep it on course:

1. The noise starts inflated, and falls only as far as the last step could be taken.
2. The Jacobian is sketched again when the mean has moved, and before a step is shortened.
3. A step must achieve a tenth of the gain that it predicts. If it had to be shortened for that,
   the next is damped, in the manner of Levenberg and Marquardt.
"""

from abc import abstractmethod
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from dolfinx_besov.core.driver import Method, Status
from dolfinx_besov.core.errors import SolverError
from dolfinx_besov.core.maps import Array, BlockProduct, Linearization
from dolfinx_besov.inference.fit import COOLING, Fit
from dolfinx_besov.inference.hyperparameters import best_noise
from dolfinx_besov.inference.precision import Precision
from dolfinx_besov.inference.sketch import extend, sketch_jacobian
from dolfinx_besov.inference.target import Target
from dolfinx_besov.inference.true_step import true_step

# In nats per thousand coordinates. Fits that only guide a choice, or are one of many, stop sooner.
TIGHT, USUAL, LOOSE, ROUGH = 0.02, 0.1, 0.5, 2.0
_MAX_STEPS = 200
# A large problem's sketch is renewed only once the gain is within this many tolerances.
_NEARLY = 5


class Proposal(NamedTuple):
    """The linearised problem's solution.

    Attributes:
        bend: The sketched misfit's second derivative along the step.
        distance: The step's squared length, in posterior sds.
        unsettled: What the method's other quantities, such as hyperparameters, have yet to gain.
    """

    fit: Fit
    precision: Precision
    bend: float
    distance: float
    unsettled: float


class Newton(Method[Fit]):
    """It has converged when a whole, undamped step would gain less than the tolerance.

    Attributes:
        learns: Whether it learns the noise and the prior's hyperparameters.
        omitted_information: What the sketch may leave out, relative to the prior's information.
        drift: How far the mean may move before it is sketched again, in sds, root mean square.
    """

    learns = False
    omitted_information = 0.4
    drift = 0.1

    def __init__(self, target: Target, start: Fit, tolerance: float) -> None:
        self.target, self._start = target, start
        self.tolerance = tolerance * np.clip(target.prior.size / 1000, 0.1, 10)

    @abstractmethod
    def cost(self, fit: Fit, mean: Array) -> float:
        """What the prior adds to the misfit."""

    @abstractmethod
    def prior_covariance(self, fit: Fit) -> BlockProduct:
        """Its product with each of some rows."""

    @abstractmethod
    def solve_linearized(self, fit: Fit, gradient: Array) -> Proposal: ...

    def cool(self, fit: Fit, precision: Precision, length: float) -> tuple[Fit, float]:
        """The fit with its next noise level, and the gain expected of that."""
        likelihood, gain = self.target.likelihood, 0.0
        cooler = fit.noise / COOLING**length
        if self.learns and likelihood.belief:
            level, gain = best_noise(self.target, fit, precision)
            cooler = min(cooler, likelihood.typical(self.target.linearize(fit.mean).value))
            was_inflated, fit = cooler > level, replace(fit, level=level)
        else:
            was_inflated = fit.temperature > 1
        return replace(
            fit, temperature=max(cooler / fit.level, 1)
        ), np.inf if was_inflated else gain

    def init(self) -> Fit:
        return replace(self._start, heading=np.empty(0), relaxation=1.0, status=Status())

    def step(self, state: Fit) -> Fit:
        while not (result := self._attempt(state)):
            state = replace(state, drift=np.inf)
        return result

    def _attempt(self, state: Fit) -> Fit | None:
        """A step, or `None` if an old sketch may have spoilt it."""
        point = self.target.linearize(state.mean)
        fit = self._with_current_sketch(state, point)
        gradient = self.target.gradient(point, point.value, fit.noise)
        proposal, precision, bend, distance, unsettled = self.solve_linearized(fit, gradient)
        change, cost = proposal.mean - fit.mean, self.cost(proposal, fit.mean)
        predicted = self.target.likelihood.misfit(point.value, fit.noise) + gradient @ change
        if fit.drift and predicted + bend / 2 < 0:
            # No misfit is negative: the gradient points where an old sketch sees no curvature.
            return None
        gain = float(cost - self.cost(proposal, proposal.mean) - gradient @ change - bend / 2)
        if fit.sketch.rank >= self.target.max_rank and len(fit.sketch.probes):
            step, bend = true_step(self.target, point, fit, precision, change)
            rise = self.cost(proposal, fit.mean + step) - cost + gradient @ step + bend / 2
            if rise < 0:
                proposal, gain = replace(proposal, mean=fit.mean + step), -float(rise)
        mean, length = fit.mean, 1.0
        if gain > 1e-3 * self.tolerance:
            residuals = point.value
            # Letting go of its factorisation halves the solver's memory.
            del point
            mean, length = self._search(proposal, fit.mean, residuals, precision, cost, gain)
        if length < 1 and fit.drift:
            return None
        moved = length * float(np.sqrt(distance / change.size))
        drift = fit.drift + moved if length == 1 else np.inf
        result = replace(
            proposal if length else fit,
            mean=mean,
            drift=drift,
            damping=_damping(fit.damping, length),
        )
        result, cooling = self.cool(result, precision, length)
        remaining = max(gain, 0) * (1 + fit.damping) + unsettled + cooling
        settled = fit.drift + moved < max(2 * self.drift, self.tolerance / 10)
        if remaining < _NEARLY * self.tolerance and not settled:
            result = replace(result, drift=np.inf)
        converged = remaining < self.tolerance and settled
        stuck = length == 0 or state.status.step + 1 >= _MAX_STEPS
        status = state.status.next(min(remaining, max(gain, 0) + 1e6), converged, stuck)
        return replace(self._relaxed(state, result), status=status)

    def _relaxed(self, before: Fit, after: Fit) -> Fit:
        """Hyperparameters move the linearisation that they are learned on, so they can oscillate.

        Their steps halve when they turn back. Convergence is judged on the whole step all the same.
        """
        if not self.learns:
            return after
        beliefs = self.target.prior.beliefs
        moves = [(after.hyper[n] - before.hyper[n]) / b.spread for n, b in beliefs.items()]
        heading = np.array([*moves, np.log(after.noise / before.noise)])
        turned = before.heading.size and heading @ before.heading < 0
        relaxation = before.relaxation / 2 if turned else min(1.5 * before.relaxation, 1)
        return replace(after, heading=heading, relaxation=relaxation)

    def _with_current_sketch(self, fit: Fit, point: Linearization) -> Fit:
        if fit.drift == np.inf or (fit.drift > self.drift and not self.target.is_large):
            sketch = sketch_jacobian(self.target, point, fit.sketch.directions)
            fit = replace(fit, sketch=sketch, drift=0.0)
        covariance, omitted = self.prior_covariance(fit), self.omitted_information
        return replace(
            fit, sketch=extend(self.target, point, fit.sketch, covariance, fit.noise, omitted)
        )

    def _search(
        self,
        proposal: Fit,
        origin: Array,
        residuals: Array,
        precision: Precision,
        cost: float,
        gain: float,
    ) -> tuple[Array, float]:
        """A point towards the proposal that lowers the true objective, and the step's length.

        The `residuals` are the origin's. With an old sketch, only the whole step is tried.
        """
        target, noise, change = self.target, proposal.noise, proposal.mean - origin
        sketch, before = proposal.sketch, target.likelihood.misfit(residuals, noise) + cost

        def decrease(mean: Array) -> float:
            try:
                misfit = target.likelihood.misfit(target.linearize(mean).value, noise)
            except SolverError:
                return -np.inf
            return before - misfit - self.cost(proposal, mean)

        for length in 0.5 ** np.arange(1 if proposal.drift else 16):
            trial = origin + length * change
            achieved = decrease(trial)
            if -np.inf < achieved < 0.7 * length * gain:
                # Precise data make a narrow, curved valley. Bend the step back into it.
                seen = sketch.directions @ (target.linearize(trial).value - residuals)
                bent = trial - precision.response(seen - length * (sketch.rows @ change))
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
