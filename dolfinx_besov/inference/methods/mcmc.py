"""Hamiltonian Monte Carlo with the correlated fit's precision as its mass matrix."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from dolfinx_besov.core.driver import Method, Status
from dolfinx_besov.core.ensemble import Ensemble, keyed_random
from dolfinx_besov.core.errors import SolverError
from dolfinx_besov.core.maps import Array, LinearMap
from dolfinx_besov.inference.fit import Fit
from dolfinx_besov.inference.methods.hamiltonian import transition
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
                position, hyper = self._move_hyperparameters(position, hyper, random)
                moved = replace(self._fit.with_hyper(self._target, hyper[1]), level=hyper[0])
                mass = moved.precision(replace(self._target, ensemble=Ensemble()))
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

    def _move_hyperparameters(
        self, x: Array, hyper: Levels, random: np.random.Generator
    ) -> tuple[Array, Levels]:
        """Metropolis moves of the noise, of each hyperparameter, and of each with the field.

        The second kind mixes where the data fix the field, and the third where they say little.
        """
        target, likelihood = self._target, self._target.likelihood

        def energy(x: Array, noise: float, hyper: Hyper) -> float:
            law, beliefs = target.law(hyper), target.prior.beliefs
            try:
                misfit = likelihood.misfit(target.linearize(x).value, noise)
            except SolverError:
                return np.inf
            costs = sum(beliefs[name].cost(hyper[name]) for name in self._sampled)
            costs += likelihood.belief.cost(np.log(noise)) if likelihood.belief else 0
            penalty = law.potential(x)[0] + np.log(law.weights).sum()
            return misfit + likelihood.normalizer(noise) + penalty + costs

        # What moves, by about how much, and whether the field stretches with the weights.
        moves = [("", 1.5 / np.sqrt(likelihood.freedom + 1), False)] * 3 * bool(likelihood.belief)
        for name, stride in zip(self._sampled, self._strides, strict=True):
            moves += [(name, stride, False)] * 3
            moves += [(name, width, True) for width in (0.03, 0.1, 0.3, 0.3, 1.0)]
        current = energy(x, *hyper)
        for name, width, stretches in moves:
            (noise, values), step = hyper, width * random.standard_normal()
            new = (
                (noise, {**values, name: values[name] + step})
                if name
                else (noise * np.exp(step), values)
            )
            law = target.law(values)
            stretch = (target.law(new[1]).weights / law.weights) ** stretches
            new_x = law.centre + stretch * (x - law.centre) if stretches else x
            proposed = energy(new_x, *new)
            if -random.exponential() < current - proposed + np.log(stretch).sum():
                x, hyper, current = new_x, new, proposed
        return x, hyper


def _diagnose(trace: Array) -> tuple[float, float]:
    from arviz_stats.base import array_stats

    moving = trace[:, :, np.ptp(trace, axis=(0, 1)) > 0]
    if not moving.size:
        return 0.0, np.inf
    ess = array_stats.ess(moving, chain_axis=0, draw_axis=1)
    r_hat = array_stats.rhat(moving, chain_axis=0, draw_axis=1)
    return float(np.min(ess)), float(np.max(r_hat))
