"""Posterior summaries of an unknown: at any points, where they are kept, and as a whole."""

from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
from scipy.special import ndtri

from dolfinx_besov.core.ensemble import Ensemble, keyed_random
from dolfinx_besov.core.maps import Array
from dolfinx_besov.geometry.measures import map_to_physical
from dolfinx_besov.geometry.mesh import Locations, Mesh
from dolfinx_besov.priors.unknown import COEFFICIENT, Unknown
from dolfinx_besov.results.field_values import FieldAtPoints, summary_points
from dolfinx_besov.results.posterior import Posterior


def theta_name(unknown: str, moment: str) -> str:
    """The stored field that holds the "mean" or the "sd" of an unknown's θ."""
    return f"theta_{moment}" if unknown == COEFFICIENT else f"{unknown}_theta_{moment}"


def figures(draws: Array) -> dict[str, float]:
    """What the summary says of a number's draws."""
    median, low, high = (
        np.quantile(draws, [0.5, 0.05, 0.95], method="weibull")
        if draws.size > 1
        else (draws[0], np.nan, np.nan)
    )
    sd = draws.std(ddof=1) if draws.size > 1 else np.nan
    values = {"mean": draws.mean(), "sd": sd, "median": median, "q05": low, "q95": high}
    return {name: float(value) for name, value in values.items()}


@dataclass(frozen=True, eq=False)
class FieldPredictor:
    """`summary_sd` is θ's sd at the summary points, which is exact where the draws' is not."""

    unknown: Unknown
    mesh: Mesh
    posterior: Posterior
    summary_sd: Array
    seed: int = 0

    def at_summary_points(self, mean: Array, ensemble: Ensemble) -> dict[str, Array]:
        """Collective."""
        points, posterior = summary_points(self.unknown.element, self.mesh), self.posterior

        def summaries(batch: slice) -> dict[str, Array]:
            sd, deviations = self.summary_sd[batch], None
            if not posterior.is_normal:
                deviations = self._deviations(points[batch])[1]
                drawn = np.sqrt(np.vecdot(deviations, deviations) / deviations.shape[1])
                deviations *= (sd / drawn.clip(min=1e-300))[:, None]
            return self._summaries(
                self.unknown.background(points[batch]), mean[batch], sd, deviations
            )

        if posterior.is_normal:
            return summaries(slice(None))
        return _joined(ensemble.map(summaries, posterior.batches(len(points))))

    def at(self, locations: Locations, draws: int = 0) -> dict[str, Array]:
        """As values of the finite-element field, and with so many joint draws."""
        batches = self.posterior.batches(locations.cells.size)
        pieces = [Locations(locations.cells[b], locations.reference[b]) for b in batches]
        return _joined([self._columns(piece, draws) for piece in pieces])

    def _deviations(self, points: Array) -> tuple[Array, Array]:
        mean, by_chain = self.posterior.theta(points, unknown=self.unknown.name)
        deviations = by_chain.reshape(len(points), -1)
        deviations -= deviations.mean(axis=1, keepdims=True)
        return mean, deviations

    def _columns(self, locations: Locations, count: int) -> dict[str, Array]:
        unknown = self.unknown
        at = FieldAtPoints(unknown, self.mesh, locations)
        nearby = np.unique(at.from_summary.indices)
        places = map_to_physical(self.mesh, locations)
        points = [at.nodes, places, summary_points(unknown.element, self.mesh)[nearby]]
        ends = np.cumsum([len(at.nodes), len(places)])
        means, deviations = self._deviations(np.vstack(points))
        at_nodes, at_places, at_summary = np.vsplit(deviations, ends)
        stretch = self.summary_sd[nearby] / np.maximum(at_summary.std(axis=1), 1e-300)
        drawn = at.from_nodes @ at_nodes
        deviations = drawn * (at.from_summary[:, nearby] @ stretch)[:, None]
        mean = at.from_nodes @ means[: ends[0]]
        # Between its nodes, the element misses some of θ.
        missed = (means[ends[0] : ends[1]] - mean) ** 2 + np.var(at_places - drawn, axis=1)
        missed *= not self.posterior.is_format_1
        sample = None if self.posterior.is_normal else deviations
        columns = self._summaries(at.background, mean, deviations.std(axis=1), sample, missed)
        if count:
            # Draws that fit the readings through the true model would not, once stretched.
            is_kept = self.posterior.sampled and not self.posterior.is_format_1
            joint = drawn if is_kept else deviations
            chosen = self._choose(joint.reshape(mean.size, *self.posterior.draws.shape[:2]), count)
            values = unknown.link(mean + chosen.T, at.background)
            columns |= {f"draw_{number}": row for number, row in enumerate(values)}
        return columns

    def _summaries(
        self,
        background: Array,
        mean: Array,
        sd: Array,
        deviations: Array | None,
        missed: Array | float = 0,
    ) -> dict[str, Array]:
        """From θ's draws less their mean, or else taking θ as normal.

        `missed` is a further variance, which widens the sd and the interval.
        """
        link, name, levels = self.unknown.link, self.unknown.name, [0.5, 0.05, 0.95]
        with np.errstate(over="ignore"):
            if deviations is None:
                nodes, weights = np.polynomial.hermite_e.hermegauss(20)
                spread, weights = np.nan_to_num(sd), weights / weights.sum()
                terms = zip(nodes, weights, strict=True)
                average = reduce(
                    np.add, (w * link(mean + spread * z, background) for z, w in terms)
                )
                quantiles = [mean, *(mean + sd * z for z in ndtri(levels[1:]))]
            else:
                average = link(mean + deviations.T, background).mean(axis=0)
                rule: Any = "linear" if self.posterior.is_format_1 else "weibull"
                quantiles = [mean + each for each in _quantiles(deviations, levels, rule)]
            middle, z = quantiles[0], ndtri(levels[2])
            below, above = (np.sqrt((q - middle) ** 2 + z**2 * missed) for q in quantiles[1:])
            median, low, high = (link(middle + step, background) for step in (0, -below, above))
        return {
            theta_name(name, "mean"): mean,
            theta_name(name, "sd"): np.sqrt(sd**2 + missed),
            f"{name}_mean": average,
            f"{name}_median": median,
            f"{name}_q05": low,
            f"{name}_q95": high,
        }

    def _choose(self, by_chain: Array, count: int) -> Array:
        """`count` joint draws: the stored ones, and past those, normal blends within a chain."""
        points, chains, length = by_chain.shape
        random = keyed_random(self.seed, "exported draws")
        chosen = [by_chain.reshape(points, -1)[:, random.permutation(chains * length)[:count]]]
        for chain, extra in enumerate(
            random.multinomial(max(count - chains * length, 0), [1 / chains] * chains)
        ):
            centre = by_chain[:, chain].mean(axis=1, keepdims=True)
            blends = random.standard_normal((length, extra)) / np.sqrt(length)
            chosen.append(centre + (by_chain[:, chain] - centre) @ blends)
        return np.hstack(chosen)


def _quantiles(rows: Array, levels: list[float], rule: Any) -> Array:
    """Of each row. Sorting is several times as fast as the selection in NumPy's own."""
    ordered, ranks = np.sort(rows), np.quantile(np.arange(rows.shape[1]), levels, method=rule)
    below, above = (ordered[:, rounded(ranks).astype(int)] for rounded in (np.floor, np.ceil))
    return (below + ranks % 1 * (above - below)).T


def _joined(parts: list[dict[str, Array]]) -> dict[str, Array]:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
