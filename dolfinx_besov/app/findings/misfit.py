"""Findings about how the fit matches the readings."""

import numpy as np
from scipy.spatial import KDTree
from scipy.special import fdtrc, stdtr

from dolfinx_besov.app.findings.audit import Audit, Finding, exceeds_chance, rms
from dolfinx_besov.core.errors import SolverError
from dolfinx_besov.core.maps import Array
from dolfinx_besov.observations.sites import distinct

_MOST_NAMED = 10
# With fewer readings, a share of their variance says nothing.
_FEW = 8
_NEIGHBOURS = 3


def sign(audit: Audit) -> Finding | None:
    """Whether a uniform field, with its response reversed, fits far better than the fitted one."""
    readings, sites = audit.readings, audit.readings.sites
    if audit.case.forward.is_regression or not len(readings):
        return None
    try:
        point = audit.inversion.predict.linearize(np.zeros(size := audit.case.forward.size))
    except SolverError:
        return None
    uniform, slope = (v[audit.rows] for v in (point.value, point.jvp(np.ones((size, 1)))))
    # What the sources add is inversely proportional to the coefficient's level.
    driven, labels = -slope[:, 0], (sites.experiment, sites.component)
    suspects = [
        [audit.less_offsets(each) for each in (readings.value - uniform + driven, driven)],
        [audit.centred(each, *labels) for each in (readings.value, uniform)],
    ]

    def is_reversed(rows: np.ndarray, tries: int) -> bool:
        misfit = np.sum(audit.misses[rows] ** 2)
        return any(_opposes(a[rows], b[rows], misfit, 0.01 / tries) for a, b in suspects)

    numbers, whose = np.unique(sites.experiment), "The readings"
    if not is_reversed(np.ones(len(readings), dtype=bool), 1):
        wrong = [n for n in numbers if is_reversed(sites.experiment == n, numbers.size)]
        if not wrong:
            return None
        whose = f"The readings of {_listed(list(map(audit.experiment, wrong)))}"
    return Finding(
        "sign",
        f"{whose} rise where the model falls, so a sign is reversed. A well that extracts has a "
        "negative rate, and lowers the state: give drawdowns as negative changes, and depths to "
        "water as heads. Check also the sign of the source, and the boundary values' order.",
        is_fatal=True,
    )


def unexplained(audit: Audit) -> Finding | None:
    """Whether most of the readings' variance is left over, and is not a noise that was stated."""
    count, share = len(audit.readings), _unexplained_share(audit)
    is_stated = not audit.learns_noise and not exceeds_chance(rms(audit.misses), count or 1)
    if count < _FEW or share < 0.5 or is_stated:
        return None
    seen = (
        f"explains only {1 - share:.0%} of the readings' variance"
        if share < 1
        else "matches the readings no better than their mean does"
    )
    return Finding(
        "unexplained",
        f"The model {seen}. Check that each value is in the row of its own place and experiment, "
        "and check the units, the datum, the boundary conditions and the rates."
        + " If the readings really are that noisy, state their sd as data.noise."
        * audit.learns_noise,
        is_fatal=share > 2,
    )


def outliers(audit: Audit) -> Finding | None:
    rows = np.flatnonzero(audit.is_outlier)
    if not rows.size:
        return None
    table = audit.case.observations.table
    named = [table.where(row).removeprefix(table.source).lstrip(", ") for row in rows[:_MOST_NAMED]]
    places = _listed(named, rows.size)
    return Finding(
        "outliers",
        f"{rows.size:,} reading(s) disagree with all the others, and were discounted: {places}. "
        "residuals.csv marks them. Correct or delete them; if they are right, set "
        "data.outliers = false.",
    )


def noise_too_small(audit: Audit) -> Finding | None:
    """A field can bend to each reading, so the errors of leaving one out count as well."""
    ratio = max(rms(audit.residuals), rms(audit.scores))
    if audit.learns_noise or not exceeds_chance(ratio, len(audit.readings) or 1):
        return None
    return Finding(
        "noise_too_small",
        f"The readings' errors are {ratio:.2g} times what the stated noise allows, so the "
        'intervals are too narrow. Set data.noise = "learn". If the stated noise is right, the '
        "model lacks something, or the prior is too stiff.",
    )


def flattened(audit: Audit) -> Finding | None:
    """A coupled prior learns no more noise than a smooth one needs, so it can miss by more."""
    ratio = audit.summary["rms_standardized_residual"] or 0
    is_alone = all(each.anchor.prior.coupling for each in audit.outcome.members)
    if not (is_alone and audit.learns_noise and exceeds_chance(ratio, len(audit.readings) or 1)):
        return None
    return Finding(
        "flattened",
        f"The edge prior misses the readings by {ratio:.2g} times the noise that a smooth prior "
        "leaves. They are too few to hold up its edges, so the field is too flat and its intervals "
        'are far too narrow. Use prior.kind = "auto".',
        is_fatal=ratio > 2,
    )


