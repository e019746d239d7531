"""Bayesian inversion of PDE coefficients with edge-preserving Besov priors."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from dolfinx_besov.app.examples import write_example
    from dolfinx_besov.app.finished_run import Result, load
    from dolfinx_besov.app.parts import Besov, Edges, Equation, Matern, Readings, Unknown
    from dolfinx_besov.app.problem import Problem
    from dolfinx_besov.core.derivatives import adjoint_error, taylor_order
    from dolfinx_besov.core.errors import InputError, SolverError, StoppedEarly
    from dolfinx_besov.core.maps import Linearization, LinearMap, Map
    from dolfinx_besov.geometry.mesh import Mesh
    from dolfinx_besov.inference.approximation import Approximation
    from dolfinx_besov.models.gather import mesh_from_dolfinx
    from dolfinx_besov.models.model import Functionals, Model
    from dolfinx_besov.observations.noise import HeavyTailed, Noise
    from dolfinx_besov.priors.prior import Belief, Prior
    from dolfinx_besov.studies.study import study_rates

__all__ = [
    "Approximation",
    "Belief",
    "Besov",
    "Edges",
    "Equation",
    "Functionals",
    "HeavyTailed",
    "InputError",
    "LinearMap",
    "Linearization",
    "Map",
    "Matern",
    "Mesh",
    "Model",
    "Noise",
    "Prior",
    "Problem",
    "Readings",
    "Result",
    "SolverError",
    "StoppedEarly",
    "Unknown",
    "adjoint_error",
    "load",
    "mesh_from_dolfinx",
    "study_rates",
    "taylor_order",
    "write_example",
]

# A name is imported when it is first used, so that `--help` answers at once.
_HOMES = {
    "core.errors": "InputError SolverError StoppedEarly",
    "core.derivatives": "adjoint_error taylor_order",
    "core.maps": "LinearMap Linearization Map",
    "geometry.mesh": "Mesh",
    "priors.prior": "Belief Prior",
    "observations.noise": "HeavyTailed Noise",
    "models.gather": "mesh_from_dolfinx",
    "models.model": "Functionals Model",
    "inference.approximation": "Approximation",
    "app.parts": "Besov Edges Equation Matern Readings Unknown",
    "app.problem": "Problem",
    "app.finished_run": "Result load",
    "app.examples": "write_example",
    "studies.study": "study_rates",
}


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names.split():
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
