"""A known field: its noisy readings, and other fields' distances from it."""

from dataclasses import replace
from typing import cast

import numpy as np

from dolfinx_besov.app.inputs import Inputs
from dolfinx_besov.app.readings_table import Observations
from dolfinx_besov.app.simulation import Field
from dolfinx_besov.core.errors import InputError
from dolfinx_besov.core.maps import Array, Chain, Map
from dolfinx_besov.core.ranks import shared_errors
from dolfinx_besov.io.tables import Table
from dolfinx_besov.models.forward import Forward
from dolfinx_besov.models.regression import Regression
from dolfinx_besov.priors.unknown import COEFFICIENT
from dolfinx_besov.studies.points import quadrature_sites, random_sites


class Truth:
    """θ₀ on the field's element. Every method is collective over the solve group.

    Attributes:
        theta: Its values on this rank.
        state: A map of θ whose Euclidean distances are the state's in L²(λ).
        coefficient: The same for the coefficient, which in direct regression is θ.
    """

    def __init__(self, inputs: Inputs, forward: Forward, field: Field) -> None:
        self.inputs, self.forward, space = inputs, forward, forward.spaces[COEFFICIENT]
        with shared_errors(forward.team.group):
            self.theta = np.broadcast_to(field(space.points), space.size).astype(float)
            if not np.isfinite(self.theta).all():
                raise InputError("theta should be finite everywhere on the mesh.")

        sites, weights = quadrature_sites(inputs, forward.degree)
        probes = forward.probes(sites)
        self.state = forward.state(replace(probes, weights=_weigh(probes.weights, weights)))
        self.coefficient: Map = self.state
        if not forward.is_regression:
            sites, weights = quadrature_sites(inputs, space.degree)
            probes = sites.probes(forward.mesh, space.degree)
            weighted = _weigh(probes.weights, weights)
            probes = replace(probes, weights=weighted, component=0 * probes.component)
            self.coefficient = Chain(forward.values, Regression(forward.parameters).observe(probes))
        self._exact = [(part, part(self.theta)) for part in (self.state, self.coefficient)]

    def squared_errors(self, theta: Array) -> Array:
        """‖G(θ) − G(θ₀)‖² and ‖f − f₀‖²."""
        return np.array([np.sum((part(theta) - exact) ** 2) for part, exact in self._exact])

    def observe(self, count: int, noise: float, random: np.random.Generator) -> Observations:
        """A data set. It has no table, which would cost more than the fit."""
        sites = random_sites(self.inputs, count, random)
        value = self.forward.state(self.forward.probes(sites))(self.theta)
        never = np.zeros(count, dtype=bool)
        return Observations(
            table=cast(Table, None),
            sites=sites,
            value=value + noise * random.standard_normal(count),
            sigma=np.ones(count),
            has_sigma=False,
            is_core=never,
            is_fitted=~never,
            at_well=never,
            label=sites.experiment,
        )


def _weigh(shape_values: Array, weights: Array) -> Array:
    return shape_values * np.sqrt(weights)[:, None]
