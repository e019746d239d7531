"""What a problem estimates, from its settings."""

import re
from collections.abc import Collection
from functools import partial

import numpy as np

from dolfinx_besov.app.inputs import Inputs
from dolfinx_besov.app.settings.schema import Settings
from dolfinx_besov.core.errors import InputError
from dolfinx_besov.core.expressions import Expression
from dolfinx_besov.core.maps import Array
from dolfinx_besov.priors.links import Exp, Identity, coefficient_link
from dolfinx_besov.priors.unknown import COEFFICIENT, Unknown


def build_unknowns(inputs: Inputs) -> dict[str, Unknown]:
    """The unknowns by name, the coefficient first."""
    field = inputs.settings.field
    background = partial(_positive, inputs.expression(field.background), "field")
    spread = field.background_spread
    unknowns = [
        Unknown(
            COEFFICIENT,
            coefficient_link(**dict(field)),
            background,
            field.element,
            spread,
            field.varies,
        )
    ]
    for name, given in inputs.settings.unknowns.items():
        if name in inputs.known:
            raise InputError(f"{name!r} is in both [known] and [unknowns].")
        expression = inputs.expression(given.background)
        is_positive = given.link == "exp"
        own = partial(_positive, expression, f"unknowns.{name}") if is_positive else expression
        element = field.element if given.varies is True else "DG0"
        unknowns.append(
            Unknown(
                name,
                Exp() if is_positive else Identity(),
                own,
                element,
                given.spread or 1.0,
                given.varies,
            )
        )
    for each in unknowns:
        if each.varies == "zones" and not inputs.mesh.cell_groups:
            raise InputError(f'The {each.name} has varies = "zones", but no cell is in a group.')
    return {each.name: each for each in unknowns}


def require_used(settings: Settings, in_equation: Collection[str]) -> None:
    """An unknown that nothing names would seem to have been allowed for, and not have been."""
    plain = settings.plain()
    named = {*in_equation, *re.findall(r"\w+", repr([plain["pde"], plain.get("forecasts")]))}
    if not settings.pde.quantities and (idle := set(settings.unknowns) - named):
        raise InputError(
            f"Nothing uses the unknown {min(idle)!r}. Name it in an EXPR of [pde], as in "
            f'source = "{min(idle)}", or among the arguments of your own equation.'
        )


def _positive(expression: Expression, table: str, points: Array) -> Array:
    if not np.all((values := expression(points)) > 0):
        advice = ' One of either sign needs link = "identity".' * (table != "field")
        raise InputError(
            f"{table}.background = {expression.text} should be positive everywhere.{advice}"
        )
    return values
