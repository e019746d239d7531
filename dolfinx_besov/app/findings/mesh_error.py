"""The error that the mesh makes in the readings, from a solve on a finer one."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from dolfinx_besov.app.building import build_forward
from dolfinx_besov.app.case import Case
from dolfinx_besov.app.findings.audit import Audit, Finding, rms
from dolfinx_besov.core.errors import InputError, SolverError
from dolfinx_besov.core.maps import Array
from dolfinx_besov.geometry.locate import locate
from dolfinx_besov.geometry.refine import refine
from dolfinx_besov.inference.inversion import Inversion
from dolfinx_besov.observations.offsets import LessOffsets
from dolfinx_besov.priors.unknown import COEFFICIENT
from dolfinx_besov.results.field_values import FieldAtPoints

type Theta = Callable[[str, Array], Array]
"""A named unknown's θ at points."""

# A finer solve of more unknowns than this would take longer than a check should.
_MOST_FINE_UNKNOWNS = {1: 4_000_000, 2: 1_200_000, 3: 150_000}
# In a run it must also cost a small share of the fit, which is far longer if priors are compared.
_MOST_FINE_CELLS = {"one prior": 150_000, "several": 1_000_000}
_MOST_ROWS = 4000


class MeshError:
    """Making it and calling it are collective.

    Attributes:
        readings: Those of the state, or a sample of them.
    """

    def __init__(self, case: Case, inversion: Inversion) -> None:
        rows = np.random.default_rng(0).permutation(inversion.readings.states)[:_MOST_ROWS]
        coarse = inversion.keeping(np.sort(rows))
        fine = build_forward(replace(case.inputs, mesh=refine(case.inputs.mesh)), case.forward.team)
        self.readings, self._degree = coarse.readings, fine.degree
        moved = replace(self.readings, sites=self.readings.sites.on(fine.mesh))
        self._inversions = coarse, replace(coarse, forward=fine, readings=moved)

    def __call__(self, theta: Theta, level: float) -> Array:
        """In each reading, less what a fitted offset takes up, or a baseline at a `level` of θ."""
        if self.readings.uniform is None:
            return self._at(theta)
        return self._at(theta) - self._at(
            lambda k, at: np.full(len(at), level * (k == COEFFICIENT))
        )

    def _at(self, theta: Theta) -> Array:
        coarse, fine = (
            each.predict(
                np.concatenate([theta(k, s.points) for k, s in each.forward.spaces.items()])
            )
            for each in self._inversions
        )
        # Richardson's estimate: halving the cells divides the error by 2^(degree + 1).
        error = (coarse - fine) / (1 - 0.5 ** (self._degree + 1))
        sigma = self.readings.sigma
        return LessOffsets(self.readings.offset, np.ones(sigma.size), sigma**-2.0)(error)


def solves_for_state(case: Case) -> bool:
    return not case.forward.is_regression and case.inversion.readings.states > 0


def why_not_estimated(case: Case) -> str | None:
    dimension = case.inputs.mesh.dimension
    if not solves_for_state(case):
        return "no equation is solved for these readings"
    if 2**dimension * case.forward.state_size > _MOST_FINE_UNKNOWNS[dimension]:
        return "the finer mesh would be too large for a quick solve"
    return None


def fitted_mesh_error(audit: Audit) -> float | None:
    """Its rms over the readings, in units of their noise, if it can be had. Collective."""
    case, reference = audit.case, audit.outcome.reference
    mesh, effort = case.inputs.mesh, "several" if len(audit.outcome.members) > 1 else "one prior"
    if why_not_estimated(case) or 2**mesh.dimension * len(mesh.cells) > _MOST_FINE_CELLS[effort]:
        return None

    def fitted(name: str, points: Array) -> Array:
        """As the fit's own mesh has it."""
        at = FieldAtPoints(case.forward.unknowns[name], mesh, locate(mesh, points))
        return at.from_nodes @ reference.prior.fields({name: at.nodes})(reference.fit.mean)

    try:
        estimate = MeshError(case, audit.inversion)
        level = float(np.median(audit.fields["theta_mean"]))
        return rms(estimate(fitted, level) / estimate.readings.sigma) / reference.fit.noise
    except InputError, SolverError:
        # The user's form may hold functions on their own mesh. That must not cost them the fit.
        return None


def mesh_error(audit: Audit) -> Finding | None:
    """A learned noise includes the mesh's error, which passes the rest at 1/√2 of the whole."""
    ratio = audit.summary["mesh_error_in_noise"]
    if ratio is None or ratio < (0.5**0.5 if audit.learns_noise else 1):
        return None
    return Finding(
        "mesh_error",
        f"At the fitted field, the mesh's error in the readings is {ratio:.2g} times the noise, "
        "and the fit takes it for signal. Refine the mesh, above all around wells and sensors, or "
        "raise pde.degree.",
    )
