"""What `check` has to say of a problem."""

from dataclasses import replace

import numpy as np

from dolfinx_besov.app.forward import Forward
from dolfinx_besov.app.inversion import Inversion, problem_sizes
from dolfinx_besov.app.memory import bytes_per_rank
from dolfinx_besov.app.tables import coordinates
from dolfinx_besov.app.theorems import theorem_lines
from dolfinx_besov.geometry.measures import map_to_physical
from dolfinx_besov.geometry.refine import refine

# A finer solve of more unknowns than this would take longer than a check should.
_MOST_FINE_UNKNOWNS = {1: 4_000_000, 2: 1_200_000, 3: 150_000}


def findings(inversion: Inversion) -> list[str]:
    """Collective."""
    mesh, plan, data = inversion.inputs.mesh, inversion.plan, inversion.observations
    alpha = None if plan.hyperprior.alpha else plan.alpha
    wavelet = plan.wavelets[0] if len(plan.wavelets) == 1 else None
    is_known = wavelet and plan.max_level == plan.finest_level
    count = f"{plan.basis().size:,}" if is_known else f"at most {plan.size_bound:,}"
    memory = bytes_per_rank(inversion.settings, problem_sizes(inversion.inputs, data))
    groups = ", ".join(mesh.groups) or "none"
    return [
        f"Mesh: {len(mesh.cells):,} cells ({mesh.shape}), {len(mesh.points):,} "
        f"vertices; groups: {groups}.",
        f"Model: {inversion.forward.state_size:,} unknowns, "
        f"{len(inversion.forward.experiments)} experiment(s).",
        f"Observations: {data.is_fitted.sum():,} fitted, {(~data.is_fitted).sum():,} held out.",
        *column_lines(inversion),
        f"Prior: {count} coefficients on levels -1 to {plan.finest_level}; wavelet "
        f"{wavelet or 'to be chosen'}.",
        f"Estimated memory: {memory / 1e9:.1f} GB per rank.",
        _mesh_error_line(inversion),
        *theorem_lines(inversion, alpha, wavelet),
    ]


def table_columns(inversion: Inversion) -> dict[str, tuple[str, str]]:
    """For each of the user's tables, the titles that are used and those that are ignored."""
    tables = {"observations": inversion.observations.table, "wells": inversion.inputs.wells}
    return {
        title: (", ".join(table.used), ", ".join(table.ignored) or "none")
        for title, table in tables.items()
        if table
    }


def column_lines(inversion: Inversion) -> list[str]:
    """Which columns of the user's tables are used, and which readings were moved."""
    data, mesh = inversion.observations, inversion.inputs.mesh
    lines = [
        f"Columns of the {title}: used {used}; ignored {ignored}."
        for title, (used, ignored) in table_columns(inversion).items()
    ]
    gaps = np.linalg.norm(
        map_to_physical(mesh, data.sites.locations) - coordinates(data.table, mesh), axis=1
    )
    if moved := np.sum(gaps > 1e-9 * np.ptp(mesh.points, axis=0).max()):
        lines.append(
            f"{moved} sensor(s) just outside the mesh were moved onto it, by at most "
            f"{gaps.max():.3g}."
        )
    return lines


def mesh_error(inversion: Inversion) -> np.ndarray:
    """The estimated error of the fitted state readings, for the background coefficient."""
    data, coarse, mesh = inversion.observations, inversion.forward, inversion.inputs.mesh
    rows = data.is_fitted & ~data.is_core
    fine = Forward(replace(inversion.inputs, mesh=refine(mesh)), inversion.team)
    sites = data.sites[rows]
    fine_sites = sites.on(fine.mesh)
    values = [
        forward.readings(at)(np.zeros(forward.size))
        for forward, at in ((coarse, sites), (fine, fine_sites))
    ]
    # Richardson's estimate: halving the cells divides the error by 2^(degree + 1).
    error = (values[0] - values[1]) / (1 - 0.5 ** (coarse.degree + 1))
    if inversion.settings.data.offsets == "experiment":
        label = data.label[rows]
        error -= np.bincount(label, error)[label] / np.bincount(label)[label]
    return error


def _mesh_error_line(inversion: Inversion) -> str:
    data, dimension = inversion.observations, inversion.inputs.mesh.dimension
    if inversion.forward.is_regression or not inversion.likelihood.scaled:
        return "Mesh error: no equation is solved for these readings."
    if 2**dimension * inversion.forward.state_size > _MOST_FINE_UNKNOWNS[dimension]:
        return (
            "Mesh error: not estimated, since the finer mesh would be too large for a quick solve."
        )
    rows, error = data.is_fitted & ~data.is_core, mesh_error(inversion)
    size = np.sqrt(np.mean(error**2))
    line = (
        f"Mesh error at the sensors, from one finer solve: {size:.2g} RMS, "
        f"{np.abs(error).max():.2g} at most"
    )
    if inversion.hyperprior.noise and not data.has_sigma:
        return (
            f"{line}. The noise will be learned; refine the mesh if your instruments' is "
            f"below {3 * size:.2g}."
        )
    ratio = np.sqrt(np.mean((error / data.sigma[rows]) ** 2)) / inversion.first_guess.noise
    advice = (
        "That is small enough"
        if ratio < 0.5
        else "Refine the mesh, or the fit will take it for signal"
    )
    return f"{line}, which is {ratio:.2g} times the noise. {advice}."
