"""A run that is killed with SIGKILL again and again must end with the uninterrupted result.

    python -m benchmarks.kills [--rounds 4] [--ranks 2] [--seed 0]

The caches of Numba and of the form compiler start empty. Each job gets a random number of ranks,
and is killed a random time after it enters a phase. There are five phases, with a kill per round.
"""

import argparse
import fcntl
import os
import random
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import dolfinx_besov as besov

PROBLEM = """
mesh = { box = [[0, 0], [1, 1]], cells = [16, 16] }
pde = { kind = "darcy", source = 10 }
prior = { wavelet = "db2", alpha = 1.5, max_level = 2, shifts = 4 }
data = { file = "readings.csv" }
"""
TOLERANCE = 0.01
ATTEMPTS = 3


@dataclass(frozen=True)
class Phase:
    """It has begun when a new file matches `sign`. The kill follows within `seconds`."""

    name: str
    sign: str
    seconds: float


NUMBA = Phase("Numba's compilation", "numba/*/*.nbi", 0.5)
FORMS = Phase("form compilation", "forms/**/*.c", 0.2)
SAVING = Phase("writing a checkpoint", "out/.partial-*/checkpoint.npz", 0.001)
FITTING = Phase("fitting", "out/checkpoint.npz", 1.0)
WRITING = Phase("writing the results", "out/.partial-*/posterior.nc", 0.3)


class Trial:
    """One problem in a scratch folder. With `cold`, its jobs start with empty caches."""

    def __init__(self, folder: Path, cold: bool) -> None:
        self._folder, self._output = folder, folder / "out"
        caches = {"NUMBA_CACHE_DIR": folder / "numba", "XDG_CACHE_HOME": folder / "forms"}
        self._environment = os.environ | ({k: str(v) for k, v in caches.items()} if cold else {})
        path = folder / "problem.toml"
        path.write_text(PROBLEM)
        readings = besov.Problem.from_file(path).simulate("1.0*(x > y)", points=100, noise=0.01)
        readings.to_csv(folder / "readings.csv", index=False)
        self._expected = besov.Problem.from_file(path).run(progress=False)

    def kill(self, phase: Phase, delay: float, ranks: int) -> bool:
        """Whether the job was killed. It may have finished first."""
        earlier = self._stamps(phase.sign)
        with self._start(ranks) as job:
            while job.poll() is None and self._stamps(phase.sign) <= earlier:
                time.sleep(0.001)
            time.sleep(delay)
            if job.poll() is None:
                os.killpg(job.pid, signal.SIGKILL)
        self._check(job, allowed=(0, -signal.SIGKILL))
        if (self._output / ".lock").exists():
            # The ranks outlive mpirun by a moment.
            with (self._output / ".lock").open() as lock:
                fcntl.flock(lock, fcntl.LOCK_EX)
        return job.returncode != 0

    def finish(self) -> None:
        with self._start(1) as job:
            job.wait()
        self._check(job, allowed=(0,))

    def take_result(self) -> float:
        """Remove the result. Gives its greatest difference from the uninterrupted one, in sds."""
        assert not list(self._output.glob(".partial-*")), "A killed job's files were left."
        assert len(pd.read_csv(self._output / "residuals.csv")) == len(self._expected.residuals)
        found, expected = besov.load(self._output).fields, self._expected.fields
        gaps = abs(found - expected)[["theta_mean", "theta_sd"]] / expected["theta_sd"]
        shutil.rmtree(self._output)
        return float(gaps.to_dataarray().max(skipna=False))

    def _start(self, ranks: int) -> subprocess.Popen[bytes]:
        launcher = ["mpirun", "-n", str(ranks)] if ranks > 1 else []
        with (self._folder / "log").open("w") as log:
            return subprocess.Popen(
                [*launcher, "dolfinx-besov", "run", "problem.toml", "--output", "out"],
                cwd=self._folder,
                env=self._environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def _check(self, job: subprocess.Popen[bytes], allowed: Sequence[int]) -> None:
        assert job.returncode in allowed, (self._folder / "log").read_text()

    def _stamps(self, pattern: str) -> set[tuple[Path, int]]:
        try:
            return {(path, path.stat().st_mtime_ns) for path in self._folder.glob(pattern)}
        except FileNotFoundError:
            return set()


def kill_and_resume(
    folder: Path, phases: Sequence[Phase], most_ranks: int, seed: int, cold: bool
) -> tuple[int, float]:
    """The number of kills, and the results' greatest difference from the uninterrupted one."""
    trial, chance, kills, gaps = Trial(folder, cold), random.Random(seed), 0, []
    for phase in phases:
        for _ in range(ATTEMPTS):
            delay, ranks = chance.uniform(0, phase.seconds), chance.randint(1, most_ranks)
            if trial.kill(phase, delay, ranks):
                print(f"Killed {ranks} rank(s) {delay:.4f} s into {phase.name}.", flush=True)
                kills += 1
                break
            print("The job finished first. Its result counts, and a new run begins.", flush=True)
            gaps.append(trial.take_result())
    trial.finish()
    return kills, float(np.max([*gaps, trial.take_result()]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=4)
    parser.add_argument("--ranks", type=int, default=2, help="the most that a job gets")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    # In this order, since a phase does not come again once a job has got through it.
    phases = [p for p in (NUMBA, FORMS, SAVING, FITTING, WRITING) for _ in range(options.rounds)]
    with TemporaryDirectory() as folder:
        kills, gap = kill_and_resume(Path(folder), phases, options.ranks, options.seed, cold=True)
    print(f"After {kills} kills, θ's mean and sd differ by at most {gap:.1e} posterior sd.")
    sys.exit(not (kills == len(phases) and gap < TOLERANCE))


if __name__ == "__main__":
    main()
