"""A low-rank sketch of the Jacobian, grown until what it leaves out hardly matters."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from scipy.linalg import block_diag, qr

from dolfinx_besov.core.ensemble import random_signs
from dolfinx_besov.core.maps import Array, BlockProduct, Linearization
from dolfinx_besov.inference.target import Target

PROBES = 32


@dataclass(frozen=True, eq=False)
class Sketch:
    """JᵀJ ≈ BᵀB + diag(tail), where B = U J holds the data's most informative combinations.

    Attributes:
        directions: U, orthonormal rows in the space of the residuals.
        rows: B. The first `fixed` rows are those of the residuals with no noise factor.
        probes: Random combinations of the rows of J that U leaves out. None if it is exact.
    """

    directions: Array
    rows: Array
    probes: Array
    fixed: int

    @property
    def rank(self) -> int:
        return len(self.rows)

    def row_precisions(self, noise: float) -> Array:
        return np.where(np.arange(self.rank) < self.fixed, 1.0, noise**-2.0)

    @cached_property
    def _column_squares(self) -> Array:
        blocks = (self.rows[: self.fixed], self.rows[self.fixed :], self.probes)
        return np.array([np.einsum("ij,ij->j", block, block) for block in blocks])

    def tail(self, noise: float) -> Array:
        return self._column_squares[2] / (max(len(self.probes), 1) * noise**2)

    def diagonal(self, noise: float) -> Array:
        """The diagonal of the Gauss–Newton Hessian."""
        return self._column_squares[0] + self._column_squares[1] / noise**2 + self.tail(noise)

    def times(self, x: Array, noise: float) -> Array:
        """The sketched Gauss–Newton Hessian times a vector."""
        return (self.row_precisions(noise) * (self.rows @ x)) @ self.rows + self.tail(noise) * x

    def omitted_information(self, covariance: BlockProduct, noise: float) -> float:
        """A typical leading eigenvalue of what is left out, A: the estimate of tr A² / tr A."""
        if not len(self.probes):
            return 0.0
        gram = covariance(self.probes) @ self.probes.T / noise**2
        if not gram.any():
            return 0.0
        return float(np.mean(gram[np.triu_indices(len(gram), 1)] ** 2) / np.mean(np.diag(gram)))


def sketch_jacobian(target: Target, point: Linearization, directions: Array | None) -> Sketch:
    """The sketch along the directions of an earlier one, or the smallest one. Collective."""
    scaled, fixed = target.likelihood.scaled, target.likelihood.fixed
    if directions is None:
        directions = np.eye(fixed, scaled + fixed, scaled)
    if _nearly_complete(target, len(directions)):
        return _exact(target, point)
    probes = _probes(target, point, directions)
    rows = target.rows_along(point, directions) if len(directions) else probes[:0]
    return Sketch(directions, rows, probes, fixed)


def extend(
    target: Target,
    point: Linearization,
    sketch: Sketch,
    covariance: BlockProduct,
    noise: float,
    omitted: float,
) -> Sketch:
    """More directions, until the data's information in the rest is `omitted` times the prior's.

    They come from block Lanczos iterations, which start at the probes. Those are then spent, since
    they would understate what is left, but their successors serve to the end with no more solves.
    """
    seeds, signs = sketch.probes, np.empty((0, 0))
    while sketch.rank < target.max_rank and sketch.omitted_information(covariance, noise) > omitted:
        if _nearly_complete(target, sketch.rank):
            return _exact(target, point)
        found = target.products(point.jvp, covariance(seeds))
        found[:, target.likelihood.scaled :] = 0
        for _ in range(2):
            found = target.products(partial(_left_out, sketch.directions), found)
            found = qr(found.T, mode="economic", check_finite=False)[0].T
            found[:, target.likelihood.scaled :] = 0
        directions, seeds = np.vstack([sketch.directions, found]), target.products(point.vjp, found)
        if len(signs) < _probe_count(len(directions)):
            signs, probes = _signs(directions), _probes(target, point, directions)
        else:
            probes = sketch.probes - signs @ found.T @ seeds
        sketch = Sketch(directions, np.vstack([sketch.rows, seeds]), probes, sketch.fixed)
    return sketch


def _probe_count(rank: int) -> int:
    return PROBES * (1 + rank // 512)


def _signs(directions: Array) -> Array:
    rank, size = directions.shape
    return random_signs(f"probes {rank}", _probe_count(rank), size)


def _probes(target: Target, point: Linearization, directions: Array) -> Array:
    signs = _signs(directions)
    return target.products(lambda block: point.vjp(_left_out(directions, block)), signs)


def _left_out(directions: Array, block: Array) -> Array:
    return block - directions.T @ (directions @ block)


def _nearly_complete(target: Target, rank: int) -> bool:
    full_rank = min(target.likelihood.scaled, target.prior.size)
    reach = rank - target.likelihood.fixed + 3 * PROBES
    by_rows = target.likelihood.scaled <= min(target.direction_cost * reach, target.max_rank)
    return reach >= full_rank or by_rows


def _exact(target: Target, point: Linearization) -> Sketch:
    """The whole Jacobian, by rows or by columns, whichever are fewer."""
    scaled, fixed, size = target.likelihood.scaled, target.likelihood.fixed, target.prior.size
    if scaled <= size + 3 * PROBES:
        directions = np.roll(np.eye(scaled + fixed), fixed, axis=0)
        rows = target.products(point.vjp, directions)
    else:
        jacobian = target.products(point.jvp, np.eye(size)).T
        basis, triangle = qr(jacobian[:scaled], mode="economic", check_finite=False)
        directions = np.roll(block_diag(basis.T, np.eye(fixed)), fixed, axis=0)
        rows = np.vstack([jacobian[scaled:], triangle])
    return Sketch(directions, rows, np.empty((0, size)), fixed)
