"""Decisions and failures that every rank of a communicator must share, or the job would hang."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from mpi4py import MPI

from dolfinx_besov.core.errors import BesovError, SolverError
from dolfinx_besov.core.maps import Array


def everywhere(comm: MPI.Comm, holds: bool | np.bool_) -> bool:
    """Whether a condition holds on every rank. Collective."""
    return bool(holds) if comm.size == 1 else comm.allreduce(bool(holds), MPI.LAND)


def largest(comm: MPI.Comm, values: Array) -> float:
    """The largest magnitude on any rank, with NaN counted as infinite. Collective."""
    local = np.abs(values).max(initial=0.0)
    return comm.allreduce(np.inf if np.isnan(local) else float(local), MPI.MAX)


def total(comm: MPI.Comm, values: Array) -> Array:
    """The sum of an array over the ranks. Collective."""
    if comm.size == 1:
        return values
    result = np.empty(values.shape)
    comm.Allreduce(np.ascontiguousarray(values), result)
    return result


def require_finite(comm: MPI.Comm, values: Array, name: str) -> None:
    """Raise `SolverError` on all ranks if any of them holds a NaN or an infinity. Collective."""
    if not everywhere(comm, np.isfinite(values).all()):
        raise SolverError(f"The {name} is not finite.")


@contextmanager
def shared_errors(comm: MPI.Comm) -> Iterator[None]:
    """Raise on all ranks an error of ours that any meets. The body must not use `comm`."""
    failure = None
    try:
        yield
    except BesovError as error:
        failure = error
    for shared in comm.allgather(failure):
        if shared is not None:
            raise failure or shared
