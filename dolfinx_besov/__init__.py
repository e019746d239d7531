"""Bayesian inversion of PDE coefficients with edge-preserving Besov priors."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from dolfinx_besov.api import Problem
    from dolfinx_besov.checks import adjoint_error, taylor_order
    from dolfinx_besov.errors import InputError, SolverError, StoppedEarly
    from dolfinx_besov.fem.gather import mesh_from_dolfinx
    from dolfinx_besov.geometry.mesh import Mesh
    from dolfinx_besov.rates.study import study_rates
    from dolfinx_besov.result import Result, load
    from dolfinx_besov.templates import write_example

__all__ = [
    "InputError",
    "Mesh",
    "Problem",
    "Result",
    "SolverError",
    "StoppedEarly",
    "adjoint_error",
    "load",
    "mesh_from_dolfinx",
    "study_rates",
    "taylor_order",
    "write_example",
]

# Lightest first. A name is imported when it is first used, so that `--help` answers at once.
_MODULES = (
    "errors",
    "checks",
    "geometry.mesh",
    "result",
    "api",
    "fem.gather",
    "rates.study",
    "templates",
)


def __getattr__(name: str) -> Any:
    for module in _MODULES if name in __all__ else ():
        if found := getattr(import_module(f"{__name__}.{module}"), name, None):
            return found
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
