"""Hamiltonian Monte Carlo with the correlated fit's precision as its mass matrix."""

from dataclasses import dataclass, replace
from functools import partial
from itertools import product

import numpy as np

from dolfinx_besov.core.driver import Method, Status
from dolfinx_besov.core.ensemble import keyed_random
from dolfinx_besov.core.errors import SolverError
from dolfinx_besov.core.maps import Array, LinearMap
from dolfinx_besov.inference.fit import Fit
from dolfinx_besov.inference.methods.hamiltonian import transition
from dolfinx_besov.inference.methods.standardizing import Standardized
from dolfinx_besov.inference.precision import Precision
from dolfinx_besov.inference.target import Target
from dolfinx_besov.priors.prior import Hyper

type Levels = tuple[float, Hyper]
"""The noise factor, and the prior's hyperparameters."""

_DRAWS_PER_STEP = 10
_LEAST_DRAWS = 30
_ACCEPTANCE = 0.7
_STORED_ENTRIES_PER_CHAIN = 2_000_000


@dataclass(frozen=True)
class Effort:
    """When to stop: at this effective sample size and R-hat, or else after `most_draws`."""

    chains: int = 4
    effective_draws: int = 400
    r_hat: float = 1.02
    warmup: int = 60
    most_draws: int = 10_000


@dataclass(frozen=True, eq=False)
class Chains:
    """The sampler's state. Arrays have the chain as their first axis.

    Attributes:
        turning_time: How long a path takes to turn back on itself.
        trace: At each draw after the warm-up, the noise, the scale and other watched values.
        draws: Every `thinning`-th of those draws.
        ess: The least bulk effective sample size in the trace, and `r_hat` the greatest R-hat.
    """

    positions: Array
    hypers: tuple[Levels, ...]
    step_size: float
    turning_time: float
    trace: Array
    draws: Array
    thinning: int = 1
    ess: float = 0.0
    r_hat: float = np.inf
    status: Status = Status()


