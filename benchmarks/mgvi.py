"""NIFTy's variational inference with its learned correlated field, beside our default.

    OMP_NUM_THREADS=1 python -m benchmarks.mgvi [FIELD ...] [--cells 64] [--iterations 6]

It needs the packages `nifty` (version 9) and `ducc0`. Both fit 1000 readings of Darcy flow through
our forward model. NIFTy is told the noise, and we learn it. Its field lives on a grid half as large
again as the mesh, since it is periodic. A row shows its state every few iterations, so that the
time to any accuracy can be read off.
"""

import argparse
import logging
import time

import nifty.cl as ift
import numpy as np
from scipy.special import ndtri

import dolfinx_besov as besov
from benchmarks.cases import FIELDS, box, say
from benchmarks.gradient import unit_seconds

NOISE, READINGS = 0.002, 1000


class Response(ift.Operator):
    """From θ on the padded grid to the readings, by our model and its exact derivatives."""

    def __init__(self, case, grid: ift.RGSpace, cells: int) -> None:
        readings = case.inversion.readings
        self._domain = ift.makeDomain(grid)
        self._target = ift.makeDomain(ift.UnstructuredDomain(len(readings)))
        self._model = case.forward.readings(readings.sites)
        self.pixels = tuple((cells * case.forward.spaces["coefficient"].points).astype(int).T)

    def apply(self, x):
        if x.jac is None:
            return ift.makeField(self._target, self._model(x.asnumpy()[self.pixels]))
        point = self._model.linearize(x.val.asnumpy()[self.pixels])
        return x.new(ift.makeField(self._target, point.value), Jacobian(self, point))


class Jacobian(ift.LinearOperator):
    def __init__(self, response: Response, point: besov.Linearization) -> None:
        self._domain, self._target = response.domain, response.target
        self._capability = self.TIMES | self.ADJOINT_TIMES
        self._pixels, self._point = response.pixels, point

    def apply(self, x, mode):
        if mode == self.TIMES:
            change = self._point.jvp(x.asnumpy()[self._pixels][:, None])
            return ift.makeField(self._target, change[:, 0])
        grid = np.zeros(self._domain.shape)
        grid[self._pixels] = self._point.vjp(x.asnumpy_rw()[:, None])[:, 0]
        return ift.makeField(self._domain, grid)


def mgvi(case, cells: int, iterations: int, show) -> None:
    """`show` takes the iteration, the CPU seconds so far, and θ's mean and sd."""
    grid = ift.RGSpace([3 * cells // 2] * 2, 1 / cells)
    field = ift.SimpleCorrelatedField(grid, 0, (1, 0.5), (1, 0.5), (1, 0.5), (0.5, 0.3), (-4, 1))
    response = Response(case, grid, cells)
    data = ift.makeField(response.target, case.inversion.readings.value)
    precision = ift.ScalingOperator(response.target, NOISE**-2, float)
    likelihood = ift.GaussianEnergy(data, precision) @ response @ field
    pixels, begun = tuple((cells * case.points["coefficient"]).astype(int).T), time.process_time()

    def inspect(samples, iteration: int) -> None:
        nonlocal begun
        if (iteration + 1) % 3 == 0 or iteration + 1 == iterations:
            paused = time.process_time()
            mean, variance = (each.asnumpy()[pixels] for each in samples.sample_stat(field))
            show(iteration + 1, paused - begun, mean, np.sqrt(variance))
            begun += time.process_time() - paused

    newton = ift.AbsDeltaEnergyController(0.5, convergence_level=2, iteration_limit=15)
    ift.optimize_kl(
        likelihood,
        iterations,
        lambda iteration: 2 if iteration < iterations // 2 else 6,
        ift.NewtonCG(newton),
        ift.AbsDeltaEnergyController(0.05, iteration_limit=200),
        initial_position=0.1 * ift.from_random(likelihood.domain),
        inspect_callback=inspect,
    )


def compare(name: str, cells: int, iterations: int, unit: float) -> None:
    problem = besov.Problem(
        mesh=box(cells, 2, "quadrilateral"), pde={"kind": "darcy", "source": 10}
    )
    problem = problem.with_data(problem.simulate(FIELDS[name], points=READINGS, noise=NOISE))
    truth = problem.true_field(FIELDS[name])["theta"].to_numpy()

    def row(method: str, seconds: float, mean: np.ndarray, sd: np.ndarray) -> None:
        errors = [np.linalg.norm(mean - truth, p) / np.linalg.norm(truth, p) for p in (1, 2)]
        excess = np.maximum(abs(mean - truth) - ndtri(0.95) * sd, 0)
        score = np.mean(2 * ndtri(0.95) * sd + 20 * excess)
        say(name, method, seconds, round(seconds / unit), *errors, np.mean(excess == 0), score)

    result = problem.run(progress=False)
    moments = (result.fields[f"theta_{each}"].values for each in ("mean", "sd"))
    row("Our default", result.summary["fit_cpu_seconds"], *moments)
    mgvi(problem.case, cells, iterations, lambda n, *rest: row(f"NIFTy, {n} iterations", *rest))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("fields", nargs="*", default=["inclusions"], help=", ".join(FIELDS))
    parser.add_argument("--cells", type=int, default=64)
    parser.add_argument("--iterations", type=int, default=6)
    options = parser.parse_args()
    ift.logger.setLevel(logging.CRITICAL)
    say("Field", "Method", "CPU seconds", "Units", "L¹", "L²", "Coverage", "Interval score")
    for name in options.fields:
        compare(name, options.cells, options.iterations, unit_seconds(options.cells))


if __name__ == "__main__":
    main()
