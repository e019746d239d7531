from dataclasses import replace

import numpy as np
import pytest
from report_cases import FORMULA, HOSTILE, mesh

from dolfinx_besov import InputError
from dolfinx_besov.report.preview import draw_preview, write_preview


def inputs(dimension, shape=None):
    grid, random = mesh(dimension, shape), np.random.default_rng(0)
    groups = {HOSTILE: grid.groups["xmin"], FORMULA: grid.groups["xmax"]}
    points = random.uniform(0, 0.5, (6, dimension))
    draws = random.lognormal(size=(3, len(grid.points if shape else grid.cells)))
    return replace(grid, groups=groups), points[1:], points[:1], draws


@pytest.mark.parametrize(
    ("case", "name", "start"),
    [
        ((1,), "plot.svg", b"<?xml"),
        ((2,), "plot.PNG", b"\x89PNG"),
        ((3,), "plot.pdf", b"%PDF"),
        ((3, "hexahedron"), "plot.html", b"<!DOCTYPE html>"),
    ],
)
def test_the_format_follows_the_suffix(tmp_path, case, name, start):
    write_preview(*inputs(*case), tmp_path / name)
    assert [path.name for path in tmp_path.iterdir()] == [name]
    assert (tmp_path / name).read_bytes().startswith(start)


def test_the_legend_names_every_group_and_mark():
    (legend,) = draw_preview(*inputs(2)).legends
    names = [text.get_text().strip() for text in legend.get_texts()]
    assert names == ["well", "sensor", HOSTILE, FORMULA]


def test_an_unknown_suffix_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"plot\.doc.*\.png"):
        write_preview(*inputs(1), tmp_path / "plot.doc")
    assert not list(tmp_path.iterdir())
