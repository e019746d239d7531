"""What happens between the steps of a fit: progress, costs, checkpoints and stopping."""

import time

import numpy as np

from dolfinx_besov.app.case import Case
from dolfinx_besov.app.jobs.checkpoint import Checkpoint
from dolfinx_besov.app.jobs.folder import Folder
from dolfinx_besov.app.jobs.migration import kept_plan, migrated
from dolfinx_besov.app.jobs.progress import Display
from dolfinx_besov.app.jobs.signals import stop_requested
from dolfinx_besov.core.driver import Driver, Status
from dolfinx_besov.core.errors import StoppedEarly

_COSTS = ("factorizations", "solves", "fit_cpu_seconds", "fit_wall_seconds")
_LEAST_SECONDS_BETWEEN_SAVES = 2.0
# Saving may take at most about this share of the time.
_SAVING_SHARE = 0.03


class Supervisor:
    """`deadline` is on the clock of `time.monotonic`. Every method is collective."""

    def __init__(
        self,
        case: Case,
        folder: Folder | None,
        resumed: Checkpoint | None,
        display: Display,
        deadline: float,
    ) -> None:
        self._case, self._team = case, case.forward.team
        self._folder, self._display, self._deadline = folder, display, deadline
        states = dict(resumed.states) if resumed else {}
        if resumed and resumed.version == 1:
            states = migrated(states, case.inversion, case.plan)
        self.plan = kept_plan(case.plan, states)
        self.driver = Driver(states, self._after_step)
        self._earlier = np.array([resumed.costs[key] if resumed else 0 for key in _COSTS])
        self._origin = self._meters()
        self._next_save = time.monotonic() + _LEAST_SECONDS_BETWEEN_SAVES

    def costs(self) -> dict[str, float]:
        """Of the fit so far, summed over the ranks and over the jobs that it was spread across."""
        spent = np.array(self._team.world.allgather(self._meters() - self._origin))
        factorizations, solves, cpu, wall = self._earlier + np.append(
            spent[:, :3].sum(axis=0), spent[0, 3]
        )
        return dict(
            zip(_COSTS, (int(factorizations), int(solves), float(cpu), float(wall)), strict=True)
        )

    def save(self) -> None:
        if (folder := self._folder) is None:
            return
        checkpoint = Checkpoint(self._case.fingerprints[0], self.driver.states, self.costs())
        before = self._meters()
        self._team.on_leader(lambda: folder.save(checkpoint))
        saving = self._meters() - before
        self._origin += saving
        self._next_save = time.monotonic() + max(
            _LEAST_SECONDS_BETWEEN_SAVES, saving[3] / _SAVING_SHARE
        )

    def _meters(self) -> np.ndarray:
        counts = np.array([*self._case.forward.counts]) * (self._team.group.rank == 0)
        return np.append(counts, [time.process_time(), time.monotonic()])

    def _after_step(self, stage: str, measure: str, status: Status) -> None:
        self._display.step(stage, measure, status)
        if self._folder is None:
            return
        now = time.monotonic()
        own = stop_requested() or now > self._deadline, now > self._next_save
        stop, due = np.any(self._team.world.allgather(own), axis=0)
        if stop or due:
            self.save()
        if stop:
            raise StoppedEarly(
                f"Stopped early, with a checkpoint in {self._folder.path}. The same command "
                "resumes."
            )
