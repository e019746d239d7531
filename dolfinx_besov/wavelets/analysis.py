"""From θ at points back to wavelet coefficients."""

from scipy import sparse
from scipy.sparse.linalg import LinearOperator, cg

from dolfinx_besov.core.maps import Array
from dolfinx_besov.wavelets.projection import Projection

# A coefficient whose prior sd is below this share of θ's own sd is not worth fitting.
_NEGLIGIBLE = 1e-3
_ITERATIONS = 20


def nearest_coefficients(projection: Projection, theta: Array, variances: Array) -> Array:
    """Roughly those that give `theta`. Their prior `variances` choose among the many that do."""
    ridge = (_NEGLIGIBLE * (theta.std() or 1)) ** 2 / variances

    def normal(x: Array) -> Array:
        return projection.transpose(projection.apply(x[:, None]))[:, 0] / theta.size + ridge * x

    matrix = LinearOperator((ridge.size, ridge.size), normal, dtype=float)
    load = projection.transpose(theta[:, None])[:, 0] / theta.size
    # The wavelets are orthonormal, so these equations are nearly diagonal.
    return cg(matrix, load, maxiter=_ITERATIONS, M=sparse.diags_array(1 / (1 + ridge)))[0]
