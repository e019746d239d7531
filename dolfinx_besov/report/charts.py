"""Charts of the readings against the fit, and of the fit's progress."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from dolfinx_besov.core.maps import Array, Indices, Mask
from dolfinx_besov.report.figures import REACH_90
from dolfinx_besov.report.sheet import (
    BLUE,
    COLOURS,
    GREY,
    INK,
    WIDTH,
    Sheet,
    add_legend,
    dress,
    legible,
    logarithmic_ticks,
    new_sheet,
    thinned,
)
from dolfinx_besov.report.stored import Stored

_MOST_BARS = 200
_EXTREMES = 20


def fit_charts(run: Stored) -> Sheet:
    has_cores = np.any(run.is_fitted & run.is_core)
    kinds = [rows for rows in (~run.is_core, run.is_core) if np.any(rows & run.is_fitted)]
    sheet, (*pairs, along, spread) = _panels(len(kinds) + 2)
    errors = run.column("standardized_residual")
    for axes, kind in zip(pairs, kinds, strict=True):
        rows = _shown(kind & run.is_fitted, errors)
        observed, fitted = run.column("value"), run.column("fitted")
        if run.is_core[rows[0]]:
            dress(axes, "Coefficient readings", "log₁₀ fitted", "log₁₀ observed")
            _dots(axes, run, rows, np.log10(fitted[rows]), np.log10(observed[rows]))
        else:
            dress(
                axes, "The state" if has_cores else "Observed against fitted", "fitted", "observed"
            )
            _dots(axes, run, rows, fitted[rows], observed[rows])
        _diagonal(axes)
    _residuals(along, run, run.is_fitted, "Residuals", "residual ÷ noise")
    if handles := along.get_legend_handles_labels()[0]:
        add_legend(sheet, handles=handles, loc="lower center", ncols=4, borderaxespad=0)
    _histogram(spread, errors[run.is_fitted])
    return sheet


def held_out_charts(run: Stored) -> Sheet | None:
    states = run.is_held_out & ~run.is_core
    scored = run.is_held_out & np.isfinite(run.column("standardized_residual"))
    if not (count := int(states.any()) + int(scored.any())):
        return None
    sheet, panels = _panels(count)
    if states.any():
        axes, across = panels[0], "predicted" + ", with its 90% interval" * run.has_intervals
        rows = thinned(np.flatnonzero(states), _MOST_BARS)
        predicted, reach = run.column("fitted")[rows], REACH_90 * run.column("predictive_sd")[rows]
        dress(axes, "Observed against predicted", across, "observed")
        observed = run.column("value")[rows]
        axes.hlines(observed, predicted - reach, predicted + reach, color=GREY, lw=1)
        _dots(axes, run, rows, predicted, observed)
        _diagonal(axes)
    if scored.any():
        _residuals(panels[-1], run, scored, "Errors of prediction", "error ÷ predictive sd")
    return sheet


def progress_charts(history: dict[str, list[float | None]], measures: dict[str, str]) -> Sheet:
    sampling = [name for name in history if measures[name] == "effective draws"]
    sheet, (axes, *others) = _panels(1 + len(sampling))
    dress(axes, "Optimisation", "step", "gain of the step")
    done, stages = 0, [name for name in history if measures[name] == "gain"]
    for number, name in enumerate(stages):
        gains = np.abs(np.array(history[name], dtype=float)).clip(1e-8)
        steps, colour = done + 1 + np.arange(gains.size), COLOURS[number % len(COLOURS)]
        axes.plot(steps, gains, "o-", ms=3, lw=1.2, color=colour, label=name)
        done += gains.size
    axes.set_yscale("log")
    axes.xaxis.set_major_locator(MaxNLocator(8, integer=True))
    logarithmic_ticks(axes.yaxis, *axes.get_ylim())
    add_legend(sheet, loc="lower center", ncols=4, borderaxespad=0)
    for axes in others:
        draws = np.array(history[sampling[0]], dtype=float)
        dress(axes, "Sampling", "step, with the warm-up", "effective draws")
        axes.plot(np.arange(draws.size) + 1, draws, color=INK, lw=1.2)
    return sheet


def _panels(count: int) -> tuple[Sheet, list[Axes]]:
    sheet, width = new_sheet(3.55), WIDTH / count
    return sheet, [sheet.panel(n * width + 0.8, 0.35, width - 0.95, 2.3) for n in range(count)]


def _shown(rows: Mask, errors: Array) -> Indices:
    """Thinning keeps the worst rows, which are the ones that a reader looks for."""
    every = np.flatnonzero(rows)
    worst = np.argpartition(-np.abs(errors[every]), min(_EXTREMES, every.size - 1))[:_EXTREMES]
    return np.union1d(thinned(every), every[worst])


def _dots(axes: Axes, run: Stored, rows: Indices, across: Array, up: Array) -> None:
    """Coloured by experiment, if there are colours enough."""
    style: dict = {"ls": "", "marker": "o", "mew": 0, "ms": 5 if len(rows) < 200 else 2.5}
    if not 1 < len(run.experiments) <= len(COLOURS):
        axes.plot(across, up, color=BLUE, alpha=0.8, **style)
        return
    labels = run.readings["experiment"].iloc[rows].to_numpy()
    for name, colour in zip(run.experiments, COLOURS, strict=False):
        own = labels == name
        axes.plot(across[own], up[own], color=colour, label=legible(name or "unnamed"), **style)


def _diagonal(axes: Axes) -> None:
    limits = [*axes.get_xlim(), *axes.get_ylim()]
    ends = min(limits), max(limits)
    axes.plot(ends, ends, color=GREY, lw=0.8, zorder=1)
    axes.set(xlim=ends, ylim=ends)


def _residuals(axes: Axes, run: Stored, which: Mask, title: str, unit: str) -> None:
    errors = run.column("standardized_residual")
    rows = _shown(which, errors)
    dress(axes, title, "row of the table", unit)
    axes.xaxis.set_major_locator(MaxNLocator(4, integer=True))
    axes.axhspan(-REACH_90, REACH_90, color=GREY, alpha=0.2, lw=0)
    _dots(axes, run, rows, rows.astype(float) + 1, errors[rows])


def _histogram(axes: Axes, errors: Array) -> None:
    errors = errors[np.isfinite(errors)]
    reach = np.abs(errors).max(initial=3.5)
    bins = int(np.clip(2 * np.sqrt(errors.size), 9, 41)) | 1
    counts, edges = np.histogram(errors, bins, (-reach, reach))
    dress(axes, "Their spread, and the noise's", "residual ÷ noise", "readings")
    axes.stairs(counts, edges, fill=True, color=BLUE, alpha=0.55)
    along = np.linspace(-3.5, 3.5, 71)
    density = np.exp(-(along**2) / 2) / np.sqrt(2 * np.pi)
    axes.plot(along, errors.size * (edges[1] - edges[0]) * density, color=INK, lw=1)
