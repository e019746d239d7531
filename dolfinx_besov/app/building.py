"""The forward model that a problem's settings describe."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from dolfinx_besov.app.experiments import Formulas, build_experiments
from dolfinx_besov.app.inputs import Inputs
from dolfinx_besov.app.unknowns import build_unknowns, require_used
from dolfinx_besov.core.errors import InputError
from dolfinx_besov.core.ranks import Team
from dolfinx_besov.models import forward
from dolfinx_besov.models.model import Model
from dolfinx_besov.models.parameters import Parameters
from dolfinx_besov.models.physics import Experiment, Physics
from dolfinx_besov.models.posedness import check_well_posed
from dolfinx_besov.models.regression import Regression
from dolfinx_besov.models.solvers import SolverSettings
from dolfinx_besov.models.steady import SteadyModel
from dolfinx_besov.models.subdiffusion import SubdiffusionModel
from dolfinx_besov.models.system import System
from dolfinx_besov.models.transient.initial import Initial
from dolfinx_besov.models.transient.transient_model import TransientModel


def build_forward(
    inputs: Inputs, team: Team, parameters: Parameters | None = None
) -> forward.Forward:
    """With another model's `parameters`, it takes the same θ. Collective."""
    unknowns, experiments = build_unknowns(inputs), build_experiments(inputs)
    is_scenario = parameters is not None
    parameters = parameters or forward.discretize(unknowns, inputs.mesh, team)
    model = _model(inputs, parameters, list(experiments.values()), is_scenario)
    return forward.Forward(unknowns, parameters, model, experiments, team)


def _model(
    inputs: Inputs, parameters: Parameters, experiments: list[Experiment], is_scenario: bool
) -> Model:
    pde, formulas = inputs.settings.pde, Formulas(inputs)
    if pde.is_regression:
        return Regression(parameters)
    solver = SolverSettings(inputs.settings.solver.petsc_options)
    system = System(parameters, _physics(inputs, experiments), solver)
    if not is_scenario:
        require_used(inputs.settings, system.weak.samples.variables)
    initial: Initial = "steady" if pde.initial == "steady" else formulas(pde.initial)
    if pde.order is not None:
        return SubdiffusionModel(system, pde.order, initial)
    if pde.storage is not None:
        return TransientModel(system, initial)
    check_well_posed(system)
    return SteadyModel(system)


def _physics(inputs: Inputs, experiments: list[Experiment]) -> Physics:
    pde, script, formulas = inputs.settings.pde, inputs.script, Formulas(inputs)
    equation = pde.equation
    if script or callable(pde.kind):
        equation = replace(equation, residual=script.load() if script else pde.kind)  # type: ignore[arg-type]
    if pde.anisotropy is not None and len(pde.anisotropy) != inputs.mesh.dimension:
        raise InputError(
            f"pde.anisotropy needs a factor for each of {', '.join(inputs.mesh.axes)}."
        )
    return Physics(
        equation,
        experiments,
        pde.degrees or pde.degree,
        pde.components,
        {**inputs.known, **({} if pde.base is None else {"base": formulas.scalar(pde.base)})},
        [formulas.scalar(each) for each in pde.anisotropy or ()],
        formulas(pde.start),
        formulas(pde.storage if pde.order is None else 1),
        {name: _quantity(inputs, name, given) for name, given in (pde.quantities or {}).items()},
    )


def _quantity(inputs: Inputs, name: str, given: str | Callable[..., Any]) -> Callable[..., Any]:
    def missing(u: Any, f: Any) -> None:
        raise InputError(
            f"pde.quantities.{name} should name a function in the equation's own file, or be a "
            "function that is given from Python."
        )

    if callable(given):
        return given
    return replace(inputs.script, function=given).load() if inputs.script else missing
