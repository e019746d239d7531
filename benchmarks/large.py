"""The large runs, each on two ranks.

OMP_NUM_THREADS=1 python -m benchmarks.large [cube | cube-defaults | readings | readings-defaults]
"""

import sys

import numpy as np
import pandas as pd

import dolfinx_besov as besov
from benchmarks import commands
from benchmarks.cases import box, say
from benchmarks.speed import BALL, DEFAULTS, Case, pumping

# Flow along each axis in turn. The unknown constant is left out, since no flux is measured.
FLOWS = {
    "source": 0,
    "boundary": {"all": {"value": "x"}},
    "experiments": {axis: {"boundary": {"all": {"value": axis}}} for axis in "xyz"},
}
CUBE_PRIOR = {"alpha": 3.5, "wavelet": "db4", "max_level": 3, "scale": 0.05}
CASES = {
    "cube": Case(
        {"mesh": box(62, 3), "pde": FLOWS, "prior": CUBE_PRIOR},
        points=600,
        noise=0.001,
        theta=BALL,
    ),
    "cube-defaults": Case(
        DEFAULTS | pumping(10, 3) | {"mesh": box(46, 3)}, points=1000, noise=0.001, theta=BALL
    ),
    "readings": Case(points=10**6),
    "readings-defaults": Case(DEFAULTS, points=10**6),
}


def main() -> None:
    say(
        "Case",
        "Seconds",
        "GB per rank",
        "Coefficients",
        "Rank",
        "Factorisations",
        "θ inside",
        "outside",
        "L² error",
    )
    for name in sys.argv[1:] or CASES:
        case = CASES[name]
        with case.written() as path:
            found = commands.run(path, ranks=2)
            mean = pd.Series(besov.load(path.parent / "out").fields["theta_mean"].values)
            truth = besov.Problem.from_file(path).true_field(case.theta)["theta"]
        facts = [
            found[key] for key in ("seconds", "memory", "coefficients", "rank", "factorizations")
        ]
        error = np.linalg.norm(mean - truth) / np.linalg.norm(truth)
        say(name, *facts, mean[truth > 0].mean(), mean[truth == 0].mean(), error)


if __name__ == "__main__":
    main()
