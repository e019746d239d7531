"""The report's tables, as rows of text."""

import json
from collections.abc import Iterator
from typing import Any

import numpy as np

from dolfinx_besov.report.assumptions import plain_text
from dolfinx_besov.report.quantities import forecast_unit, unknown_figures
from dolfinx_besov.report.stored import Stored
from dolfinx_besov.report.wording import estimate, number
from dolfinx_besov.results.forecast_draws import forecast_lines

_WORST = 5


def worst_readings(run: Stored) -> list[dict[str, str]]:
    """The fitted readings with the largest standardised residuals."""
    errors = np.where(run.is_fitted, np.abs(run.column("standardized_residual")), -1)
    count = min(_WORST, int(run.is_fitted.sum()))
    rows = np.argpartition(-errors, count - 1)[:count]
    rows = rows[np.argsort(-errors[rows])]
    titles = ("name", "group", "reference", "experiment")
    labels = {title: run.labels(title) for title in titles if any(run.labels(title)[rows])}
    labels |= {"quantity": run.quantities} if run.is_core[rows].any() else {}
    time, observed, fitted, scores = map(
        run.column, ("t", "value", "fitted", "standardized_residual")
    )
    return [
        {"row": f"{row + 1:,}" + " (outlier)" * (not run.is_counted[row])}
        | {title: column[row] for title, column in labels.items()}
        | {a: f"{x:.{_digits(run, a)}g}" for a, x in zip(run.axes, run.points[row], strict=True)}
        | ({"t": f"{time[row]:.7g}"} if np.isfinite(time[rows]).any() else {})
        | {"observed": f"{observed[row]:.5g}", "fitted": f"{fitted[row]:.5g}"}
        | {"residual ÷ noise": f"{scores[row]:+.2f}"}
        for row in rows.tolist()
    ]


def forecast_rows(run: Stored) -> list[dict[str, str]]:
    forecasts, rows = run.summary["forecasts"], []
    has_units = any(forecast_unit(run, name) for name in forecasts)
    for name, line in zip(forecasts, forecast_lines(forecasts), strict=True):
        keys = run.settings.get("forecasts", {}).get(name, {})
        answer = line.removeprefix(f"Forecast {name}: ")
        rows.append(
            {"forecast": name, "what it is": _definition(run, keys)}
            | ({"unit": forecast_unit(run, name)} if has_units else {})
            | {"answer": answer if run.has_intervals else number(forecasts[name]["median"])}
        )
    return rows


def unknown_rows(run: Stored) -> list[dict[str, str]]:
    return [
        {"unknown": label, "before": estimate(figures["prior"]), "after": estimate(figures)}
        for _, label, figures in unknown_figures(run)
    ]


def balance_rows(run: Stored) -> list[dict[str, str]]:
    """A row for each way in, and a column for each experiment."""
    columns = {}
    for name, own in run.summary["balance"].items():
        whole = "the rest of the boundary" if len(own["boundaries"]) > 1 else "the boundary"
        flows = {whole if g == "all" else f"“{g}”": each for g, each in own["boundaries"].items()}
        flows |= {"wells": own["wells"], "the interior": own["interior"]}
        rounding = 1e-6 * max(abs(each or 0) for each in flows.values())
        when = f"t = {number(own['t'])}" if own["t"] is not None else ""
        title = ", ".join(filter(None, [name, when])) or "inflow"
        columns[title] = {
            way: each and each * (abs(each) > rounding) + 0 for way, each in flows.items()
        }
    return [
        {"through": way} | {title: number(flows[way]) for title, flows in columns.items()}
        for way in next(iter(columns.values()), {})
        if any(flows[way] != 0 for flows in columns.values())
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
        **{
            f"{kind}, {key}": value
            for kind, own in summary["hyperparameters"].items()
            for key, value in own.items()
            if summary["priors"][kind]
        },
        "departure from the tangent, in sds": summary["departure_in_sds"],
        "mesh error ÷ noise": summary.get("mesh_error_in_noise"),
        "wavelet coefficients": summary["coefficients"],
        "factorisations": summary["factorizations"],
        "solves": summary["solves"],
        "ranks": summary["ranks"],
        "CPU seconds": summary["fit_cpu_seconds"],
        "wall seconds": summary["fit_wall_seconds"],
    }
    return {key: number(value) for key, value in figures.items() if value is not None}


def _definition(run: Stored, keys: dict[str, Any]) -> str:
    if not keys:
        return "a function of your own"
    quantity = keys.get("quantity", "state").lower()
    subject = {"flux": "inflow through", "travel_time": "travel time from"}.get(quantity)
    point = ", ".join(f"{keys[axis]:.9g}" for axis in run.axes if keys.get(axis) is not None)
    place = keys.get("name") or keys.get("group") or (f"({point})" if point else "any place")
    clauses = {"t": "at t =", "experiment": "in", "relative_to": "less that in"}
    own = [
        f"{words} {plain_text(keys[key])}"
        for key, words in clauses.items()
        if keys.get(key) is not None
    ]
    return ", ".join([f"{subject or f'{quantity} at'} {place}", *own])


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
