"""The prior as far as the settings and the mesh decide it, before any fit."""

from dataclasses import replace

import numpy as np

from dolfinx_besov.app.inputs import Inputs
from dolfinx_besov.app.region import build_region, mesh_levels
from dolfinx_besov.core.errors import InputError
from dolfinx_besov.inference.hyperparameters import TYPICAL_ALPHA_EXCESS, Hyperprior
from dolfinx_besov.priors import theory
from dolfinx_besov.priors.besov import BesovPrior
from dolfinx_besov.wavelets.basis import Basis, size_bound

# The first is where the search starts. Long filters make very many functions in 3-D.
_WAVELETS = {
    1: ("sym4", "haar", "db2", "sym8"),
    2: ("sym4", "haar", "db2", "sym8"),
    3: ("db2", "haar", "sym4"),
}
# On the log scale, a coefficient that varies by about a factor of two.
_TYPICAL_AMPLITUDE = 0.7
_MOST_FUNCTIONS = 2**12


class PriorPlan:
    """The given parts of the prior, and starting values for those that the data will choose.

    Attributes:
        wavelets: The candidates.
        max_level: The first choice, which the evidence may raise as far as `finest_level`.
        hyperprior: Says whether the scale and α are learned.
    """

    def __init__(self, inputs: Inputs, readings: int, amplitude: float | None = None) -> None:
        settings, dimension = inputs.settings, inputs.mesh.dimension
        given, theorem = settings.prior, settings.pde.equation.theorem
        self.p, self.literal = given.p, given.scale == "theory"
        self.region = build_region(given, inputs.mesh)
        self.constant_sd = 0.0 if self.literal else settings.field.background_spread
        self.has_constant = self.constant_sd > 0
        self.wavelets: tuple[str, ...] = (given.wavelet,) if given.wavelet else _WAVELETS[dimension]
        self.alpha = (
            dimension / self.p + TYPICAL_ALPHA_EXCESS if given.alpha is None else given.alpha
        )
        level, finest = mesh_levels(self.region, inputs.mesh)
        self.hyperprior = Hyperprior(alpha=given.alpha is None and not self.literal)

        if not self.literal:
            finest = min(finest, _level_with(_MOST_FUNCTIONS, dimension))
            # Many more functions than readings are needed only if the readings are precise.
            level = min(level, finest, _level_with(max(4 * readings, 2**10), dimension))
        elif theorem:
            if given.alpha is None:
                self.alpha = theory.default_alpha(theorem, self.p, dimension)
            self.wavelets = (given.wavelet or theory.regular_wavelet(self.alpha),)
            rates = theory.Rates(theorem, self.p, self.alpha, dimension)
            level = level if self.p <= 2 else rates.truncation(readings)
        else:
            raise InputError('scale = "theory" needs a built-in equation, whose rate is known.')
        self.max_level = level if given.max_level is None else given.max_level
        self.finest_level = (
            finest if given.max_level is None and not self.literal else self.max_level
        )

        if given.scale == "learn":
            self.hyperprior = replace(self.hyperprior, amplitude=amplitude or _TYPICAL_AMPLITUDE)
            unit = BesovPrior(self.p, self.alpha, 1, np.arange(self.max_level + 1), dimension)
            self.scale = (amplitude or _TYPICAL_AMPLITUDE) / unit.field_sd
        else:
            self.scale = rates.scale(readings) if self.literal else given.scale

    @property
    def size_bound(self) -> int:
        """The number of coefficients of the largest candidate, without building it."""
        return max(size_bound(wavelet, self.finest_level, self.region) for wavelet in self.wavelets)

    def basis(self) -> Basis:
        return Basis(self.wavelets[0], self.max_level, self.region)

    def prior(self, basis: Basis) -> BesovPrior:
        return BesovPrior(
            self.p,
            self.alpha,
            self.scale,
            basis.levels,
            basis.dimension,
            self.constant_sd,
            self.literal,
        )


def _level_with(functions: int, dimension: int) -> int:
    """The finest level whose Haar basis has at most so many functions."""
    return int(np.log2(functions) / dimension) - 1
