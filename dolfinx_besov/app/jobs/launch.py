"""Running a command as an MPI job: one message and one exit status, whichever rank fails."""

import sys
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, NoReturn

from dolfinx_besov.core.errors import BesovError, StoppedEarly

if TYPE_CHECKING:
    from mpi4py import MPI

_SECONDS_TO_AGREE = 3.0


@contextmanager
def mpi_job() -> Iterator[bool]:
    """Gives whether this rank is the one that prints. An exception on any rank ends them all."""
    import petsc4py
    from mpi4py import MPI

    # PETSc's handlers would take TERM for a crash.
    petsc4py.init([sys.argv[0], "-no_signal_handler"])
    # Its own communicator, so that agreeing on a failure cannot meet another collective call.
    world = MPI.COMM_WORLD.Dup()
    try:
        yield world.rank == 0
    except StoppedEarly as stop:
        _end(world, str(stop), stop.exit_status)
    except BesovError as error:
        _end(world, f"Error: {error}", error.exit_status)
    except MemoryError as error:
        _end(world, f"Error: rank {world.rank} ran out of memory. {error}", 1)
    except KeyboardInterrupt:
        _end(world, "Interrupted.", 130)
    except Exception:
        _end(world, traceback.format_exc().rstrip(), 1)


def _end(world: MPI.Comm, message: str, status: int) -> NoReturn:
    """The lowest of the ranks that failed speaks for them. It aborts those that did not."""
    notices = [world.isend(None, rank) for rank in range(world.rank + 1, world.size)]
    arrival, start = world.Ibarrier(), time.monotonic()
    while not arrival.Test():
        if time.monotonic() - start > _SECONDS_TO_AGREE and not world.iprobe():
            print(message, file=sys.stderr, flush=True)
            # The launcher needs a moment to pass the message on.
            time.sleep(0.5)
            world.Abort(status)
        time.sleep(0.01)
    if world.rank == 0:
        print(message, file=sys.stderr, flush=True)
    for rank in range(world.rank):
        world.recv(source=rank)
    for notice in notices:
        notice.wait()
    sys.exit(world.bcast(status))
