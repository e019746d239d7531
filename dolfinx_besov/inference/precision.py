"""The Gaussian whose precision is a sketched Hessian plus a diagonal, by Woodbury's identity."""

from functools import cached_property

import numpy as np
from scipy.linalg import blas, lapack

from dolfinx_besov.core.ensemble import Ensemble
from dolfinx_besov.core.errors import SolverError
from dolfinx_besov.core.maps import Array
from dolfinx_besov.inference.sketch import Sketch

_COLUMNS_AT_ONCE = 1024


class Precision:
    """P = BᵀWB + D, with W the rows' precisions and D = diag(tail + sites). Collective.

    Its inverse is D⁻¹ − FᵀF, where F = L⁻¹ √W B D⁻¹ and L Lᵀ = I + √W B D⁻¹ Bᵀ √W.
    """

    def __init__(self, sketch: Sketch, noise: float, sites: Array, ensemble: Ensemble) -> None:
        self.sites, self._sketch, self._noise = sites, sketch, noise
        self._rows, self.tail = sketch.rows, sketch.tail(noise)
        self.diagonal = sites + self.tail
        self._ensemble = ensemble
        self._pieces = ensemble.slices(sites.size, _COLUMNS_AT_ONCE)
        self._root = np.sqrt(sketch.row_precisions(noise))

        def gram(piece: slice) -> Array:
            columns = self._rows[:, piece] * self.diagonal[piece] ** -0.5
            return columns @ columns.T

        core = ensemble.sum(gram, self._pieces)
        core *= self._root
        core *= self._root[:, None]
        core.flat[:: sketch.rank + 1] += 1
        self.inverse_factor = core
        if sketch.rank:
            lower, failed = lapack.dpotrf(core.T, lower=True, overwrite_a=True)
            if failed:
                raise SolverError("The data are too precise for double precision. Raise the noise.")
            self.inverse_factor = lapack.dtrtri(lower, lower=True, overwrite_c=True)[0]
        self._whitening = np.asfortranarray(self.inverse_factor * self._root)

    def whitened(self, rows: Array) -> Array:
        """L⁻¹ √W B times each row: what the readings see of it, in units of their prior sds."""
        return rows @ self._rows.T @ self._whitening.T

    def unwhitened(self, scores: Array) -> Array:
        """Fᵀ times each row: the mean for readings with those scores."""
        return scores @ self._whitening @ self._rows / self.diagonal

    def solve(self, vector: Array) -> Array:
        """P⁻¹ times a vector, or times each row of a matrix."""
        scaled = vector / self.diagonal
        return scaled - self.response(scaled @ self._rows.T)

    def response(self, seen: Array) -> Array:
        """P⁻¹BᵀW y: how the mean moves when the rows' readings move by y."""
        return (seen @ self._whitening.T @ self._whitening) @ self._rows / self.diagonal

    def factor(self, rows: slice) -> Array:
        """Some rows of F."""
        return self._whitening[rows, : rows.stop] @ self._rows[: rows.stop] / self.diagonal

    @cached_property
    def _explained(self) -> Array:
        """The share of each coordinate's variance 1/D that the sketch's rows remove."""

        def squares(piece: slice) -> Array:
            columns = np.array(self._rows[:, piece], order="C").T
            if columns.size:
                columns = blas.dtrmm(
                    1.0, self._whitening, columns, side=1, lower=1, trans_a=1, overwrite_b=1
                )
            return np.einsum("ij,ij->i", columns, columns)

        removed = np.concatenate(self._ensemble.map(squares, self._pieces))
        return np.minimum(removed / self.diagonal, 1 - 1e-13)

    @property
    def variances(self) -> Array:
        return (1 - self._explained) / self.diagonal

    @property
    def cavity(self) -> Array:
        """The precision that the data give each coordinate once the others are integrated out."""
        return self.tail + self.diagonal * self._explained / (1 - self._explained)

    @property
    def informed(self) -> Array:
        """The share of each coordinate's precision that comes from the data."""
        return self.cavity * self.variances

    @cached_property
    def fitted(self) -> float:
        """The number of coordinates that the data decide, in effect: Σ λ/(1 + λ).

        The tail's diagonal spreads a few sizeable eigenvalues thinly, and would count each whole.
        """
        typical = self._sketch.omitted_information(lambda rows: rows / self.sites, self._noise)
        in_rows = len(self.inverse_factor) - np.sum(self.inverse_factor**2)
        return float(in_rows + np.sum(self.tail / self.sites) / (1 + typical))

    @property
    def log_determinant(self) -> float:
        return float(np.log(self.diagonal).sum() - 2 * np.log(np.diag(self.inverse_factor)).sum())

    def sample(self, random: np.random.Generator, count: int) -> Array:
        """Rows drawn from N(0, P⁻¹): prior draws, conditioned on noisy readings of zero."""
        free = random.standard_normal((count, self.sites.size)) / np.sqrt(self.diagonal)
        # By direction, so that a sketch keeps its errors when it grows.
        errors = random.standard_normal((self._root.size, count)).T / self._root
        return free - Precision.response(self, free @ self._rows.T + errors)

    def sample_momentum(self, random: np.random.Generator) -> Array:
        """A draw from N(0, P)."""
        along_rows = (self._root * random.standard_normal(self._root.size)) @ self._rows
        return along_rows + np.sqrt(self.diagonal) * random.standard_normal(self.sites.size)
