"""Each observation beside its fitted value, and the scores of those that were held out."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from dolfinx_besov.app.case import Case
from dolfinx_besov.core.maps import Array, Chain, Mask
from dolfinx_besov.observations.offsets import LessOffsets
from dolfinx_besov.results.posterior import Posterior


def residual_table(
    case: Case, posterior: Posterior, noise_sd: Array, is_outlier: Mask
) -> tuple[pd.DataFrame, dict[str, Any]]:
    """The table of residuals, and its summary figures. Collective.

    A positive unknown's residual is on the log scale. That of a held-out row is standardised by
    its predictive sd, which has the posterior's, the offset's and the noise's parts.
    """
    data, forward = case.observations, case.forward
    scorable = ~data.at_well & ~np.isnan(data.value)
    held_out, counted = ~data.is_fitted & scorable, data.is_fitted & ~is_outlier
    readings, own = case.all_readings[scorable], counted[scorable]
    # An experiment that is wholly held out has no offset, so it is centred on itself.
    deciding = own | ~np.isin(readings.offset, readings.offset[own])
    offsets = LessOffsets(readings.offset, np.ones(own.size), deciding / noise_sd[scorable] ** 2)
    predictions = Chain(forward.readings(readings.sites), offsets)
    mean, spread = posterior.moments(forward, predictions, bool(held_out.any()))
    offset_variance = np.where(deciding, -1, 1) / np.append(offsets.totals, np.inf)[readings.offset]
    residual, variance = np.full((2, data.value.size), np.nan)
    residual[scorable], variance[scorable] = (
        offsets(readings.value) - mean,
        spread + offset_variance,
    )
    with np.errstate(over="ignore"):
        fitted = np.where(
            data.sites.is_logarithmic, data.value * np.exp(-residual), data.value - residual
        )
    predictive_sd = np.where(held_out, np.sqrt(np.abs(variance + noise_sd**2)), np.nan)
    # A lone reading that is centred on itself predicts nothing.
    predictive_sd[predictive_sd < 1e-6 * noise_sd] = np.nan
    standardized = residual / np.where(held_out, predictive_sd, noise_sd)
    columns = {"fitted": fitted, "residual": residual, "standardized_residual": standardized}
    if held_out.any():
        columns["predictive_sd"] = predictive_sd
    scored = standardized[held_out & np.isfinite(standardized)]
    figures = {
        "rms_residual": _rms(residual[counted & data.sites.is_state]),
        "rms_standardized_residual": _rms(standardized[counted]),
        "outliers": int(is_outlier.sum()),
        "held_out": {
            "count": int(held_out.sum()),
            "rms_error": _rms(residual[held_out & data.sites.is_state]),
            "rms_standardized_error": _rms(scored),
            "coverage_90": float(np.mean(np.abs(scored) < ndtri(0.95))) if scored.size else None,
        },
    }
    return with_columns(data.table.frame, columns | {"outlier": is_outlier.astype(int)}), figures


def with_columns(frame: pd.DataFrame, columns: dict[str, Any]) -> pd.DataFrame:
    """A user's table with ours appended. Their own columns of the same names are renamed."""
    renamed = frame.rename(columns={name: f"{name}_input" for name in columns})
    return pd.concat([renamed, pd.DataFrame(columns, index=frame.index)], axis=1)


def _rms(values: Array) -> float | None:
    return float(np.sqrt(np.mean(values**2))) if values.size else None
