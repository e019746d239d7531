"""The default's errors on problem files that have a truth.csv beside them, with θ at the centres.

OMP_NUM_THREADS=1 python -m benchmarks.references PROBLEM ... [KEY=VALUE ...] [--first ROWS]
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

import dolfinx_besov as besov
from benchmarks.cases import edge_coverage, interval_figures, say, weights


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="+")
    parser.add_argument("--first", type=int)
    arguments = parser.parse_args()
    overrides = [word for word in arguments.words if "=" in word]
    say("Problem", "L¹", "L²", "Coverage", "Score", "At edges", "Draws", "Priors", "CPU seconds")
    for path in (Path(word) for word in arguments.words if "=" not in word):
        problem = besov.Problem.from_file(path, overrides)
        if arguments.first:
            readings = pd.read_csv(path.parent / problem.settings.data.file)
            problem = problem.with_data(readings[: arguments.first])
        result = problem.run(progress=False)
        truth = problem.true_field(path.parent / "truth.csv")["theta"].to_numpy()
        error, summary = result.fields["theta_mean"].values - truth, result.summary
        say(
            f"{path.parent.name}/{path.stem}",
            *(np.linalg.norm(error, order) / np.linalg.norm(truth, order) for order in (1, 2)),
            *interval_figures(result, truth),
            edge_coverage(result, truth),
            (summary["draw_misfit"] or {}).get("q90", ""),
            weights(result),
            summary["fit_cpu_seconds"],
            [finding["name"] for finding in summary["findings"]],
        )


if __name__ == "__main__":
    main()
