"""Whether the readings can fix the coefficient's overall level."""

import numpy as np

from dolfinx_besov.app.case import Case
from dolfinx_besov.app.findings.audit import Audit, Finding
from dolfinx_besov.core.maps import Array
from dolfinx_besov.inference.level import Level
from dolfinx_besov.inference.target import Target
from dolfinx_besov.priors.constants import Constant
from dolfinx_besov.priors.product import Product

# The level is open if the readings alone leave θ's constant with a larger sd than this.
_OPEN_SD = 0.4
_TEXT = (
    "The readings hardly change when the coefficient is scaled as a whole{}. So its level rests on "
    "your backgrounds and spreads, and so does any flux or travel time. Add a reading of a flux or "
    "of the coefficient, or a test with a known rate."
)


def level_unidentified(audit: Audit) -> Finding | None:
    reference = audit.outcome.reference
    return _judge(reference.target, reference.prior, reference.fit.mean, reference.fit.noise)


def level_before_fit(case: Case, level: float) -> Finding | None:
    """At a uniform field. Collective."""
    prior, target = case.plan.prior, case.inversion.target(case.plan.prior)
    start = prior.law(prior.first_guess).centre.copy()
    start[_coordinates(prior, Level)] = level
    return _judge(target, prior, start, target.likelihood.first_guess)


def seeks_level(prior: Product) -> bool:
    return bool(_coordinates(prior, Level))


def _judge(target: Target, prior: Product, at: Array, noise: float) -> Finding | None:
    """The other unknowns' constants may make up for the level, as far as their priors allow."""
    if not (level := _coordinates(prior, Level)):
        return None
    others = [each for each in _coordinates(prior, Constant) if each not in level]
    directions = 1.0 * (np.arange(at.size)[:, None] == [*level, *others])
    slopes = target.linearize(at).jvp(directions)
    information = slopes.T @ (target.likelihood.precisions(noise)[:, None] * slopes)
    (alone, *shared), sds = information[0], prior.weights(prior.first_guess)[others]
    net = alone - shared @ np.linalg.solve(information[1:, 1:] + np.diag(sds**-2.0), shared)
    if net > _OPEN_SD**-2:
        return None
    together = ", together with other unknowns" * bool(alone > _OPEN_SD**-2)
    return Finding("level_unidentified", _TEXT.format(together))


def _coordinates(prior: Product, kind: type[Constant]) -> list[int]:
    pairs = zip(prior.terms, prior.runs, strict=True)
    return [run.start for term, run in pairs if isinstance(term.prior, kind)]