def other_misfit(audit: Audit) -> Finding | None:
    """Fluxes and direct measurements keep their own sigma, whatever noise is learned."""
    quantity, residuals = audit.inversion.readings.sites.quantity, audit.outcome.check.residuals
    for name in dict.fromkeys(quantity[~audit.inversion.readings.sites.is_state]):
        own = residuals[quantity == name]
        if exceeds_chance(rms(own), own.size):
            return Finding(
                "conflict",
                f"The fit misses the readings of {name!r} by {rms(own):.2g} times their sigma. "
                "Check their units and their sign (a flux counts inward), or raise their sigma.",
            )
    return None


def structure_in_space(audit: Audit) -> Finding | None:
    """Whether neighbouring sensors err alike. A fit by itself makes them err oppositely."""
    sites = audit.readings.sites
    first, series = distinct(sites.sensor, sites.experiment)
    if first.size < 2 * _FEW:
        return None
    errors = np.bincount(series, audit.scores) / np.bincount(series)
    points = sites.points[first] / (np.ptp(sites.points, axis=0).max() or 1)
    places = np.column_stack([points, 10 * sites.experiment[first], 10 * sites.component[first]])
    nearest = KDTree(places).query(places, _NEIGHBOURS + 1)[1]
    others = (errors[nearest].sum(axis=1) - errors) / _NEIGHBOURS
    likeness = np.mean(errors * others) / (np.mean(errors**2) or 1)
    if likeness < max(0.3, 3 / np.sqrt(first.size)) or rms(errors) < 0.5:
        return None
    return Finding(
        "structured_residuals",
        f"Neighbouring sensors err alike (correlation {min(likeness, 1):.2f}), so the model lacks "
        "something, and the intervals are too narrow. The report's map of residuals shows where. "
        "Look there for a missing well, source or boundary, or for a prior that is too stiff.",
    )


def structure_by_experiment(audit: Audit) -> Finding | None:
    """Whether one experiment is matched far worse than the others, or is off as a whole."""
    numbers, label = np.unique(audit.readings.sites.experiment, return_inverse=True)
    if numbers.size < 2:
        return None
    counts, squares = np.bincount(label), np.bincount(label, audit.scores**2)
    rest = counts.sum() - counts
    ratios = (squares / counts) / np.maximum((squares.sum() - squares) / rest, 0.25)
    is_worse = (ratios > 4) & (fdtrc(counts, rest, ratios) < 1e-3 / numbers.size)
    means = np.bincount(label, audit.scores) / counts
    is_shifted = abs(means) > np.maximum(0.7, 4.5 / np.sqrt(counts))
    if not (wrong := numbers[is_worse | is_shifted]).size:
        return None
    return Finding(
        "experiment_misfit",
        f"The residuals of {_listed(list(map(audit.experiment, wrong)))} are one-sided, or far "
        "larger than the others'. Check the rates and the wells. If the datum differs between "
        'experiments, set data.offsets = "experiment"; if the precision does, give each row a '
        "sigma.",
    )


def overconfident(audit: Audit) -> Finding | None:
    scores = audit.summary["held_out"]
    ratio = scores["rms_standardized_error"]
    if ratio is None or not exceeds_chance(ratio, scores["count"]):
        return None
    return Finding(
        "overconfident",
        f"The held-out readings' errors are {ratio:.2g} times what was predicted, and their 90% "
        f"intervals hold {scores['coverage_90']:.0%}. Take other predictions' intervals to be too "
        "narrow by that factor. Look in those rows for what the model lacks.",
    )


def _unexplained_share(audit: Audit) -> float:
    """Of the readings' variance about their mean. A learned noise stands for all that is left."""
    readings = audit.readings
    if not len(readings):
        return 0.0
    total = rms(audit.centred(readings.value, readings.offset, readings.sites.component))
    return (max(rms(audit.misses), audit.learns_noise) / total) ** 2 if total else 0.0


def _opposes(values: Array, response: Array, misfit: float, chance: float) -> bool:
    """Whether a negative multiple of the response fits beyond chance, and halves a misfit."""
    overlap, length, freedom = float(values @ response), float(response @ response), values.size - 2
    if freedom < 1 or overlap >= 0:
        return False
    left = max(float(values @ values) - overlap**2 / length, 1e-300)
    return left < misfit / 2 and stdtr(freedom, overlap * (freedom / left / length) ** 0.5) < chance


def _listed(items: list[str], count: int = 0) -> str:
    more = max(count, len(items)) - _MOST_NAMED
    return "; ".join(items[:_MOST_NAMED]) + f" and {more:,} more" * (more > 0)
