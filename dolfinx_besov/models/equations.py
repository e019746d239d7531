"""The built-in equations, written as a user writes their own, and what is known about each.

A residual holds the terms in the state u, the test function v and the coefficient f. The model
adds sources, wells and boundary conditions.
"""

from collections.abc import Callable
from dataclasses import dataclass

from ufl import Argument, Coefficient, Form, dx, elem_mult, grad, inner

from dolfinx_besov.priors import theory

type Residual = Callable[..., Form]

_STEADY = ("source", "wells", "boundary", "experiments", "quantities")
_IN_TIME = (*_STEADY, "storage", "initial", "time")


def darcy(u: Coefficient, v: Argument, f: Coefficient) -> Form:
    """−∇·(f∇u), where f may have a value for each axis."""
    return inner(elem_mult(f, grad(u)) if f.ufl_shape else f * grad(u), grad(v)) * dx


def unconfined(u: Coefficient, v: Argument, f: Coefficient, base: Coefficient) -> Form:
    """−∇·(f (u − base) ∇u). The absolute value lets Newton's method pass through dry states."""
    return darcy(u, v, f * abs(u - base))


def schroedinger(u: Coefficient, v: Argument, f: Coefficient) -> Form:
    """−Δu + f u."""
    return (inner(grad(u), grad(v)) + f * inner(u, v)) * dx


@dataclass(frozen=True)
class Equation:
    """An entry of the registry. The defaults are those of a user's own equation.

    Attributes:
        residual: `None` if there is none, or a user's has yet to be loaded.
        keys: The keys of [pde] that apply, other than `kind` and `degree`.
        required: Those that must be given, each with what it is.
        theorem: What the paper proves for it.
        is_coercive: Whether its Jacobian is positive definite for any positive coefficient.
        is_regression: Whether θ is read directly.
        floor: The name of a formula below which the state must not fall.
    """

    residual: Residual | None
    keys: tuple[str, ...] = (*_IN_TIME, "components", "degrees", "start")
    required: tuple[tuple[str, str], ...] = ()
    theorem: theory.Theorem | None = None
    is_coercive: bool = False
    is_regression: bool = False
    floor: str | None = None


EQUATIONS = {
    "darcy": Equation(darcy, (*_IN_TIME, "anisotropy"), theorem=theory.DARCY, is_coercive=True),
    "unconfined": Equation(
        unconfined,
        (*_IN_TIME, "anisotropy", "base", "start"),
        required=(("base", "the height of the aquifer's bottom"),),
        floor="base",
    ),
    "schroedinger": Equation(schroedinger, _IN_TIME, theorem=theory.SCHROEDINGER, is_coercive=True),
    "subdiffusion": Equation(
        schroedinger,
        (*_STEADY, "order", "time", "initial"),
        required=(("order", "above 0 and at most 1"),),
        theorem=theory.SUBDIFFUSION,
        is_coercive=True,
    ),
    "direct": Equation(None, (), theorem=theory.REGRESSION, is_regression=True),
}
