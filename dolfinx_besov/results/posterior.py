"""The posterior as draws of the coefficients, chain by chain, each chain in its own basis."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import xarray as xr
from scipy.special import ndtri

from dolfinx_besov.core.maps import Array
from dolfinx_besov.inference.members import Member
from dolfinx_besov.priors.links import Link
from dolfinx_besov.wavelets.basis import Basis
from dolfinx_besov.wavelets.projection import Projection
from dolfinx_besov.wavelets.region import Region

_DRAWS_AT_ONCE = 32


@dataclass(frozen=True, eq=False)
class Posterior:
    """Chains have equal weight. Where their bases differ in size, the arrays are padded with 0.

    Attributes:
        means: Each chain's mean coefficients, (chains, coefficients).
        draws: (chains, draws, coefficients).
        sampled: Whether the draws are from the true posterior rather than from a fit to it.
    """

    basis: Basis
    shifts: Array
    has_constant: bool
    means: Array
    draws: np.ndarray
    sampled: bool

    @cached_property
    def bases(self) -> list[Basis]:
        """Each chain's. Chains with one shift share the object."""
        distinct = {tuple(shift): replace(self.basis, shift=shift) for shift in self.shifts}
        return [distinct[tuple(shift)] for shift in self.shifts]

    def chain(self, number: int) -> tuple[Array, Array]:
        """One chain's mean and its draws as rows, without the padding."""
        size = self.bases[number].size + self.has_constant
        return self.means[number, :size], self.draws[number, :, :size].astype(float)

    def theta(self, points: Array, draws: slice = slice(None)) -> tuple[Array, Array]:
        """θ at any points: its mean, and draws with the axes (points, chains, draws)."""
        projections = {
            basis: Projection(basis, points, self.has_constant) for basis in set(self.bases)
        }
        total = np.zeros(len(points))
        values = np.empty((len(points), *self.draws[:, draws].shape[:2]))
        for number, basis in enumerate(self.bases):
            mean, rows = self.chain(number)
            total += projections[basis](mean)
            for first in range(0, values.shape[2], _DRAWS_AT_ONCE):
                piece = slice(first, first + _DRAWS_AT_ONCE)
                values[:, number, piece] = projections[basis].apply(rows[draws][piece].T)
        return total / len(self.bases), values

    def first_chains(self, count: int) -> "Posterior":
        return replace(
            self, shifts=self.shifts[:count], means=self.means[:count], draws=self.draws[:count]
        )

    def batches(self, count: int) -> list[slice]:
        """Runs of `count` points, short enough for all their draws to fit in memory."""
        length = max(2**24 // self.draws[..., 0].size, 1)
        return [slice(first, first + length) for first in range(0, count, length)]

    def groups(self, levels: Array) -> dict[str, xr.Dataset]:
        """`levels` has the noise and the scale of each draw."""
        axes, region = ("chain", "draw"), self.basis.region
        numbers = {axis: np.arange(n) for axis, n in zip(axes, self.draws.shape, strict=False)}
        draws = {
            "coefficients": ((*axes, "coefficient"), self.draws),
            "noise": (axes, levels[..., 0]),
            "scale": (axes, levels[..., 1]),
        }
        basis = {
            "shift": (("chain", "axis"), self.shifts),
            "mean": (("chain", "coefficient"), self.means),
            "lower": ("axis", region.lower),
            "upper": ("axis", region.upper),
        }
        attributes = {
            "wavelet": self.basis.wavelet,
            "max_level": self.basis.max_level,
            "taper": np.nan if region.taper is None else region.taper,
            "is_ball": int(region.is_ball),
            "has_constant": int(self.has_constant),
            "sampled": int(self.sampled),
        }
        return {
            "posterior": xr.Dataset(draws, numbers),
            "basis": xr.Dataset(basis, attrs=attributes),
        }


def collect_members(
    members: Sequence[Member], bases: list[Basis], has_constant: bool, sampled: bool
) -> tuple[Posterior, Array]:
    """The members as one posterior, and the noise and the scale of each of its draws."""
    length = min(member.draws.shape[1] for member in members)
    width = max(member.mean.size for member in members)
    shifts, means, draws, levels = [], [], [], []
    for number, member in enumerate(members):
        kept = np.linspace(0, member.draws.shape[1] - 1, length).round().astype(int)
        padding = (0, width - member.mean.size)
        for deviations, chain_levels in zip(member.draws, member.levels, strict=True):
            shifts.append(bases[number % len(bases)].shift)
            means.append(np.pad(member.mean, padding))
            draws.append(
                np.pad((member.mean + deviations[kept]).astype(np.float32), ((0, 0), padding))
            )
            levels.append(chain_levels[kept])
    posterior = Posterior(
        bases[0], np.array(shifts), has_constant, np.array(means), np.array(draws), sampled
    )
    return posterior, np.array(levels)


def stored_posterior(tree: xr.DataTree) -> Posterior:
    node, attributes = tree["basis"], tree["basis"].attrs
    taper = None if np.isnan(attributes["taper"]) else float(attributes["taper"])
    region = Region(node["lower"].values, node["upper"].values, taper, bool(attributes["is_ball"]))
    return Posterior(
        Basis(attributes["wavelet"], int(attributes["max_level"]), region),
        node["shift"].values,
        bool(attributes["has_constant"]),
        node["mean"].values,
        tree["posterior/coefficients"].values,
        bool(attributes["sampled"]),
    )


def field_columns(
    link: Link, background: Array, mean: Array, sd: Array, draws: Array | None
) -> dict[str, Array]:
    """The summaries of θ and the coefficient: from θ's draws, or else taking θ as normal."""
    levels = [0.5, 0.05, 0.95]
    with np.errstate(over="ignore"):
        if draws is None:
            nodes, weights = np.polynomial.hermite_e.hermegauss(20)
            spread = np.nan_to_num(sd)
            average = sum(
                w * link(mean + spread * z)
                for z, w in zip(nodes, weights / weights.sum(), strict=True)
            )
            quantiles = [mean, *(mean + sd * z for z in ndtri(levels[1:]))]
        else:
            average, quantiles = link(draws).mean(axis=1), list(np.quantile(draws, levels, axis=1))
        median, low, high = (background * link(quantile) for quantile in quantiles)
    return {
        "theta_mean": mean,
        "theta_sd": sd,
        "coefficient_mean": background * average,
        "coefficient_median": median,
        "coefficient_q05": low,
        "coefficient_q95": high,
    }
