"""Charts of the readings against the fit, and of the fit's progress."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from dolfinx_besov.core.maps import Array, Indices, Mask
from dolfinx_besov.observations.sites import STATE
from dolfinx_besov.report.sheet import (
    BLUE,
    COLOURS,
    GREY,
    INK,
    REACH_90,
    Sheet,
    add_legend,
    dress,
    legible,
    logarithmic_ticks,
    panel_grid,
    thinned,
)
from dolfinx_besov.report.stored import Stored

_MOST_BARS = 200
_EXTREMES = 20
_MOST_QUANTITIES = 4


def fit_charts(run: Stored) -> Sheet:
    names = sorted(pd.unique(run.quantities[run.is_counted]), key=lambda name: name != STATE)
    count = len(names[:_MOST_QUANTITIES]) + 2
    sheet, (*pairs, along, spread) = panel_grid(count, 2 if count == 4 else 3, 2.2, foot=0.4)
    errors, observed, fitted = map(run.column, ("standardized_residual", "value", "fitted"))
    for axes, name in zip(pairs, names, strict=False):
        rows = _shown(run.is_counted & (run.quantities == name), errors)
        title = "Observed against fitted" if name == STATE else f"Readings of {legible(name)}"
        dress(axes, title, run.with_unit("fitted", name), run.with_unit("observed", name))
        _dots(axes, run, rows, fitted[rows], observed[rows])
        is_wide = name != STATE and 0 < 5 * observed[rows].min() < observed[rows].max()
        _diagonal(axes, bool(is_wide and fitted[rows].min() > 0))
    _residuals(along, run, run.is_counted, "Residuals", "residual ÷ noise")
    _experiment_legend(sheet, along)
    _histogram(spread, errors[run.is_counted])
    return sheet


def held_out_charts(run: Stored) -> Sheet | None:
    states = run.is_held_out & ~run.is_core
    scored = run.is_held_out & np.isfinite(run.column("standardized_residual"))
    if not (count := int(states.any()) + int(scored.any())):
        return None
    sheet, panels = panel_grid(count, 2, 2.2, foot=0.4)
    if states.any():
        axes, across = panels[0], "predicted" + ", with its 90% interval" * run.has_intervals
        rows = thinned(np.flatnonzero(states), _MOST_BARS)
        predicted, reach = run.column("fitted")[rows], REACH_90 * run.column("predictive_sd")[rows]
        dress(axes, "Observed against predicted", across, run.with_unit("observed"))
        observed = run.column("value")[rows]
        axes.hlines(observed, predicted - reach, predicted + reach, color=GREY, lw=1)
        _dots(axes, run, rows, predicted, observed)
        _diagonal(axes)
    if scored.any():
        _residuals(panels[-1], run, scored, "Errors of prediction", "error ÷ predictive sd")
    _experiment_legend(sheet, panels[0])
    return sheet


def progress_charts(
    history: dict[str, list[float | None]], measures: dict[str, str]
) -> Sheet | None:
    sampling = [name for name in history if measures[name] == "effective draws"][:1]
    stages = [name for name in history if measures[name] == "gain" and any(history[name])]
    if not stages:
        return None
    sheet, (axes, *others) = panel_grid(1 + len(sampling), 2, 2.2, foot=0.4)
    dress(axes, "Optimisation", "step", "gain of the step")
    longest = sorted(stages, key=lambda name: -len(history[name]))[: len(COLOURS)]
    done, colours = 0, iter(COLOURS)
    for name in stages:
        gains = np.abs(np.array(history[name], dtype=float)).clip(1e-8)
        style: dict = (
            {"color": next(colours), "label": name} if name in longest else {"color": GREY}
        )
        axes.plot(done + 1 + np.arange(gains.size), gains, "o-", ms=2.5, lw=1.2, **style)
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


def _experiment_legend(sheet: Sheet, axes: Axes) -> None:
    if handles := axes.get_legend_handles_labels()[0]:
        add_legend(sheet, handles=handles, loc="lower center", ncols=4, borderaxespad=0)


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
    labels = run.labels("experiment")[rows]
    others = ~np.isin(labels, run.experiments)
    axes.plot(across[others], up[others], color=INK, **style)
    for name, colour in zip(run.experiments, COLOURS, strict=False):
        if (own := labels == name).any():
            axes.plot(across[own], up[own], color=colour, label=legible(name or "unnamed"), **style)


def _diagonal(axes: Axes, logarithmic: bool = False) -> None:
    if logarithmic:
        axes.set(xscale="log", yscale="log")
    limits = [*axes.get_xlim(), *axes.get_ylim()]
    ends = min(limits), max(limits)
    axes.plot(ends, ends, color=GREY, lw=0.8, zorder=1)
    axes.set(xlim=ends, ylim=ends)
    axes.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
    for axis in (axes.xaxis, axes.yaxis) if logarithmic else ():
        logarithmic_ticks(axis, *ends)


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
    dress(axes, "Against the noise's curve", "residual ÷ noise", "readings")
    axes.stairs(counts, edges, fill=True, color=BLUE, alpha=0.55)
    along = np.linspace(-3.5, 3.5, 71)
    density = np.exp(-(along**2) / 2) / np.sqrt(2 * np.pi)
    axes.plot(along, errors.size * (edges[1] - edges[0]) * density, color=INK, lw=1)
