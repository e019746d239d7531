"""GeoTIFF and ESRI ASCII grids.

A raster is its values, (rows, columns) with NaN for no data, and a `transform`, (2, 3), that takes
(column, row, 1) at the pixels' corners to coordinates.
"""

import logging
import re
from collections.abc import Mapping
from io import BytesIO
from pathlib import Path
from typing import Any
from xml.sax.saxutils import escape

import numpy as np

from dolfinx_besov.core.errors import InputError
from dolfinx_besov.core.limits import MAX_MESH_BYTES, MAX_PIXELS, require_at_most
from dolfinx_besov.core.maps import Array
from dolfinx_besov.io.text import read_bytes, read_text

_TIFFS = (".tif", ".tiff", ".gtiff", ".geotiff")
_SCALE, _TIE, _MATRIX, _KEYS, _METADATA, _NO_DATA = 33550, 33922, 34264, 34735, 42112, 42113


def is_raster(path: Path) -> bool:
    """An ASCII grid is known by its header, since programs save it as .txt too."""
    if path.suffix.lower() in (*_TIFFS, ".asc"):
        return True
    is_text = path.suffix.lower() in (".txt", ".grd", ".dat")
    return is_text and read_text(path).lstrip().lower().startswith(("ncols", "nrows"))


def read_raster(path: Path) -> tuple[Array, Array]:
    try:
        return _read_tiff(path) if path.suffix.lower() in _TIFFS else _read_grid(path)
    except InputError:
        raise
    except Exception as error:  # The libraries have no one way to fail.
        cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error)[:200]
        raise InputError(
            f"Cannot read the raster {path}: {cause.rstrip('.')}. Save it as a GeoTIFF of one "
            "band, as with `gdal_translate -b 1 -co COMPRESS=DEFLATE`."
        ) from error


def _read_grid(path: Path) -> tuple[Array, Array]:
    text = read_text(path).lower().replace(",", ".")
    lines = re.match(r"(\s*(?!nan|inf)[a-z_]+[ \t]+\S+)*", text)
    words = lines[0].split() if lines else []
    header = dict(zip(words[::2], map(float, words[1::2]), strict=True))
    rows, columns = int(header["nrows"]), int(header["ncols"])
    values = np.fromstring(text[lines.end() if lines else 0 :], sep=" ")
    if values.size != rows * columns:
        raise ValueError(f"it has {values.size:,} values for {rows:,} × {columns:,} cells")
    width, height = (header.get(key) or header["cellsize"] for key in ("dx", "dy"))
    left, bottom = (
        header[f"{axis}llcenter"] - size / 2
        if f"{axis}llcenter" in header
        else header[f"{axis}llcorner"]
        for axis, size in (("x", width), ("y", height))
    )
    transform = np.array([[width, 0, left], [0, -height, bottom + rows * height]])
    return _masked(values.reshape(rows, columns), header.get("nodata_value", -9999)), transform


def _read_tiff(path: Path) -> tuple[Array, Array]:
    import tifffile

    logging.getLogger("tifffile").disabled = True
    content = read_bytes(path, MAX_MESH_BYTES)
    with tifffile.TiffFile(BytesIO(content)) as file:
        page: Any = file.pages.first
        if page.samplesperpixel != 1:
            raise ValueError(f"it has {page.samplesperpixel} bands")
        require_at_most(MAX_PIXELS, page.size, "pixels", path)
        tags = {tag.code: tag.value for tag in page.tags}
        try:
            values = page.asarray()
        except ValueError, ImportError:  # Pillow has the codecs that tifffile lacks by itself.
            values = _with_pillow(content, page)
        is_point = (page.geotiff_tags or {}).get("GTRasterTypeGeoKey") == 2

    if _MATRIX in tags:
        transform = np.reshape(tags[_MATRIX], (4, 4))[:2, [0, 1, 3]]
    elif _SCALE in tags and _TIE in tags:
        (width, height, _), (column, row, _, x, y, _) = tags[_SCALE], tags[_TIE]
        transform = np.array([[width, 0, x - column * width], [0, -height, y + row * height]])
    else:
        raise ValueError("it does not say where it lies")
    transform[:, 2] -= is_point * transform[:, :2].sum(axis=1) / 2
    packing = dict(re.findall(r'role="(scale|offset)"[^>]*>([^<]+)', tags.get(_METADATA, "")))
    values = _masked(values, float(tags.get(_NO_DATA, "nan")))
    return values * float(packing.get("scale", 1)) + float(packing.get("offset", 0)), transform


def _with_pillow(content: bytes, page: Any) -> np.ndarray:
    from PIL import Image

    if page.dtype.itemsize > 4 or page.parent.byteorder != "<":
        raise ValueError(f"its compression needs the package imagecodecs for {page.dtype} values")
    return np.asarray(Image.open(BytesIO(content))).astype(page.dtype)


def _masked(values: np.ndarray, no_data: float) -> Array:
    # The lowest float is the usual mark, and is often declared with too few digits or not at all.
    with np.errstate(over="ignore"):
        empty = (values == no_data) | ~(abs(values.astype(float)) < 1e38)
    return np.where(empty, np.nan, values.astype(float))


def geotiff(bands: Mapping[str, Array], transform: Array, epsg: int | None = None) -> bytes:
    """A file of named bands, north up, in the projected system `epsg` if that is given."""
    import tifffile

    (width, _, left), (_, height, top) = transform
    keys = [(1025, 1)] if epsg is None else [(1024, 1), (1025, 1), (3072, epsg)]
    directory = [1, 1, 0, len(keys), *(n for key, value in keys for n in (key, 0, 1, value))]
    names = "".join(
        f'<Item name="DESCRIPTION" sample="{number}" role="description">{escape(name)}</Item>'
        for number, name in enumerate(bands)
    )
    tifffile.imwrite(
        file := BytesIO(),
        np.array(list(bands.values()), dtype=np.float32)[0 if len(bands) == 1 else slice(None)],
        photometric="minisblack",
        planarconfig="separate" if len(bands) > 1 else None,
        compression="zlib",
        metadata=None,
        extratags=[
            (_SCALE, "d", 3, (width, -height, 0), True),
            (_TIE, "d", 6, (0, 0, 0, left, top, 0), True),
            (_KEYS, "H", len(directory), directory, True),
            (_METADATA, "s", 0, f"<GDALMetadata>{names}</GDALMetadata>", True),
            (_NO_DATA, "s", 0, "nan", True),
        ],
    )
    return file.getvalue()
