"""Your own equation. Sources, wells and boundary conditions come from problem.toml."""

from ufl import Argument, Coefficient, Form, dx, grad, inner


def build(u: Coefficient, v: Argument, f: Coefficient) -> Form:
    """The weak form of −∇·(f∇u) + u³, with the state u, test function v and coefficient f."""
    return (f * inner(grad(u), grad(v)) + u**3 * v) * dx
