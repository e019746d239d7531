"""The command line. Heavy libraries load inside the commands, so that `--help` is quick."""

import atexit
import gc
import os
import shlex
import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import dolfinx_besov as besov
from dolfinx_besov.app.jobs.launch import mpi_job
from dolfinx_besov.app.jobs.signals import catching_signals
from dolfinx_besov.io.overwriting import refuse_overwriting

if TYPE_CHECKING:
    import pandas as pd

app = typer.Typer(
    help="Infer a PDE's coefficient from point readings, with edge-preserving Besov priors.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

ProblemFile = Annotated[Path, typer.Argument(metavar="PROBLEM", help="The problem file.")]
ResultFolder = Annotated[Path, typer.Argument(metavar="DIR", help="The folder that run wrote.")]
OutputTable = Annotated[Path, typer.Option(help="The CSV file to write.")]
Overwrite = Annotated[
    bool, typer.Option("--overwrite", help="Replace even an input, or a file of another kind.")
]
Overrides = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="TABLE.KEY=VALUE", help="Override the problem file. Repeatable."),
]


@app.command()
def init(
    kind: Annotated[
        str,
        typer.Argument(
            help="darcy, schroedinger, subdiffusion, direct, custom, pumping or regional."
        ),
    ],
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Where to write it.")],
) -> None:
    """Write a commented, runnable example problem."""
    with mpi_job() as leads:
        path = besov.write_example(kind, folder)
        if leads:
            following = ["dolfinx-besov", "run", str(path), "--output", str(folder / "out")]
            _say(f"Wrote {path} and its data. Next: {shlex.join(following)}")


