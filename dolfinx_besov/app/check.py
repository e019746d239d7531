"""What `check` has to say of a problem."""

from dataclasses import replace

import numpy as np

from dolfinx_besov.app.case import Case, problem_sizes
from dolfinx_besov.app.forward import build_forward
from dolfinx_besov.app.memory import bytes_per_rank
from dolfinx_besov.app.priors import Priors
from dolfinx_besov.app.tables import coordinates
from dolfinx_besov.app.theorems import theorem_lines
from dolfinx_besov.geometry.measures import map_to_physical
from dolfinx_besov.geometry.refine import refine
from dolfinx_besov.priors.besov import Besov

# A finer solve of more unknowns than this would take longer than a check should.
_MOST_FINE_UNKNOWNS = {1: 4_000_000, 2: 1_200_000, 3: 150_000}


def findings(case: Case) -> list[str]:
    """Collective."""
    mesh, data = case.inputs.mesh, case.observations
    besov = case.priors.besov if case.priors.names == [Besov.name] else None
    wavelet = besov.basis.wavelet if besov and len(besov.wavelets) < 2 else None
    held_out = ~data.is_fitted & ~np.isnan(data.value)
    memory = bytes_per_rank(case.inputs.settings, problem_sizes(case.inputs, data))
    groups = ", ".join(mesh.groups) or "none"
    return [
        f"Mesh: {len(mesh.cells):,} cells ({mesh.shape}), {len(mesh.points):,} "
        f"vertices; groups: {groups}.",
        f"Model: {case.forward.state_size:,} unknowns, "
        f"{len(case.forward.experiments)} experiment(s).",
        f"Observations: {data.is_fitted.sum():,} fitted, {held_out.sum():,} held out.",
        *column_lines(case),
        _prior_line(case.priors),
        f"Estimated memory: {memory / 1e9:.1f} GB per rank.",
        _mesh_error_line(case),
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


def mesh_error(case: Case) -> np.ndarray:
    """The estimated error of the fitted state readings, for the background coefficient."""
    data, coarse, mesh = case.observations, case.forward, case.inputs.mesh
    rows = data.is_fitted & ~data.is_core
    fine = build_forward(replace(case.inputs, mesh=refine(mesh)), case.forward.team)
    sites = data.sites[rows]
    fine_sites = sites.on(fine.mesh)
    values = [
        forward.readings(at)(np.zeros(forward.size))
        for forward, at in ((coarse, sites), (fine, fine_sites))
    ]
    # Richardson's estimate: halving the cells divides the error by 2^(degree + 1).
    error = (values[0] - values[1]) / (1 - 0.5 ** (coarse.degree + 1))
    if case.inputs.settings.data.offsets == "experiment":
        label = data.label[rows]
        error -= np.bincount(label, error)[label] / np.bincount(label)[label]
    return error


def _mesh_error_line(case: Case) -> str:
    data, dimension = case.observations, case.inputs.mesh.dimension
    if case.forward.is_regression or not case.inversion.likelihood.scaled:
        return "Mesh error: no equation is solved for these readings."
    if 2**dimension * case.forward.state_size > _MOST_FINE_UNKNOWNS[dimension]:
        return (
            "Mesh error: not estimated, since the finer mesh would be too large for a quick solve."
        )
    rows, error = data.is_fitted & ~data.is_core, mesh_error(case)
    size = np.sqrt(np.mean(error**2))
    line = (
        f"Mesh error at the sensors, from one finer solve: {size:.2g} RMS, "
        f"{np.abs(error).max():.2g} at most"
    )
    if case.inversion.likelihood.belief and not data.has_sigma:
        return (
            f"{line}. The noise will be learned; refine the mesh if your instruments' is "
            f"below {3 * size:.2g}."
        )
    ratio = (
        np.sqrt(np.mean((error / data.sigma[rows]) ** 2)) / case.inversion.likelihood.first_guess
    )
    advice = (
        "That is small enough"
        if ratio < 0.5
        else "Refine the mesh, or the fit will take it for signal"
    )
    return f"{line}, which is {ratio:.2g} times the noise. {advice}."
