"""The default's errors on known fields, beside two rivals that are tuned against the truth.

python -m benchmarks.accuracy [FIELD ...]
"""

import sys
from itertools import permutations, product

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

import dolfinx_besov as besov
from benchmarks.cases import (
    FIELDS,
    box,
    edge_coverage,
    interval_figures,
    relative_errors,
    say,
    synthetic,
    weights,
)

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
    case, truth = problem.case, problem.true_field(theta)
    readings, nodes = case.inversion.readings, case.forward.spaces["coefficient"].points
    cell, stored = (
        (each * CELLS).astype(int) @ [1, CELLS] for each in (nodes, truth[["x", "y"]].values)
    )
    order = np.argsort(stored)[cell]
    truth, start = truth["theta"].to_numpy()[order], start[order]
    along = sparse.diags_array([-1.0, 1.0], offsets=[0, 1], shape=(CELLS, CELLS)).tolil()
    along[-1] = 0
    slopes = [sparse.kron(*pair).tocsc() for pair in permutations([along, sparse.eye_array(CELLS)])]
    slopes = [each[:, cell] for each in slopes]
    errors, x = [], start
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
        errors.append([np.linalg.norm(x - truth, n) / np.linalg.norm(truth, n) for n in (1, 2)])
    return np.min(errors, axis=0)


def main() -> None:
    say(
        "Field",
        "L¹",
        "L²",
        "Matérn L¹",
        "L²",
        "TV L¹",
        "L²",
        "Coverage",
        "Score",
        "At edges",
        "Priors",
    )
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
        truth = problem.true_field(theta)["theta"].to_numpy()
        figures = *interval_figures(result, truth), edge_coverage(result, truth)
        say(name, *errors, *figures, weights(result))


if __name__ == "__main__":
    main()
