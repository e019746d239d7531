"""How often 90% intervals hold the truth, when the truth is drawn from the prior.

mpirun -n 2 python -m benchmarks.coverage [CASE ...] [--sets 100]
"""

import argparse
from typing import NamedTuple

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
ROUGH = DARCY | {
    "mesh": box(16),
    "prior": PRIOR | {"wavelet": "haar", "alpha": 1.5, "max_level": 2, "scale": 0.4},
}
NOISE = 0.005


class Case(NamedTuple):
    tables: dict
    readings: int
    learned: bool = False
    methods: tuple[str, ...] = ("correlated", "meanfield")


CASES = {
    "darcy": Case(DARCY | {"prior": PRIOR}, 150),
    "darcy-learned": Case(DARCY | {"prior": PRIOR}, 150, learned=True),
    "subdiffusion": Case(SUBDIFFUSION | {"prior": LINE_PRIOR}, 100),
    "subdiffusion-learned": Case(SUBDIFFUSION | {"prior": LINE_PRIOR}, 100, learned=True),
    "rough": Case(ROUGH, 60, methods=("correlated",)),
}


def one_set(case: Case, method: str, seed: int) -> list[float]:
    """The coverage of the field and the state, and whether the fit was refitted and converged."""
    source = besov.Problem(MPI.COMM_SELF, **case.tables)
    readings = source.simulate("prior", points=case.readings, noise=NOISE, seed=seed)
    truth = source.true_field("prior", case.readings, seed)
    states = source.simulate("prior", at=truth, seed=seed)["value"]
    coefficient = source.settings.field.background * np.exp(truth["theta"])
    keys = {
        "data": {"file": readings, "noise": "learn" if case.learned else NOISE},
        "prior": case.tables["prior"] | ({"scale": "learn"} if case.learned else {}),
        "inference": {"method": method},
    }
    result = besov.Problem(MPI.COMM_SELF, **case.tables | keys).run(progress=False)
    found = result.predict(truth)
    inside = (states - found["state_mean"]).abs() < ndtri(0.95) * found["state_sd"]
    return [
        coefficient.between(found["coefficient_q05"], found["coefficient_q95"]).mean(),
        inside[found["state_sd"] > 0].mean(),
        result.summary["correction"] != "none",
        result.summary["converged"],
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(CASES))
    parser.add_argument("--sets", type=int, default=100)
    arguments, world = parser.parse_args(), MPI.COMM_WORLD
    seeds = range(world.rank, arguments.sets, world.size)
    say("Case", "Method", "Field", "State", "Refitted", "Converged")
    for name in arguments.cases:
        for method in CASES[name].methods:
            rows = world.allreduce([one_set(CASES[name], method, seed) for seed in seeds])
            figures = pd.DataFrame(rows, dtype=float).agg(["mean", "sem"]).T
            say(name, method, *(f"{mean:.1%} ± {error:.1%}" for mean, error in figures.values))


if __name__ == "__main__":
    main()
