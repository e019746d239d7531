"""A residual as a UFL form: checked, with its quadrature fixed and its structure known."""

import ufl
from dolfinx import fem
from ufl.algorithms import estimate_total_polynomial_degree, expand_derivatives
from ufl.algorithms.analysis import extract_coefficients, extract_type

from dolfinx_besov.core.errors import InputError
from dolfinx_besov.models.equations import Residual
from dolfinx_besov.models.space import Space


class WeakForm:
    """The form F(u, v; f) that a residual function returns.

    Attributes:
        is_linear: Whether F is affine in u.
    """

    def __init__(self, residual: Residual, space: Space, field: Space) -> None:
        self.space, self.field = space, field
        self.u, self.f = fem.Function(space.dolfinx), fem.Function(field.dolfinx)
        self.v = ufl.TestFunction(space.dolfinx)
        form = residual(self.u, self.v, self.f)
        if not isinstance(form, ufl.Form):
            raise InputError(
                f"The equation must return a UFL form, not {type(form).__name__}. "
                "Is a factor ufl.dx missing?"
            )
        if form.arguments() != (self.v,):
            raise InputError(
                "The equation must be linear in v, with no other test or trial function."
            )
        for function, name in (self.u, "state u"), (self.f, "coefficient f"):
            if function not in form.coefficients():
                raise InputError(f"The equation does not depend on the {name}.")
        highest = 2 * space.degree + field.degree + 4
        self.form = ufl.Form([_fix_quadrature(part, highest) for part in form.integrals()])
        self.is_linear = self._is_affine(self.u)

    @property
    def is_bilinear(self) -> bool:
        """Whether F = (A₀ + Σₖ fₖ Aₖ) u, with every term confined to one cell."""
        if self.form.integrals_by_type("interior_facet"):
            return False
        if not (self.is_linear and self._is_affine(self.f)):
            return False
        try:
            return ufl.rhs(
                ufl.replace(self.form, {self.u: ufl.TrialFunction(self.space.dolfinx)})
            ).empty()
        except ValueError:  # UFL cannot split every form, such as one with u in a conditional.
            return False

    def derivative(self, function: fem.Function, direction: ufl.core.expr.Expr) -> ufl.Form:
        """The derivative of F by u or f."""
        return expand_derivatives(ufl.derivative(self.form, function, direction))

    def _is_affine(self, function: fem.Function) -> bool:
        # A step has the derivative zero, which would pass for that of a constant.
        switches = extract_type(self.form, ufl.classes.Condition)
        if any(function in extract_coefficients(switch) for switch in switches):
            return False
        direction = ufl.TrialFunction(function.function_space)
        return function not in self.derivative(function, direction).coefficients()


def _fix_quadrature(integral: ufl.Integral, highest: int) -> ufl.Integral:
    """Name the degree, or each derivative would get its own rule and be slightly inexact."""
    degree = estimate_total_polynomial_degree(expand_derivatives(integral.integrand()))
    metadata = {"quadrature_degree": min(degree, highest), **integral.metadata()}
    return integral.reconstruct(metadata=metadata)