class Sampler(Method[Chains]):
    """Samples the coordinates, a learned noise, and the hyperparameters that are `integrated`."""

    measure = "effective draws"

    def __init__(self, target: Target, fit: Fit, watch: LinearMap, effort: Effort) -> None:
        self._target, self._fit = target, fit
        self._sampled = [name for name, each in target.prior.beliefs.items() if each.integrated]
        self._strides = 2 / np.linalg.norm(target.prior.slopes_in(fit.hyper, self._sampled), axis=0)
        self._watch, self._effort = watch, effort
        self._mass = fit.precision(target)
        self._speeds = np.sqrt(self._mass.variances) / target.law(fit.hyper).weights

    def init(self) -> Chains:
        count, size = self._effort.chains, self._fit.mean.size
        # Full-size Gaussian draws can miss a curved valley by far, and the chains spread quickly.
        scatter = 0.3 * self._mass.sample(keyed_random(self._target.seed, "chains"), count)
        watched = 2 + len(self._sampled) + self._watch(self._fit.mean).size
        trace, draws = np.empty((count, 0, watched)), np.empty((count, 0, size))
        hypers = ((self._fit.level, self._fit.hyper),) * count
        return Chains(self._fit.mean + scatter, hypers, 0.6 * size**-0.25, np.pi, trace, draws)

    def step(self, state: Chains) -> Chains:
        effort = self._effort
        warming = state.status.step * _DRAWS_PER_STEP < effort.warmup
        runs = self._target.ensemble.map(
            partial(self._advance, state, warming), range(effort.chains)
        )
        paths, hypers, step_sizes, durations = zip(*runs, strict=True)
        positions = np.array(paths)
        state = replace(state, positions=positions[:, -1], hypers=tuple(h[-1] for h in hypers))
        if warming:
            turning_time = float(np.nanmean(np.append(durations, state.turning_time)))
            step_size = float(np.exp(np.mean(np.log(step_sizes))))
            status = state.status.next(0, False)
            return replace(state, step_size=step_size, turning_time=turning_time, status=status)

        levels = np.array([[self._traced(*levels) for levels in chain] for chain in hypers])
        watched = np.array([self._watch.apply(path.T).T for path in positions])
        numbers = state.trace.shape[1] + np.arange(_DRAWS_PER_STEP)
        trace = np.hstack([state.trace, np.dstack([levels, watched])])
        thinning = state.thinning
        draws = np.hstack([state.draws, positions[:, numbers % thinning == 0]])
        if draws[0].size > _STORED_ENTRIES_PER_CHAIN and draws.shape[1] >= 300:
            draws, thinning = draws[:, ::2], 2 * thinning
        length, ess, r_hat = trace.shape[1], state.ess, state.r_hat
        # The diagnostics cost more as the trace grows, so they come less often.
        if length % (_DRAWS_PER_STEP * (1 + length // 200)) == 0 or length >= effort.most_draws:
            ess, r_hat = _diagnose(trace)
        converged = (
            ess >= effort.effective_draws and r_hat <= effort.r_hat and length >= _LEAST_DRAWS
        )
        status = state.status.next(ess, converged, length >= effort.most_draws)
        return replace(
            state, trace=trace, draws=draws, thinning=thinning, ess=ess, r_hat=r_hat, status=status
        )

    def _traced(self, noise: float, hyper: Hyper) -> list[float]:
        scale = self._target.prior.describe(hyper).get("scale", np.nan)
        return [noise, scale, *(hyper[name] for name in self._sampled)]

    def _advance(
        self, state: Chains, warming: bool, chain: int
    ) -> tuple[list[Array], list[Levels], float, list[float]]:
        random = keyed_random(self._target.seed, "mcmc", state.status.step, chain)
        position, hyper, step_size = state.positions[chain], state.hypers[chain], state.step_size
        positions, hypers, durations = [], [], []
        for number in range(_DRAWS_PER_STEP):
            mass = self._mass
            if self._sampled or self._target.likelihood.belief:
                hyper = self._move_hyperparameters(position, hyper, random)
                position, hyper, mass = self._move_with_field(position, hyper, random)
            # A varied step lets a chain through places that are stiffer than most.
            jittered = step_size * random.uniform(0.5, 1.3)
            duration = state.turning_time * random.uniform(0.25, 0.8)
            probing = warming and number % 5 == 4
            potential = partial(self._potential, hyper, jittered)
            move = transition(
                potential, mass, position, jittered, None if probing else duration, random
            )
            durations += [move.duration] * probing
            if warming:
                step_size *= np.exp((move.acceptance - _ACCEPTANCE) / (2 + state.status.step))
            position = move.position
            positions.append(position)
            hypers.append(hyper)
        return positions, hypers, step_size, durations

    def _potential(self, hyper: Levels, step_size: float, x: Array) -> tuple[float, Array]:
        """The exact potential, with a force whose kink is rounded over one leapfrog step.

        That allows much longer steps at p = 1. The exact energy still decides what is accepted.
        """
        target, noise, law = self._target, hyper[0], self._target.law(hyper[1])
        try:
            point = target.linearize(x)
            gradient = target.gradient(point, point.value, noise)
        except SolverError:
            return np.inf, np.zeros_like(x)
        value, slope = law.potential(x, step_size * self._speeds)
        return value + target.likelihood.misfit(point.value, noise), gradient + slope

    def _energy(self, x: Array, noise: float, hyper: Hyper) -> float:
        """The negative log density of the coordinates, the noise and the hyperparameters."""
        target, likelihood = self._target, self._target.likelihood
        law, beliefs = target.law(hyper), target.prior.beliefs
        try:
            misfit = likelihood.misfit(target.linearize(x).value, noise)
        except SolverError:
            return np.inf
        costs = sum(beliefs[name].cost(hyper[name]) for name in self._sampled)
        costs += likelihood.belief.cost(np.log(noise)) if likelihood.belief else 0
        penalty = law.potential(x)[0] + np.log(law.weights).sum()
        return misfit + likelihood.normalizer(noise) + penalty + costs

    def _move_hyperparameters(self, x: Array, hyper: Levels, random: np.random.Generator) -> Levels:
        """Metropolis moves of the noise and of each hyperparameter. They take no solve."""
        likelihood = self._target.likelihood
        moves = [("", 1.5 / np.sqrt(likelihood.freedom + 1))] * bool(likelihood.belief)
        current = self._energy(x, *hyper)
        for name, width in 3 * [*moves, *zip(self._sampled, self._strides, strict=True)]:
            (noise, values), step = hyper, width * random.standard_normal()
            new = (noise, _moved(values, name, step)) if name else (noise * np.exp(step), values)
            if -random.exponential() < current - (proposed := self._energy(x, *new)):
                hyper, current = new, proposed
        return hyper

    def _move_with_field(
        self, x: Array, levels: Levels, random: np.random.Generator
    ) -> tuple[Array, Levels, Precision]:
        """Moves of each hyperparameter that hold the field's scores, and then the mass matrix."""
        (noise, hyper), beliefs = levels, self._target.prior.beliefs
        here = Standardized(self._target, self._fit, noise, hyper)
        scores = here.draw_scores(x, random)
        current = self._energy(x, noise, hyper) + here.log_density(x)
        for name, share in product(self._sampled, (0.15, 0.6)):
            new = _moved(hyper, name, share * beliefs[name].spread * random.standard_normal())
            if beliefs[name].cost(new[name]) == np.inf:
                continue
            there = Standardized(self._target, self._fit, noise, new)
            new_x = there.coordinates(scores)
            proposed = self._energy(new_x, noise, new) + there.log_density(new_x)
            if -random.exponential() < current - proposed:
                x, hyper, here, current = new_x, new, there, proposed
        return x, (noise, hyper), here.precision


def _moved(hyper: Hyper, name: str, step: float) -> Hyper:
    return {**hyper, name: hyper[name] + step}


def _diagnose(trace: Array) -> tuple[float, float]:
    from arviz_stats.base import array_stats

    moving = trace[:, :, np.ptp(trace, axis=(0, 1)) > 0]
    if not moving.size:
        return 0.0, np.inf
    ess = array_stats.ess(moving, chain_axis=0, draw_axis=1)
    r_hat = array_stats.rhat(moving, chain_axis=0, draw_axis=1)
    return float(np.min(ess)), float(np.max(r_hat))
