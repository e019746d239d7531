"""Running the command line on a problem given as Python tables, and measuring it."""

import json
import subprocess
import sys
from pathlib import Path

import pandas as pd

# A child's peak memory starts at its parent's, so a small process stands in between.
_METER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def write_problem(folder: Path, tables: dict) -> Path:
    """A problem file, with any DataFrames as CSV files beside it."""

    def lines(prefix: str, value) -> list[str]:
        if isinstance(value, dict):
            return [line for key, item in value.items() for line in lines(f"{prefix}.{key}", item)]
        if isinstance(value, pd.DataFrame):
            value.to_csv(folder / f"{prefix[1:]}.csv", index=False)
            value = f"{prefix[1:]}.csv"
        key = ".".join(map(json.dumps, prefix[1:].split(".")))
        return [] if value is None else [f"{key} = {json.dumps(value)}"]

    (folder / "problem.toml").write_text("\n".join(lines("", tables)) + "\n")
    return folder / "problem.toml"


def measure(*arguments: object, ranks: int = 1) -> tuple[float, float]:
    """A command's wall seconds, and the peak memory of its largest rank in GB."""
    launcher = ["mpirun", "-n", str(ranks)] * (ranks > 1)
    command = [*launcher, "dolfinx-besov", *map(str, arguments)]
    job = subprocess.run([sys.executable, "-c", _METER, *command], capture_output=True, text=True)
    if job.returncode:
        raise RuntimeError(f"{' '.join(command)} failed:\n{job.stderr}")
    seconds, kilobytes = map(float, job.stdout.split())
    return seconds, kilobytes * 1024 / 1e9


def simulate(path: Path, theta: str, points: int, noise: float) -> tuple[float, float]:
    output = path.parent / "simulated.csv"
    return measure(
        "simulate", path, "--theta", theta, "--points", points, "--noise", noise, "--output", output
    )


def run(path: Path, ranks: int = 1) -> dict:
    """The run's summary, with its `seconds` and `memory`."""
    seconds, memory = measure(
        "run", path, "--output", path.parent / "out", "--overwrite", ranks=ranks
    )
    summary = json.loads((path.parent / "out" / "summary.json").read_text())
    return summary | {"seconds": seconds, "memory": memory}
