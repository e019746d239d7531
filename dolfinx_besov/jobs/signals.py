"""Requests to stop, which a batch system or a user makes by signal."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_SIGNALS = (signal.SIGTERM, signal.SIGUSR1, signal.SIGINT)
# Not an Event, whose lock would deadlock a handler that a second signal interrupts.
_received: set[int] = set()


def stop_requested() -> bool:
    return bool(_received)


@contextmanager
def catching_signals() -> Iterator[None]:
    """Within it, a signal is only noted. It may be entered again, as MPI replaces handlers."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    earlier = {number: signal.signal(number, _note) for number in _SIGNALS}
    for number in _SIGNALS:
        # System calls in MPI and HDF5 are then restarted rather than failing.
        signal.siginterrupt(number, False)
    try:
        yield
    except SystemExit:
        # A repeated signal must not replace the exit status while Python shuts down.
        earlier = dict.fromkeys(_SIGNALS, signal.SIG_IGN)
        raise
    finally:
        _received.clear()
        for number, handler in earlier.items():
            signal.signal(number, signal.SIG_DFL if handler is None else handler)


def _note(number: int, _frame: object) -> None:
    _received.add(number)
