"""All that a method knows of a problem."""

from dataclasses import dataclass, field

import numpy as np

from dolfinx_besov.core.ensemble import Ensemble
from dolfinx_besov.core.maps import Array, BlockProduct, Linearization, Map
from dolfinx_besov.observations.likelihood import Likelihood
from dolfinx_besov.priors.law import Law
from dolfinx_besov.priors.prior import Hyper, Prior

type Latest = dict[tuple[Map, bytes], Linearization]

_MOST_RANK = 2000
_SKETCH_ENTRIES = 40_000_000


def max_rank(coordinates: int, residuals: int) -> int:
    """The largest sketch of the Jacobian that a problem of this size may keep."""
    return max(min(_MOST_RANK, _SKETCH_ENTRIES // (coordinates + residuals)), 300)


@dataclass(frozen=True, eq=False)
class Target:
    """A posterior to approximate, and the means of doing so.

    Attributes:
        residual: The map from the prior's coordinates to residuals.
        block_width: The most vectors to send through the Jacobian at once.
        is_large: Whether solves are nearly the whole cost.
        latest: The one linearisation that is kept. Targets share it, since it may be very large.
    """

    residual: Map
    likelihood: Likelihood
    prior: Prior
    ensemble: Ensemble = field(default_factory=Ensemble)
    seed: int = 0
    block_width: int = 32
    is_large: bool = False
    experiments: int = 1
    latest: Latest = field(default_factory=dict)
    _laws: dict[tuple, Law] = field(default_factory=dict, init=False)

    @property
    def max_rank(self) -> int:
        return max_rank(self.prior.size, self.likelihood.scaled)

    @property
    def direction_cost(self) -> int:
        """What a direction of a sketch costs, counted in rows of the exact Jacobian."""
        return self.experiments if self.is_large else 1

    def law(self, hyper: Hyper) -> Law:
        if (key := tuple(hyper.values())) not in self._laws:
            if len(self._laws) > 2:
                self._laws.clear()
            self._laws[key] = self.prior.law(hyper)
        return self._laws[key]

    def linearize(self, x: Array) -> Linearization:
        """Like the residual map's own, but it keeps the latest one, and only that, for reuse."""
        if (key := (self.residual, x.tobytes())) not in self.latest:
            self.latest.clear()
            self.latest[key] = self.residual.linearize(x)
        return self.latest[key]

    def gradient(self, point: Linearization, residuals: Array, noise: float) -> Array:
        """The misfit's gradient, if the residuals at `point` were the given ones."""
        return point.vjp((self.likelihood.precisions(noise) * residuals)[:, None])[:, 0]

    def rows_along(self, point: Linearization, directions: Array) -> Array:
        """The directions times the Jacobian. Collective.

        A direction takes solves in every experiment, and a row of the Jacobian only in its own.
        """
        count, size = directions.shape
        if size > min(count * self.experiments / 2, self.max_rank):
            return self.products(point.vjp, directions)
        return directions @ self.products(point.vjp, np.eye(size))

    def products(self, product: BlockProduct, rows: Array) -> Array:
        """A Jacobian product with each of the rows, shared among the workers. Collective."""
        pieces = self.ensemble.slices(len(rows), self.block_width)
        return self.ensemble.stack(
            lambda piece: product(np.ascontiguousarray(rows[piece].T)).T, pieces
        )
