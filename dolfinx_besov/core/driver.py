"""The one loop that runs every method: stopping, progress and checkpoints."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from dolfinx_besov.core.ensemble import Ensemble


@dataclass(frozen=True)
class Status:
    """How far a method has come.

    Attributes:
        gains: For each step, what the method judges convergence by. Smaller is nearer.
        done: Whether it has stopped, converged or not.
    """

    gains: tuple[float, ...] = ()
    converged: bool = False
    done: bool = False

    @property
    def step(self) -> int:
        return len(self.gains)

    def next(self, gain: float, converged: bool, stuck: bool = False) -> Status:
        return Status((*self.gains, float(gain)), bool(converged), bool(converged or stuck))


class State(Protocol):
    @property
    def status(self) -> Status: ...


class Method[S: State](ABC):
    """An iteration whose state holds all that the next step depends on."""

    measure = "gain"
    """What the status's gains are called."""

    @abstractmethod
    def init(self) -> S: ...

    @abstractmethod
    def step(self, state: S) -> S: ...


@dataclass
class Driver:
    """Runs methods as named stages, and keeps each stage's latest state.

    A driver that is given the `states` of an interrupted one replays finished stages at no cost
    and takes up the unfinished one, so a sequence of stages is written as plain code.

    Attributes:
        after_step: Called with the stage's name, its measure and its status. It may show
            progress, save `states`, or raise to stop the run.
        measures: What the gains of each stage that was run are called.
    """

    states: dict[str, Any] = field(default_factory=dict)
    after_step: Callable[[str, str, Status], None] = lambda *_: None
    measures: dict[str, str] = field(default_factory=dict)

    def run[S: State](self, name: str, method: Method[S]) -> S:
        self.measures[name] = method.measure
        if name not in self.states:
            self.states[name] = method.init()
        while not self.states[name].status.done:
            self.states[name] = method.step(self.states[name])
            self.after_step(name, method.measure, self.states[name].status)
        return self.states[name]


@dataclass(frozen=True)
class Results[R]:
    items: tuple[R, ...] = ()
    status: Status = Status()


class Batch[T, R](Method[Results[R]]):
    """Independent jobs, `width` of them for each worker at every step."""

    measure = "finished"

    def __init__(
        self, work: Callable[[T], R], jobs: Sequence[T], ensemble: Ensemble, width: int = 1
    ) -> None:
        self._width = width
        self._work, self._jobs, self._ensemble = work, jobs, ensemble

    def init(self) -> Results[R]:
        return Results(status=Status(converged=not self._jobs, done=not self._jobs))

    def step(self, state: Results[R]) -> Results[R]:
        jobs = self._jobs[len(state.items) :][: self._width * self._ensemble.size]
        items = (*state.items, *self._ensemble.map(self._work, jobs))
        return Results(items, state.status.next(len(items), len(items) == len(self._jobs)))
