"""The ranks of a job, as a grid: groups that share a solve, and the ensemble of those groups."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache

import numpy as np
from mpi4py import MPI
from threadpoolctl import threadpool_limits

from dolfinx_besov.core.agreement import shared_errors, total
from dolfinx_besov.core.ensemble import Ensemble
from dolfinx_besov.core.errors import InputError
from dolfinx_besov.core.maps import Array, LinearMap

_THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
# An mpirun inside a SLURM step has the last word on how many tasks belong together.
_TASK_VARIABLES = ("OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS")


class Team:
    """The grid. Making it is collective.

    Attributes:
        world: All its ranks.
        group: The ranks that share this rank's mesh.
        ensemble: Spreads independent work over the groups.
    """

    def __init__(self, world: MPI.Intracomm, ranks_per_solve: int = 1) -> None:
        if world.size % ranks_per_solve:
            raise InputError(
                f"parallel.ranks_per_solve = {ranks_per_solve} does not divide the job's "
                f"{world.size} rank(s). Start it with mpirun -n and a multiple of that number."
            )
        self.world = world
        self.group, across, self.ranks_on_node = _split(world.py2f(), ranks_per_solve)
        self.ensemble = Ensemble() if across.size == 1 else MpiEnsemble(across)

    @property
    def leads(self) -> bool:
        """Whether this is the rank that prints and writes."""
        return self.world.rank == 0

    def on_leader[R](self, work: Callable[[], R]) -> R:
        """Do the work on one rank, and give all of them its result or its error. Collective."""
        return MpiEnsemble(self.world).map(lambda _: work(), [None])[0]


@cache
def _split(handle: int, ranks_per_solve: int) -> tuple[MPI.Intracomm, MPI.Intracomm, int]:
    """Cached, since MPI has few communicators to give and freeing them is collective."""
    world = MPI.Intracomm.f2py(handle)
    node = world.Split_type(MPI.COMM_TYPE_SHARED)
    number, place = divmod(world.rank, ranks_per_solve)
    return MPI.Intracomm(world.Split(number)), MPI.Intracomm(world.Split(place)), node.size


class MpiEnsemble(Ensemble):
    """Deals the items out to the ranks in turn. An error of ours in any is raised on all."""

    def __init__(self, comm: MPI.Intracomm) -> None:
        self._comm = comm
        self.size = comm.size

    def map[T, R](self, work: Callable[[T], R], items: Sequence[T]) -> list[R]:
        with shared_errors(self._comm):
            share = super().map(work, items[self._comm.rank :: self.size])
        shares = self._comm.allgather(share) if self.size > 1 else [share]
        return [shares[index % self.size][index // self.size] for index in range(len(items))]

    def stack(self, work: Callable[[slice], Array], pieces: Sequence[slice]) -> Array:
        if len(pieces) % self.size:
            return super().stack(work, pieces)
        # A run of pieces for each rank, so that the large result is gathered in place.
        shares = np.reshape(np.array(pieces), (self.size, -1))
        with shared_errors(self._comm):
            own = [work(piece) for piece in shares[self._comm.rank]]
        result = np.empty((pieces[-1].stop, own[0].shape[1]))
        for piece, rows in zip(shares[self._comm.rank], own, strict=True):
            result[piece] = rows
        counts = [(share[-1].stop - share[0].start) * result.shape[1] for share in shares]
        self._comm.Allgatherv(MPI.IN_PLACE, (result, counts))
        return result

    def sum[T](self, work: Callable[[T], Array], items: Sequence[T]) -> Array:
        if len(items) < self.size:
            return np.sum(self.map(work, items), axis=0)
        with shared_errors(self._comm):
            share = super().sum(work, items[self._comm.rank :: self.size])
        return total(self._comm, share)


class Replicate(LinearMap):
    """Hands one vector to each rank of a group. Its transpose adds up their contributions."""

    def __init__(self, comm: MPI.Intracomm) -> None:
        self._comm = comm

    def apply(self, block: Array) -> Array:
        return block

    def transpose(self, block: Array) -> Array:
        return total(self._comm, block)


def refuse_unconnected_copies() -> None:
    """A launcher that does not match the MPI library starts each task as rank 0 of 1."""
    tasks = _first_count(_TASK_VARIABLES)
    if tasks > 1 and MPI.COMM_WORLD.size == 1:
        raise InputError(
            f"This is one of {tasks} copies that are not connected by MPI. "
            "Start them with srun --mpi=pmi2, or with this environment's own mpirun."
        )


@contextmanager
def one_thread_per_rank() -> Iterator[None]:
    """Ranks that each take every core slow one another down. A user's own setting stands."""
    with threadpool_limits(_first_count(_THREAD_VARIABLES)):
        yield


def _first_count(variables: Sequence[str]) -> int:
    """The number in the first of these environment variables that is set, or else 1."""
    text = next(filter(None, map(os.environ.get, variables)), "").split(",")[0]
    return max(int(text), 1) if text.isdecimal() else 1
