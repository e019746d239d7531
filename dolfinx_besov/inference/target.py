"""All that inference knows of a problem."""

from dataclasses import dataclass, field, replace

import numpy as np

from dolfinx_besov.core.ensemble import Ensemble
from dolfinx_besov.core.maps import Array, BlockProduct, Linearization, Map
from dolfinx_besov.priors.besov import BesovPrior
from dolfinx_besov.priors.modulation import saturate


@dataclass(frozen=True, eq=False)
class Hyperparameters:
    """`pattern` holds the weights of the target's `bumps`, if the scale varies in space."""

    noise: float
    scale: float
    alpha: float
    pattern: Array | None = None


@dataclass(frozen=True)
class Likelihood:
    """A Gaussian likelihood of residuals that are already divided by their readings' sigma.

    Attributes:
        scaled: How many residuals, the first ones, the noise factor applies to.
        fixed: How many follow them and have unit variance.
        freedom: The degrees of freedom behind the scaled residuals: readings less offsets.
        leftover: The scaled sum of squares that no field can change, and that they leave out.
        constant: The remaining part of the negative log-likelihood.
    """

    scaled: int
    freedom: int
    fixed: int = 0
    leftover: float = 0.0
    constant: float = 0.0

    def precisions(self, noise: float) -> Array:
        return np.append(np.full(self.scaled, noise**-2.0), np.ones(self.fixed))

    def misfit(self, residuals: Array, noise: float) -> float:
        """The part of the negative log-likelihood that depends on the field."""
        with np.errstate(over="ignore"):
            return float(self.precisions(noise) @ residuals**2 / 2)

    def normalizer(self, noise: float) -> float:
        """The rest of it."""
        per_reading = np.log(noise * np.sqrt(2 * np.pi))
        return float(self.freedom * per_reading + self.leftover / (2 * noise**2) + self.constant)

    def sum_of_squares(self, residuals: Array) -> float:
        return float(residuals[: self.scaled] @ residuals[: self.scaled] + self.leftover)


@dataclass(frozen=True, eq=False)
class Target:
    """A posterior to approximate, and the means of doing so.

    Attributes:
        residual: The map from coefficients to residuals.
        block_width: The most vectors to send through the Jacobian at once.
        max_rank: The largest rank that a sketch of the Jacobian may have.
        bumps: If the scale varies in space, the functions that its logarithm is a sum of.
        direction_cost: What a direction of a sketch costs, counted in rows of the exact Jacobian.
    """

    residual: Map
    likelihood: Likelihood
    base_prior: BesovPrior
    ensemble: Ensemble = field(default_factory=Ensemble)
    seed: int = 0
    block_width: int = 32
    max_rank: int = 2000
    bumps: Array | None = None
    direction_cost: float = 1.0
    _latest: list[tuple[Array, Linearization]] = field(default_factory=list, init=False)
    _latest_prior: dict[Hyperparameters, BesovPrior] = field(default_factory=dict, init=False)

    def prior(self, hyper: Hyperparameters) -> BesovPrior:
        if hyper not in self._latest_prior:
            modulation: Array | float = 0.0
            if self.bumps is not None and hyper.pattern is not None:
                modulation = saturate(self.bumps @ hyper.pattern)[0]
            self._latest_prior.clear()
            self._latest_prior[hyper] = replace(
                self.base_prior, scale=hyper.scale, alpha=hyper.alpha, log_modulation=modulation
            )
        return self._latest_prior[hyper]

    def linearize(self, x: Array) -> Linearization:
        """Like the residual map's own, but it keeps the latest one, and only that, for reuse."""
        if not (self._latest and np.array_equal(self._latest[0][0], x)):
            self._latest.clear()
            self._latest.append((x, self.residual.linearize(x)))
        return self._latest[0][1]

    def gradient(self, point: Linearization, residuals: Array, noise: float) -> Array:
        """The misfit's gradient, if the residuals at `point` were the given ones."""
        return point.vjp((self.likelihood.precisions(noise) * residuals)[:, None])[:, 0]

    def products(self, product: BlockProduct, rows: Array) -> Array:
        """A Jacobian product with each of the rows, shared among the workers. Collective."""
        pieces = self.ensemble.slices(len(rows), self.block_width)
        return self.ensemble.stack(
            lambda piece: product(np.ascontiguousarray(rows[piece].T)).T, pieces
        )
