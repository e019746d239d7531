"""The UFL functions that a residual is written in: the state, the unknowns and known maps."""

from collections.abc import Callable, Sequence
from inspect import Parameter, signature
from typing import Any

import numpy as np
import ufl
from dolfinx import fem

from dolfinx_besov.core.agreement import everywhere, shared_errors
from dolfinx_besov.core.errors import InputError, suggest
from dolfinx_besov.core.expressions import Expression
from dolfinx_besov.models.field import node_points
from dolfinx_besov.models.parameters import Integrand, Itself, Parameters, Sampled, Samples
from dolfinx_besov.models.physics import Formula, Physics
from dolfinx_besov.models.space import Space
from dolfinx_besov.observations.functionals import lagrange
from dolfinx_besov.priors.unknown import COEFFICIENT

# Nodes move this far into their cell, so that a map that jumps between cells is not smeared.
_INWARD = 1e-7


class Symbols:
    """Those of one form. Asking for one is collective.

    Attributes:
        inputs: The functions that change with the unknowns or the time: each one's space, and
            the samples that give its values.
    """

    def __init__(self, space: Space, parameters: Parameters, physics: Physics) -> None:
        self.space, self._parameters, self._physics = space, parameters, physics
        self.u = fem.Function(space.dolfinx)
        self.inputs: dict[fem.Function, tuple[Space, Samples]] = {}
        self._named: dict[str, fem.Function] = {}

    def __getitem__(self, name: str) -> fem.Function:
        """An unknown, or one of the formulas."""
        if name in self._named:
            return self._named[name]
        if name in self._physics.formulas:
            formula = Integrand(self._parameters, [self._physics.formulas[name]], name)
            function = self._sampled(formula, 0 if _is_cellwise(formula) else self.space.degree)
        else:
            space = self._parameters.spaces[name]
            function = fem.Function(space.dolfinx)
            self.inputs[function] = space, Itself(self._parameters, name)
        return self._named.setdefault(name, function)

    def coefficient(self) -> Any:
        """f, which with an anisotropy is a vector."""
        if not self._physics.anisotropy:
            return self[COEFFICIENT]
        f = Expression(COEFFICIENT, variables=[COEFFICIENT])
        degree = self._parameters.spaces[COEFFICIENT].degree
        axes = [Integrand(self._parameters, [f, a], "anisotropy") for a in self._physics.anisotropy]
        functions = [self._sampled(each, degree) for each in axes]
        least = min(
            self.inputs[each][1].values(self._parameters.typical).min() for each in functions
        )
        if not everywhere(self.space.comm, least > 0):
            raise InputError("The anisotropy should be positive everywhere.")
        return ufl.as_vector(functions)

    def call(self, function: Callable[..., Any], *leading: Any) -> Any:
        """Call a user's function, with those unknowns and formulas that its signature names."""
        offered = [*self._parameters.spaces, *self._physics.formulas][1:]
        names = []
        for argument in list(signature(function).parameters.values())[len(leading) :]:
            if argument.kind is Parameter.VAR_KEYWORD:
                names = offered
            elif argument.name in offered:
                names.append(argument.name)
            elif argument.default is Parameter.empty and argument.kind != Parameter.VAR_POSITIONAL:
                hint = suggest(argument.name, offered) if offered else "The problem has neither."
                raise InputError(
                    f"The equation asks for {argument.name!r}, which is no unknown and no known "
                    f"map. {hint}"
                )
        return function(*leading, **{name: self[name] for name in names})

    def _sampled(self, formula: Integrand, degree: int) -> fem.Function:
        space = Space(self.space.domain, degree, is_broken=True)
        nodes = lagrange(space.domain.arrays.shape, degree).points
        nodes = nodes + _INWARD * (nodes.mean(axis=0) - nodes)
        points = node_points(space.domain, np.arange(len(space.cell_dofs)), nodes)
        cells, node = np.divmod(np.argsort(space.cell_dofs, axis=None), len(nodes))
        places = cells, nodes[node], points[cells, node]
        with shared_errors(space.comm):
            samples = Sampled(self._parameters, formula.factors, formula.name, *places)
        function = fem.Function(space.dolfinx)
        if samples.variables:
            self.inputs[function] = space, samples
        else:
            function.x.array[:] = samples.values(self._parameters.typical)
        return function


def _is_cellwise(formula: Integrand) -> bool:
    factors: Sequence[Formula] = formula.factors
    return formula.is_cellwise and all(
        not each.varies_in_space
        if isinstance(each, Expression)
        else getattr(each, "by_cell", None) is not None
        for each in factors
    )
