"""The default's errors on known fields, beside two rivals that are tuned against the truth.

mpirun -n 2 python -m benchmarks.accuracy [FIELD ...]
"""

import sys
from itertools import product

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

import dolfinx_besov as besov
from benchmarks.cases import FIELDS, box, interval_figures, relative_errors, say, synthetic

NOISE, CELLS = 0.002, 64


def best_matern(problem: besov.Problem, theta: str) -> np.ndarray:
    """The least errors of Matérn priors, over their sd and smoothness, with the noise known."""
    errors = []
    for sd, smoothness in product((0.15, 0.4, 1), (0.5, 1, 3)):
        prior = {"kind": "matern", "sd": sd, "range": 0.4, "smoothness": smoothness}
        rival = besov.Problem(**dict(problem.settings) | {"prior": prior})
        rival = rival.with_data(problem.settings.data.file, noise=NOISE, outliers=False)
        errors.append(relative_errors(rival, rival.run(progress=False), theta))
    return np.min(errors, axis=0)


def best_total_variation(problem: besov.Problem, theta: str, start: np.ndarray) -> np.ndarray:
    """The least errors of total variation's mode over its weight, by lagged diffusivity."""
    case, truth = problem.case, problem.true_field(theta)["theta"].to_numpy()
    readings, nodes = case.inversion.readings, case.forward.spaces["coefficient"].points
    cell = (nodes * CELLS).astype(int) @ [1, CELLS]
    along = sparse.diags_array([-1.0, 1.0], offsets=[0, 1], shape=(CELLS, CELLS)).tolil()
    along[-1] = 0
    slopes = [sparse.kron(*pair).tocsc()[:, cell] for pair in product_order(along)]
    errors, x = [], start[cell]
    for weight in (4, 2, 1, 0.5, 0.25):
        for step in range(24):
            if step % 6 == 0:
                point, origin = case.inversion.predict.linearize(x), x
                jacobian = point.vjp(np.eye(len(readings))).T / NOISE
                data = (readings.value - point.value) / NOISE + jacobian @ origin
            bonds = weight / np.sqrt(sum((each @ x) ** 2 for each in slopes) + 1e-6)
            precision = sum(each.T @ (bonds[:, None] * each) for each in slopes)
            spread = splu((precision + 1e-4 * sparse.eye_array(x.size)).tocsc()).solve(jacobian.T)
            x = spread @ np.linalg.solve(jacobian @ spread + np.eye(data.size), data)
        errors.append(
            [np.linalg.norm(x - truth[cell], n) / np.linalg.norm(truth, n) for n in (1, 2)]
        )
    return np.min(errors, axis=0)


def product_order(along: sparse.sparray) -> list[tuple]:
    """The Kronecker factors of the differences along each axis."""
    return [(sparse.eye_array(CELLS), along), (along, sparse.eye_array(CELLS))]


def main() -> None:
    say("Field", "L¹", "L²", "Matérn L¹", "L²", "TV L¹", "L²", "Coverage", "Score", "Priors")
    for name in sys.argv[1:] or FIELDS:
        theta, pde, mesh = (
            FIELDS[name],
            {"kind": "darcy", "source": 10},
            box(CELLS, 2, "quadrilateral"),
        )
        problem = synthetic(theta, 1000, NOISE, 1, mesh=mesh, pde=pde, data={})
        result = problem.run(progress=False)
        errors = [*relative_errors(problem, result, theta), *best_matern(problem, theta)]
        errors += list(best_total_variation(problem, theta, result.fields["theta_mean"].values))
        figures = interval_figures(result, problem.true_field(theta)["theta"].to_numpy())
        say(name, *errors, *figures, {k: round(w, 2) for k, w in result.summary["priors"].items()})


if __name__ == "__main__":
    main()
