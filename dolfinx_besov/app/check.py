"""What `check` has to say of a problem."""

from contextlib import suppress

import numpy as np

from dolfinx_besov.app.case import Case, problem_sizes
from dolfinx_besov.app.columns import coordinates
from dolfinx_besov.app.findings.audit import rms
from dolfinx_besov.app.findings.mesh_error import MeshError, why_not_estimated
from dolfinx_besov.app.findings.open_level import level_before_fit, seeks_level
from dolfinx_besov.app.memory import bytes_per_rank
from dolfinx_besov.app.priors import Priors
from dolfinx_besov.app.theorems import theorem_lines
from dolfinx_besov.core.errors import SolverError
from dolfinx_besov.core.maps import Array
from dolfinx_besov.geometry.measures import map_to_physical
from dolfinx_besov.inference.level import best_level
from dolfinx_besov.priors.besov import Besov
from dolfinx_besov.priors.unknown import COEFFICIENT


def check_lines(case: Case) -> list[str]:
    """Collective."""
    mesh, data = case.inputs.mesh, case.observations
    besov = case.priors.besov if case.priors.names == [Besov.name] else None
    wavelet = besov.basis.wavelet if besov and len(besov.wavelets) < 2 else None
    held_out = ~data.is_fitted & ~np.isnan(data.value)
    memory = bytes_per_rank(case.inputs.settings, problem_sizes(case.inputs, data))
    groups = ", ".join(mesh.groups) or "none"
    level = (seeks_level(case.plan.prior) and best_level(case.inversion)) or 0.0
    unidentified = level_before_fit(case, level)
    return [
        f"Mesh: {len(mesh.cells):,} cells ({mesh.shape}), {len(mesh.points):,} "
        f"vertices; groups: {groups}.",
        f"Model: {case.forward.state_size:,} unknowns, "
        f"{len(case.forward.experiments)} experiment(s).",
        f"Observations: {data.is_fitted.sum():,} fitted, {held_out.sum():,} held out.",
        *column_lines(case),
        _prior_line(case.priors),
        f"Estimated memory: {memory / 1e9:.1f} GB per rank.",
        *([f"Level unidentified: {unidentified.text}"] if unidentified else []),
        _mesh_error_line(case, level),
        *theorem_lines(case, besov.alpha if besov else None, wavelet),
    ]


def _prior_line(priors: Priors) -> str:
    if priors.names != [Besov.name]:
        names = ", ".join(kind.name for kind in priors.kinds)
        return f"Prior: {names}{', weighted by held-out prediction' * (len(priors.kinds) > 1)}."
    besov = priors.besov
    level, wavelet = max(besov.basis.max_level, besov.finest_level), besov.basis.wavelet
    count = f"{'at first ' * bool(besov.rivals())}{besov.size:,}"
    wavelet = "to be chosen" if len(besov.wavelets) > 1 else wavelet
    return f"Prior: {count} coefficients on levels -1 to {level}; wavelet {wavelet}."


def table_columns(case: Case) -> dict[str, tuple[str, str]]:
    """For each of the user's tables, the titles that are used and those that are ignored."""
    tables = {"observations": case.observations.table, "wells": case.inputs.wells}
    return {
        title: (", ".join(table.used), ", ".join(table.ignored) or "none")
        for title, table in tables.items()
        if table
    }


def column_lines(case: Case) -> list[str]:
    """Which columns of the user's tables are used, and which readings were moved."""
    data, mesh = case.observations, case.inputs.mesh
    lines = [
        f"Columns of the {title}: used {used}; ignored {ignored}."
        for title, (used, ignored) in table_columns(case).items()
    ]
    gaps = np.linalg.norm(
        map_to_physical(mesh, data.sites.locations) - coordinates(data.table, mesh), axis=1
    )
    if moved := np.sum(gaps > 1e-9 * np.ptp(mesh.points, axis=0).max()):
        lines.append(
            f"{moved} sensor(s) just outside the mesh were moved onto it, by at most "
            f"{gaps.max():.3g}."
        )
    return lines + data.notes


def _mesh_error_line(case: Case, level: float) -> str:
    """At a uniform field, and at a smooth one, since any mesh may solve the first exactly."""
    if reason := why_not_estimated(case):
        return f"Mesh error: not estimated, since {reason}."
    mesh, likelihood = case.inputs.mesh, case.inversion.likelihood
    estimate = MeshError(case, case.inversion)

    def error_at(amplitude: float) -> Array:
        def theta(name: str, points: Array) -> Array:
            phases = 2 * np.pi * (points - mesh.points.min(axis=0)) / np.ptp(mesh.points, axis=0)
            return (name == COEFFICIENT) * (level + amplitude * np.cos(phases + 1).prod(axis=1))

        return estimate(theta, level)

    uniform = wavy = error_at(0)
    line = (
        f"Mesh error at the sensors, from a finer solve: {rms(uniform):.2g} RMS, "
        f"{np.abs(uniform).max():.2g} at most"
    )
    # An aquifer may run dry under this invented field, which is no fault of the problem's.
    with suppress(SolverError):
        if case.inputs.settings.field.varies is True:
            wavy = error_at(1)
            line += f", and {rms(wavy):.2g} RMS if θ varies smoothly by ±1"
    sigma = estimate.readings.sigma
    ratio = max(rms(uniform / sigma), rms(wavy / sigma)) / likelihood.first_guess
    is_guess = likelihood.belief and not case.observations.has_sigma
    noise = "a typical noise (5% of the readings' spread)" if is_guess else "the noise"
    if ratio > 0.5:
        advice = "Refine the mesh, or the fit will take it for signal"
    elif is_guess:
        least = 2 * ratio * likelihood.first_guess
        advice = f"That is small enough unless your instruments' is below {least:.2g}"
    else:
        advice = "That is small enough"
    return f"{line}. It is up to {ratio:.2g} times {noise}. {advice}."
