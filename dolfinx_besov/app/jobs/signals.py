"""Requests to stop, which a batch system or a user makes by signal.

The signals are blocked and polled, because MPI and METIS put their own handlers in place of ours.
Threads and the form compiler, when started later, inherit the block.
"""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_SIGNALS = {signal.SIGTERM, signal.SIGUSR1, signal.SIGINT}
# What reached an older thread. Not an Event, whose lock a second signal would deadlock on.
_received: set[int] = set()


def stop_requested() -> bool:
    return bool(_received or _SIGNALS & signal.sigpending())


@contextmanager
def catching_signals() -> Iterator[None]:
    """Within it, a signal is only noted. It may be nested."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, _SIGNALS)
    handlers = {number: signal.signal(number, _note) for number in _SIGNALS}
    try:
        yield
    except SystemExit:
        # A repeated signal must not replace the exit status while Python shuts down.
        mask |= _SIGNALS
        raise
    finally:
        for number, handler in handlers.items():
            signal.signal(number, signal.SIG_IGN)  # Discards it, if it is pending.
            signal.signal(number, signal.SIG_DFL if handler is None else handler)
        _received.clear()
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def _note(number: int, _frame: object) -> None:
    _received.add(number)
