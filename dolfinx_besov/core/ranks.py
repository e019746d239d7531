"""The ranks of a job, as a grid: groups that share a solve, and the ensemble of those groups."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, count, takewhile
from typing import cast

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
        grid = _grid(world, ranks_per_solve)
        self.group, self.ranks_on_node = grid.group, grid.node.size
        self.ensemble = MpiEnsemble(grid.across, grid.queue) if grid.across.size > 1 else Ensemble()

    @property
    def leads(self) -> bool:
        """Whether this is the rank that prints and writes."""
        return self.world.rank == 0

    def on_leader[R](self, work: Callable[[], R]) -> R:
        """Do the work on one rank, and give all of them its result or its error. Collective."""
        return MpiEnsemble(self.world).map(lambda _: work(), [None])[0]


class _Queue:
    """Numbers that the groups of one node draw in turn, from a counter in shared memory.

    Between nodes, a draw would wait until the counter's owner next calls MPI.
    """

    def __init__(self, node: MPI.Intracomm, group: MPI.Intracomm) -> None:
        self._group, self._keeps, self._slot = group, node.rank == 0, 0
        self.window = MPI.Win.Allocate_shared(16 * self._keeps, 8, comm=node)
        for slot in range(2 * self._keeps):
            self._exchange(slot, 0, MPI.REPLACE)
        node.Barrier()

    def draws(self) -> Iterator[int]:
        """0, 1, … each to one group. All ranks must meet between one such round and the next."""
        # Rounds take turns at two counters, so that the idle one can be reset unseen.
        if self._keeps:
            self._exchange(self._slot, 0, MPI.REPLACE)
        self._slot = 1 - self._slot
        return iter(self._draw, None)

    def _draw(self) -> int:
        return self._group.bcast(
            None if self._group.rank else self._exchange(self._slot, 1, MPI.SUM)
        )

    def _exchange(self, slot: int, amount: int, operation: MPI.Op) -> int:
        before = np.zeros(1, dtype=np.int64)
        # Atomics need no lock, and asking for one would wait until the owner next calls MPI.
        self.window.Lock(0, MPI.LOCK_SHARED, MPI.MODE_NOCHECK)
        self.window.Fetch_and_op(np.array([amount], dtype=np.int64), before, 0, slot, operation)
        self.window.Unlock(0)
        return int(before[0])


class _Grid:
    """A communicator's parts, which it keeps until it is freed, since MPI has few to give."""

    def __init__(self, world: MPI.Intracomm, ranks_per_solve: int) -> None:
        number, place = divmod(world.rank, ranks_per_solve)
        self.group, self.across = (MPI.Intracomm(world.Split(key)) for key in (number, place))
        self.node = MPI.Intracomm(world.Split_type(MPI.COMM_TYPE_SHARED))
        is_useful = self.across.size > 1 and self.node.size == world.size
        self.queue = _Queue(self.node, self.group) if is_useful else None

    def free(self) -> None:
        if self.queue:
            self.queue.window.Free()
        for comm in (self.group, self.across, self.node):
            comm.Free()


def _free_grids(_world: MPI.Comm, _key: int, grids: dict[int, _Grid]) -> None:
    for grid in grids.values():
        grid.free()


_GRIDS = MPI.Comm.Create_keyval(delete_fn=_free_grids)


def _grid(world: MPI.Intracomm, ranks_per_solve: int) -> _Grid:
    if (grids := cast("dict[int, _Grid] | None", world.Get_attr(_GRIDS))) is None:
        world.Set_attr(_GRIDS, grids := {})
    if ranks_per_solve not in grids:
        grids[ranks_per_solve] = _Grid(world, ranks_per_solve)
    return grids[ranks_per_solve]


class MpiEnsemble(Ensemble):
    """Spreads the items over the ranks. An error of ours in any is raised on all.

    In `map`, each rank starts on the item of its own number. With a queue, the others go to
    whichever is free first, so the work must not depend on what a rank has done before.
    """

    def __init__(self, comm: MPI.Intracomm, queue: _Queue | None = None) -> None:
        self._comm, self._queue = comm, queue
        self.size = comm.size

    def map[T, R](self, work: Callable[[T], R], items: Sequence[T]) -> list[R]:
        rank, size = self._comm.rank, self.size
        later = self._queue.draws() if self._queue and len(items) > size else count(rank, size)
        own = takewhile(len(items).__gt__, chain([rank], (size + drawn for drawn in later)))
        with shared_errors(self._comm):
            done = {index: work(items[index]) for index in own}
        for share in self._comm.allgather(done) if size > 1 else ():
            done |= share
        return [done[index] for index in range(len(items))]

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
    # The shell of `srun --pty` is its step's only task with a terminal, however many there are.
    tasks = _first_count(
        _TASK_VARIABLES[:-1] if "SLURM_PTY_PORT" in os.environ else _TASK_VARIABLES
    )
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
