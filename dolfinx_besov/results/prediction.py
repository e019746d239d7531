"""Posterior summaries of the field and the state at any points."""

from dataclasses import dataclass

import numpy as np

from dolfinx_besov.app.field import FieldAtPoints, link, summary_points
from dolfinx_besov.app.forward import Forward
from dolfinx_besov.app.inputs import Inputs
from dolfinx_besov.core.ensemble import keyed_random
from dolfinx_besov.core.maps import Array
from dolfinx_besov.geometry.mesh import Locations
from dolfinx_besov.observations.sites import Sites
from dolfinx_besov.results.moments import reading_moments
from dolfinx_besov.results.posterior import Posterior, field_columns


@dataclass(frozen=True, eq=False)
class FieldPredictor:
    """`summary_sd` is θ's sd at the summary points, which is exact where the draws' is not."""

    inputs: Inputs
    posterior: Posterior
    summary_sd: Array

    def columns(self, sites: Sites, draws: int) -> dict[str, Array]:
        batches = self.posterior.batches(sites.cells.size)
        parts = [self._columns(sites[batch].locations, draws) for batch in batches]
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}

    def _columns(self, locations: Locations, count: int) -> dict[str, Array]:
        field, mesh = self.inputs.settings.field, self.inputs.mesh
        at = FieldAtPoints(field, mesh, locations)
        nearby = np.unique(at.from_summary.indices)
        points = np.vstack([at.nodes, summary_points(field, mesh)[nearby]])
        mean, by_chain = self.posterior.theta(points)
        deviations = by_chain.reshape(len(points), -1)
        deviations -= deviations.mean(axis=1, keepdims=True)

        at_nodes, at_summary = np.vsplit(deviations, [len(at.nodes)])
        stretch = self.summary_sd[nearby] / np.maximum(at_summary.std(axis=1), 1e-300)
        deviations = (at.from_nodes @ at_nodes) * (at.from_summary[:, nearby] @ stretch)[:, None]
        mean = at.from_nodes @ mean[: len(at.nodes)]
        sample = mean[:, None] + deviations if self.posterior.sampled else None
        columns = field_columns(link(field), at.background, mean, deviations.std(axis=1), sample)
        if count:
            chosen = self._choose(deviations.reshape(mean.size, *by_chain.shape[1:]), count)
            values = at.background * link(field)(mean + chosen.T)
            columns |= {f"draw_{number}": row for number, row in enumerate(values)}
        return columns

    def _choose(self, by_chain: Array, count: int) -> Array:
        """`count` joint draws: the stored ones, and past those, normal blends within a chain."""
        points, chains, length = by_chain.shape
        random = keyed_random(self.inputs.settings.inference.seed, "exported draws")
        chosen = [by_chain.reshape(points, -1)[:, random.permutation(chains * length)[:count]]]
        for chain, extra in enumerate(
            random.multinomial(max(count - chains * length, 0), [1 / chains] * chains)
        ):
            centre = by_chain[:, chain].mean(axis=1, keepdims=True)
            blends = random.standard_normal((length, extra)) / np.sqrt(length)
            chosen.append(centre + (by_chain[:, chain] - centre) @ blends)
        return np.hstack(chosen)


def state_columns(posterior: Posterior, forward: Forward, sites: Sites) -> dict[str, Array]:
    """Collective."""
    mean, variance = reading_moments(posterior, forward, forward.state(forward.probes(sites)))
    return {"state_mean": mean, "state_sd": np.sqrt(variance)}
