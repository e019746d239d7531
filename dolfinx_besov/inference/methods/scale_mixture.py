"""The variational fit under a coupled prior: a Gaussian for x, times a law for each precision.

Given the precisions, x has a sparse Gaussian prior. Given x's Gaussian, each precision has a gamma
law, whose mean follows from the expected square of its group of differences.
"""

from dataclasses import replace

import numpy as np

from dolfinx_besov.core.ensemble import keyed_random
from dolfinx_besov.core.maps import Array, BlockProduct
from dolfinx_besov.inference.coupled_precision import SparseRoot
from dolfinx_besov.inference.fit import Fit
from dolfinx_besov.inference.gauss_newton import USUAL, Newton, Proposal
from dolfinx_besov.inference.target import Target

_INNER_STEPS = 4
_DRAWS = 64
# Where θ is flat, plain updates raise a precision by only an eighth at a time.
_MOMENTUM = 0.7


class ScaleMixture(Newton):
    """It learns the noise. The hyperparameters of the prior's other terms stay as they start.

    The fit that it starts from shows how little the noise can be. It never learns a larger one:
    more noise flattens the field, and a flatter field leaves more noise, until nothing is left.
    """

    learns = True
    omitted_information = 1.0

    def __init__(self, target: Target, start: Fit, tolerance: float = USUAL) -> None:
        assert target.prior.coupling is not None
        self._coupling = coupling = target.prior.coupling
        if start.bonds is None:
            squares = coupling.squares(start.mean[:, None])
            bonds = coupling.precisions(squares + squares.mean())
            start = replace(start, bonds=bonds, ceiling=start.level)
        super().__init__(target, replace(start, wanted_bonds=None), tolerance)

    def cost(self, fit: Fit, mean: Array) -> float:
        offset = mean - self.target.law(fit.hyper).centre
        return float(offset @ self._times(fit, offset) / 2)

    def prior_covariance(self, fit: Fit) -> BlockProduct:
        assert fit.bonds is not None
        root = SparseRoot(self._coupling, fit.sites, fit.bonds)
        return lambda rows: root.colour(root.whiten(rows))

    def solve_linearized(self, fit: Fit, gradient: Array) -> Proposal:
        """A few updates of the mean and of the precisions in turn."""
        origin, coupling = fit.mean, self._coupling
        offset = origin - self.target.law(fit.hyper).centre
        bonds, earlier = fit.bonds, fit.wanted_bonds
        for _ in range(_INNER_STEPS):
            fit = replace(fit, bonds=bonds, wanted_bonds=earlier)
            assert bonds is not None
            precision = system = fit.precision(self.target)
            if fit.damping:
                stiff = 1 + fit.damping
                system = replace(fit, sites=stiff * fit.sites, bonds=stiff * bonds).precision(
                    self.target
                )
            change = -system.solve(gradient + self._times(fit, offset))
            # The same random numbers at every step make the iteration deterministic.
            draws = precision.sample(keyed_random(0, "differences"), _DRAWS)
            squares = coupling.squares((origin + change)[:, None]) + coupling.squares(draws.T)
            wanted = coupling.precisions(squares)
            unsettled = float(coupling.power @ np.log(wanted / bonds) ** 2 / 4)
            if unsettled < self.tolerance:
                break
            ahead = wanted if earlier is None else wanted * (wanted / earlier) ** _MOMENTUM
            bonds, earlier = ahead.clip(coupling.least, coupling.precisions(0)), wanted
        seen = fit.sketch.rows @ change
        bend = float(fit.sketch.row_precisions(fit.noise) @ seen**2)
        distance = bend + float(change @ self._times(fit, change))
        return Proposal(replace(fit, mean=origin + change), precision, bend, distance, unsettled)

    def _times(self, fit: Fit, x: Array) -> Array:
        """The prior's precision times a vector."""
        assert fit.bonds is not None
        return fit.sites * x + self._coupling.times(fit.bonds, x)
