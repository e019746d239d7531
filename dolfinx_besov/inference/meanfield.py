"""The mean-field fit of the linearised model, whose curvatures are the Hessian's diagonal."""

from dataclasses import replace

from dolfinx_besov.inference.fit import Fit
from dolfinx_besov.inference.newton import Newton
from dolfinx_besov.inference.precision import Precision


class MeanField(Newton):
    def adapt(self, fit: Fit, precision: Precision) -> Fit:
        return replace(fit, curvature=fit.sketch.diagonal(fit.noise))
