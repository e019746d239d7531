"""The grid of ranks, and what the launcher's environment says of it."""

import resource
import subprocess
import sys

import pytest
from mpi4py import MPI

from dolfinx_besov.app import memory
from dolfinx_besov.core.errors import InputError
from dolfinx_besov.core.ranks import Team, refuse_unconnected_copies

FREED = """
whole = MPI.COMM_WORLD.Dup()
assert Team(whole).ensemble.size == 2
whole.Free()
alone = MPI.COMM_WORLD.Split(MPI.COMM_WORLD.rank)
assert Team(alone).ensemble.size == 1
"""
QUEUE = """
team = Team(MPI.COMM_WORLD, MPI.COMM_WORLD.size // 2)

def work(item):
    assert team.group.allgather(item) == [item] * team.group.size
    # The first item ends only once the last has begun, which dealing in turn would never reach.
    if item == 8:
        flag.touch()
    while item == 0 and not flag.exists():
        time.sleep(0.01)
    return item**2

def fail(item):
    if item == 5:
        raise InputError("five")

for turn in range(3):
    flag = Path(f"flag{turn}")
    assert team.ensemble.map(work, range(9)) == [item**2 for item in range(9)]
    for _ in range(turn):
        with pytest.raises(InputError, match="five"):
            team.ensemble.map(fail, range(9))
"""
IMPORTS = """
import time, pytest
from pathlib import Path
from mpi4py import MPI
from dolfinx_besov.core.errors import InputError
from dolfinx_besov.core.ranks import Team
"""


@pytest.mark.parametrize(
    ("ranks", "script"), [(2, FREED), (2, QUEUE), (4, QUEUE)], ids=["freed", "queue", "groups"]
)
def test_on_several_ranks(ranks, script, tmp_path):
    words = ["mpirun", "-n", str(ranks), sys.executable, "-m", "mpi4py", "-c", IMPORTS + script]
    job = subprocess.run(words, cwd=tmp_path, capture_output=True, text=True, timeout=60)
    assert (job.returncode, job.stderr) == (0, "")


def test_freeing_a_communicator_frees_its_parts():
    # MPICH has 2048 communicators to give.
    for _ in range(1000):
        comm = MPI.COMM_SELF.Dup()
        group = Team(comm).group
        comm.Free()
    assert group == MPI.COMM_NULL


def test_an_interactive_step_is_not_taken_for_copies(monkeypatch):
    monkeypatch.setenv("SLURM_STEP_NUM_TASKS", "4")
    with pytest.raises(InputError, match="4 copies"):
        refuse_unconnected_copies()
    monkeypatch.setenv("SLURM_PTY_PORT", "40000")
    refuse_unconnected_copies()


def test_memory_limits(monkeypatch):
    monkeypatch.setenv("SLURM_MEM_PER_CPU", "100")
    monkeypatch.setenv("SLURM_CPUS_ON_NODE", "3")
    assert memory._available(2) == 300 * 2**20
    monkeypatch.setattr(resource, "getrlimit", lambda _: (10**8, resource.RLIM_INFINITY))
    assert memory._available(2) == 2 * 10**8
