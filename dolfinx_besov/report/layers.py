"""Fields as pictures: lines in 1-D, maps in 2-D and slices in 3-D."""

from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Colormap, ListedColormap, LogNorm, Normalize
from matplotlib.ticker import MaxNLocator

from dolfinx_besov.core.maps import Array
from dolfinx_besov.report.pixels import Raster
from dolfinx_besov.report.scene import Scene
from dolfinx_besov.report.sheet import (
    BLUE,
    COLOURS,
    GREY,
    INK,
    WIDTH,
    Sheet,
    add_legend,
    dress,
    entitle,
    logarithmic_ticks,
    new_sheet,
    tick,
    upright_ticks,
)

# In inches: the room around a map for its axes, its title and its colour bar.
_LEFT, _ABOVE, _BELOW, _BAR, _TALLEST = 0.55, 0.35, 0.55, 0.85, 4.2


@dataclass(frozen=True, eq=False)
class Layer:
    """A field to show.

    Attributes:
        values: One field, or for draws several as rows.
        logarithmic: Whether a wide range of positive values takes a logarithmic scale.
        band: The ends of an interval, which is drawn in 1-D.
        on_cells: Whether the values are the cells'. By default it is as the scene says.
        points: If given, the values are signed and belong to these points, not to the mesh.
        limits: The ends of the colour scale.
        blur: The sd of a Gaussian over which a map is averaged, as a share of its sides.
    """

    title: str
    values: Array
    colours: str | Colormap = "viridis"
    logarithmic: bool = False
    band: tuple[Array, Array] | None = None
    on_cells: bool | None = None
    points: Array | None = None
    contours: bool = False
    limits: tuple[float, float] | None = None
    blur: float = 0.0


