"""Forecasts' draws, as a stored result keeps and summarises them.

A draw is infinite if its particle never arrives, and NaN if its equation could not be solved.
"""

from typing import Any

import numpy as np
import pandas as pd


def summarize_forecasts(draws: pd.DataFrame) -> dict[str, dict[str, Any]]:
    """A figure that particles which never arrive make infinite is `None`."""
    return {str(name): _figures(column.to_numpy()) for name, column in draws.items()}


def forecast_lines(forecasts: dict[str, dict[str, Any]]) -> list[str]:
    """One sentence for each, from their summaries."""
    lines = []
    for name, own in forecasts.items():
        missing = "never" if own["never_arrive"] else "unknown"
        median, low, high = (
            missing if own[key] is None else f"{own[key]:.{_digits(own)}g}"
            for key in ("median", "q05", "q95")
        )
        interval = f", with 90% between {low} and {high}" * (own["draws"] > 1)
        line = f"Forecast {name}: {median}{interval}."
        for key, fate in ("never_arrive", "it never arrives"), ("unsolved", "the solve failed"):
            line += f" In {own[key]} of {own['draws']} draws {fate}." * bool(own[key])
        lines.append(line)
    return lines


def _figures(draws: np.ndarray) -> dict[str, Any]:
    solved = draws[~np.isnan(draws)]
    figures = dict.fromkeys(["mean", "sd", "median", "q05", "q95"], np.nan)
    with np.errstate(invalid="ignore"):
        if solved.size:
            figures |= {"mean": solved.mean(), "median": np.median(solved)}
        if solved.size > 1:
            low, high = np.quantile(solved, [0.05, 0.95], method="inverted_cdf")
            figures |= {"sd": solved.std(ddof=1), "q05": low, "q95": high}
    return {key: float(value) if np.isfinite(value) else None for key, value in figures.items()} | {
        "draws": draws.size,
        "never_arrive": int(np.isinf(solved).sum()),
        "unsolved": draws.size - solved.size,
    }


def _digits(figures: dict[str, Any]) -> int:
    """Enough to show the spread of a head that lies far above its datum."""
    if not (figures["sd"] and figures["mean"]):
        return 3
    return int(np.clip(2 + np.ceil(np.log10(abs(figures["mean"]) / figures["sd"])), 3, 10))
