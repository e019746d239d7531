"""Forward models built from a problem's tables, with every kind of unknown and reading."""

from dataclasses import replace

import numpy as np
import pandas as pd
import ufl
from fem_cases import unit_box
from mpi4py import MPI

from dolfinx_besov import Problem
from dolfinx_besov.app.building import build_forward
from dolfinx_besov.app.columns import read_points
from dolfinx_besov.app.placing import find_sites
from dolfinx_besov.geometry.measures import cell_centres


def zoned(shape="triangle", cells=4):
    """The unit box with "river" at x = ½, and the cell groups "west" (1) and "east" (2)."""
    mesh = unit_box(shape, cells)
    is_west = cell_centres(mesh)[:, 0] < 0.5
    zones = {"west": np.flatnonzero(is_west), "east": np.flatnonzero(~is_west)}
    numbers = {"numbers": {"river": 7, "xmax": 2}, "cell_numbers": {"west": 1, "east": 2}}
    return replace(mesh, cell_groups=zones, **numbers)


def build(rows, comm=MPI.COMM_SELF, known=None, **tables):
    """The forward model, and its map to the readings of some rows."""
    tables = {"mesh": zoned(), "parallel": {"ranks_per_solve": comm.size}} | tables
    problem = Problem(comm, **tables)
    inputs = replace(problem.inputs, known=known or {})
    forward = build_forward(inputs, problem.team)
    sites = find_sites(read_points(pd.DataFrame(rows), inputs), inputs, list(forward.experiments))
    return forward, forward.readings(sites)


def read(rows, **tables):
    """The readings at the unknowns' backgrounds."""
    forward, readings = build(rows, **tables)
    return readings(np.zeros(forward.size))


def wavy(forward):
    """A θ that is the same function of position on any number of ranks."""
    waves = enumerate(forward.spaces.values(), 2)
    return np.concatenate([np.sin(k * space.points.sum(axis=1)) / 4 for k, space in waves])


def stokes(u, v, f):
    (velocity, pressure), (w, q) = ufl.split(u), ufl.split(v)
    viscous = 2 * f * ufl.inner(ufl.sym(ufl.grad(velocity)), ufl.sym(ufl.grad(w)))
    return (viscous - pressure * ufl.div(w) - q * ufl.div(velocity)) * ufl.dx


def elastic(u, v, f):
    strain, test = ufl.sym(ufl.grad(u)), ufl.sym(ufl.grad(v))
    return f * (2 * ufl.inner(strain, test) + ufl.div(u) * ufl.div(v)) * ufl.dx


def leaky(u, v, f, leak, top):
    tagged = leak * (u - top) * v * ufl.dx("east") + ufl.avg(leak * u * v) * ufl.dS("river")
    return f * top * ufl.inner(ufl.grad(u), ufl.grad(v)) * ufl.dx + tagged


def absorbing(u, v, f, leak):
    return f * ufl.inner(ufl.grad(u), ufl.grad(v)) * ufl.dx + leak * u * v * ufl.dx("east")


POINTS = [{"x": 0.3, "y": 0.6}, {"x": 0.9, "y": 0.15}, {"x": 0.05, "y": 0.5}]
SITES = pd.DataFrame({"name": ["P"], "x": [0.7], "y": [0.7]})
UNKNOWNS = {
    "recharge": {"background": "2 + x", "varies": True},
    "stage": {"background": 2, "link": "identity", "spread": 1},
    "bed": {"background": 3, "varies": "zones"},
    "ratio": {"background": 0.5},
}
VALLEY = {
    "source": "recharge",
    "anisotropy": [1, "ratio"],
    "wells": pd.DataFrame(
        [
            {"x": 0.8, "y": 0.4, "rate": -0.3, "experiment": "a"},
            {"group": "ymax", "rate": 0.2, "experiment": "b"},
            {"group": "west", "rate": -0.1, "experiment": "b"},
        ]
    ),
    "boundary": {
        "xmin": {"value": "stage + y / 4"},
        "ymin": {"value": 2},
        "xmax": {"flux": "recharge * y / 5"},
        "river": {"value": "stage^2 / 2", "transfer": "bed * (1 + y)"},
    },
    "experiments": {"c": {"source": "recharge / ratio"}},
}
EVERYTHING = [
    *POINTS,
    {**POINTS[0], "reference": "P"},
    *[{"group": group, "reference": "xmin"} for group in ("river", "east")],
    *[{"group": group, "quantity": "flux"} for group in ("xmin", "ymin", "xmax", "river")],
    {**POINTS[1], "quantity": "recharge"},
    {"quantity": "stage"},
    {"group": "west", "quantity": "coefficient"},
]


