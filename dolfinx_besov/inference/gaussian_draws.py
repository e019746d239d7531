"""From a Gaussian fit to its draws: over what was learned, and refitted where that is needed."""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from dolfinx_besov.core.driver import Batch, Driver
from dolfinx_besov.core.ensemble import keyed_random
from dolfinx_besov.core.maps import Array, LinearMap
from dolfinx_besov.inference.anchor import Anchor
from dolfinx_besov.inference.approximation import DRAWS, Approximation, levels_of, mean_squares
from dolfinx_besov.inference.fit import Fit
from dolfinx_besov.inference.gauss_newton import LOOSE
from dolfinx_besov.inference.hyperparameters import plausible_fits
from dolfinx_besov.inference.methods.correlated import Correlated
from dolfinx_besov.inference.precision import Precision
from dolfinx_besov.inference.refit import refit

_MOST_VARIANTS = 12
_AT_ONCE = 25


def gaussian_approximation(
    driver: Driver, stage: str, anchor: Anchor, shape: tuple[int, int], refits: bool
) -> Approximation:
    """With `shape` chains and draws, which is an even number in all. Collective."""
    target, count = anchor.target, shape[0] * shape[1]
    field = anchor.prior.fields(anchor.inversion.points)
    variants = _variants(anchor, count)
    each = count // len(variants)
    draws, variance = _linear(stage, anchor, variants, each, field)
    mean = np.mean([fit.mean for fit in variants], axis=0)
    variance += mean_squares(target, np.array([fit.mean - mean for fit in variants]), field)
    misfits = None
    if refits:
        # Scaling the Gaussian's variance leaves little of the few draws' sampling error in it.
        before = mean_squares(target, draws - mean, field)
        draws, misfits = _refitted(driver, stage, anchor, variants, draws)
        mean = draws.mean(axis=0)
        # The nearest field that fits tends to lie inward, so a loss of variance is not believed.
        variance *= np.maximum(
            mean_squares(target, draws - mean, field) / before.clip(min=1e-300), 1
        )
    levels = np.repeat([levels_of(target, fit) for fit in variants], each, axis=0)
    return Approximation(
        mean,
        (draws - mean).astype(np.float32).reshape(*shape, -1),
        levels.reshape(*shape, 2),
        field(mean),
        variance,
        anchor.fit.status.converged,
        refits,
        misfits,
    )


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
    stage: str, anchor: Anchor, variants: list[Fit], count: int, field: LinearMap
) -> tuple[Array, Array]:
    """Each variant's draws, in antithetic pairs, and the mean of their variances of θ."""
    target, draws, variances = anchor.target, [], []
    for number, fit in enumerate(variants):
        precision = anchor.precision if fit is anchor.fit else fit.precision(target)
        # Under a coupled prior the variance is not exact, but taken from more draws.
        pairs = max(count // 2, (fit.bonds is not None) * DRAWS // len(variants))

        def draw(first: int, number: int = number, precision: Precision = precision) -> Array:
            return precision.sample(keyed_random(target.seed, stage, number, first), _AT_ONCE)

        halves = np.vstack(target.ensemble.map(draw, range(0, pairs, _AT_ONCE)))
        signs = np.tile([1.0, -1.0], count // 2)[:, None]
        draws.append(fit.mean + signs * np.repeat(halves[: count // 2], 2, axis=0))
        if fit.bonds is not None:
            variances.append(mean_squares(target, halves, field))
            continue

        def removed(rows: slice, precision: Precision = precision) -> Array:
            values = field.apply(precision.factor(rows).T)
            return np.einsum("ij,ij->i", values, values)

        pieces = target.ensemble.slices(fit.sketch.rank, target.block_width)
        explained = target.ensemble.sum(removed, pieces) if pieces else 0
        variances.append(np.maximum(field.variance(1 / precision.diagonal) - explained, 0))
    return np.vstack(draws), np.mean(variances, axis=0)


def _refitted(
    driver: Driver, stage: str, anchor: Anchor, variants: list[Fit], draws: Array
) -> tuple[Array, Array]:
    """The draws, moved until they fit the readings, and how far each then misses those."""
    target, sketch = anchor.alone().target, anchor.fit.sketch
    at_mean = sketch.directions @ anchor.target.linearize(anchor.fit.mean).value
    wanted = at_mean + (draws - anchor.fit.mean) @ sketch.rows.T
    precision_of = lru_cache(1)(lambda number: variants[number].precision(target))

    def work(row: int) -> Array:
        number = row * len(variants) // len(draws)
        return np.append(
            *refit(
                target,
                variants[number],
                precision_of(number),
                anchor.fit.mean,
                draws[row],
                wanted[row],
            )
        )

    batch = Batch(work, range(len(draws)), anchor.target.ensemble, width=16)
    rows = np.array(driver.run(stage, batch).items)
    return rows[:, :-1], rows[:, -1]
