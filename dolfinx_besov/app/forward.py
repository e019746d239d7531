"""The forward model: from θ on the mesh to readings of the state or of the coefficient."""

import numpy as np

from dolfinx_besov.app.experiments import build_experiments, formula
from dolfinx_besov.app.field import FieldAtPoints, background, link
from dolfinx_besov.app.inputs import Inputs
from dolfinx_besov.app.sites import Sites
from dolfinx_besov.app.unknowns import build_unknowns
from dolfinx_besov.core.errors import SolverError
from dolfinx_besov.core.maps import Array, Chain, Linearization, Map
from dolfinx_besov.core.ranks import Replicate, Team, shared_errors
from dolfinx_besov.models import equations
from dolfinx_besov.models.domain import Domain
from dolfinx_besov.models.field import FieldSpace
from dolfinx_besov.models.sensors import FieldSensors
from dolfinx_besov.models.solvers import SolverSettings
from dolfinx_besov.models.steady import SteadyModel
from dolfinx_besov.models.subdiffusion import SubdiffusionModel
from dolfinx_besov.observations.functionals import Probes
from dolfinx_besov.priors.links import Coefficient
from dolfinx_besov.priors.unknown import COEFFICIENT
from dolfinx_besov.wavelets.basis import Basis
from dolfinx_besov.wavelets.projection import Projection


class Forward:
    """The equation on this solve group's share of the mesh. Building it is collective.

    Attributes:
        model: The PDE, or `None` for direct regression.
        degree: The degree of the element that the state is read from.
    """

    def __init__(self, inputs: Inputs, team: Team) -> None:
        self.inputs, self.team = inputs, team
        settings = inputs.settings
        self.experiments = build_experiments(inputs)
        self.space = FieldSpace(Domain(inputs.mesh, team.group), settings.field.element)
        with shared_errors(team.group):
            self.background = background(settings.field, self.space.points)
        self.coefficient = Coefficient(link(settings.field), self.background)
        self.unknowns, self.spaces = build_unknowns(inputs), {COEFFICIENT: self.space}
        self.model = self._build_model()
        self.is_regression = self.model is None
        self.degree = self.model.degree if self.model else self.space.degree

    @property
    def state_size(self) -> int:
        return self.model.state_size if self.model else self.space.global_size

    @property
    def counts(self) -> tuple[int, int]:
        """This group's factorisations and solves so far."""
        return (
            (self.model.counts.factorizations, self.model.counts.solves) if self.model else (0, 0)
        )

    def projection(self, basis: Basis, constant: bool) -> Map:
        """From replicated coefficients to this rank's values of θ."""
        return Chain(Replicate(self.team.group), Projection(basis, self.space.points, constant))

    def probes(self, sites: Sites) -> Probes:
        return sites.probes(self.inputs.mesh, self.degree)

    def state(self, probes: Probes) -> Map:
        """From θ to readings of the state."""
        if self.model is None:
            return FieldSensors(self.space, probes)
        return Chain(self.coefficient, self.model.observe(probes))

    def log_coefficient(self, sites: Sites) -> Map:
        """From θ to the logarithm of the coefficient at the sites."""
        field, mesh = self.inputs.settings.field, self.inputs.mesh
        sensors = FieldSensors(self.space, sites.field_probes(mesh, self.space.degree))
        local_background = FieldAtPoints(field, mesh, sites.locations).background
        return Chain(sensors, Coefficient(link(field), local_background), _Logarithm())

    def _build_model(self) -> SteadyModel | SubdiffusionModel | None:
        pde, script = self.inputs.settings.pde, self.inputs.script
        experiments = list(self.experiments.values())
        solver = SolverSettings(self.inputs.settings.solver.petsc_options)
        if pde.kind == "direct":
            return None
        if pde.order is not None:
            initial = formula(pde.initial)
            return SubdiffusionModel(
                self.space, experiments, pde.order, initial, pde.degree, solver
            )
        if script:
            residual = script.load()
        else:
            residual = pde.kind if callable(pde.kind) else getattr(equations, pde.kind)
        model = SteadyModel(self.space, residual, experiments, pde.degree, pde.components, solver)
        model.check_well_posed(self.background)
        return model


class _Logarithm(Map):
    def linearize(self, x: Array) -> Linearization:
        if not np.all((x > 0) & np.isfinite(x)):
            raise SolverError("The coefficient has overflowed or vanished.")
        return Linearization(np.log(x), lambda b: b / x[:, None], lambda b: b / x[:, None])
