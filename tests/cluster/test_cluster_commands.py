"""The command line as a batch job: signals, failures on some ranks, launchers and threads."""

import json
import os
import signal
import sys
import time

import pytest
from cluster_cases import TIMEOUT, VERTICES, finish, mpirun, started
from threadpoolctl import threadpool_info, threadpool_limits

from dolfinx_besov import InputError, Problem, load
from dolfinx_besov.app.jobs.checkpoint import read_checkpoint
from dolfinx_besov.core.ranks import refuse_unconnected_copies

PROBLEM = """
mesh = { box = [[0, 0], [1, 1]], cells = [6, 6] }
pde = { kind = "model.py:build", source = 10 }
prior = { wavelet = "db2", alpha = 1.5, max_level = 1, scale = 0.1, shifts = 2 }
data = { file = "readings.csv", noise = 0.05 }
"""
MODEL = """
import ufl

def build(u, v, f):
    return f * ufl.inner(ufl.grad(u), ufl.grad(v)) * ufl.dx
"""
ENDLESS = ["inference.method=mcmc", "inference.effective_draws=100000", "prior.shifts=1"]


@pytest.fixture
def run(tmp_path, monkeypatch):
    """The command, whose problem is in the working folder."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "problem.toml").write_text(PROBLEM)
    (tmp_path / "model.py").write_text(MODEL)
    readings = Problem.from_file("problem.toml").simulate("0.5*x", VERTICES, noise=0.05)
    readings.to_csv("readings.csv", index=False)
    return ["dolfinx-besov", "run", "problem.toml", "--output", "out"]


def await_file(process, folder, pattern):
    deadline = time.monotonic() + TIMEOUT
    while not any(folder.glob(pattern)):
        assert process.poll() is None, process.stdout.read()
        assert time.monotonic() < deadline
        time.sleep(0.002)


def assert_stopped(process, folder):
    output = process.communicate(timeout=TIMEOUT)[0]
    assert (process.returncode, output.count("Stopped early")) == (75, 1), output
    assert read_checkpoint(folder / "out/checkpoint.npz").states


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGUSR1, signal.SIGINT])
def test_a_signal_to_mpirun_stops_all_ranks(number, run, tmp_path):
    with started(*mpirun(2), *run, *(f"--set={key}" for key in ENDLESS)) as process:
        await_file(process, tmp_path, "out/checkpoint.npz")
        process.send_signal(number)
        assert_stopped(process, tmp_path)


def test_signals_from_form_compilation_to_the_very_end_stop_it_cleanly(run, tmp_path):
    with started(*run, XDG_CACHE_HOME=str(tmp_path / "cache")) as process:
        await_file(process, tmp_path, "cache/**/*.c")
        # Held still, so that the first of them cannot come too late.
        os.killpg(process.pid, signal.SIGSTOP)
        deadline = time.monotonic() + TIMEOUT
        while process.poll() is None and time.monotonic() < deadline:
            for number in signal.SIGTERM, signal.SIGUSR1, signal.SIGINT, signal.SIGCONT:
                os.killpg(process.pid, number)
            time.sleep(0.0002)
        assert_stopped(process, tmp_path)


def test_a_job_resumes_on_other_ranks(run, tmp_path):
    assert finish(*run, "--max-time", 0)[0] == 75
    assert finish(*mpirun(2), *run, "--max-time", 0, "--set=parallel.ranks_per_solve=2")[0] == 75
    status, output = finish(*mpirun(2), *run)
    assert (status, output.count("Resuming")) == (0, 1), output
    assert json.loads((tmp_path / "out/summary.json").read_text())["ranks"] == 2
    found, expected = load("out").fields, Problem.from_file("problem.toml").run().fields
    for name in "theta_mean", "theta_sd":
        assert (abs(found[name] - expected[name]) < 0.01 * expected["theta_sd"]).all()


@pytest.mark.parametrize(
    ("failing", "error", "status"),
    [
        ([1, 2], "RuntimeError", 1),
        ([0, 1, 2], "RuntimeError", 1),
        ([2], "SolverError", 3),
    ],
)
def test_a_failure_on_some_ranks_ends_all_with_one_message(failing, error, status):
    script = f"""
from dolfinx_besov.core.errors import SolverError
from dolfinx_besov.app.jobs.launch import mpi_job
with mpi_job():
    from mpi4py import MPI
    if MPI.COMM_WORLD.rank in {failing}:
        raise {error}("it " + "broke")
    MPI.COMM_WORLD.Barrier()
"""
    found, output = finish(*mpirun(3), sys.executable, "-c", script)
    assert (found, output.count("it broke")) == (status, 1), output


def test_a_folder_that_the_first_rank_cannot_write_ends_all(run, tmp_path):
    (tmp_path / "out").touch()
    status, output = finish(*mpirun(2), *run)
    assert (status, len(output.splitlines())) == (2, 1), output


@pytest.mark.parametrize(
    ("environment", "refused"),
    [
        ({"SLURM_STEP_NUM_TASKS": "2"}, True),
        ({"OMPI_COMM_WORLD_SIZE": "2"}, True),
        ({"SLURM_STEP_NUM_TASKS": "2", "PMI_SIZE": "1"}, False),
        ({"SLURM_NTASKS": "2", "SLURM_ARRAY_TASK_COUNT": "3"}, False),
    ],
)
def test_only_unconnected_copies_are_refused(environment, refused, monkeypatch):
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    if refused:
        with pytest.raises(InputError, match="2 copies"):
            refuse_unconnected_copies()
    else:
        refuse_unconnected_copies()


@pytest.mark.parametrize(
    ("environment", "threads"),
    [({}, 1), ({"OMP_NUM_THREADS": "2"}, 2), ({"OPENBLAS_NUM_THREADS": "2"}, 2)],
)
def test_a_fit_has_one_thread_unless_the_user_chose(environment, threads, run, monkeypatch):
    for name in "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS":
        monkeypatch.delenv(name, raising=False)
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr("dolfinx_besov.app.problem.run_job", lambda *_: threadpool_info())
    with threadpool_limits(3):
        pools = Problem.from_file("problem.toml").run()
    assert {pool["num_threads"] for pool in pools} == {threads}
