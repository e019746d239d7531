"""Each logger's readings with their fitted band, on log time."""

from itertools import batched

import numpy as np
from matplotlib.axes import Axes

from dolfinx_besov.core.maps import Indices
from dolfinx_besov.observations.sites import distinct
from dolfinx_besov.report.sheet import (
    COLOURS,
    REACH_90,
    Sheet,
    add_legend,
    dress,
    legible,
    logarithmic_ticks,
    panel_grid,
)
from dolfinx_besov.report.stored import Stored

_FEWEST_TIMES = 4
_PER_PANEL, _MOST_PANELS = 6, 12
_MOST_POINTS = 150


def find_series(run: Stored) -> list[Indices]:
    """The rows of each sensor's record in each experiment, in order of time."""
    time = run.column("t")
    rows = np.flatnonzero((run.is_counted | run.is_held_out) & (time > 0))
    if not rows.size:
        return []
    labels = [run.labels(key)[rows] for key in ("experiment", "reference", "component")]
    number = distinct(*labels, run.quantities[rows], *run.points[rows].T)[1]
    records = np.split(rows[np.lexsort((time[rows], number))], np.cumsum(np.bincount(number))[:-1])
    return [own for own in records if np.count_nonzero(np.diff(time[own])) >= _FEWEST_TIMES - 1]


def series_panels(run: Stored, series: list[Indices]) -> list[tuple[Indices, ...]]:
    """As many as have room. Those of one experiment and quantity share panels."""
    alike: dict[tuple[str, str], list[Indices]] = {}
    experiments = run.labels("experiment")
    for rows in series:
        alike.setdefault((experiments[rows[0]], run.quantities[rows[0]]), []).append(rows)
    panels = [each for own in alike.values() for each in batched(own, _PER_PANEL, strict=False)]
    return panels[:_MOST_PANELS]


def series_charts(run: Stored, panels: list[tuple[Indices, ...]]) -> Sheet:
    sheet, places = panel_grid(len(panels), 2, 2.3)
    for axes, own in zip(places, panels, strict=True):
        _panel(axes, run, own)
    return sheet


def _panel(axes: Axes, run: Stored, series: tuple[Indices, ...]) -> None:
    time, value, fitted, predictive = map(run.column, ("t", "value", "fitted", "predictive_sd"))
    sds = np.where(np.isnan(predictive), run.tree["observed_data/sd"].values, predictive)
    experiment, quantity = run.labels("experiment")[series[0][0]], run.quantities[series[0][0]]
    title = legible(experiment or "Logger series")
    dress(axes, title, run.with_unit("t", "t"), run.with_unit(legible(quantity), quantity))
    for every, colour in zip(series, COLOURS, strict=False):
        own = time[every]
        spaced = np.searchsorted(own, np.geomspace(own[0], own[-1], _MOST_POINTS))
        rows = every[np.unique(spaced.clip(max=every.size - 1))]
        along, reach = time[rows], REACH_90 * sds[rows]
        band = fitted[rows] - reach, fitted[rows] + reach
        axes.fill_between(along, *band, color=colour, alpha=0.2, lw=0)
        axes.plot(along, value[rows], ls="", marker=".", ms=3, mew=0, color=colour)
        axes.plot(along, fitted[rows], color=colour, lw=1, label=_name(run, every))
    axes.set_xscale("log")
    logarithmic_ticks(axes.xaxis, *axes.get_xlim())
    add_legend(axes, loc="best", fontsize=8, handlelength=1.2, labelspacing=0.2)


def _name(run: Stored, rows: Indices) -> str:
    name = run.labels("name")[rows[0]] or run.labels("group")[rows[0]]
    place = ", ".join(f"{coordinate:.7g}" for coordinate in run.points[rows[0]])
    return legible(name or place) + " (held out)" * bool(run.is_held_out[rows].all())
