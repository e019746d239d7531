"""The report's tables, as rows of text."""

import json
from collections.abc import Iterator
from typing import Any

import numpy as np

from dolfinx_besov.report.stored import Stored
from dolfinx_besov.report.verdict import number

_WORST = 5


def worst_readings(run: Stored) -> list[dict[str, str]]:
    """The fitted readings with the largest standardised residuals."""
    errors = np.where(run.is_fitted, np.abs(run.column("standardized_residual")), -1)
    count = min(_WORST, int(run.is_fitted.sum()))
    rows = np.argpartition(-errors, count - 1)[:count]
    rows = rows[np.argsort(-errors[rows])]
    labels = [title for title in ("name", "experiment") if title in run.readings]
    return [
        {"row": f"{row + 1:,}"}
        | {title: reading[title] for title in labels}
        | {axis: f"{reading[axis]:.{_digits(run, axis)}g}" for axis in run.axes if axis in reading}
        | {"observed": f"{reading['value']:.5g}", "fitted": f"{reading['fitted']:.5g}"}
        | {"residual ÷ noise": f"{reading['standardized_residual']:+.2f}"}
        for row, reading in zip(rows, run.readings.iloc[rows].to_dict("records"), strict=True)
    ]


def column_rows(run: Stored) -> dict[str, str]:
    """Which of the user's columns the fit read."""
    return {
        f"{table}, {role}": titles
        for table, lists in run.summary["columns"].items()
        for role, titles in zip(("used", "ignored"), lists, strict=True)
    }


def setting_rows(run: Stored) -> list[tuple[str, str, bool]]:
    """Each key as `--set` spells it, its value, and whether the run chose that."""
    rows = dict(_flattened(run.settings))
    rows.setdefault("data.noise", number(run.summary["noise"]))
    chosen = {
        f"{'data' if key == 'noise' else 'prior'}.{key}": number(run.summary[key])
        for key in run.summary["chosen"]
    }
    tables, rows = [*run.settings, "prior", "data"], rows | chosen
    keys = sorted(rows, key=lambda key: tables.index(key.partition(".")[0]))
    return [(key, rows[key], key in chosen) for key in keys]


def run_rows(run: Stored) -> dict[str, str]:
    summary = run.summary
    figures = {
        "ELBO": summary["elbo"],
        "its standard error": summary["elbo_standard_error"],
        "log evidence": summary["log_evidence"],
        **{f"log evidence with {name}": v for name, v in summary["wavelet_evidence"].items()},
        "wavelet coefficients": summary["coefficients"],
        "factorisations": summary["factorizations"],
        "solves": summary["solves"],
        "ranks": summary["ranks"],
        "CPU seconds": summary["fit_cpu_seconds"],
        "wall seconds": summary["fit_wall_seconds"],
    }
    return {key: number(value) for key, value in figures.items()}


def _digits(run: Stored, axis: str) -> int:
    """Enough to place a point within a ten-thousandth of the view, however far off the origin."""
    ends = run.scene.box[:, run.axes.index(axis)]
    return 4 + int(np.ceil(np.log10(max(np.abs(ends).max() / np.ptp(ends), 1))))


def _flattened(table: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in table.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value if isinstance(value, str) else json.dumps(value)
