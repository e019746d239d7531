"""The verdict on a fit, from all its checks."""

from dataclasses import replace
from typing import Any

from dolfinx_besov.app.findings import intervals, misfit
from dolfinx_besov.app.findings.audit import Audit
from dolfinx_besov.app.findings.mesh_error import fitted_mesh_error, mesh_error, solves_for_state
from dolfinx_besov.app.findings.open_level import level_unidentified

_UNCHECKED_MESH = (
    "The mesh's error was not estimated at the fitted field. `check` estimates it at a uniform one "
    "for larger meshes."
)
# From the gravest down.
_CHECKS = (
    intervals.not_converged,
    intervals.breakdown,
    intervals.infinite_intervals,
    misfit.unexplained,
    misfit.flattened,
    misfit.outliers,
    mesh_error,
    misfit.noise_too_small,
    misfit.other_misfit,
    misfit.structure_by_experiment,
    misfit.structure_in_space,
    misfit.overconfident,
    level_unidentified,
    intervals.prior_dominated,
    intervals.draw_misfit,
    intervals.mean_field,
)


def judged(audit: Audit) -> dict[str, Any]:
    """The summary, headed by `verdict` and `findings`. Collective."""
    summary = audit.summary | {"mesh_error_in_noise": fitted_mesh_error(audit)}
    if summary["mesh_error_in_noise"] is None and solves_for_state(audit.case):
        summary["notes"] = [*audit.summary["notes"], _UNCHECKED_MESH]
    audit = replace(audit, summary=summary)
    # A reversed sign sets off other checks too, whose advice would then mislead.
    reversal = misfit.sign(audit)
    found = [reversal] if reversal else [each for check in _CHECKS if (each := check(audit))]
    is_unusable = any(each.is_fatal for each in found)
    return {
        "verdict": "unusable" if is_unusable else "caution" if found else "sound",
        "findings": [{"name": each.name, "text": each.text} for each in found],
    } | summary
