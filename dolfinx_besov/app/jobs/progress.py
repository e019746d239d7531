"""Progress: live bars on a terminal, and plain timestamped lines in a batch log."""

import sys
import time
from typing import Self

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskID, TextColumn, TimeElapsedColumn

from dolfinx_besov.core.driver import Status

_SECONDS_BETWEEN_LINES = 2.0


class Display:
    """Shows nothing. It is what ranks other than the first have."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        pass

    def say(self, text: str) -> None:
        pass

    def step(self, stage: str, measure: str, status: Status) -> None:
        pass


class Lines(Display):
    _last_line = 0.0

    def say(self, text: str) -> None:
        self._last_line = time.monotonic()
        print(time.strftime("%Y-%m-%d %H:%M:%S"), text, file=sys.stderr, flush=True)

    def step(self, stage: str, measure: str, status: Status) -> None:
        if status.done or time.monotonic() - self._last_line > _SECONDS_BETWEEN_LINES:
            self.say(f"{stage}: {_describe(measure, status)}")


class Bars(Display):
    def __init__(self) -> None:
        columns = (
            TextColumn("{task.description}"),
            BarColumn(20),
            TimeElapsedColumn(),
            TextColumn("{task.fields[note]}"),
        )
        self._progress = Progress(*columns, console=Console(stderr=True))
        self._tasks: dict[str, TaskID] = {}

    def __enter__(self) -> Self:
        self._progress.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._progress.stop()

    def say(self, text: str) -> None:
        self._progress.console.print(text, markup=False, highlight=False, emoji=False)

    def step(self, stage: str, measure: str, status: Status) -> None:
        if stage not in self._tasks:
            self._tasks[stage] = self._progress.add_task(stage, total=None, note="")
        total = status.step if status.done else None
        self._progress.update(
            self._tasks[stage], total=total, completed=status.step, note=_describe(measure, status)
        )


def choose_display(shown: bool) -> Display:
    if not shown:
        return Display()
    return Bars() if sys.stderr.isatty() else Lines()


def _describe(measure: str, status: Status) -> str:
    ending = (", done" if status.converged else ", not converged") * status.done
    return f"step {status.step}, {measure} {status.gains[-1]:.4g}{ending}"
