"""Whether `suggest` beats random readings, and whether it delivers the sd that it promises.

    python -m benchmarks.suggest PROBLEM [REPEATS]

PROBLEM has observations.csv and truth.csv beside it. From the first 30 readings, 12 more are
chosen, simulated and fitted. Those for the forecast are simulated from posterior draws, since
its sd is promised on average over them. Under mpirun the ranks share the fits.
"""

import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
from mpi4py import MPI

from dolfinx_besov import Problem

NOISE, KNOWN, ADDED = 0.002, 30, 12
FORECAST = {"quantity": "flux", "group": "xmin"}


def main(path, repeats):
    world, case = MPI.COMM_WORLD, path.parent
    problem = Problem.from_file(path, comm=MPI.COMM_SELF)
    known = pd.read_csv(case / "observations.csv")[:KNOWN]
    truth = pd.read_csv(case / "truth.csv")

    def fit(readings):
        return problem.with_data(readings, noise=NOISE).run(progress=False)

    def figures(result):
        error = result.fields["theta_mean"].values - problem.true_field(truth)["theta"].values
        return {
            "variance": float((result.fields["theta_sd"] ** 2).mean()),
            "squared error": np.mean(error**2),
            "forecast sd": result.forecast({"flux": FORECAST})["flux"].std(),
        }

    first = fit(known)
    grid = (np.indices((100, 100)).reshape(2, -1).T + 0.5) / 100
    candidates = pd.DataFrame(grid, columns=["x", "y"])
    start = time.process_time()
    plans = {"for the field": first.suggest(candidates, ADDED)}
    seconds = time.process_time() - start
    plans["for the forecast"] = first.suggest(candidates, ADDED, FORECAST)

    draws = first.predict(truth[["x", "y"]], draws=repeats)

    def trial(plan, seed):
        at = plans[plan] if plan in plans else candidates.sample(ADDED, random_state=seed)
        drawn = truth.assign(theta=np.log(draws[f"draw_{seed}"]))
        theta = drawn if plan == "for the forecast" else truth
        more = problem.simulate(theta, at[["x", "y"]], noise=NOISE, seed=seed)
        return {"plan": plan, **figures(fit(pd.concat([known, more], ignore_index=True)))}

    counts = {"for the field": 2, "for the forecast": repeats, "random": repeats}
    jobs = [(plan, seed) for plan, count in counts.items() for seed in range(count)]
    rows = world.reduce([trial(*job) for job in jobs[world.rank :: world.size]])
    if world.rank == 0:
        table = pd.DataFrame([{"plan": "before", **figures(first)}, *rows]).groupby("plan").mean()
        removed = table.loc["before", "variance"] - table["variance"]
        print(table.assign(**{"removed, over random": removed / removed["random"]}).to_string())
        print(
            f"Promised variance of the field: {plans['for the field']['sd_after'].min() ** 2:.3g}"
        )
        print(f"Promised sd of the forecast: {plans['for the forecast']['sd_after'].min():.3g}")
        print(f"{ADDED} of {len(candidates):,} candidates took {seconds:.1f} CPU seconds.")


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 10)
