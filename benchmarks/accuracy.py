"""The defaults' errors on known fields, beside a Gaussian prior that is tuned against the truth.

mpirun -n 2 python -m benchmarks.accuracy [FIELD ...]
"""

import sys
from itertools import product

import numpy as np
from scipy.special import ndtri

import dolfinx_besov as besov
from benchmarks.cases import FIELDS, box, relative_errors, say, synthetic

NOISE = 0.002


def best_gaussian(problem: besov.Problem, theta: str) -> np.ndarray:
    """The least errors of p = 2 priors in a smooth basis, over their smoothness and scale."""
    errors = []
    for alpha, scale in product((1, 1.5, 2, 3, 4), (0.05, 0.15, 0.5)):
        prior = {
            "p": 2,
            "wavelet": "sym8",
            "alpha": alpha,
            "scale": scale * 2 ** (alpha - 1),
            "shifts": 1,
        }
        tables = dict(problem.settings) | {"prior": prior}
        rival = besov.Problem(**tables).with_data(problem.settings.data.file, noise=NOISE)
        errors.append(relative_errors(rival, rival.run(progress=False), theta))
    return np.min(errors, axis=0)


def main() -> None:
    say("Field", "L¹", "L²", "Gaussian L¹", "L²", "Coverage", "Noise", "Wavelet", "Seconds")
    for name in sys.argv[1:] or FIELDS:
        theta, pde = FIELDS[name], {"kind": "darcy", "source": 10}
        problem = synthetic(
            theta, 1000, NOISE, 1, mesh=box(64, 2, "quadrilateral"), pde=pde, data={}
        )
        result = problem.run(progress=False)
        gap = result.fields["theta_mean"] - problem.true_field(theta)["theta"].to_numpy()
        coverage = float((abs(gap) < ndtri(0.95) * result.fields["theta_sd"]).mean())
        facts = [result.summary[key] for key in ("noise", "wavelet", "fit_wall_seconds")]
        errors = [*relative_errors(problem, result, theta), *best_gaussian(problem, theta)]
        say(name, *errors, f"{coverage:.0%}", *facts)


if __name__ == "__main__":
    main()
