"""The Gauss–Newton step where the sketch is at its largest, and still leaves much out."""

import numpy as np
from scipy.sparse.linalg import LinearOperator, gmres

from dolfinx_besov.core.maps import Array, Linearization
from dolfinx_besov.inference.fit import Fit
from dolfinx_besov.inference.precision import Precision
from dolfinx_besov.inference.target import Target

_ACCURACY = 0.03
_MOST_PRODUCTS = 40


def true_step(
    target: Target, point: Linearization, fit: Fit, precision: Precision, sketched: Array
) -> tuple[Array, float]:
    """The step that the whole Jacobian gives, and the misfit's second derivative along it.

    With E the part of JᵀJ that the precision P lacks, it solves (1 + P⁻¹E) step = `sketched`.
    """
    scale, unused = precision.diagonal**-0.5, fit.sketch.tail(fit.noise) - precision.tail

    def seen(x: Array) -> Array:
        return point.jvp(x[:, None])[:, 0]

    def product(scaled: Array) -> Array:
        x = scale * scaled
        known = fit.sketch.times(x, fit.noise) - unused * x
        return scaled + precision.solve(target.gradient(point, seen(x), fit.noise) - known) / scale

    matrix = LinearOperator((scale.size, scale.size), product, dtype=np.float64)
    scaled = gmres(matrix, sketched / scale, rtol=_ACCURACY, restart=_MOST_PRODUCTS, maxiter=1)[0]
    return scale * scaled, 2 * target.likelihood.misfit(seen(scale * scaled), fit.noise)
