"""Coordinates that cannot be the mesh's, though they may happen to lie in it."""

import numpy as np
import pandas as pd

from dolfinx_besov.core.errors import InputError
from dolfinx_besov.core.maps import Array
from dolfinx_besov.geometry.mesh import Mesh
from dolfinx_besov.io.tables import Table
from dolfinx_besov.io.titles import split_unit

_GEOGRAPHIC = {"lon", "long", "lng", "longitude", "lat", "latitude"}
_DEGREES = {"°", "°e", "°n", "°w", "°s", "deg", "degree", "degrees"}
_ADVICE = "Project them to the mesh's coordinates"


def refuse_missing_axis(table: Table, mesh: Mesh, axes: list[str]) -> None:
    """A coordinate that the mesh lacks may be there, but must not tell the rows apart."""
    for title in table.ignored:
        if (axis := split_unit(title)[0].lower()) in {*"xyz"} - {*axes}:
            values = pd.to_numeric(table.frame[title], errors="coerce")
            if values.max() - values.min() > 1e-6 * np.ptp(mesh.points, axis=0).max():
                raise InputError(
                    f"{table.source}: {title} runs from {values.min():g} to {values.max():g}, but "
                    f"the mesh has only {' and '.join(axes)}. Use a mesh with {axis}, or if it "
                    "does not matter, remove or rename that column."
                )


def refuse_degrees(table: Table, mesh: Mesh, axes: list[str], points: Array) -> None:
    """`points` are those of the rows that need coordinates, with NaN where they lack them."""
    titles = [title for title in table.ignored if split_unit(title)[0].lower() in _GEOGRAPHIC]
    if titles and np.isnan(points).any() and axes[0] not in table:
        raise InputError(
            f"{table.source} gives places as {' and '.join(titles)}, in degrees. {_ADVICE}, and "
            f"title them {' and '.join(axes)}."
        )
    points, corners = points[~np.isnan(points).any(axis=1), :2], mesh.points[:, :2]
    if points.shape[1] < 2 or not len(points) or not _could_be_degrees(points):
        return
    unit, low, high = table.units.get(axes[0], ""), corners.min(axis=0), corners.max(axis=0)
    spread = np.ptp(points, axis=0).max()
    are_outside = ((points < low) | (points > high)).any(axis=1).all()
    # A field site spans a small part of a degree, and is not at the origin of the globe.
    are_huddled = 0 < spread < min(0.5, 1e-3 * (high - low).min(), np.abs(points).min() / 20)
    if unit.lower() in _DEGREES:
        is_wrong = are_outside or not _could_be_degrees(corners) or are_huddled
    else:
        is_wrong = not unit and (
            (are_outside and not _could_be_degrees(corners))
            or (are_huddled and len(np.unique(points, axis=0)) > 3)
        )
    if is_wrong:
        where = "are outside" if are_outside else f"lie within {spread:.2g} of one another in"
        raise InputError(
            f"{table.source}: the points {where} the mesh, which runs from ({low[0]:.10g}, "
            f"{low[1]:.10g}) to ({high[0]:.10g}, {high[1]:.10g}). They look like degrees of "
            f"longitude and latitude. {_ADVICE}, or if they are right, state their "
            "unit, as in 'x (m)'."
        )


def _could_be_degrees(points: Array) -> bool:
    smaller, larger = sorted(np.abs(points).max(axis=0))
    return smaller <= 90 and larger <= 360
