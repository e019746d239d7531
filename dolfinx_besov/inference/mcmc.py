"""Hamiltonian Monte Carlo with the correlated fit's precision as its mass matrix."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from dolfinx_besov.core.driver import Method, Status
from dolfinx_besov.core.ensemble import Ensemble, keyed_random
from dolfinx_besov.core.errors import SolverError
from dolfinx_besov.core.maps import Array, LinearMap
from dolfinx_besov.inference.fit import Fit
from dolfinx_besov.inference.hamiltonian import transition
from dolfinx_besov.inference.hyperparameters import Hyperprior
from dolfinx_besov.inference.target import Hyperparameters, Target

_DRAWS_PER_STEP = 10
_LEAST_DRAWS = 30
_ACCEPTANCE = 0.7
_STORED_ENTRIES_PER_CHAIN = 2_000_000


@dataclass(frozen=True)
class Effort:
    """When to stop: at this effective sample size and R-hat, or failing that after `most_draws`.

    It also gives up if the warm-up finds that a path needs over `most_leaps` steps to turn back.
    """

    chains: int = 4
    effective_draws: int = 400
    r_hat: float = 1.02
    warmup: int = 60
    most_draws: int = 10_000
    most_leaps: float = np.inf


@dataclass(frozen=True, eq=False)
class Chains:
    """The sampler's state. Arrays have the chain as their first axis.

    Attributes:
        turning_time: How long a path takes to turn back on itself.
        trace: At each draw after the warm-up, the noise, the scale and the watched values of θ.
        draws: Every `thinning`-th of those draws.
        ess: The least bulk effective sample size in the trace, and `r_hat` the greatest R-hat.
    """

    positions: Array
    hypers: tuple[Hyperparameters, ...]
    step_size: float
    turning_time: float
    trace: Array
    draws: Array
    thinning: int = 1
    ess: float = 0.0
    r_hat: float = np.inf
    status: Status = Status()


class Sampler(Method[Chains]):
    """Samples the coefficients, and the noise and the scale where `hyperprior` learns them."""

    measure = "effective draws"

    def __init__(
        self, target: Target, fit: Fit, hyperprior: Hyperprior, watch: LinearMap, effort: Effort
    ) -> None:
        self._target, self._fit, self._hyperprior = target, fit, hyperprior
        self._watch, self._effort = watch, effort
        self._mass = fit.precision(target)
        self._speeds = np.sqrt(self._mass.variances) / target.prior(fit.hyper).weights

    def init(self) -> Chains:
        count, size = self._effort.chains, self._fit.mean.size
        # Full-size Gaussian draws can miss a curved valley by far, and the chains spread quickly.
        scatter = 0.3 * self._mass.sample(keyed_random(self._target.seed, "chains"), count)
        watched = 2 + self._watch(self._fit.mean).size
        trace, draws = np.empty((count, 0, watched)), np.empty((count, 0, size))
        hypers = (self._fit.hyper,) * count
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
            status = state.status.next(0, False, turning_time / step_size > effort.most_leaps)
            return replace(state, step_size=step_size, turning_time=turning_time, status=status)

        levels = np.array([[(hyper.noise, hyper.scale) for hyper in chain] for chain in hypers])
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

    def _advance(
        self, state: Chains, warming: bool, chain: int
    ) -> tuple[list[Array], list[Hyperparameters], float, list[float]]:
        random = keyed_random(self._target.seed, "mcmc", state.status.step, chain)
        position, hyper, step_size = state.positions[chain], state.hypers[chain], state.step_size
        positions, hypers, durations = [], [], []
        for number in range(_DRAWS_PER_STEP):
            mass = self._mass
            if self._hyperprior.learns:
                position, hyper = self._move_hyperparameters(position, hyper, random)
                stretch = (
                    self._target.prior(self._fit.hyper).weights / self._target.prior(hyper).weights
                )
                stretched = replace(self._fit, hyper=hyper, sites=self._fit.sites * stretch**2)
                mass = stretched.precision(replace(self._target, ensemble=Ensemble()))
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

    def _potential(self, hyper: Hyperparameters, step_size: float, x: Array) -> tuple[float, Array]:
        """The exact potential, with a force whose kink is rounded over one leapfrog step.

        That allows much longer steps at p = 1. The exact energy still decides what is accepted.
        """
        target, prior = self._target, self._target.prior(hyper)
        try:
            point = target.linearize(x)
            gradient = target.gradient(point, point.value, hyper.noise)
        except SolverError:
            return np.inf, np.zeros_like(x)
        value, slope = prior.potential(x, step_size * self._speeds)
        return value + target.likelihood.misfit(point.value, hyper.noise), gradient + slope

    def _move_hyperparameters(
        self, x: Array, hyper: Hyperparameters, random: np.random.Generator
    ) -> tuple[Array, Hyperparameters]:
        """Metropolis moves of the noise, of the scale alone, and of the scale with the field.

        The second mixes where the data fix the field, and the third where they say little.
        """
        target, hyperprior = self._target, self._hyperprior
        wavelets = np.arange(x.size) < target.base_prior.levels.size

        def energy(x: Array, hyper: Hyperparameters) -> float:
            prior, likelihood = target.prior(hyper), target.likelihood
            try:
                misfit = likelihood.misfit(target.linearize(x).value, hyper.noise)
            except SolverError:
                return np.inf
            penalty = prior.potential(x)[0] + np.log(prior.weights).sum()
            return (
                misfit
                + likelihood.normalizer(hyper.noise)
                + penalty
                - hyperprior.log_density(target, hyper)
            )

        # Which of (noise, scale, field) a move stretches, and by about how much.
        moves = []
        if hyperprior.noise is not None:
            moves += [((1, 0, 0), 1.5 / np.sqrt(target.likelihood.freedom + 1))] * 3
        if hyperprior.amplitude is not None:
            moves += [((0, 1, 0), 2 / np.sqrt(wavelets.sum()))] * 3
            moves += [((0, 1, 1), width) for width in (0.03, 0.1, 0.3, 0.3, 1.0)]
        current = energy(x, hyper)
        for stretched, width in moves:
            noise, scale, field = np.exp(width * random.standard_normal() * np.array(stretched))
            new_x = np.where(wavelets, field * x, x)
            new_hyper = replace(hyper, noise=hyper.noise * noise, scale=hyper.scale * scale)
            proposed = energy(new_x, new_hyper)
            if -random.exponential() < current - proposed + wavelets.sum() * np.log(field):
                x, hyper, current = new_x, new_hyper, proposed
        return x, hyper


def _diagnose(trace: Array) -> tuple[float, float]:
    from arviz_stats.base import array_stats

    moving = trace[:, :, np.ptp(trace, axis=(0, 1)) > 0]
    if not moving.size:
        return 0.0, np.inf
    ess = array_stats.ess(moving, chain_axis=0, draw_axis=1)
    r_hat = array_stats.rhat(moving, chain_axis=0, draw_axis=1)
    return float(np.min(ess)), float(np.max(r_hat))
