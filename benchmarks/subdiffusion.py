"""Subdiffusion against L1 time stepping: a value and a gradient at the same error in time.

    OMP_NUM_THREADS=1 python -m benchmarks.subdiffusion

The problem is ∂ₜᵝu − u″ + f u = 0 on 256 cells, with β = ½, u(0) = sin πx and u = 0 at both ends.
Errors are the largest at any node at t = 1, against the eigenfunction expansion on the same mesh.
The baseline takes the fewest steps that reach the error. It uses LAPACK's tridiagonal solver, sums
its history with BLAS, and has its weights ready before the clock starts.
"""

import numpy as np
from mpi4py import MPI
from scipy import linalg, sparse, special
from scipy.linalg.lapack import dpttrf, dpttrs

from benchmarks.gradient import cpu_seconds
from dolfinx_besov.core.maps import Array
from dolfinx_besov.geometry.box import box_mesh
from dolfinx_besov.geometry.locate import locate
from dolfinx_besov.models.domain import Domain
from dolfinx_besov.models.equations import EQUATIONS
from dolfinx_besov.models.field import FieldSpace
from dolfinx_besov.models.parameters import Parameters
from dolfinx_besov.models.physics import Boundary, Experiment, Physics
from dolfinx_besov.models.subdiffusion import SubdiffusionModel
from dolfinx_besov.models.system import System
from dolfinx_besov.observations.functionals import point_probes

CELLS, ORDER, ERROR = 256, 0.5, 1e-5
NODES = np.linspace(0, 1, CELLS + 1)[1:-1]
INITIAL = np.sin(np.pi * NODES)


def potential(x: Array) -> Array:
    return 1 + 4.0 * (abs(x - 0.4) < 0.15)


def weighted_mass(f: Array) -> sparse.dia_array:
    """∫ f u v on the inner nodes, for f constant in each cell."""
    bands = f[1:-1], 2 * (f[:-1] + f[1:]), f[1:-1]
    return sparse.diags_array(bands, offsets=(-1, 0, 1)) / (6 * CELLS)


MASS = weighted_mass(np.ones(CELLS))
STIFFNESS = CELLS * sparse.diags_array([-1.0, 2.0, -1.0], offsets=(-1, 0, 1), shape=MASS.shape)
POTENTIAL = potential((np.arange(CELLS) + 0.5) / CELLS)


def exact_state() -> Array:
    rates, modes = linalg.eigh((STIFFNESS + weighted_mass(POTENTIAL)).toarray(), MASS.toarray())
    # The Mittag-Leffler function of order ½ at −x is erfcx(x).
    return modes @ (special.erfcx(rates) * (modes.T @ (MASS @ INITIAL)))


class L1Scheme:
    """L1 stepping through the times (n / steps) ** grading, with its discrete adjoint."""

    def __init__(self, steps: int, grading: float) -> None:
        times = np.linspace(0, 1, steps + 1) ** grading
        kernel = np.maximum(times[1:, None] - times, 0) ** (1 - ORDER) / special.gamma(2 - ORDER)
        slopes = -np.diff(kernel, axis=1) / np.diff(times)
        # Row n weighs u − u₀ at steps 0 … n to give the Caputo derivative at step n.
        self.weights = -np.diff(slopes, axis=1, append=0)
        self.reversed_weights = self.weights[::-1, ::-1].T.copy()
        self.is_uniform = grading == 1

    def value_and_gradient(self, f: Array) -> tuple[Array, Array]:
        """The final state, and the gradient of half its squared norm."""
        steady = STIFFNESS + weighted_mass(f)
        bands = [(steady.diagonal(k), MASS.diagonal(k)) for k in (0, 1)]
        leading = self.weights.diagonal()
        factors = [
            dpttrf(*(band + weight * mass for band, mass in bands))[:2]
            for weight in (leading[:1] if self.is_uniform else leading)
        ] * (len(leading) if self.is_uniform else 1)

        loads = np.tile(-(steady @ INITIAL), (len(leading), 1))
        states = INITIAL + _march(self.weights, factors, loads)
        loads[:], loads[0] = 0, states[-1]
        adjoints = _march(self.reversed_weights, factors[::-1], loads)[::-1]
        same = np.pad(np.einsum("ni,ni->i", states, adjoints), 1)
        crossed = np.einsum("ni,ni->i", states[:, 1:], adjoints[:, :-1])
        crossed += np.einsum("ni,ni->i", states[:, :-1], adjoints[:, 1:])
        return states[-1], -(2 * (same[:-1] + same[1:]) + np.pad(crossed, 1)) / (6 * CELLS)


def _march(weights: Array, factors: list[tuple[Array, Array]], loads: Array) -> Array:
    solutions = np.empty_like(loads)
    stencil = np.array([1, 4, 1]) / (6 * CELLS)
    for step, factor in enumerate(factors):
        history = np.correlate(weights[step, :step] @ solutions[:step], stencil, "same")
        solutions[step] = dpttrs(*factor, loads[step] - history)[0]
    return solutions


class Series:
    """The package's model of the same problem."""

    def __init__(self, tolerance: float) -> None:
        line = box_mesh([0], [1], [CELLS], "interval")
        field = FieldSpace(Domain(line, MPI.COMM_SELF), "DG0")
        quiet = Experiment(lambda x: 0 * x[:, 0], {"all": Boundary(value=lambda x: 0 * x[:, 0])})
        physics = Physics(EQUATIONS["subdiffusion"], [quiet], storage=lambda x: np.ones(len(x)))
        system = System(Parameters({"coefficient": field}), physics)
        model = SubdiffusionModel(system, ORDER, lambda x: np.sin(np.pi * x[:, 0]), tolerance)
        probes = point_probes("interval", 1, locate(line, NODES[:, None]), time=1.0)
        self._readings = model.observe(probes)
        self._cells = np.argsort(field.points[:, 0])
        self._dofs = np.argsort(self._cells)

    def value_and_gradient(self, f: Array) -> tuple[Array, Array]:
        point = self._readings.linearize(f[self._dofs])
        return point.value, point.vjp(point.value[:, None])[self._cells, 0]


def main() -> None:
    exact = exact_state()

    def error(method: L1Scheme | Series) -> float:
        return abs(method.value_and_gradient(POTENTIAL)[0] - exact).max()

    methods: dict[str, L1Scheme | Series] = {}
    series = (Series(tolerance) for tolerance in 10.0 ** -np.arange(3, 10))
    methods["Series, fewest terms"] = next(each for each in series if error(each) <= ERROR)
    methods["Series, default tolerance"] = Series(1e-9)
    # The grading (2 − β) / β gives L1 its best order for a solution that starts like tᵝ.
    for name, grading in ("equal", 1), ("graded", (2 - ORDER) / ORDER):
        schemes = (L1Scheme(round(20 * 1.05**power), grading) for power in range(130))
        scheme = next(each for each in schemes if error(each) <= ERROR)
        methods[f"L1, {len(scheme.weights)} {name} steps"] = scheme

    print("| Method | Error | Value and gradient (ms) | Ratio |\n|---|---|---|---|")
    fastest = None
    for name, method in methods.items():
        seconds = cpu_seconds(lambda method=method: method.value_and_gradient(POTENTIAL))
        fastest = fastest or seconds
        print(f"| {name} | {error(method):.1e} | {1e3 * seconds:.3g} | {seconds / fastest:.3g} |")


if __name__ == "__main__":
    main()
