"""A forward model with its data: what every basis's posterior has in common."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from dolfinx_besov.app.experiments import build_experiments
from dolfinx_besov.app.field import summary_points
from dolfinx_besov.app.forward import Forward
from dolfinx_besov.app.inputs import Inputs
from dolfinx_besov.app.memory import Sizes, max_rank, require_memory
from dolfinx_besov.app.prior_plan import PriorPlan
from dolfinx_besov.app.readings import Observations, read_observations
from dolfinx_besov.app.residuals import build_residuals
from dolfinx_besov.core.ensemble import keyed_random
from dolfinx_besov.core.errors import InputError
from dolfinx_besov.core.maps import Chain, Map
from dolfinx_besov.core.ranks import Team, shared_errors
from dolfinx_besov.inference.target import Hyperparameters, Target
from dolfinx_besov.priors.modulation import bumps
from dolfinx_besov.wavelets.basis import Basis
from dolfinx_besov.wavelets.projection import Projection

# A typical noise is this share of the readings' spread, give or take a factor of twenty.
_TYPICAL_NOISE = 0.05
_BLOCK_ENTRIES = 2**22
# Past this the solves are the whole cost. A row of the Jacobian takes one, while a direction of
# its sketch takes several in each experiment.
_DEAR_SOLVE = 0.2
_THINNED_SECONDS = 100.0


def build_inversion(inputs: Inputs, team: Team) -> "Inversion":
    """Validates the whole problem, and its size before the model takes any memory. Collective."""
    with shared_errors(team.world):
        observations = read_observations(inputs, build_experiments(inputs))
        require_memory(inputs.settings, problem_sizes(inputs, observations), team.ranks_on_node)
    return Inversion(Forward(inputs, team), observations)


def problem_sizes(inputs: Inputs, observations: Observations) -> Sizes:
    plan = PriorPlan(inputs, int(observations.is_fitted.sum()))
    return Sizes.of_mesh(inputs.mesh, observations.value.size, plan.size_bound)


class Inversion:
    """Building it is collective.

    Attributes:
        residuals: The map from θ to the standardised residuals.
    """

    def __init__(self, forward: Forward, observations: Observations) -> None:
        self.forward, self.observations = forward, observations
        self.inputs, self.team = forward.inputs, forward.team
        self.settings = forward.inputs.settings
        fitted = observations.value[observations.is_fitted]
        # In direct regression θ has the data's units.
        amplitude = float(np.std(fitted) or 1) if forward.is_regression else None
        self.plan = PriorPlan(self.inputs, fitted.size, amplitude)
        self.residuals, self.likelihood = build_residuals(forward, observations)

        noise = self.settings.data.noise
        if noise is None:
            noise = 1.0 if self.observations.has_sigma or not self.likelihood.scaled else "learn"
        typical = _typical_noise(self.observations) if noise == "learn" else None
        self.hyperprior = replace(self.plan.hyperprior, noise=typical)
        self.first_guess = Hyperparameters(
            float(typical or noise), self.plan.scale, self.plan.alpha
        )

    @cached_property
    def fingerprint(self) -> str:
        return self.inputs.fingerprint(self.observations.table)

    def thinned(self) -> "Inversion":
        """The same with a random sample of the readings, or itself if it is quick enough to fit."""
        count = int(np.clip(_THINNED_SECONDS / self.solve_cost, 300, 2000))
        rows = np.flatnonzero(self.observations.is_fitted & ~self.observations.is_core)
        if rows.size < 2 * count:
            return self
        kept = self.observations.is_fitted.copy()
        random = keyed_random(self.settings.inference.seed, "thinning")
        kept[random.permutation(rows)[count:]] = False
        return Inversion(self.forward, replace(self.observations, is_fitted=kept))

    def target(self, basis: Basis, scale_spread: float = 0, residuals: Map | None = None) -> Target:
        """The posterior in a basis. `residuals` may stand in for the true ones."""
        prior = self.plan.prior(basis)
        projection = self.forward.projection(basis, self.plan.has_constant)
        longest = max(self.forward.space.global_size, self.likelihood.scaled)
        solves_are_dear = self.solve_cost > _DEAR_SOLVE
        return Target(
            Chain(projection, residuals or self.residuals),
            self.likelihood,
            prior,
            self.team.ensemble,
            self.settings.inference.seed,
            block_width=int(np.clip(_BLOCK_ENTRIES // longest, 8, 32)),
            max_rank=max_rank(prior.size, self.likelihood.scaled),
            direction_cost=4 * len(self.forward.experiments) if solves_are_dear else 1,
            bumps=bumps(basis, scale_spread) if scale_spread else None,
        )

    def summary_projection(self, basis: Basis, most_points: int | None = None) -> Projection:
        """θ where results are kept, or at an even choice of those places."""
        points = summary_points(self.settings.field, self.inputs.mesh)
        if most_points:
            points = points[basis.region.cutoff(points) > 0.5 * basis.region.cutoff(points).max()]
            points = np.random.default_rng(0).permutation(points)[:most_points]
        return Projection(basis, points, self.plan.has_constant)

    @cached_property
    def solve_cost(self) -> float:
        """About how many seconds one value and gradient takes on a current core.

        Budgets count in this rather than by the clock, so that results do not depend on timing.
        """
        unknowns, dimension = self.forward.state_size, self.inputs.mesh.dimension
        factorization = (0, 4e-9 * unknowns**1.5, 2e-10 * unknowns**2)[dimension - 1]
        per_unknown = 2e-7 * (1 + len(self.forward.experiments))
        repeats = 1 if self.settings.pde.kind in ("direct", "darcy", "schroedinger") else 5
        return 4e-4 + repeats * (factorization + per_unknown * unknowns)


def _typical_noise(observations: Observations) -> float:
    if observations.has_sigma:
        return 1.0
    values = observations.value[observations.is_fitted & ~observations.is_core]
    if not values.size:
        raise InputError('data.noise = "learn" needs readings of the state.')
    return _TYPICAL_NOISE * float(np.std(values) or np.abs(values).max() or 1)