def draw_layers(scene: Scene, layers: list[Layer]) -> Sheet:
    """Layers side by side, or in 3-D one row of slices for each."""
    dimension, entries = scene.mesh.dimension, scene.legend_entries()
    abreast = 8 if dimension == 3 or len(layers) > 1 else 4
    foot = 0.05 + 0.2 * -(-len(entries) // abreast)
    if dimension == 3:
        height = _row_height(scene.rasters, WIDTH, _LEFT) + _ABOVE + _BELOW + 0.22
        sheet = new_sheet(height * len(layers) + foot)
        for row, layer in enumerate(layers):
            _slices(sheet, scene, layer, row * height)
    else:
        width = WIDTH / 2
        height = _row_height(scene.rasters, width, _LEFT) if dimension == 2 else 2.4
        sheet = new_sheet(height + _ABOVE + _BELOW + foot, width * len(layers))
        for column, layer in enumerate(layers):
            if dimension == 1:
                axes = sheet.panel(column * width + 0.7, _ABOVE, width - 0.9, height)
                _lines(axes, scene, layer)
                scene.mark(axes)
            else:
                (axes,) = _map_row(sheet, scene, layer, scene.rasters, column * width, 0, width)
                _coordinates(axes, scene, scene.rasters[0], layer.title)
                scene.outline(axes)
                if layer.points is None:
                    scene.mark(axes, scene.rasters[0], named=True)
    style = {"borderaxespad": 0, "columnspacing": 1, "handlelength": 1.4}
    add_legend(sheet, handles=entries, loc="lower center", ncols=abreast, **style)
    return sheet


def draws_height(scene: Scene, count: int) -> float:
    """The inches that `add_draws` takes."""
    if scene.mesh.dimension == 1:
        return 2 + _ABOVE + _BELOW
    return _row_height(scene.rasters[:1] * count, WIDTH, 0.12) + _ABOVE + 0.15


def add_draws(sheet: Sheet, scene: Scene, layer: Layer, top: float) -> None:
    """A row of draws on one colour scale. In 3-D it shows their horizontal slices."""
    if scene.mesh.dimension == 1:
        _lines(sheet.panel(0.7, top + _ABOVE, WIDTH - 0.9, 2), scene, layer)
        return
    rasters = scene.rasters[:1] * len(layer.values)
    row = _map_row(sheet, scene, layer, rasters, 0, top, WIDTH, 0.12)
    for axes in row:
        axes.set_axis_off()
    entitle(row[0], layer.title + (f", at {_plane(rasters[0])}" if rasters[0].normal else ""))


def _slices(sheet: Sheet, scene: Scene, layer: Layer, top: float) -> None:
    row = _map_row(sheet, scene, layer, scene.rasters, 0, top + 0.22, WIDTH)
    for axes, raster in zip(row, scene.rasters, strict=True):
        _coordinates(axes, scene, raster, _plane(raster))
        if layer.points is None:
            scene.mark(axes, raster)
    place = _LEFT / WIDTH, 1 - (top + 0.22) / sheet.get_figheight()
    sheet.text(*place, layer.title, fontsize=10.5, weight="bold", parse_math=False)


def _plane(raster: Raster) -> str:
    assert raster.normal is not None
    return f"{'xyz'[raster.normal]} = {tick(float(f'{raster.box[:, raster.normal].mean():.7g}'))}"


def _row_height(rasters: list[Raster], width: float, gap: float) -> float:
    """The height at which maps fill a width, each after a gap, and leave room for a colour bar."""
    return min((width - _BAR - gap * len(rasters)) / sum(1 / r.aspect for r in rasters), _TALLEST)


def _map_row(
    sheet: Sheet,
    scene: Scene,
    layer: Layer,
    rasters: list[Raster],
    left: float,
    top: float,
    width: float,
    gap: float = _LEFT,
) -> list[Axes]:
    images = _images(scene, layer, rasters)
    norm = _scale(np.concatenate(images, axis=None), layer.logarithmic)
    if layer.points is not None:
        reach = np.abs(layer.values).max(initial=2)
        norm = Normalize(-reach, reach)
    norm = _scale(np.array(layer.limits), layer.logarithmic) if layer.limits else norm
    height, row = _row_height(rasters, width, gap), []
    for raster, image in zip(rasters, images, strict=True):
        axes = sheet.panel(left + gap, top + _ABOVE, height / raster.aspect, height)
        left += gap + height / raster.aspect
        (x0, y0), (x1, y1) = raster.box[:, raster.axes]
        options: dict = {"origin": "lower", "aspect": "auto", "interpolation": "none"}
        shown = axes.imshow(image, layer.colours, norm, extent=(x0, x1, y0, y1), **options)
        if layer.points is not None:
            shown.set_cmap(ListedColormap(["#e9edf1"]))
            _dots(
                axes,
                layer.points[:, raster.axes],
                ScalarMappable(norm, layer.colours).to_rgba(layer.values),
            )
        if layer.contours:
            _contours(axes, image, (x0, x1, y0, y1))
        row.append(axes)
    _colour_bar(
        sheet.panel(left + 0.1, top + _ABOVE, 0.12, height), ScalarMappable(norm, layer.colours)
    )
    return row


def _dots(axes: Axes, places: Array, colours: Array) -> None:
    size = float(np.clip(3000 / len(places), 7, 60))
    axes.autoscale(False)
    axes.scatter(
        places[:, 0],
        places[:, 1],
        s=size,
        c=colours,
        edgecolors=INK,
        linewidths=size / 120,
        zorder=3,
    )


def _contours(axes: Axes, image: Array, extent: tuple[float, ...]) -> None:
    """Over the bulk of the values, since a well's own cone would take them all."""
    values = image[np.isfinite(image)]
    if (
        not values.size
        or np.ptp(ends := np.quantile(values, [0.01, 0.99])) <= 1e-9 * abs(ends).max()
    ):
        return
    levels = MaxNLocator(10, steps=[1, 2, 5, 10]).tick_values(*ends)
    # A flat part at one of the levels would otherwise show its rounding errors.
    lifted = image[::2, ::2] + 1e-6 * np.ptp(ends)
    lines = axes.contour(lifted, levels, extent=extent, colors=INK, linewidths=0.5)
    axes.clabel(lines, levels[::2], fmt=tick, fontsize=7.5)


def _images(scene: Scene, layer: Layer, rasters: list[Raster]) -> list[Array]:
    if layer.points is not None:
        return [raster.image(np.zeros(len(scene.mesh.cells)), True) for raster in rasters]
    on_cells = scene.on_cells if layer.on_cells is None else layer.on_cells
    fields = np.broadcast_to(layer.values, (len(rasters), layer.values.shape[-1]))
    return [r.image(f, on_cells, layer.blur) for r, f in zip(rasters, fields, strict=True)]


def _scale(values: Array, logarithmic: bool) -> Normalize:
    finite = values[np.isfinite(values)]
    low, high = (finite.min(), finite.max()) if finite.size else (0, 1)
    if logarithmic and 0 < 5 * low < high:
        return LogNorm(low, high)
    # Round-off in a constant field must not fill the scale.
    slack = 0.05 * (abs(high) or 1) if high - low <= 1e-9 * abs(high) else 0
    return Normalize(low - slack, high + slack)


def _colour_bar(axes: Axes, image: ScalarMappable) -> None:
    bar = axes.figure.colorbar(image, cax=axes)
    axes.spines[:].set_visible(False)
    axes.tick_params(labelsize=8.5, length=3, color=GREY)
    if isinstance(image.norm, LogNorm):
        logarithmic_ticks(axes.yaxis, *image.get_clim())
    else:
        bar.locator = MaxNLocator(5, steps=[1, 2, 5, 10])
        axes.yaxis.set_major_formatter(lambda value, _: tick(value))


def _coordinates(axes: Axes, scene: Scene, raster: Raster, title: str) -> None:
    dress(axes, title, *map(scene.label, raster.axes))
    upright_ticks(axes)


def _lines(axes: Axes, scene: Scene, layer: Layer) -> None:
    dress(axes, layer.title, scene.label(0))
    axes.set_xlim(*scene.box[:, 0])
    if layer.points is not None:
        axes.axhline(0, color=GREY, lw=0.8)
        axes.plot(layer.points[:, 0], layer.values, "o", ms=3.5, mew=0, color=BLUE)
        return
    for values, colour in zip(np.atleast_2d(layer.values), COLOURS, strict=False):
        axes.plot(*scene.profile(values), color=colour, lw=1.4)
    if layer.band:
        (along, low), (_, high) = map(scene.profile, layer.band)
        axes.fill_between(along, low, high, color=BLUE, alpha=0.2, lw=0)
    if isinstance(_scale(layer.values, layer.logarithmic), LogNorm):
        axes.set_yscale("log")
        logarithmic_ticks(axes.yaxis, *axes.get_ylim())
    axes.margins(y=0.12)
    if layer.limits:
        axes.set_ylim(bottom=layer.limits[0])
