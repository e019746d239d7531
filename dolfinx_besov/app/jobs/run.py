"""One run, from a built problem to the files in its folder."""

from contextlib import ExitStack
from pathlib import Path

import xarray as xr

from dolfinx_besov.app.assembly import assemble_tree
from dolfinx_besov.app.case import Case
from dolfinx_besov.app.check import column_lines
from dolfinx_besov.app.finished_run import Result
from dolfinx_besov.app.forecasts import Forecasts
from dolfinx_besov.app.jobs.folder import CHECKPOINT_FILE, Folder
from dolfinx_besov.app.jobs.progress import Display
from dolfinx_besov.app.jobs.signals import catching_signals
from dolfinx_besov.app.jobs.supervisor import Supervisor
from dolfinx_besov.app.stored_forecasts import with_forecasts
from dolfinx_besov.core.errors import InputError
from dolfinx_besov.inference.pipeline import fit_posterior
from dolfinx_besov.io.text import read_text


def run_job(
    case: Case, output: Path | None, overwrite: bool, deadline: float, display: Display
) -> Result:
    """Fit, or resume, and write the results if there is an `output` folder. Collective."""
    team, folder, earlier = case.forward.team, None if output is None else Folder(output), None
    forecasts = Forecasts(case.inputs.settings.forecasts, case.inputs, case.forward)
    with ExitStack() as stack:
        if folder:
            stack.enter_context(catching_signals())
            stack.callback(folder.release)
            team.on_leader(folder.claim)
            team.on_leader(lambda: _protect_script(case, folder, overwrite))
            earlier = team.on_leader(lambda: folder.earlier_work(case.fingerprints, overwrite))
        stack.enter_context(display)
        for line in column_lines(case):
            display.say(line)

        if isinstance(earlier, xr.DataTree):
            display.say("The folder already holds this run's result.")
            tree = earlier
        else:
            if earlier:
                display.say("Resuming from the checkpoint.")
            supervisor = Supervisor(case, folder, earlier, display, deadline)
            if not earlier:
                # Marks the folder as this run's, and finds a folder that cannot be written early.
                supervisor.save()
            outcome = fit_posterior(case.inversion, supervisor.plan, supervisor.driver)
            costs = supervisor.costs() | {"ranks": team.world.size}
            tree = assemble_tree(case, outcome, supervisor.driver, costs)

        result = Result(
            with_forecasts(tree, forecasts, case.inputs), case.inputs, team, case.forward
        )
        if folder:
            team.on_leader(lambda: _write(result, folder, "forecasts" in tree.children))
    return result


def _write(result: Result, folder: Folder, had_forecasts: bool) -> None:
    with folder.staging() as staging:
        result.write(staging)
    if not result.summary["forecasts"] and had_forecasts:
        (folder.path / "forecasts.csv").unlink(missing_ok=True)
    folder.drop_checkpoint()


def _protect_script(case: Case, folder: Folder, overwrite: bool) -> None:
    script = case.inputs.script
    if script and not overwrite and not (folder.path / CHECKPOINT_FILE).exists():
        copy = folder.path / script.path.name
        if copy.exists() and read_text(copy) != script.text:
            raise InputError(
                f"{copy} exists and differs. Choose another folder, or use --overwrite."
            )
