"""The coefficient's overall level, which may be orders of magnitude from its background."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from scipy.optimize import least_squares, minimize_scalar

from dolfinx_besov.core.errors import SolverError
from dolfinx_besov.core.maps import Array
from dolfinx_besov.inference.inversion import Inversion
from dolfinx_besov.inference.target import Target
from dolfinx_besov.priors.constants import Constant
from dolfinx_besov.priors.product import Product, Term

_STRIDE = 1.5
_FARTHEST = 75.0
# The nats by which a level must beat those two strides to either side.
_CLEAR = 2.0
# A guess that is off by more of its own sds than this was a mistake.
_MISTAKEN = 2.0


@dataclass(frozen=True, eq=False)
class Level(Constant):
    """The constant in the coefficient's θ. Unless it `is_guessed`, the readings centre it."""

    is_guessed: bool = True


def find_level(inversion: Inversion, prior: Product) -> tuple[Product, Array]:
    """The prior, centred anew if need be, and a start at the best uniform field. Collective."""
    start = prior.law(prior.first_guess).centre
    for number, (term, run) in enumerate(zip(prior.terms, prior.runs, strict=True)):
        if isinstance(level := term.prior, Level) and (best := best_level(inversion)) is not None:
            start[run] = best
            if not level.is_guessed or abs(best) > _MISTAKEN * level.sd:
                terms = list(prior.terms)
                terms[number] = replace(term, prior=replace(level, centre=best))
                prior = Product(tuple(terms))
    return prior, start


def best_level(inversion: Inversion, accuracy: float = 0.1) -> float | None:
    """The uniform θ that fits best, if the readings single one out. Collective."""
    target, scales = _uniform_target(inversion)
    unit = np.eye(target.prior.size)[0]

    @cache
    def misfit(level: float) -> float:
        """Cauchy's, which heeds neither an outlier nor how well a uniform field can do."""
        try:
            return float(np.log(np.hypot(1, scales * target.residual(level * unit))).sum())
        except SolverError:
            return np.inf

    level, stride = 0.0, _STRIDE if misfit(_STRIDE) < misfit(-_STRIDE) else -_STRIDE
    # Far from the level, the misfit is flat to rounding error.
    while misfit(level + stride) < misfit(level) * (1 + 1e-12) and abs(level) < _FARTHEST:
        level += stride
    if not np.isfinite(misfit(level)) or abs(level) >= _FARTHEST:
        return None
    bounds = level - _STRIDE, level + _STRIDE
    with np.errstate(invalid="ignore"):
        best = minimize_scalar(misfit, bounds=bounds, options={"xatol": accuracy}).x
    rivals = [misfit(level + side * 2 * _STRIDE) for side in (-1, 1)]
    return float(best) if min(rivals) > misfit(best) + _CLEAR else None


def best_levels(inversion: Inversion) -> Array:
    """Roughly the uniform θ of each unknown that fit best together. Collective."""
    target, scales = _uniform_target(inversion)
    unit = np.eye(target.prior.size)
    start = (best_level(inversion) or 0) * unit[0]
    # The unknowns' priors hold what the readings leave open.
    pull = np.diag([1 / (each.spread or 1e-6) for each in inversion.forward.unknowns.values()])

    def residuals(move: Array) -> Array:
        try:
            return np.append(scales * target.linearize(start + move).value, pull @ move)
        except SolverError:
            return np.full(scales.size + move.size, np.inf)

    def slopes(move: Array) -> Array:
        return np.vstack([scales[:, None] * target.linearize(start + move).jvp(unit), pull])

    if not np.isfinite(residuals(0 * start)).all():
        return start
    return start + least_squares(residuals, 0 * start, slopes, loss="soft_l1", ftol=1e-3).x


def _uniform_target(inversion: Inversion) -> tuple[Target, Array]:
    """With one coordinate for each unknown, and the residuals' weights under a guessed noise."""
    terms = tuple(Term(name, Constant()) for name in inversion.forward.unknowns)
    target = inversion.target(Product(terms))
    return target, target.likelihood.precisions(target.likelihood.first_guess) ** 0.5
