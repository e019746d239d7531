"""Every method's answer in one form: draws of a prior's coordinates, and the moments of θ."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dolfinx_besov.core.maps import Array, LinearMap
from dolfinx_besov.inference.fit import Fit
from dolfinx_besov.inference.target import Target

DRAWS = 600
"""About how many an answer keeps."""


@dataclass(frozen=True, eq=False)
class Approximation:
    """The posterior under one prior. An answer is a mixture of them, by their numbers of chains.

    Attributes:
        draws: The coordinates' draws less their `mean`, (chains, draws, coordinates).
        levels: The noise and the scale at each draw, (chains, draws, 2).
        theta_mean: With `theta_variance`, the moments of every unknown's θ at its summary points.
        misfits: If the draws went through the true model, their residuals' root mean squares.
        fits_data: Whether the draws fit the readings through the true model, not only its tangent.
    """

    mean: Array
    draws: np.ndarray
    levels: Array
    theta_mean: Array
    theta_variance: Array
    converged: bool
    fits_data: bool = False
    misfits: Array | None = None

    @staticmethod
    def of_fit(
        target: Target, fit: Fit, deviations: Array, field: LinearMap, variance: Array
    ) -> Approximation:
        """`deviations` are draws less the fit's mean, as rows."""
        levels = np.tile(levels_of(target, fit), (1, len(deviations), 1))
        draws = deviations[None].astype(np.float32)
        return Approximation(
            fit.mean, draws, levels, field(fit.mean), variance, fit.status.converged
        )

    @staticmethod
    def of_sample(
        target: Target, draws: Array, levels: Array, field: LinearMap, converged: bool
    ) -> Approximation:
        """From draws of the true posterior, (chains, draws, coordinates). Collective."""
        mean = draws.mean(axis=(0, 1))
        deviations = (draws - mean).astype(np.float32)
        variance = mean_squares(target, deviations.reshape(-1, mean.size), field)
        return Approximation(mean, deviations, levels, field(mean), variance, converged, True)


def levels_of(target: Target, fit: Fit) -> tuple[float, float]:
    return fit.level, target.prior.describe(fit.hyper).get("scale", np.nan)


def mean_squares(target: Target, rows: np.ndarray, field: LinearMap) -> Array:
    """Of θ over some rows of coordinates. Collective."""

    def squares(piece: slice) -> Array:
        values = field.apply(np.ascontiguousarray(rows[piece].T, dtype=float))
        return np.einsum("ij,ij->i", values, values)

    return target.ensemble.sum(
        squares, target.ensemble.slices(len(rows), target.block_width)
    ) / len(rows)


def mixture_moments(parts: Sequence[Approximation]) -> tuple[Array, Array]:
    """θ's mean and variance."""
    weights, means = [len(part.draws) for part in parts], [part.theta_mean for part in parts]
    mean = np.average(means, 0, weights)
    squares = [part.theta_variance + (part.theta_mean - mean) ** 2 for part in parts]
    return mean, np.average(squares, 0, weights)
