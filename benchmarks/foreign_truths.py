"""How often the default's 90% intervals hold truths that come from none of its priors.

mpirun -n 2 python -m benchmarks.foreign_truths [COUNT]
"""

import sys

import pandas as pd
from mpi4py import MPI

from benchmarks.cases import interval_figures, say
from benchmarks.truths import random_problem
from dolfinx_besov.core.ranks import Team


def one_problem(number: int) -> dict:
    facts, problem, truth = random_problem(number)
    result = problem.run(progress=False)
    coverage, _ = interval_figures(result, truth)
    return facts | {"coverage": coverage, "converged": result.summary["converged"]}


def main() -> None:
    numbers = range(int(sys.argv[1]) if sys.argv[1:] else 60)
    table = pd.DataFrame(Team(MPI.COMM_WORLD).ensemble.map(one_problem, numbers))
    say("Truths", "Count", "Coverage", "Least", "Converged")
    groups = [("all", table), *table.groupby("family"), *table.groupby("survey")]
    for name, rows in groups:
        say(
            name,
            len(rows),
            rows["coverage"].mean(),
            rows["coverage"].min(),
            rows["converged"].sum(),
        )


if __name__ == "__main__":
    main()
