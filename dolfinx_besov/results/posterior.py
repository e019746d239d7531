"""The posterior as draws of priors' coordinates, chain by chain, each chain under its own prior."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import xarray as xr

from dolfinx_besov.core.errors import SolverError
from dolfinx_besov.core.maps import Array, BlockProduct, Chain, Map
from dolfinx_besov.core.ranks import Replicate
from dolfinx_besov.geometry.mesh import Mesh
from dolfinx_besov.inference.approximation import Approximation
from dolfinx_besov.models.forward import Forward
from dolfinx_besov.priors.product import ERRORS, Product, Term
from dolfinx_besov.priors.records import Tabulated, restore
from dolfinx_besov.priors.unknown import COEFFICIENT
from dolfinx_besov.results.field_values import cell_nodes

_DRAWS_AT_ONCE = 32
_MOST_SOLVED_DRAWS = 400
_BLOCK_ENTRIES = 2**22


@dataclass(frozen=True, eq=False)
class Posterior:
    """Chains have equal weight. Where their priors differ in size, the arrays are padded with 0.

    Attributes:
        priors: Each chain's. Chains under one prior share the object.
        means: Each chain's mean coordinates, (chains, coordinates).
        draws: (chains, draws, coordinates).
        sampled: Whether the draws fit the readings through the true model, not only its tangent.
        is_format_1: Whether it was stored so, and keeps that format's quantiles and exported draws.
    """

    priors: Sequence[Product]
    means: Array
    draws: np.ndarray
    sampled: bool
    is_format_1: bool = False

    @property
    def is_normal(self) -> bool:
        """Whether θ at a point may be taken as normal, so that its quantiles are exact."""
        return not self.sampled and len({prior.lead.name for prior in self.priors}) == 1

    def chain(self, number: int) -> tuple[Array, Array]:
        """One chain's mean and its draws as rows, without the padding."""
        size = self.priors[number].size
        return self.means[number, :size], self.draws[number, :, :size].astype(float)

    def theta(
        self, points: Array, draws: slice = slice(None), unknown: str = COEFFICIENT
    ) -> tuple[Array, Array]:
        """An unknown's θ at any points: its mean, and draws as (points, chains, draws)."""
        fields = {prior: prior.fields({unknown: points}) for prior in set(self.priors)}
        total = np.zeros(len(points))
        values = np.empty((len(points), *self.draws[:, draws].shape[:2]))
        for number, prior in enumerate(self.priors):
            mean, rows = self.chain(number)
            total += fields[prior](mean)
            for first in range(0, values.shape[2], _DRAWS_AT_ONCE):
                piece = slice(first, first + _DRAWS_AT_ONCE)
                values[:, number, piece] = fields[prior].apply(rows[draws][piece].T.copy())
        return total / len(self.priors), values

    def thetas(self, forward: Forward) -> list[Map]:
        """For each chain, the map from its coordinates to the forward model's θ."""
        places = {name: space.points for name, space in forward.spaces.items()}
        maps = {p: Chain(Replicate(forward.team.group), p.fields(places)) for p in set(self.priors)}
        return [maps[prior] for prior in self.priors]

    def moments(self, forward: Forward, readings: Map, spread: bool = True) -> tuple[Array, Array]:
        """The mean of a map of θ, and if `spread` its variance. Collective.

        Sampled draws go through the true model. Others go through the tangent at their mean: that
        is the model they were fitted with, and the one in which they agree with the data.
        """
        (chains, count), thetas = self.draws.shape[:2], self.thetas(forward)

        def by_solving(number: int) -> Array:
            draws = self.chain(number)[1]
            mean = squares = np.zeros(1)
            kept = np.arange(0, count, max(chains * count // _MOST_SOLVED_DRAWS, 1))
            if not spread:
                few = min(count, -(-_MOST_SOLVED_DRAWS // (4 * chains)))
                kept = np.linspace(0, count - 1, few).astype(int)
            seen = 0
            for draw in draws[kept]:
                # A draw on the brink of what can be solved must not cost the others' answer.
                with suppress(SolverError):
                    change, seen = readings(thetas[number](draw)) - mean, seen + 1
                    mean, squares = mean + change / seen, squares + change**2 * (seen - 1) / seen
            return np.array([mean, squares / seen]) if seen else np.empty(0)

        def by_tangent(numbers: list[int]) -> Array:
            mean = self.chain(numbers[0])[0]
            point = Chain(thetas[numbers[0]], readings).linearize(mean)
            width = int(np.clip(_BLOCK_ENTRIES // max(point.value.size, forward.size), 4, 32))
            draws = np.vstack([self.chain(number)[1] for number in numbers]) - mean
            squares = np.zeros(point.value.size)
            for first in range(0, len(draws) if spread else 0, width):
                squares += np.sum(point.jvp(draws[first : first + width].T.copy()) ** 2, axis=1)
            return np.array([point.value, squares / len(draws)])

        ensemble = forward.team.ensemble
        if self.sampled:
            parts = [part for part in ensemble.map(by_solving, range(chains)) if part.size]
            if not parts:
                raise SolverError("The model could be solved at none of the posterior's draws.")
            weights = [1] * len(parts)
        else:
            alike: dict[bytes, list[int]] = {}
            for number, mean in enumerate(self.means):
                alike.setdefault(mean.tobytes(), []).append(number)
            parts = ensemble.map(by_tangent, list(alike.values()))
            weights = list(map(len, alike.values()))
        means, variances = np.array(parts).swapaxes(0, 1)
        mean = np.average(means, 0, weights)
        variance = np.average(variances + (means - mean) ** 2, 0, weights)
        return mean, variance + (0 if spread and chains * count > 1 else np.nan)

    def some_chains(self, count: int) -> Posterior:
        """Up to `count`, evenly chosen."""
        kept = np.unique((2 * np.arange(count) + 1) * len(self.priors) // (2 * count))
        priors = [self.priors[number] for number in kept]
        return replace(self, priors=priors, means=self.means[kept], draws=self.draws[kept])

    def batches(self, count: int) -> list[slice]:
        """Runs of `count` points, short enough for all their draws to fit in memory."""
        length = max(_BLOCK_ENTRIES // self.draws[..., 0].size, 1)
        return [slice(first, first + length) for first in range(0, count, length)]

    def groups(self, levels: Array) -> dict[str, xr.Dataset]:
        """`levels` has the noise and the scale of each draw."""
        axes, distinct = ("chain", "draw"), list(dict.fromkeys(self.priors))
        numbers = {axis: np.arange(n) for axis, n in zip(axes, self.draws.shape, strict=False)}
        draws = {
            "coefficients": ((*axes, "coefficient"), self.draws),
            "noise": (axes, levels[..., 0]),
            "scale": (axes, levels[..., 1]),
        }
        basis = {
            "prior": ("chain", list(map(distinct.index, self.priors))),
            "mean": (("chain", "coefficient"), self.means),
        }
        attributes = {
            "priors": json.dumps(list(map(record, distinct))),
            "sampled": int(self.sampled),
        }
        return {
            "posterior": xr.Dataset(draws, numbers),
            "basis": _wavelet_facts(self.priors).assign(basis).assign_attrs(attributes),
        }


def _wavelet_facts(priors: Sequence[Product]) -> xr.Dataset:
    """The Besov chains' basis, for other programs to read. Other chains have no shift."""
    bases = [(prior.lead.record() or {}).get("basis") for prior in priors]
    if not (first := next(filter(None, bases), None)):
        return xr.Dataset()
    region = first["region"]
    shifts = [each["shift"] if each else np.nan * np.array(first["shift"]) for each in bases]
    corners = {name: ("axis", region[name]) for name in ("lower", "upper")}
    attributes = {key: first[key] for key in ("wavelet", "max_level")} | {
        "taper": np.nan if region["taper"] is None else region["taper"],
        "is_ball": int(region["is_ball"]),
        "has_constant": int(sum(term.unknown == COEFFICIENT for term in priors[0].terms) > 1),
    }
    return xr.Dataset({"shift": (("chain", "axis"), shifts), **corners}, attrs=attributes)


def _storable(prior: Product, forward: Forward) -> tuple[Product, BlockProduct]:
    """The prior without the readings' errors, in a form that has a record, and the map to that."""
    kept, run = Product(tuple(t for t in prior.terms if t.unknown != ERRORS)), prior.runs[0]
    if prior.lead.record() is not None:
        return kept, lambda block: block[: kept.size]
    element, cells = forward.unknowns[COEFFICIENT].element, np.arange(len(forward.mesh.cells))
    nodes = np.unique(cell_nodes(element, forward.mesh, cells), axis=0)
    field, rest = prior.lead.at(nodes), slice(run.stop, kept.size)
    return kept.led_by(Tabulated(nodes)), lambda b: np.vstack([field.apply(b[run]), b[rest]])


def collect(
    parts: Sequence[tuple[Product, Approximation]], forward: Forward
) -> tuple[Posterior, Array]:
    """The parts as one posterior, and the noise and the scale of each of its draws."""
    length = min(part.draws.shape[1] for _, part in parts)
    priors, means, draws, levels = [], [], [], []
    for given, part in parts:
        prior, convert = _storable(given, forward)
        kept = np.linspace(0, part.draws.shape[1] - 1, length).round().astype(int)
        for deviations, chain_levels in zip(part.draws, part.levels, strict=True):
            priors.append(prior)
            means.append(convert(part.mean[:, None])[:, 0])
            draws.append(convert((part.mean + deviations[kept]).T).T.astype(np.float32))
            levels.append(chain_levels[kept])
    paddings = [(0, max(map(len, means)) - len(mean)) for mean in means]
    posterior = Posterior(
        priors,
        np.array([np.pad(mean, padding) for mean, padding in zip(means, paddings, strict=True)]),
        np.array([np.pad(rows, ((0, 0), p)) for rows, p in zip(draws, paddings, strict=True)]),
        parts[0][1].fits_data,
    )
    return posterior, np.array(levels)


def record(prior: Product) -> list[Mapping[str, Any]]:
    return [{"unknown": term.unknown, **(term.prior.record() or {})} for term in prior.terms]


def restored(records: Sequence[dict[str, Any]], mesh: Mesh) -> Product:
    return Product(tuple(Term(each["unknown"], restore(each, mesh)) for each in records))


def stored_posterior(tree: xr.DataTree, mesh: Mesh) -> Posterior:
    node = tree["basis"]
    priors = [restored(records, mesh) for records in json.loads(node.attrs["priors"])]
    return Posterior(
        [priors[number] for number in node["prior"].values],
        node["mean"].values,
        tree["posterior/coefficients"].values,
        bool(node.attrs["sampled"]),
        "is_format_1" in node.attrs,
    )
