"""Running a command as an MPI job: one message and one exit status, whichever rank fails."""

import sys
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager

from dolfinx_besov.errors import BesovError

_SECONDS_TO_AGREE = 20.0


@contextmanager
def mpi_job() -> Iterator[bool]:
    """Gives whether this rank is the one that prints."""
    import petsc4py
    from mpi4py import MPI

    # PETSc's handlers would take TERM for a crash.
    petsc4py.init([sys.argv[0], "-no_signal_handler"])
    # Its own communicator, so that agreeing on a failure cannot meet another collective call.
    world = MPI.COMM_WORLD.Dup()
    try:
        yield world.rank == 0
    except BesovError as error:
        arrival, start = world.Ibarrier(), time.monotonic()
        while not (together := arrival.Test()) and time.monotonic() - start < _SECONDS_TO_AGREE:
            time.sleep(0.01)
        if world.rank == 0 or not together:
            print(f"{'Error: ' * (error.exit_status != 75)}{error}", file=sys.stderr, flush=True)
        if not together:
            MPI.COMM_WORLD.Abort(error.exit_status)
        world.Barrier()
        sys.exit(error.exit_status)
    except Exception as error:
        if isinstance(error, MemoryError):
            print(f"Error: rank {world.rank} ran out of memory. {error}", file=sys.stderr)
        else:
            traceback.print_exc()
        sys.stderr.flush()
        if world.size > 1:
            # The launcher needs a moment to pass the message on.
            time.sleep(0.2)
            MPI.COMM_WORLD.Abort(1)
        sys.exit(1)
