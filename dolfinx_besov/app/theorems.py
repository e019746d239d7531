"""A problem's set-up in the terms of the paper's theorems."""

import numpy as np

from dolfinx_besov.app.case import Case
from dolfinx_besov.geometry.topology import boundary_facets
from dolfinx_besov.priors import theory


def theorem_lines(case: Case, alpha: float | None, wavelet: str | None) -> list[str]:
    settings, mesh, region = case.inputs.settings, case.inputs.mesh, case.priors.region
    theorem, field = settings.pde.equation.theorem, settings.field
    cut_off = settings.pde.is_regression or (
        region.taper is not None
        and not np.any(region.cutoff(mesh.points[np.unique(boundary_facets(mesh))]) > 1e-12)
    )
    setup = theory.Setup(
        theorem=theorem,
        dimension=mesh.dimension,
        p=settings.prior.p,
        alpha=alpha,
        wavelet=wavelet,
        q=settings.inference.q or settings.prior.p,
        order=settings.pde.order,
        rescaled=settings.prior.scale == "theory",
        paper_estimator=settings.inference.method == "meanfield"
        and (settings.prior.shifts or 1) == 1,
        bounded_link=bool(theorem and field.link == theorem.link and (field.lower or field.upper)),
        classical=bool(theorem and _is_classical(case, theorem)),
        cut_off=cut_off,
    )
    return theory.coverage(setup)


def _is_classical(case: Case, theorem: theory.Theorem) -> bool:
    settings, mesh = case.inputs.settings, case.inputs.mesh
    experiment, *others = case.forward.experiments.values()
    if (
        others
        or experiment.wells
        or case.inversion.likelihood.fixed
        or settings.data.offsets != "none"
    ):
        return False
    if settings.unknowns or settings.pde.storage is not None or settings.pde.anisotropy:
        return False
    if theorem.boundary_sign is None:
        return True
    conditions = experiment.boundaries
    if any(each.value is None or each.transfer for each in conditions.values()):
        return False
    outline = boundary_facets(mesh)
    facets = {name: mesh.groups.get(name, outline) for name in conditions}
    values = [
        each.value(mesh.points[np.unique(facets[name])])
        for name, each in conditions.items()
        if callable(each.value)
    ]
    covered = np.isin(outline, np.concatenate(list(facets.values()))).all()
    signs = {float(sign) for part in values for sign in np.unique(np.sign(part))}
    return bool(covered) and signs == {theorem.boundary_sign}
