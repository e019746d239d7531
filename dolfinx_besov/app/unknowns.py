"""What a problem estimates, from its settings."""

from functools import partial

from dolfinx_besov.app.field import background, link
from dolfinx_besov.app.inputs import Inputs
from dolfinx_besov.priors.unknown import COEFFICIENT, Unknown


def build_unknowns(inputs: Inputs) -> dict[str, Unknown]:
    """The unknowns by name, the coefficient first."""
    field = inputs.settings.field
    coefficient = Unknown(
        COEFFICIENT, link(field), partial(background, field), field.element, field.background_spread
    )
    return {COEFFICIENT: coefficient}
