"""From a Gaussian fit to its draws: over what was learned, and refitted where that is needed."""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from dolfinx_besov.core.driver import Batch, Driver
from dolfinx_besov.core.ensemble import keyed_random
from dolfinx_besov.core.maps import Array, LinearMap
from dolfinx_besov.inference.anchor import Anchor
from dolfinx_besov.inference.approximation import Approximation, levels_of, mean_squares
from dolfinx_besov.inference.fit import Fit
from dolfinx_besov.inference.hyperparameters import plausible_fits
from dolfinx_besov.inference.methods.correlated import Correlated
from dolfinx_besov.inference.newton import LOOSE
from dolfinx_besov.inference.precision import Precision
from dolfinx_besov.inference.refit import refit

_MOST_VARIANTS = 12
_PAIRS_AT_ONCE = 5


def gaussian_approximation(
    driver: Driver, stage: str, anchor: Anchor, shape: tuple[int, int], refits: bool
) -> Approximation:
    """With `shape` chains and draws, which is an even number in all. Collective."""
    target, count = anchor.target, shape[0] * shape[1]
    field = anchor.prior.fields(anchor.inversion.points)
    variants = _variants(anchor, count)
    make = _refitted if refits else _linear
    draws, found = make(driver, stage, anchor, variants, count // len(variants), field)
    levels = np.repeat([levels_of(target, fit) for fit in variants], count // len(variants), axis=0)
    draws, levels = draws.reshape(*shape, -1), levels.reshape(*shape, 2)
    converged = anchor.fit.status.converged
    if refits:
        sample = Approximation.of_sample(target, draws, levels, field, converged)
        return replace(sample, misfits=found)
    mean = np.mean([fit.mean for fit in variants], axis=0)
    between = mean_squares(target, np.array([fit.mean - mean for fit in variants]), field)
    deviations = (draws - mean).astype(np.float32)
    return Approximation(mean, deviations, levels, field(mean), found + between, converged)


def _variants(anchor: Anchor, draws: int) -> list[Fit]:
    """The fit for plausible hyperparameters, each with the mean that the same tangent gives it."""
    target, fit = anchor.target, anchor.fit
    count = max(n for n in [1, *range(2, _MOST_VARIANTS + 1, 2)] if draws % (2 * n) == 0)
    if (
        len(fits := plausible_fits(target, fit, anchor.precision, count)) == 1
        or fit.bonds is not None
    ):
        return fits
    alone = anchor.alone().target
    # The misfit's gradient as the prior balances it. The true one can point where the sketch,
    # which is a step old, sees no curvature.
    gradient = -Correlated(alone, fit).factors(fit, fit.mean).slope

    def solved(variant: Fit) -> Fit:
        method, pull = Correlated(alone, variant, LOOSE, False), (fit.noise / variant.noise) ** 2
        solution = method.solve_linearized(replace(variant, damping=0), pull * gradient)
        return solution.fit.without_sketch()

    return [replace(each, sketch=fit.sketch) for each in target.ensemble.map(solved, fits)]


def _linear(
    driver: Driver, stage: str, anchor: Anchor, variants: list[Fit], count: int, field: LinearMap
) -> tuple[Array, Array]:
    """Each variant's draws, and the mean of their variances of θ, exact where it can be."""
    target, draws, variances = anchor.target, [], []
    for number, fit in enumerate(variants):
        precision = anchor.precision if fit is anchor.fit else fit.precision(target)

        def draw(first: int, number: int = number, precision: Precision = precision) -> Array:
            random = keyed_random(target.seed, stage, number, first)
            return precision.sample(random, min(50, count - first))

        deviations = np.vstack(target.ensemble.map(draw, range(0, count, 50)))
        draws.append(fit.mean + deviations)
        if fit.bonds is not None:
            variances.append(mean_squares(target, deviations, field))
            continue

        def removed(rows: slice, precision: Precision = precision) -> Array:
            values = field.apply(precision.factor(rows).T)
            return np.einsum("ij,ij->i", values, values)

        pieces = target.ensemble.slices(fit.sketch.rank, target.block_width)
        explained = target.ensemble.sum(removed, pieces) if pieces else 0
        variances.append(np.maximum(field.variance(1 / precision.diagonal) - explained, 0))
    return np.vstack(draws), np.mean(variances, axis=0)


def _refitted(
    driver: Driver, stage: str, anchor: Anchor, variants: list[Fit], count: int, field: LinearMap
) -> tuple[Array, Array]:
    """Each variant's draws, in antithetic pairs, and how far each misses the readings."""
    target, sketch = anchor.alone().target, anchor.fit.sketch
    at_mean = sketch.directions @ anchor.target.linearize(anchor.fit.mean).value
    precision_of = lru_cache(1)(lambda number: variants[number].precision(target))

    def work(job: tuple[int, int]) -> Array:
        number, first = job
        fit, precision = variants[number], precision_of(number)
        random = keyed_random(target.seed, stage, number, first)
        halves = precision.sample(random, min(_PAIRS_AT_ONCE, count // 2 - first))
        draws = fit.mean + np.stack([halves, -halves], axis=1).reshape(-1, fit.mean.size)
        wanted = at_mean + (draws - anchor.fit.mean) @ sketch.rows.T
        pairs = zip(draws, wanted, strict=True)
        return np.array([np.append(*refit(target, fit, precision, *pair)) for pair in pairs])

    jobs = [
        (n, first) for n in range(len(variants)) for first in range(0, count // 2, _PAIRS_AT_ONCE)
    ]
    rows = np.vstack(driver.run(stage, Batch(work, jobs, anchor.target.ensemble, 6)).items)
    return rows[:, :-1], rows[:, -1]
