"""From θ to standardised residuals, with the offsets projected out."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from dolfinx_besov.app.forward import Forward
from dolfinx_besov.app.readings import Observations
from dolfinx_besov.core.errors import InputError
from dolfinx_besov.core.maps import Array, Chain, Linearization, Map, Stack
from dolfinx_besov.inference.target import Likelihood
from dolfinx_besov.observations.condensation import condense


class Misfit(Map):
    """x ↦ M x − y, less its components along the orthonormal columns of `offsets`."""

    def __init__(self, weights: Array, data: Array, offsets: sparse.csr_array | None) -> None:
        self._weights, self._data, self._offsets = weights[:, None], data, offsets

    def linearize(self, x: Array) -> Linearization:
        return Linearization(
            self._project(self._weights[:, 0] * x - self._data),
            lambda block: self._project(self._weights * block),
            lambda block: self._weights * self._project(block),
        )

    def _project(self, block: Array) -> Array:
        return block if self._offsets is None else block - self._offsets @ (self._offsets.T @ block)


def build_residuals(forward: Forward, observations: Observations) -> tuple[Map, Likelihood]:
    """The fitted rows' residuals as a function of θ, the state's first, and their likelihood."""
    sigma, value, sites = observations.sigma, observations.value, observations.sites
    states = np.flatnonzero(observations.is_fitted & ~observations.is_core)
    # A block of the Jacobian's rows then needs the solves of one experiment only.
    states = states[np.argsort(sites.experiment[states], kind="stable")]
    cores = np.flatnonzero(observations.is_fitted & observations.is_core)
    maps, likelihood = [], Likelihood(0, 0, constant=np.log(sigma[observations.is_fitted]).sum())

    if states.size:
        probes, weights = forward.probes(sites[states]), 1 / sigma[states]
        probes = replace(probes, weights=probes.weights * weights[:, None])
        label = np.unique(observations.label[states], return_inverse=True)[1]
        columns = np.column_stack([value[states] * weights, weights])
        probes, (data, unit), label, leftover = condense(probes, columns, label)
        likelihood = replace(likelihood, scaled=data.size, freedom=states.size, leftover=leftover)
        offsets = None
        if forward.inputs.settings.data.offsets == "experiment":
            norms = np.sqrt(np.bincount(label, unit**2))
            offsets = sparse.csr_array((unit / norms[label], (np.arange(label.size), label)))
            # Integrating an offset against its flat prior uses up one reading.
            likelihood = replace(
                likelihood,
                freedom=likelihood.freedom - norms.size,
                constant=likelihood.constant + np.log(norms).sum(),
            )
        maps.append(Chain(forward.state(probes), Misfit(np.ones(data.size), data, offsets)))

    if cores.size:
        misfit = Misfit(1 / sigma[cores], np.log(value[cores]) / sigma[cores], None)
        maps.append(Chain(forward.readings(sites[cores]), misfit))
        constant = likelihood.constant + cores.size * np.log(2 * np.pi) / 2
        likelihood = replace(likelihood, fixed=cores.size, constant=constant)
    if likelihood.freedom + likelihood.fixed == 0:
        raise InputError("Each experiment has one reading, and its offset leaves nothing to fit.")
    return Stack(*maps), likelihood
