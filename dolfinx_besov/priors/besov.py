"""The Besov prior, as independent p-exponential wavelet coefficients."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from dolfinx_besov.core.maps import Array, Indices, LinearMap
from dolfinx_besov.priors import exponential, modulation
from dolfinx_besov.priors.prior import Belief, Hyper, Prior, belief_in_sd
from dolfinx_besov.wavelets.basis import Basis, lattice_shifts
from dolfinx_besov.wavelets.projection import Projection

# The log evidence varies with the translation, so a level is added only for more than this.
_LOG_ODDS_OF_LEVEL = -60.0


def typical_alpha(p: float, dimension: int) -> float:
    """Half above d/p, below which the field's amplitude grows with the level."""
    return dimension / p + 0.5


@dataclass(frozen=True, eq=False)
class Besov(Prior):
    """Coefficients with the weights ρ 2^(−l (α + d/2 − d/p)). What is `None` is learned.

    Attributes:
        scale: ρ. Without it, ρ follows from θ's pointwise `sd`.
        literal: Whether level −1 has the paper's weight, and not that of level 0.
        anisotropic: Whether the wavelets across each axis have a learned factor.
        scale_spread: The prior sd of log ρ(x); 0 for a scale that is the same everywhere.
        shifts: The number of translated bases whose posteriors are averaged.
        wavelets: Those among which the evidence is still to choose.
        finest_level: How far the evidence may still raise the basis's level.
    """

    basis: Basis
    p: float = 1.0
    alpha: float | None = None
    scale: float | None = None
    sd: float | None = None
    typical_sd: float = 1.0
    literal: bool = False
    anisotropic: bool = False
    scale_spread: float = 0.0
    shifts: int = 1
    wavelets: Sequence[str] = ()
    finest_level: int = 0
    log_odds: float = 0.0
    name = "besov"

    @property
    def size(self) -> int:
        return self.basis.size

    @cached_property
    def beliefs(self) -> dict[str, Belief]:
        beliefs, dimension = {}, self.basis.dimension
        if self.scale is None and self.sd is None:
            beliefs["log sd"] = belief_in_sd(self.typical_sd)
        if self.alpha is None:
            centre = typical_alpha(self.p, dimension)
            beliefs["alpha"] = Belief(centre, 0.5, lower=centre - 0.4, integrated=False)
        for axis in range(dimension * (self.anisotropic and dimension > 1)):
            beliefs[f"log contrast {axis}"] = Belief(0, 0.7, integrated=False)
        return beliefs | dict.fromkeys(self._bump_names, Belief(0, 1, integrated=False))

    def describe(self, hyper: Hyper) -> dict[str, Any]:
        alpha = hyper.get("alpha", self.alpha or 0)
        scale = self.scale or (self.sd or np.exp(hyper["log sd"])) / self._unit_sd(hyper, alpha)
        return {
            "scale": float(scale),
            "alpha": alpha,
            "wavelet": self.basis.wavelet,
            "max_level": self.basis.max_level,
            "shifts": self.shifts,
            "scale_spread": self.scale_spread,
            "coefficients": self.size,
        }

    def weights(self, hyper: Hyper) -> Array:
        scale, alpha, *_ = self.describe(hyper).values()
        local = modulation.saturate(self._bump_sums(hyper))[0] if self.scale_spread else 0
        return scale * np.exp(local + self._log_decay(hyper, alpha, self.basis.functions))

    def slopes(self, hyper: Hyper) -> Array:
        others = self.slopes_in(hyper, [n for n in self.beliefs if not n.startswith("bump")])
        if not self.scale_spread:
            return others
        saturation = modulation.saturate(self._bump_sums(hyper))[1]
        return np.hstack([others, saturation[:, None] * self._bumps])

    def field(self, points: Array) -> LinearMap:
        return Projection(self.basis, points)

    def rivals(self) -> list[Besov]:
        basis, own = self.basis, replace(self, log_odds=0.0)
        if len(self.wavelets) > 1:
            bases = [replace(basis, wavelet=wavelet) for wavelet in self.wavelets]
            return [replace(own, basis=each, wavelets=()) for each in bases]
        if basis.max_level < self.finest_level:
            finer = replace(basis, max_level=basis.max_level + 1)
            closed = replace(own, finest_level=0)
            return [closed, replace(own, basis=finer, log_odds=_LOG_ODDS_OF_LEVEL)]
        return []

    def translations(self) -> list[Besov]:
        shifts = lattice_shifts(self.shifts, self.basis.dimension)[1:]
        return [self, *(replace(self, basis=replace(self.basis, shift=s)) for s in shifts)]

    def record(self) -> dict[str, Any]:
        return {"kind": self.name, "basis": self.basis.record()}

    def _log_decay(self, hyper: Hyper, alpha: float, functions: Indices) -> Array:
        """The log weights for ρ = 1, of functions that are given as in `Basis.functions`."""
        dimension, levels = self.basis.dimension, functions[:, 0]
        decay = alpha + dimension / 2 - dimension / self.p
        contrasts = [hyper.get(f"log contrast {axis}", 0.0) for axis in range(dimension)]
        octaves = levels if self.literal else np.maximum(levels, 0)
        return functions[:, 1 : 1 + dimension] @ contrasts - np.log(2) * decay * octaves

    def _unit_sd(self, hyper: Hyper, alpha: float) -> float:
        """The unmodulated series' pointwise sd for ρ = 1, as a root mean square over K."""
        kinds = self._kinds
        density = 2.0 ** (self.basis.dimension * np.maximum(kinds[:, 0], 0))
        squares = density @ np.exp(2 * self._log_decay(hyper, alpha, kinds))
        return float(np.sqrt(squares * exponential.absolute_moment(self.p, 2)))

    @cached_property
    def _kinds(self) -> Indices:
        """The distinct levels and orientations."""
        kinds = self.basis.functions[:, : 1 + self.basis.dimension]
        return kinds[np.append(True, np.diff(kinds, axis=0).any(axis=1))]

    @cached_property
    def _bumps(self) -> Array:
        return modulation.bumps(self.basis, self.scale_spread)

    @cached_property
    def _bump_names(self) -> list[str]:
        return [f"bump {n}" for n in range(self._bumps.shape[1] if self.scale_spread else 0)]

    def _bump_sums(self, hyper: Hyper) -> Array:
        return self._bumps @ np.array([hyper[name] for name in self._bump_names])
