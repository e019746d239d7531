"""A model with its readings and their noise: what the posteriors under all priors share."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from math import ceil
from typing import NamedTuple

import numpy as np

from dolfinx_besov.core.ensemble import Ensemble
from dolfinx_besov.core.errors import InputError
from dolfinx_besov.core.maps import Array, Chain, Indices, Linearization, Map, Stack, Sum, Tangent
from dolfinx_besov.core.ranks import Replicate, Team
from dolfinx_besov.inference.target import Latest, Target
from dolfinx_besov.observations.condensation import condense
from dolfinx_besov.observations.likelihood import Likelihood
from dolfinx_besov.observations.noise import Noise
from dolfinx_besov.observations.offsets import LessOffsets
from dolfinx_besov.observations.readings import Predictor, Readings
from dolfinx_besov.priors.prior import Belief
from dolfinx_besov.priors.product import ERRORS, Product

_NOISE_SPREAD = 1.5
# Exact data would drive the noise to zero and the rank to its limit.
_LEAST_NOISE = 1e-3
_BLOCK_ENTRIES = 2**22
# Past this many unknowns the solves are the whole cost.
_LARGE_STATE = 30_000


class _Rows(NamedTuple):
    """The least-squares problem: `weights` times what `predict` gives should be `data`."""

    predict: Map
    weights: Array
    data: Array
    offsets: LessOffsets
    leftover: float = 0.0


@dataclass(frozen=True, eq=False)
class Inversion:
    """Its methods are collective over the solve group.

    Attributes:
        points: Where each unknown's summaries are kept, the same on every rank.
        ensemble: Shares the work of its fits.
        latest: Is shared by its targets, and by those of its copies.
    """

    forward: Predictor
    readings: Readings
    noise: Noise
    points: dict[str, Array]
    team: Team
    ensemble: Ensemble
    seed: int = 0
    latest: Latest = field(default_factory=dict)

    def keeping(self, rows: Indices) -> Inversion:
        """The same with some of the readings."""
        return replace(self, readings=self.readings[rows])

    @cached_property
    def likelihood(self) -> Likelihood:
        readings, rows = self.readings, self._rows
        fixed = len(readings) - readings.states
        # Integrating an offset against its flat prior uses up one reading.
        totals = rows.offsets.totals[rows.offsets.totals > 0]
        if (freedom := readings.states - totals.size) + fixed == 0:
            raise InputError(
                "Each experiment has one reading, and its offset leaves nothing to fit."
            )
        constant = np.log(readings.sigma * readings.inflation).sum() + np.log(totals).sum() / 2
        constant += fixed * np.log(2 * np.pi) / 2
        scaled, freedom = rows.data.size - fixed, ceil(freedom / self.noise.redundancy)
        return Likelihood(scaled, freedom, fixed, rows.leftover, constant, self._noise_level())

    @property
    def is_condensed(self) -> bool:
        return self._rows.data.size < len(self.readings)

    @property
    def offsets(self) -> LessOffsets:
        """As they act on the residuals."""
        return self._rows.offsets

    @cached_property
    def predict(self) -> Map:
        """From θ to the readings."""
        return self.forward.readings(self.readings.sites)

    def theta(self, prior: Product) -> Map:
        """From replicated coordinates to this rank's values of θ."""
        places = {name: space.points for name, space in self.forward.spaces.items()}
        return Chain(Replicate(self.team.group), prior.fields(places))

    def predictions(self, prior: Product, predict: Map | None = None) -> Map:
        """From coordinates to the readings, with the errors that they share."""
        predictions = Chain(self.theta(prior), predict or self.predict)
        if any(term.unknown == ERRORS for term in prior.terms):
            return Sum(predictions, prior.fields({ERRORS: self.readings.row}))
        return predictions

    def residuals(self, prior: Product) -> Map:
        """From coordinates to a residual for every reading, even if the fit condenses them."""
        return Chain(self.predictions(prior), _Misfit(self._plain_rows))

    def tangent(self, prior: Product, x: Array) -> Map:
        """The model linearised at some coordinates, to stand in for it in `target`."""
        return Tangent(self._rows.predict, self.theta(prior)(x))

    def target(self, prior: Product, tangent: Map | None = None) -> Target:
        rows, likelihood, size = self._rows, self.likelihood, self.forward.state_size
        longest = max(size, *map(len, self.points.values()), likelihood.scaled)
        experiments = np.unique(self.readings.sites.experiment).size
        return Target(
            Chain(self.predictions(prior, tangent or rows.predict), _Misfit(rows)),
            likelihood,
            prior,
            self.ensemble,
            self.seed,
            block_width=int(np.clip(_BLOCK_ENTRIES // longest, 8, 32)),
            is_large=size > _LARGE_STATE,
            experiments=experiments,
            latest=self.latest,
        )

    @cached_property
    def _rows(self) -> _Rows:
        readings, count = self.readings, self.readings.states
        weights = 1 / (readings.sigma * readings.inflation)
        data, states = readings.value * weights, readings.sites[:count]
        if count and states.is_point.all() and not self.noise.terms(readings):
            probes = self.forward.probes(states)
            probes = replace(probes, weights=probes.weights * weights[:count, None])
            columns = np.column_stack([data, weights])[:count]
            if condensed := condense(probes, columns, readings.offset[:count]):
                probes, (values, unit), label, leftover = condensed
                others = [self.forward.readings(readings.sites[count:])] * (count < len(readings))
                return _Rows(
                    Stack(self.forward.state(probes), *others),
                    np.append(np.ones(values.size), weights[count:]),
                    np.append(values, data[count:]),
                    LessOffsets(
                        np.append(label, readings.offset[count:]), np.append(unit, weights[count:])
                    ),
                    leftover,
                )
        return self._plain_rows

    @cached_property
    def _plain_rows(self) -> _Rows:
        readings = self.readings
        weights = 1 / (readings.sigma * readings.inflation)
        offsets = LessOffsets(readings.offset, weights)
        return _Rows(self.predict, weights, readings.value * weights, offsets)

    def _noise_level(self) -> float | Belief:
        readings, sd = self.readings, self.noise.sd
        if sd is None and (readings.has_sigma or not readings.states):
            return 1.0
        if sd is not None and sd != "learn":
            return sd
        if not readings.states:
            raise InputError('data.noise = "learn" needs readings of the state.')
        typical = 1.0 if readings.has_sigma else readings.typical_error
        return Belief(np.log(typical), _NOISE_SPREAD, lower=np.log(_LEAST_NOISE * typical))


class _Misfit(Map):
    def __init__(self, rows: _Rows) -> None:
        self._weights, self._data, self._offsets = rows.weights[:, None], rows.data, rows.offsets

    def linearize(self, x: Array) -> Linearization:
        return Linearization(
            self._offsets.apply(self._weights[:, 0] * x - self._data),
            lambda block: self._offsets.apply(self._weights * block),
            lambda block: self._weights * self._offsets.transpose(block),
        )
