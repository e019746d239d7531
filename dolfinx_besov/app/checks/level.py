"""Whether the readings can fix the coefficient's overall level."""

import numpy as np

from dolfinx_besov.app.checks.audit import Audit, Finding
from dolfinx_besov.core.maps import Array
from dolfinx_besov.inference.inversion import Inversion
from dolfinx_besov.inference.level import Level
from dolfinx_besov.inference.target import Target
from dolfinx_besov.priors.constants import Constant
from dolfinx_besov.priors.product import Product, Term
from dolfinx_besov.priors.unknown import COEFFICIENT

UNIDENTIFIED = (
    "The readings hardly change when the coefficient is scaled as a whole, so its level is only "
    "what field.background and field.background_spread say, and so is any flux or travel time. "
    "Add a reading of a flux or of the coefficient, or a test with a known rate."
)


def level_unidentified(audit: Audit) -> Finding | None:
    reference = audit.outcome.reference
    if (run := level_coordinate(reference.prior)) is None:
        return None
    if _tells(reference.target, reference.fit.mean, run, reference.fit.noise):
        return None
    return Finding("level_unidentified", UNIDENTIFIED)


def level_coordinate(prior: Product) -> slice | None:
    """None if the level is given, and not sought."""
    pairs = zip(prior.terms, prior.runs, strict=True)
    return next((run for term, run in pairs if isinstance(term.prior, Level)), None)


def tells_level(inversion: Inversion) -> bool:
    """Before any fit, at the background. Collective."""
    target = inversion.target(Product((Term(COEFFICIENT, Constant()),)))
    return _tells(target, np.zeros(1), slice(1), target.likelihood.first_guess)


def _tells(target: Target, at: Array, level: slice, noise: float) -> bool:
    """Whether a factor of e on the coefficient moves the readings by one sd, all told."""
    direction = np.zeros((at.size, 1))
    direction[level] = 1
    return 2 * target.likelihood.misfit(target.linearize(at).jvp(direction)[:, 0], noise) > 1
