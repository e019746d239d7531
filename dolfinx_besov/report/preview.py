"""The picture that `check --plot` draws before any fit."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from mpl_toolkits.mplot3d.art3d import Poly3DCollection

from dolfinx_besov.core.errors import InputError
from dolfinx_besov.core.maps import Array, Indices
from dolfinx_besov.geometry.mesh import Mesh
from dolfinx_besov.geometry.topology import all_facets, boundary_facets
from dolfinx_besov.io.atomic import replacing
from dolfinx_besov.report.layers import Layer, add_draws, draws_height
from dolfinx_besov.report.pixels import ASPECTS
from dolfinx_besov.report.scene import Marks, Scene, bounds, broken_line, mark_style, view_box
from dolfinx_besov.report.sheet import (
    COLOURS,
    GREY,
    INK,
    Sheet,
    add_legend,
    dress,
    legible,
    new_sheet,
    thinned,
    upright_ticks,
)
from dolfinx_besov.report.templating import render

_SUFFIXES = (".png", ".pdf", ".svg", ".html")
# More cells than this would be a grey blur.
_MOST_CELLS = 50_000
_MOST_LISTED = 16


def write_preview(mesh: Mesh, sensors: Array, wells: Array, draws: Array, path: Path) -> None:
    """Draw the mesh, its groups, the sensors, the wells and draws from the prior.

    Args:
        sensors: Their points, (n, dimension), and likewise `wells`.
        draws: Rows of values for the cells or for the vertices, in physical units.
        path: A .png, .pdf, .svg or .html file.

    Raises:
        InputError: If the file has another suffix, or cannot be written.
    """
    if (suffix := path.suffix.lower()) not in _SUFFIXES:
        raise InputError(f"Cannot draw {path}: its name should end in {', '.join(_SUFFIXES)}.")
    sheet = draw_preview(mesh, sensors, wells, draws)
    with replacing(path) as temporary:
        if suffix == ".html":
            temporary.write_text(render("preview.html", picture=sheet.data_uri()), "utf-8")
        else:
            temporary.write_bytes(sheet.encoded(suffix[1:]))


def draw_preview(mesh: Mesh, sensors: Array, wells: Array, draws: Array) -> Sheet:
    kinds = {"well": wells, "sensor": sensors}
    marks = [
        Marks(kind, np.unique(thinned(points), axis=0))
        for kind, points in kinds.items()
        if len(points)
    ]
    whole, interest = bounds(mesh.points), bounds(np.vstack([sensors, wells]))
    box = view_box(mesh, interest, np.ptp(interest, axis=0).max())
    scene = Scene(mesh, box, draws.shape[1] == len(mesh.cells), marks)
    is_close_up = not np.array_equal(box, whole)

    height = 1.0 if mesh.dimension == 1 else 4.0
    sheet = new_sheet(height + 1.1 + draws_height(scene, len(draws)))
    if mesh.dimension == 3:
        _solid(sheet.panel(0.3, 0.35, 7, height + 0.5, projection="3d"), scene)
    elif is_close_up and mesh.dimension == 2:
        _flat(sheet.panel(0.6, 0.35, 3.3, height), scene, whole, _title(mesh))
        _flat(sheet.panel(4.5, 0.35, 3.3, height), scene, box, "Around the sensors")
    else:
        _flat(sheet.panel(0.6, 0.35, 7.2, height), scene, whole, _title(mesh))
    handles = scene.legend_entries()
    handles += [
        Line2D([], [], color=colour, lw=3, label=legible(name))
        for name, (_, colour) in list(_groups(mesh).items())[:_MOST_LISTED]
    ]
    if (more := len(mesh.groups) - _MOST_LISTED) > 0:
        handles.append(Line2D([], [], ls="", label=f"and {more:,} more groups"))
    corner = 0.79, 1 - 0.3 / sheet.get_figheight()
    add_legend(sheet, handles=handles, loc="upper left", bbox_to_anchor=corner)
    title = "Draws from the prior" + ", around the sensors" * is_close_up
    add_draws(sheet, scene, Layer(title, draws, logarithmic=True), height + 1.1)
    return sheet


def _title(mesh: Mesh) -> str:
    return f"The mesh: {len(mesh.cells):,} cells"


def _groups(mesh: Mesh) -> dict[str, tuple[Indices, str]]:
    return {
        name: (facets, COLOURS[number % len(COLOURS)])
        for number, (name, facets) in enumerate(mesh.groups.items())
    }


def _flat(axes: Axes, scene: Scene, box: Array, title: str) -> None:
    mesh, margins = scene.mesh, 0.03 * np.ptp(box, axis=0) * [[-1], [1]]
    limits = (box + margins).T
    if mesh.dimension == 1:
        dress(axes, title, mesh.axes)
        vertices = thinned(mesh.points[:, 0])
        axes.plot(np.sort(vertices), np.zeros(vertices.size), "|-", color=GREY, lw=0.8, mew=0.5)
        for facets, colour in _groups(mesh).values():
            ends = mesh.points[facets.ravel(), 0]
            axes.plot(ends, np.zeros(ends.size), "|", color=colour, ms=22, mew=3)
        for marks in scene.marks:
            count = len(marks.points)
            axes.plot(marks.points[:, 0], np.full(count, 0.5), **mark_style(marks.kind, count))
        axes.set(xlim=limits[0], ylim=(-0.6, 1), yticks=[])
        return
    dress(axes, title, *mesh.axes)
    if len(mesh.cells) <= _MOST_CELLS:
        _edges(axes, mesh, all_facets(mesh.cells, mesh.shape), color="#c3cad2", lw=0.3)
    _edges(axes, mesh, boundary_facets(mesh), color=INK, lw=0.7)
    for facets, colour in _groups(mesh).values():
        _edges(axes, mesh, facets, color=colour, lw=2.5, solid_capstyle="round")
    for marks in scene.marks:
        axes.plot(*marks.points.T, **mark_style(marks.kind, len(marks.points)))
    axes.set(xlim=limits[0], ylim=limits[1], anchor="N")
    axes.set_box_aspect(np.clip(np.ptp(box[:, 1]) / np.ptp(box[:, 0]), *ASPECTS[2]))
    upright_ticks(axes)


def _edges(axes: Axes, mesh: Mesh, edges: Indices, **style: Any) -> None:
    axes.plot(*broken_line(mesh.points[edges]).T, **style)


def _solid(axes: Any, scene: Scene) -> None:
    """The boundary, translucent so that the sensors inside show."""
    mesh, box = scene.mesh, bounds(scene.mesh.points)
    around = [0, 1, 2] if mesh.shape == "tetrahedron" else [0, 1, 3, 2]
    axes.computed_zorder = False
    for facets, colour in [(boundary_facets(mesh), GREY), *_groups(mesh).values()]:
        corners = mesh.points[thinned(facets, _MOST_CELLS)[:, around]]
        style = {"facecolor": (colour, 0.05 if colour == GREY else 0.2), "edgecolor": (colour, 0.3)}
        axes.add_collection3d(Poly3DCollection(corners, lw=0.25, rasterized=True, **style))
    for marks in scene.marks:
        axes.plot(*marks.points.T, zorder=5, **mark_style(marks.kind, len(marks.points)))
    dress(axes, _title(mesh), "x", "y")
    axes.locator_params(axis="z", nbins=3)
    axes.set(xlim=box[:, 0], ylim=box[:, 1], zlim=box[:, 2], zlabel="z")
    sides = np.ptp(box, axis=0)
    axes.set_box_aspect(sides.clip(sides.max() / 4))
    axes.grid(False)