@app.command()
def check(
    problem: ProblemFile,
    overrides: Overrides = None,
    plot: Annotated[
        Path | None, typer.Option(help="Draw the mesh, sensors and prior here.")
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Validate everything without fitting."""
    with mpi_job() as leads:
        loaded = besov.Problem.from_file(problem, overrides or ())
        if plot and not overwrite:
            _protect(plot, None, loaded, problem)
        text = loaded.check(plot)
        if leads:
            _say(text)


@app.command()
def simulate(
    problem: ProblemFile,
    theta: Annotated[
        str, typer.Option(help="An expression, 'prior', or a CSV with a theta column.")
    ],
    noise: Annotated[float, typer.Option(help="The noise's standard deviation. It may be 0.")],
    output: OutputTable,
    at: Annotated[Path | None, typer.Option(help="A table of points.")] = None,
    points: Annotated[int | None, typer.Option(help="A number of uniform random points.")] = None,
    refine: Annotated[int, typer.Option(help="Halve the mesh's cells this many times.")] = 0,
    truth: Annotated[Path | None, typer.Option(help="Also write the true theta here.")] = None,
    overrides: Overrides = None,
    overwrite: Overwrite = False,
) -> None:
    """Make synthetic readings from a known field."""
    with mpi_job():
        loaded = besov.Problem.from_file(problem, overrides or ())
        if truth and truth.resolve() == output.resolve():
            raise besov.InputError(f"Writing --truth to {output} would destroy the readings.")
        for path, column in ((output, "value"), (truth, "theta")):
            if path and not overwrite:
                _protect(path, column, loaded, problem, Path(theta), at)
        readings = loaded.simulate(theta, at, points, noise, refine)
        _write(readings, output)
        if truth:
            _write(loaded.true_field(theta, len(readings)), truth)


@app.command()
def run(
    problem: ProblemFile,
    output: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the results.")],
    overrides: Overrides = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace a run of other inputs.")
    ] = False,
    max_time: Annotated[
        str | None, typer.Option(help="Save and exit 75 after this: seconds, or HH:MM:SS.")
    ] = None,
) -> None:
    """Fit and write the results. Run again, it resumes."""
    start = time.monotonic()
    with catching_signals():
        with mpi_job() as leads:
            from dolfinx_besov.report.wording import closing_lines, verdict_of
            from dolfinx_besov.results.forecast_draws import forecast_lines

            limit = _seconds(max_time) if max_time else float("inf")
            loaded = besov.Problem.from_file(problem, overrides or ())
            result = loaded.run(output, overwrite, limit - (time.monotonic() - start))
            if leads:
                _say("\n".join(closing_lines(result.summary)))
                for line in forecast_lines(result.summary["forecasts"]):
                    _say(line)
                _say(f"The results are in {output}. Open report.html there first.")
        sys.exit(besov.SolverError.exit_status if verdict_of(result.summary) == "unusable" else 0)


@app.command()
def predict(
    folder: ResultFolder,
    at: Annotated[Path, typer.Option(help="A table of points.")],
    output: OutputTable,
    wells: Annotated[Path | None, typer.Option(help="Wells in place of the problem's own.")] = None,
    draws: Annotated[int, typer.Option(help="Add this many joint draws of the coefficient.")] = 0,
    overwrite: Overwrite = False,
) -> None:
    """Give posterior summaries at any points."""
    with mpi_job():
        if not overwrite:
            _protect(output, "theta_mean", None, at, wells)
        _write(besov.load(folder).predict(at, wells, draws), output)


@app.command()
def suggest(
    folder: ResultFolder,
    candidates: Annotated[Path, typer.Option(help="A table of readings that could be taken.")],
    count: Annotated[int, typer.Option(help="How many to choose.")],
    output: OutputTable,
    forecast: Annotated[str | None, typer.Option(help="Learn about this, not about theta.")] = None,
    noise: Annotated[float | None, typer.Option(help="The sd of those without a sigma.")] = None,
    wells: Annotated[Path | None, typer.Option(help="The wells of new pumping tests.")] = None,
    contributions: Annotated[
        Path | None, typer.Option(help="Write what every sensor and unknown contributes here.")
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Choose the readings that together teach most, best first."""
    with mpi_job() as leads:
        from dolfinx_besov.app.contributions import contribution_lines
        from dolfinx_besov.app.stored_forecasts import is_function

        if contributions and (not forecast or contributions.resolve() == output.resolve()):
            raise besov.InputError("--contributions needs --forecast, and a file of its own.")
        for path, column in ((output, "sd_after"), (contributions, "variance_change")):
            if path and not overwrite:
                _protect(path, column, None, candidates, wells)
        result = besov.load(folder)
        chosen = result.suggest(candidates, count, forecast, noise, wells)
        _write(chosen, output)
        before, after = chosen["sd_before"].iloc[0], chosen["sd_after"].iloc[-1]
        lines = [f"They should take the sd of {forecast or 'θ'} from {before:.3g} to {after:.3g}."]
        if forecast and (contributions or not is_function(result.tree, forecast)):
            lines += contribution_lines(shares := result.contributions(forecast))
            if contributions:
                _write(shares, contributions)
        if leads:
            _say("\n".join(lines))


@app.command()
def export(
    folder: ResultFolder,
    output: Annotated[Path, typer.Option(help="The .tif, .vtu or .csv file to write.")],
    cell: Annotated[float | None, typer.Option(help="The spacing of a regular grid.")] = None,
    field: Annotated[list[str] | None, typer.Option(help="Only this field. Repeatable.")] = None,
    epsg: Annotated[int | None, typer.Option(help="The mesh's coordinate system.")] = None,
    overwrite: Overwrite = False,
) -> None:
    """Write the fields for GIS or for another simulator."""
    with mpi_job() as leads:
        if not overwrite:
            _protect(output, (field or ["coefficient_median"])[0], None)
        besov.load(folder).export(output, cell, field or (), epsg)
        if leads:
            _say(f"Wrote {output}.")


@app.command()
def report(folder: ResultFolder) -> None:
    """Draw report.html again."""
    with mpi_job() as leads:
        result = besov.load(folder)
        if leads:
            result.report(folder / "report.html")
            _say(f"Wrote {folder / 'report.html'}.")


@app.command()
def rates(
    problem: ProblemFile,
    theta: Annotated[str, typer.Option(help="The truth, as for simulate.")],
    output: Annotated[Path, typer.Option(metavar="DIR", help="The folder for tables and plot.")],
    sizes: Annotated[
        str, typer.Option(metavar="N,N,...", help="The numbers of readings.")
    ] = "1e3,1e4,1e5,1e6",
    repeats: Annotated[int, typer.Option(help="The number of data sets of each size.")] = 10,
    noise: Annotated[float, typer.Option(help="The noise's standard deviation.")] = 1.0,
    overrides: Overrides = None,
) -> None:
    """Measure how fast the error falls with the number of readings."""
    with mpi_job() as leads:
        try:
            counts = [float(size) for size in sizes.replace(",", " ").split()]
        except ValueError:
            raise besov.InputError(f"--sizes {sizes} should be like 1000,1e4,1e5.") from None
        loaded = besov.Problem.from_file(problem, overrides or ())
        study = besov.study_rates(loaded, theta, counts, repeats, noise, output)
        if leads:
            _say(f"{study}\nThe tables and rates.png are in {output}.")
    sys.exit(0 if study.converged else besov.SolverError.exit_status)


def _protect(
    output: Path, column: str | None, problem: besov.Problem | None, *inputs: Path | None
) -> None:
    """Refuse an output that is one of the inputs, or a table without the command's own column."""
    from mpi4py import MPI

    from dolfinx_besov.app.settings.problem_file import named_files
    from dolfinx_besov.core.agreement import shared_errors

    files = [*inputs, *named_files(problem.settings), *problem.model_files] if problem else inputs
    with shared_errors(MPI.COMM_WORLD):
        refuse_overwriting(output, files, column)


def _say(text: str) -> None:
    try:
        print(text, flush=True)
    except BrokenPipeError:
        # The reader has seen enough. Python would try the pipe again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _write(table: pd.DataFrame, path: Path) -> None:
    from mpi4py import MPI

    from dolfinx_besov.core.ranks import Team
    from dolfinx_besov.io.table_writer import write_table

    team = Team(MPI.COMM_WORLD)
    team.on_leader(lambda: write_table(table, path))
    if team.leads:
        _say(f"Wrote {len(table):,} rows to {path}.")


def _seconds(text: str) -> float:
    try:
        parts = [float(part) for part in text.split(":")]
    except ValueError:
        parts = []
    if not 1 <= len(parts) <= 3 or not all(part >= 0 for part in parts):
        raise besov.InputError(f"--max-time {text} should be seconds, MM:SS or HH:MM:SS.")
    return sum(part * 60**place for place, part in enumerate(reversed(parts)))


def main() -> None:
    # The libraries' many objects are not worth searching for cycles at the exit.
    atexit.register(gc.freeze)
    # Before the BLAS loads, or it starts a thread for every core on every rank.
    os.environ.setdefault("OMP_NUM_THREADS", os.environ.get("OPENBLAS_NUM_THREADS", "1"))
    is_first_rank = os.environ.get("PMI_RANK", os.environ.get("OMPI_COMM_WORLD_RANK", "0")) == "0"
    try:
        app(standalone_mode=is_first_rank)
    except Exception as mistake:
        # Only the first rank reports a mistake in the arguments; the others just end alike.
        sys.exit(getattr(mistake, "exit_code", 1))
