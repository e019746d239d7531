"""A UFL form in the state and the unknowns: checked, its quadrature fixed, its structure known."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import numpy as np
import ufl
from dolfinx import fem
from ufl.algorithms import estimate_total_polynomial_degree, expand_derivatives
from ufl.algorithms.analysis import extract_coefficients, extract_type
from ufl.algorithms.check_arities import ArityMismatch

from dolfinx_besov.core.errors import InputError
from dolfinx_besov.core.maps import Array
from dolfinx_besov.models.parameters import Joined, slices
from dolfinx_besov.models.space import Space
from dolfinx_besov.models.subdomains import Subdomains
from dolfinx_besov.models.symbols import Symbols


class WeakForm:
    """The form that `write` makes of a test function v and the symbols. Collective.

    Attributes:
        inputs: Its functions that change with the unknowns, each with its space.
        samples: Their values, end to end, which the operators call f.
        parts: Each one's part of f.
        is_linear: Whether the form is affine in u.
    """

    def __init__(
        self, write: Callable[[ufl.Argument], Any], symbols: Symbols, test_space: Space
    ) -> None:
        self.space, self.test_space = symbols.space, test_space
        self.u, self.v = symbols.u, ufl.TestFunction(test_space.dolfinx)
        subdomains = Subdomains(self.space.domain)
        with subdomains.allowing_names():
            form = write(self.v)
        _check(form, self.v)
        used = {
            each: given for each, given in symbols.inputs.items() if each in form.coefficients()
        }
        self.inputs = [(function, space) for function, (space, _) in used.items()]
        members = [samples for _, samples in used.values()]
        self.samples = members[0] if len(members) == 1 else Joined(members)
        self.parts = slices([each.size for each in members])
        degree = max((space.degree for _, space in self.inputs), default=0)
        highest = self.space.degree + max(self.space.degree, test_space.degree) + degree + 4
        integrals = subdomains.attach(form).integrals()
        self.form = ufl.Form([_fix_quadrature(part, highest) for part in integrals])
        for function, (own, samples) in used.items():
            if self.derivative(function, ufl.TrialFunction(own.dolfinx)).empty():
                raise InputError(
                    f"The equation's derivative by {', '.join(sorted(samples.variables))} is zero, "
                    "so no fit could find it. Is it only inside a condition or a gradient?"
                )
        self.is_linear = self._is_affine([self.u])

    @cached_property
    def is_homogeneous(self) -> bool:
        """Whether F = A u."""
        try:
            trial = {self.u: ufl.TrialFunction(self.space.dolfinx)}
            return self.is_linear and ufl.rhs(ufl.replace(self.form, trial)).empty()
        except ValueError:  # UFL cannot split every form, such as one with u in a conditional.
            return False

    @cached_property
    def is_bilinear(self) -> bool:
        """Whether F = (A₀ + Σₖ fₖ Aₖ) u, with every term confined to one cell."""
        if self.form.integrals_by_type("interior_facet"):
            return False
        return self.is_homogeneous and self._is_affine([function for function, _ in self.inputs])

    def derivative(self, function: fem.Function, direction: ufl.core.expr.Expr) -> ufl.Form:
        """The derivative of F by u or by an input."""
        return expand_derivatives(ufl.derivative(self.form, function, direction))

    def move_to(self, state: Array, f: Array) -> None:
        """Give the functions these local values."""
        self.u.x.array[:] = state[: self.space.element_size]
        for (function, _), part in zip(self.inputs, self.parts, strict=True):
            function.x.array[:] = f[part]

    def _is_affine(self, functions: list[fem.Function]) -> bool:
        # A step has the derivative zero, which would pass for that of a constant.
        switches = extract_type(self.form, ufl.classes.Condition)
        slopes = [self.derivative(f, ufl.TrialFunction(f.function_space)) for f in functions]
        return not any(set(functions) & set(extract_coefficients(e)) for e in [*switches, *slopes])


@contextmanager
def users_code(subject: str) -> Iterator[None]:
    """A user's function may raise anything, and UFL finds some mistakes only while compiling."""
    try:
        yield
    except InputError, MemoryError:
        raise
    except (Exception, ArityMismatch) as error:
        raise InputError(f"{subject} cannot be used: {type(error).__name__}: {error}") from error


def _check(form: Any, v: ufl.Argument) -> None:
    if not isinstance(form, ufl.Form):
        raise InputError(
            f"The equation must return a UFL form, not {type(form).__name__}. "
            "Is a factor ufl.dx missing?"
        )
    given = [*form.constants(), *form.coefficients()]
    if extract_type(form, (ufl.classes.ComplexValue, ufl.classes.Imag)) or any(
        np.issubdtype(each.dtype, np.complexfloating) for each in given
    ):
        raise InputError(
            "The equation is complex, and only real ones are solved. Write it as a real pair: set "
            "pde.components = 2, let u[0] and u[1] be the real and the imaginary part, and test "
            "the equation's real part with v[0] and its imaginary part with v[1]."
        )
    if form.arguments() != (v,):
        raise InputError("The equation must be linear in v, with no other test or trial function.")


def _fix_quadrature(integral: ufl.Integral, highest: int) -> ufl.Integral:
    """Name the degree, or each derivative would get its own rule and be slightly inexact."""
    degree = estimate_total_polynomial_degree(expand_derivatives(integral.integrand()))
    metadata = {"quadrature_degree": min(degree, highest), **integral.metadata()}
    return integral.reconstruct(metadata=metadata)
