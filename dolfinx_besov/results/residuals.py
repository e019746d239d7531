"""Each observation beside its fitted value, and the scores of those that were held out."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import ndtri

from dolfinx_besov.app.inversion import Inversion
from dolfinx_besov.core.maps import Array, Chain, Indices, LinearMap
from dolfinx_besov.results.moments import reading_moments
from dolfinx_besov.results.posterior import Posterior


class _LessOffsets(LinearMap):
    """Takes from each reading the weighted mean of those that decide its experiment's offset."""

    def __init__(self, label: Indices, weights: Array) -> None:
        self._label, self.totals = label, np.bincount(label, weights)[label]
        shares = np.divide(weights, self.totals, out=np.zeros(label.size), where=self.totals > 0)
        self._means = sparse.csr_array((shares, (label, np.arange(label.size))))

    def apply(self, block: Array) -> Array:
        return block - (self._means @ block)[self._label]

    def transpose(self, block: Array) -> Array:
        sums = np.zeros((self._means.shape[0], block.shape[1]))
        np.add.at(sums, self._label, block)
        return block - self._means.T @ sums


def residual_table(
    inversion: Inversion, posterior: Posterior, noise: float
) -> tuple[pd.DataFrame, dict[str, Any]]:
    """The table of residuals, and its summary figures. Collective.

    A coefficient reading's residual is on the log scale. That of a held-out row is standardised
    by its predictive sd, which has the posterior's, the offset's and the noise's parts.
    """
    data, forward = inversion.observations, inversion.forward
    scorable = ~data.at_well & ~np.isnan(data.value)
    held_out, states, cores = (
        ~data.is_fitted & scorable,
        ~data.is_core & scorable,
        data.is_core & scorable,
    )
    fitted, residual, variance = np.full((3, data.value.size), np.nan)
    noise_sd = data.sigma * np.where(cores, 1, noise)

    if states.any():
        readings = forward.state(forward.probes(data.sites[states]))
        value, offset_variance = data.value[states], np.zeros(1)
        if inversion.settings.data.offsets == "experiment":
            label, own = data.label[states], data.is_fitted[states]
            # An experiment that is wholly held out has no offset, so it is centred on itself.
            deciding = own | (np.bincount(label, own) == 0)[label]
            centring = _LessOffsets(label, deciding / noise_sd[states] ** 2)
            readings, value = Chain(readings, centring), centring(value)
            offset_variance = np.where(deciding, -1, 1) / centring.totals
        mean, spread = reading_moments(posterior, forward, readings, bool(held_out[states].any()))
        residual[states], variance[states] = value - mean, spread + offset_variance
        fitted[states] = data.value[states] - residual[states]
    if cores.any():
        readings = forward.readings(data.sites[cores])
        mean, variance[cores] = reading_moments(
            posterior, forward, readings, bool(held_out[cores].any())
        )
        fitted[cores], residual[cores] = np.exp(mean), np.log(data.value[cores]) - mean

    predictive_sd = np.where(held_out, np.sqrt(np.abs(variance + noise_sd**2)), np.nan)
    # A lone reading that is centred on itself predicts nothing.
    predictive_sd[predictive_sd < 1e-6 * noise_sd] = np.nan
    standardized = residual / np.where(held_out, predictive_sd, noise_sd)
    columns = {"fitted": fitted, "residual": residual, "standardized_residual": standardized}
    if held_out.any():
        columns["predictive_sd"] = predictive_sd
    scored = standardized[held_out & np.isfinite(standardized)]
    figures = {
        "rms_residual": _rms(residual[data.is_fitted & states]),
        "rms_standardized_residual": _rms(standardized[data.is_fitted]),
        "held_out": {
            "count": int(held_out.sum()),
            "rms_error": _rms(residual[held_out & states]),
            "rms_standardized_error": _rms(scored),
            "coverage_90": float(np.mean(np.abs(scored) < ndtri(0.95))) if scored.size else None,
        },
    }
    return with_columns(data.table.frame, columns), figures


def with_columns(frame: pd.DataFrame, columns: dict[str, Any]) -> pd.DataFrame:
    """A user's table with ours appended. Their own columns of the same names are renamed."""
    renamed = frame.rename(columns={name: f"{name}_input" for name in columns})
    return pd.concat([renamed, pd.DataFrame(columns, index=frame.index)], axis=1)


def _rms(values: Array) -> float | None:
    return float(np.sqrt(np.mean(values**2))) if values.size else None
