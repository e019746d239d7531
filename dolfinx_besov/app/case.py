"""A problem's inputs, joined into the objects that inference takes."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dolfinx_besov.app.building import build_forward
from dolfinx_besov.app.experiments import build_experiments
from dolfinx_besov.app.fingerprint import fingerprints
from dolfinx_besov.app.fitted_readings import Fitted, against_baseline, prepare, with_uniform
from dolfinx_besov.app.inputs import Inputs
from dolfinx_besov.app.memory import Sizes, require_memory
from dolfinx_besov.app.priors import Priors
from dolfinx_besov.app.readings_table import Observations, read_observations
from dolfinx_besov.core.errors import InputError
from dolfinx_besov.core.maps import Array, Indices, Mask
from dolfinx_besov.core.ranks import Team, shared_errors
from dolfinx_besov.inference.anchor import Anchor
from dolfinx_besov.inference.families.base import SampledFamily
from dolfinx_besov.inference.families.fixed_shape import Exponential
from dolfinx_besov.inference.families.free import Free
from dolfinx_besov.inference.inversion import Inversion
from dolfinx_besov.inference.methods.mcmc import Effort
from dolfinx_besov.inference.pipeline import Plan
from dolfinx_besov.models.forward import Forward
from dolfinx_besov.observations.readings import Readings
from dolfinx_besov.observations.sites import Sites, distinct
from dolfinx_besov.priors.product import ERRORS, Product, Term
from dolfinx_besov.results.field_values import summary_points


def build_case(inputs: Inputs, team: Team) -> Case:
    """Validates the whole problem, and its size before the model takes any memory. Collective."""
    with shared_errors(team.world):
        observations = read_observations(inputs, build_experiments(inputs))
        require_memory(inputs.settings, problem_sizes(inputs, observations), team.ranks_on_node)
    case = Case(inputs, build_forward(inputs, team), observations)
    _ = case.inversion
    with shared_errors(team.world):
        _ = case.plan
    return case


def problem_sizes(inputs: Inputs, observations: Observations) -> Sizes:
    size = Priors(inputs, int(observations.is_fitted.sum())).size_bound
    return Sizes.of_mesh(inputs.mesh, observations.value.size, size)


@dataclass(frozen=True, eq=False)
class Case:
    inputs: Inputs
    forward: Forward
    observations: Observations

    @cached_property
    def fingerprints(self) -> tuple[str, ...]:
        """This run's, and then those that earlier formats gave it."""
        return fingerprints(self.inputs, self.observations.table)

    @cached_property
    def points(self) -> dict[str, Array]:
        """Where each unknown's summaries are kept."""
        unknowns = self.forward.unknowns.values()
        return {each.name: summary_points(each.element, self.forward.mesh) for each in unknowns}

    def errors(self, anchor: Anchor, noise: float) -> tuple[Array, Mask]:
        """The sd of each row's error, shared ones included, and whether it is an outlier."""
        readings, fitted, found = self.all_readings, self.fitted, anchor.inversion.readings
        is_outlier, sigma = np.zeros(len(readings), dtype=bool), readings.sigma.copy()
        is_outlier[self.rows] = fitted.is_spike | (found.inflation > 1)[fitted.source]
        sigma[self.rows] *= (found.sigma / fitted.readings.sigma)[fitted.source]
        variance = (sigma * np.where(readings.sites.is_state, max(noise, fitted.scatter), 1)) ** 2
        for term in self._error_terms(readings):
            variances = term.prior.law(term.own(anchor.fit.hyper)).variances
            variance += term.prior.at(readings.row).variance(variances)  # type: ignore[arg-type]
        return np.sqrt(variance), is_outlier

    @cached_property
    def rows(self) -> Indices:
        """The table's row of each fitted reading."""
        data = self.observations
        rows = np.flatnonzero(data.is_fitted)
        # A block of the Jacobian's rows then needs the solves of one experiment only.
        return rows[np.lexsort((data.sites.experiment[rows], ~data.sites.is_state[rows]))]

    @cached_property
    def all_readings(self) -> Readings:
        """One for each row of the table, fitted or not."""
        data, sites = self.observations, self.observations.sites
        value = np.log(data.value, out=data.value.copy(), where=sites.is_logarithmic)
        has_offset = sites.is_state & (self.inputs.settings.data.offsets == "experiment")
        if self.forward.has_free_level and np.any(
            data.is_fitted & sites.is_state & ~has_offset & ~sites.datum.is_given
        ):
            raise InputError(
                "No condition fixes the state's level, so only its differences can be fitted. Give "
                'a boundary a value, the readings a reference, or set data.offsets = "experiment".'
            )
        readings = Readings(
            sites,
            value,
            data.sigma,
            np.where(has_offset, data.label, -1),
            np.ones(value.size),
            np.arange(value.size),
            _batches(sites, self._wells),
            data.has_sigma,
        )
        if data.baseline is not None:
            return against_baseline(readings, data.baseline, self.forward)
        if self.forward.is_transient:
            return with_uniform(readings, data.is_fitted, self.forward)
        return readings

    @cached_property
    def fitted(self) -> Fitted:
        return prepare(self.all_readings[self.rows], self.inputs.settings, self.forward)

    @cached_property
    def inversion(self) -> Inversion:
        forward, team = self.forward, self.forward.team
        fitted, seed = self.fitted, self.inputs.settings.inference.seed
        return Inversion(
            forward, fitted.readings, fitted.noise, self.points, team, team.ensemble, seed
        )

    @cached_property
    def priors(self) -> Priors:
        readings, typical = self.inversion.readings, None
        if self.forward.is_regression and readings.states:
            typical = float(np.median(readings.value[: readings.states])), readings.spread
        sensors = np.vstack([readings.sites.points, *self._wells])
        return Priors(
            self.inputs, len(readings), sensors[np.isfinite(sensors).all(axis=1)], typical
        )

    @cached_property
    def plan(self) -> Plan:
        inference, first = self.inputs.settings.inference, self.priors.first
        q = inference.q or first.lead.p
        family: SampledFamily = Free() if q == "free" else Exponential(q)
        # Unless it is given, a small model gets a larger sample.
        draws = inference.effective_draws or int(np.clip(2e6 / self.forward.state_size, 400, 1600))
        prior = Product((*first.terms, *self._error_terms(self.fitted.readings)))
        return Plan(
            prior, self.priors.kinds, inference.method, family, Effort(inference.chains, draws)
        )

    def _error_terms(self, readings: Readings) -> list[Term]:
        shared = self.fitted.noise.terms(readings)
        return [Term(ERRORS, prior, f"{name}: ") for name, prior in shared.items()]

    @cached_property
    def _wells(self) -> list[Array]:
        """Each experiment's wells' coordinates."""
        nowhere = np.empty((0, self.forward.mesh.dimension))
        return [
            e.wells.places.points if e.wells else nowhere for e in self.forward.experiments.values()
        ]


def _batches(sites: Sites, wells: list[Array]) -> Indices:
    """One number for a sensor's series in one experiment, and for the same with well and sensor
    exchanged, which reciprocity makes equal."""
    sources = np.array([each[0] if len(each) == 1 else np.nan * sites.points[0] for each in wells])
    is_pair = np.isfinite(sources[sites.experiment, 0]) & sites.is_point
    if not is_pair.any():
        return distinct(sites.sensor, sites.experiment)[1]
    rounding = 1e-4 * (np.nanmax(np.ptp(sites.points[is_pair], axis=0)) or 1)
    ends = np.vstack([sources[sites.experiment], sites.points])
    one, other = np.sort(distinct(*np.round(ends / rounding).T)[1].reshape(2, -1), axis=0)
    keys = np.where(is_pair, [one, other], [-1 - sites.sensor, sites.experiment])
    return distinct(*keys, sites.component)[1]
