"""What a prior or a noise from a user's script must satisfy."""

from numbers import Real

import numpy as np

from dolfinx_besov.app.settings.schema import Settings
from dolfinx_besov.core.derivatives import adjoint_error
from dolfinx_besov.core.errors import InputError
from dolfinx_besov.core.maps import Array, LinearMap
from dolfinx_besov.observations.noise import Noise
from dolfinx_besov.priors.prior import Belief, Prior

_KEYS_OF_OURS = ("sd", "range", "smoothness", "region", "taper")


def require_sound_objects(settings: Settings, points: Array) -> None:
    """`points` are some of the mesh's."""
    prior, noise = settings.prior.kind, settings.data.noise
    if isinstance(noise, Noise) and noise.sd not in (None, "learn") and not _is_positive(noise.sd):
        raise InputError(f"The noise's sd is {noise.sd!r}. It should be positive, or 'learn'.")
    if not isinstance(prior, Prior):
        return
    if others := [key for key in _KEYS_OF_OURS if getattr(settings.prior, key)]:
        raise InputError(f"prior.{others[0]} does not apply to a prior of your own.")
    if settings.field.varies is not True:
        raise InputError("A prior of your own needs field.varies = true.")
    if fault := _fault_in_law(prior) or _fault_in_field(prior, points):
        raise InputError(f"{type(prior).__name__}.{fault}.")


def _is_positive(value: object) -> bool:
    return isinstance(value, Real) and 0 < float(value) < np.inf


def _fault_in_law(prior: Prior) -> str:
    if not (_is_positive(prior.p) and 1 <= prior.p <= 50):
        return f"p is {prior.p!r}. It should be from 1 to 50"
    if prior.name in ("besov", "edges", "matern"):
        return f"name is {prior.name!r}, which is a built-in prior's"
    beliefs = prior.beliefs
    if not isinstance(beliefs, dict) or not all(
        isinstance(each, Belief) and _is_positive(each.spread) and each.cost(each.centre) == 0
        for each in beliefs.values()
    ):
        return "beliefs should be a dictionary of Belief(centre, spread), each spread positive"
    try:
        weights = prior.weights(prior.first_guess)
    except KeyError as error:
        return f"weights asks for {error}, which is not among its beliefs"
    if not isinstance(weights, np.ndarray) or weights.ndim != 1 or not weights.size:
        return f"weights should give a NumPy vector, and gave {_described(weights)}"
    return "" if np.all((weights > 0) & (weights < np.inf)) else "weights should all be positive"


def _fault_in_field(prior: Prior, points: Array) -> str:
    field, shape, x = prior.field(points), (len(points), prior.size), np.ones(prior.size)
    wanted = f"field should have a row for each point and a column for each weight, {shape}"
    if not isinstance(field, LinearMap) and getattr(field, "shape", None) != shape:
        return f"{wanted}, and gave {_described(field)}"
    field = prior.at(points)
    try:
        images = field.apply(x[:, None]), field.transpose(np.ones((len(points), 1)))
    except ValueError as error:
        return f"{wanted}: {error}"
    if (found := tuple(map(np.shape, images))) != ((shape[0], 1), (shape[1], 1)):
        return f"{wanted}, but its products with one column have the shapes {found}"
    if not np.isfinite(images[0]).all():
        return "field should be finite everywhere on the mesh"
    return "field's transpose is not that of its apply" * (adjoint_error(field, x) > 1e-6)


def _described(value: object) -> str:
    shape = getattr(value, "shape", None)
    return f"a {type(value).__name__}" if shape is None else f"the shape {shape}"
