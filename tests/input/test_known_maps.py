from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from PIL import Image

from dolfinx_besov import InputError, Problem
from dolfinx_besov.geometry.box import box_mesh
from dolfinx_besov.io.rasters import geotiff
from dolfinx_besov.io.stored_maps import map_digests, map_groups, stored_maps

MESH = replace(
    box_mesh([100, 200], [104, 202], [4, 2], "quadrilateral"),
    cell_groups={"clay": np.arange(4), "sand": np.arange(4, 8)},
    cell_numbers={"sand": 7},
)
VALUES = np.array([[1.0, 2, 3, 4], [5, 6, 7, 8]])
POINTS = np.array([[100, 202], [101.6, 201.4], [104, 200], [102.1, 200.2]])
GRID = "NCOLS 4\r\nNROWS 2\r\n{}\r\nCELLSIZE 1\r\nNODATA_value -1\r\n1 2 3 4\r\n5 {} 7 8\r\n"
CORNER = "XLLCORNER 100\r\nYLLCORNER 200"


def known(given):
    return Problem(mesh=MESH, pde={"kind": "direct"}, known={"top": given}).inputs.known


@pytest.fixture
def files(tmp_path):
    (tmp_path / "corner.asc").write_text(GRID.format(CORNER, 6))
    (tmp_path / "centre.txt").write_text(GRID.format("xllcenter 100,5\nyllcenter 200,5", "6,0"))
    (tmp_path / "gap.asc").write_text(GRID.format(CORNER, -1))
    (tmp_path / "cut.asc").write_text(GRID.format(CORNER, ""))
    (tmp_path / "short.asc").write_text(GRID.format("xllcorner 99\nyllcorner 200", 6))
    (tmp_path / "far.asc").write_text(GRID.format("xllcorner 9\nyllcorner 48", 6))
    (tmp_path / "own.tif").write_bytes(
        geotiff({"a": VALUES}, np.array([[1, 0, 100], [0, -1, 202]]))
    )
    image, tags = Image.fromarray(np.float32(VALUES)), {33550: (1.0, 1.0, 0.0)}
    tags[33922] = (0.0, 0.0, 0.0, 100.0, 202.0, 0.0)
    image.save(tmp_path / "lzw.tif", compression="tiff_lzw", tiffinfo=tags)
    image.save(tmp_path / "photo.tif")
    table = pd.DataFrame(POINTS + 0.1, columns=["Easting", "Northing"]).assign(top=[1, 2, 8, 7])
    table.to_csv(tmp_path / "points.csv", index=False)
    return tmp_path


@pytest.mark.parametrize("name", ["corner.asc", "centre.txt", "own.tif", "lzw.tif", "points.csv"])
def test_every_format_gives_the_same_values_also_when_stored(files, name):
    maps = known(files / name)
    xr.DataTree.from_dict(map_groups(maps)).to_netcdf(files / "k.nc", engine="h5netcdf")
    stored = stored_maps(xr.load_datatree(files / "k.nc", engine="h5netcdf"), MESH)
    assert maps["top"](POINTS).tolist() == stored["top"](POINTS).tolist() == [1, 2, 8, 7]
    assert map_digests(stored) == map_digests(maps) != map_digests(known(files / "gap.asc"))


def test_linear_interpolation_is_exact_for_a_plane(files):
    top = known({"file": files / "corner.asc", "linear": True})["top"]
    assert top(np.array([[101.6, 201.4]])) == pytest.approx(1 + 1.1 + 4 * 0.1)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ("gap.asc", r"no data at \(101.5, 200.5\)"),
        ("short.asc", r"does not reach \(104, 200\)"),
        ("far.asc", "same coordinate system"),
        ("cut.asc", "7 values for 2 × 4"),
        ("photo.tif", "where it lies"),
        ({"clay": 1}, "no value for the group 'sand'"),
        ({"clay": 1, "snad": 2}, "Did you mean 'sand'"),
    ],
)
def test_gaps_are_named(files, given, message):
    with pytest.raises(InputError, match=message):
        top = known(files / given if isinstance(given, str) else given)["top"]
        top(np.array([*POINTS, [101.5, 200.5]]))


@pytest.mark.parametrize("refine", [0, 1])
def test_layers_by_group_give_the_exact_head(refine):
    boundary = {"ymin": {"value": 0}, "ymax": {"flux": 1}}
    problem = Problem(
        mesh=MESH,
        known={"guess": {"clay": 0.5, 7: 4}},
        field={"background": "guess"},
        pde={"kind": "darcy", "boundary": boundary},
    )
    at = pd.DataFrame({"x": 101.0, "y": [201.0, 202]})
    assert problem.simulate("0", at, refine=refine)["value"].values == pytest.approx([2, 2.25])