def in_each(rows, experiments):
    return [row | {"experiment": name} for name in experiments for row in rows]


def valley(pde, **tables):
    tables |= {"unknowns": UNKNOWNS, "data": {"sites": SITES}, "pde": VALLEY | pde}
    return {"rows": in_each(EVERYTHING, "abc"), **tables}


def electrodes(contact):
    wells = [("xmin", 1, "a"), ("xmax", -1, "a"), ("river", 2, "b"), ("xmax", -2, "b")]
    wells += [("xmin", 3, "c"), ("river", -3, "c")]
    rows = [{"group": "xmin", "reference": "river"}, {"group": "xmax"}, POINTS[0]]
    return {
        "rows": in_each([*rows, {"group": "xmax", "quantity": "flux"}], "abc"),
        "unknowns": {"contact": {"background": 5}} if contact else {},
        "pde": {
            "kind": "darcy",
            "wells": pd.DataFrame(wells, columns=["group", "rate", "experiment"]),
            "boundary": {name: {"floating": True} | contact for name in ("x*", "river")},
        },
    }


CASES = {
    "darcy": valley({"kind": "darcy"}),
    "P1 fields": valley({"kind": "darcy", "degree": 2}, field={"element": "P1"}),
    "unconfined": valley({"kind": "unconfined", "base": "stage / 4 - x"}),
    "contacts": electrodes({"transfer": "contact"}),
    "screens": electrodes({}),
    "keywords": {
        "rows": [*POINTS, {"group": "xmin", "quantity": "flux"}],
        "known": {"top": lambda points: 1 + points[:, 1]},
        "unknowns": {"leak": {"background": 2}},
        "pde": {"kind": leaky, "boundary": {"xmin": {"value": "top * leak"}}},
    },
    "two fields": {
        "rows": POINTS,
        "unknowns": {"leak": {"background": 2, "varies": True}},
        "pde": {"kind": absorbing, "source": 1},
    },
    "stokes": {
        "rows": [
            *[row | {"component": k} for k, row in enumerate(POINTS)],
            *[row | {"quantity": "shear"} for row in [*POINTS, {"group": "ymin"}]],
            *[{"group": group, "quantity": "shear"} for group in ("river", "east")],
            {"group": "ymin", "quantity": "flux", "component": 0},
        ],
        "pde": {
            "kind": stokes,
            "components": 3,
            "degrees": [2, 2, 1],
            "source": [0, "x", 0],
            "quantities": {"shear": lambda u, f: f * u[0].dx(1)},
            "boundary": {
                "all": {"value": [0, 0, "free"]},
                "ymax": {"value": ["x * (1 - x)", 0, "free"]},
            },
        },
    },
    "rollers": {
        "rows": [POINTS[0] | {"component": 1}, POINTS[1] | {"quantity": "energy"}],
        "pde": {
            "kind": elastic,
            "components": 2,
            "quantities": {"energy": lambda u, f: f * ufl.inner(ufl.grad(u), ufl.grad(u))},
            "boundary": {"ymin": {"value": ["free", 0]}, "ymax": {"flux": [0, -1]}},
        },
    },
}
