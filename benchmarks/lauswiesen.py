"""The fit to the loggers' series at Lauswiesen, and its predictions of each test from the others.

mpirun -n 2 python -m benchmarks.lauswiesen FOLDER
"""

import sys
import time
from pathlib import Path

import pandas as pd

import dolfinx_besov as besov
from benchmarks.cases import say


def main() -> None:
    folder = Path(sys.argv[1])
    problem, series = (
        besov.Problem.from_file(folder / "transient.toml"),
        pd.read_csv(folder / "series.csv"),
    )
    say("Held out", "Residual (mm)", "Error (mm)", "Coverage", "Seconds")
    for test in *series["experiment"].unique(), "none":
        start = time.monotonic()
        result = problem.with_data(series.assign(use=series["experiment"] != test)).run(
            progress=False
        )
        scores, residual = result.summary["held_out"], 1000 * result.summary["rms_residual"]
        error = scores["rms_error"] and 1000 * scores["rms_error"]
        say(test, residual, error, scores["coverage_90"], time.monotonic() - start)


if __name__ == "__main__":
    main()
