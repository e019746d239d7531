"""The built-in steady equations, written as a user writes their own.

A residual holds the terms in the state u, the test function v and the coefficient f. The model
adds sources, wells and boundary conditions.
"""

from collections.abc import Callable

from ufl import Argument, Coefficient, Form, dx, grad, inner

type Residual = Callable[[Coefficient, Argument, Coefficient], Form]


def darcy(u: Coefficient, v: Argument, f: Coefficient) -> Form:
    """−∇·(f∇u)."""
    return f * inner(grad(u), grad(v)) * dx


def schroedinger(u: Coefficient, v: Argument, f: Coefficient) -> Form:
    """−Δu + f u."""
    return (inner(grad(u), grad(v)) + f * inner(u, v)) * dx
