"""How often 90% intervals hold the truth, when the truth is drawn from the prior.

mpirun -n 2 python -m benchmarks.coverage [CASE ...] [--sets 100]
"""

import argparse

import numpy as np
import pandas as pd
from mpi4py import MPI
from scipy.special import ndtri

import dolfinx_besov as besov
from benchmarks.cases import box, say

PRIOR = {"p": 1, "alpha": 2.5, "wavelet": "db4", "max_level": 3, "scale": 0.1, "shifts": 1}
DARCY = {
    "mesh": box(24),
    "pde": {"kind": "darcy", "source": 10},
    "field": {"background_spread": 0.5},
}
SUBDIFFUSION = {
    "mesh": box(128, 1),
    "pde": {"kind": "subdiffusion", "order": 0.5, "time": 1, "source": 10, "initial": 1}
    | {"boundary": {"all": {"value": 1}}},
    "field": {"background": 10, "background_spread": 0.5},
}
LINE_PRIOR = PRIOR | {"alpha": 1.5, "max_level": 5, "scale": 0.2}
# The tables, the number of readings, the noise, and whether the noise and scale are learned.
CASES = {
    "darcy": (DARCY | {"prior": PRIOR}, 150, 0.005, False),
    "darcy-learned": (DARCY | {"prior": PRIOR}, 150, 0.005, True),
    "darcy-wide": (DARCY | {"mesh": box(16), "prior": PRIOR | {"scale": 0.25}}, 40, 0.005, False),
    "subdiffusion": (SUBDIFFUSION | {"prior": LINE_PRIOR}, 100, 0.005, False),
    "subdiffusion-learned": (SUBDIFFUSION | {"prior": LINE_PRIOR}, 100, 0.005, True),
}


def one_set(case: str, seed: int) -> list[float]:
    """For each method, the coverage of the field and the state; then facts about the default."""
    tables, count, noise, learned = CASES[case]
    source = besov.Problem(MPI.COMM_SELF, **tables)
    readings = source.simulate("prior", points=count, noise=noise, seed=seed)
    truth = source.true_field("prior", count, seed)
    states = source.simulate("prior", at=truth, seed=seed)["value"]
    coefficient = source.settings.field.background * np.exp(truth["theta"])
    data = {"file": readings, "noise": "learn" if learned else noise}
    prior = tables["prior"] | ({"scale": "learn"} if learned else {})
    row = []
    for method in "meanfield", "correlated":
        keys = {"data": data, "prior": prior, "inference": {"method": method}}
        result = besov.Problem(MPI.COMM_SELF, **tables | keys).run(progress=False)
        found = result.predict(truth)
        solved = found["state_sd"] > 0
        inside = (states - found["state_mean"]).abs() < ndtri(0.95) * found["state_sd"]
        row += [coefficient.between(found["coefficient_q05"], found["coefficient_q95"]).mean()]
        row += [inside[solved].mean()]
    return [*row, result.summary["correction"] != "none", result.summary["converged"]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(CASES))
    parser.add_argument("--sets", type=int, default=100)
    arguments, world = parser.parse_args(), MPI.COMM_WORLD
    titles = ["Mean-field: field", "state", "Default: field", "state", "Sampled", "Converged"]
    say("Case", *titles)
    for case in arguments.cases:
        seeds = range(world.rank, arguments.sets, world.size)
        rows = pd.DataFrame(world.allreduce([one_set(case, seed) for seed in seeds]), dtype=float)
        say(case, *(f"{m:.1%} ± {e:.1%}" for m, e in zip(rows.mean(), rows.sem(), strict=True)))


if __name__ == "__main__":
    main()
