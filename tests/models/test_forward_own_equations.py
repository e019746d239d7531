import numpy as np
import pandas as pd
import pytest
import ufl
from dolfinx.fem import Constant
from forward_cases import CASES, POINTS, elastic, read, stokes

from dolfinx_besov import InputError, Problem
from dolfinx_besov.models.equations import darcy

X, Y = pd.DataFrame(POINTS).to_numpy().T
ENDS = {"xmin": {"value": 0}, "xmax": {"value": 0}}


def plus(term):
    return lambda u, v, f: darcy(u, v, f) + term(u, v)


@pytest.mark.parametrize(
    ("term", "boundary", "exact"),
    [
        *[
            (lambda u, v, k=key: -8 * v * ufl.dx(k), ENDS, X - 4 * np.maximum(X - 0.5, 0) ** 2)
            for key in (2, "east")
        ],
        (lambda u, v: -8 * v * ufl.dx(("west", 2)), ENDS, 4 * X * (1 - X)),
        *[
            (lambda u, v, k=key: -3 * v * ufl.ds(k), {"xmin": {"value": 1}}, 1 + 3 * X)
            for key in (2, "xmax")
        ],
        *[
            (lambda u, v, k=key: -4 * ufl.avg(v) * ufl.dS(k), ENDS, 1 - abs(2 * X - 1))
            for key in (7, "river")
        ],
    ],
)
def test_measures_take_the_meshs_groups(term, boundary, exact):
    found = read(POINTS, pde={"kind": plus(term), "degree": 2, "boundary": boundary})
    np.testing.assert_allclose(found, exact, atol=1e-12)


@pytest.mark.parametrize(
    ("equation", "message"),
    [
        (plus(lambda u, v: v * ufl.dx(7)), r"dx\(7\).*no group of cells"),
        (plus(lambda u, v: v * ufl.ds("xmx")), "Did you mean 'xmax'"),
        (plus(lambda u, v: v * ufl.ds("river")), "covers nothing"),
        (plus(lambda u, v: v("+") * ufl.dS("xmin")), "covers nothing"),
        (plus(lambda u, v: 1j * u * v * ufl.dx), "real pair"),
        (plus(lambda u, v: Constant(u.function_space.mesh, 1j) * v * ufl.dx), "real pair"),
        (lambda u, v, f: darcy(u, v, ufl.conditional(f > 1, 2, 1)), "by coefficient is zero"),
        (lambda u, v, f, tpo: darcy(u, v, f * tpo), "Did you mean 'top'"),
    ],
)
def test_mistakes_in_a_form_are_named(equation, message):
    with pytest.raises(InputError, match=message):
        read(POINTS, pde={"kind": equation}, known={"top": lambda points: points[:, 0]})


def test_known_maps_keep_their_jumps_and_their_slopes():
    def equation(u, v, f, layers, top, unused=None):
        return darcy(u, v, f * layers) - top.dx(1) * v * ufl.ds("xmax")

    known = {"layers": lambda p: np.where(p[:, 0] <= 0.5, 1, 4), "top": lambda p: 2 * p[:, 1]}
    found = read(POINTS, pde={"kind": equation, "boundary": {"xmin": {"value": 0}}}, known=known)
    np.testing.assert_allclose(found, np.minimum(2 * X, 0.75 + X / 2), rtol=1e-6)


LOGARITHM = {"kind": plus(lambda u, v: ufl.ln(u) * v * ufl.dx), "source": "log(2 + x)"}


@pytest.mark.parametrize(
    "keys",
    [
        {"boundary": {"all": {"value": "2 + x"}}},
        {"boundary": {"xmin": {"value": 1, "transfer": 1}, "xmax": {"flux": 1}}},
        {"boundary": {"xmin": {"flux": -1}, "xmax": {"flux": 1}}, "start": 5},
    ],
)
def test_newton_starts_from_the_boundary_values_or_the_users_guess(keys):
    np.testing.assert_allclose(read(POINTS, pde=LOGARITHM | keys), 2 + X, rtol=1e-4)


def test_a_start_outside_the_equations_domain_points_to_the_key():
    with pytest.raises(InputError, match=r"pde\.start"):
        read(POINTS, pde=LOGARITHM | {"boundary": {"all": {"flux": 0}}})


@pytest.mark.parametrize("viscosity", [3, 1e21])
def test_taylor_hood_gives_poiseuille_flow_with_its_stress_and_drag(viscosity):
    pde = {"kind": stokes, "components": 3, "degrees": [2, 2, 1]}
    pde |= {"boundary": {"all": {"value": ["y * (1 - y)", 0, "free"]}}}
    pde |= {"quantities": {"shear": lambda u, f: f * u[0].dx(1), "speed": lambda u, f: u[0]}}
    rows = [row | {"component": k} for k in (0, 2) for row in POINTS]
    rows += [row | {"quantity": "shear"} for row in [*POINTS, {"group": "ymin"}]]
    rows += [{"group": group, "quantity": "speed"} for group in ("river", "east")]
    found = read(rows, pde=pde, field={"background": viscosity})
    stresses = viscosity * np.concatenate([1 - 2 * X, 1 - 2 * Y, [1]])
    np.testing.assert_allclose(found[:3], Y * (1 - Y))
    np.testing.assert_allclose(found[3:-2], stresses, atol=1e-9 * viscosity)
    np.testing.assert_allclose(found[-2:], [1 / 6, 1 / 12])


def test_a_mixed_element_does_not_fix_the_pressure_unasked():
    with pytest.raises(InputError, match="must be a list"):
        read(**CASES["stokes"] | {"pde": CASES["stokes"]["pde"] | {"boundary": {}}})


def test_a_block_on_rollers_spreads():
    boundary = {"xmin": {"value": [0, "free"]}, "ymin": {"value": ["free", 0]}}
    boundary |= {"ymax": {"value": ["free", -3]}}
    rows = [row | {"component": k} for k in (0, 1) for row in POINTS]
    rows.append({"group": "ymax", "quantity": "flux", "component": 1})
    found = read(rows, pde={"kind": elastic, "components": 2, "boundary": boundary})
    np.testing.assert_allclose(found, [*X, *(-3 * Y), -8])


def test_a_script_offers_its_functions_as_quantities(tmp_path):
    script = tmp_path / "model.py"
    script.write_text(
        "from dolfinx_besov.models.equations import darcy\n"
        "def discharge(u, f, width):\n    return -width * f * u.dx(0)\n"
    )
    pde = {"kind": f"{script}:darcy", "quantities": {"q": "discharge"}}
    problem = Problem(
        mesh={"box": [[0], [1]], "cells": [4]},
        pde=pde | {"boundary": {"all": {"value": "-x"}}},
        unknowns={"width": {"background": 3}},
    )
    found = problem.simulate("log(2)", pd.DataFrame({"x": [0.3], "quantity": "q"}))
    assert found["value"][0] == pytest.approx(6)
