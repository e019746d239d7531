import numpy as np
import pandas as pd
import pytest
from forward_cases import CASES, POINTS, SITES, VALLEY, build, in_each, read, wavy, zoned

from dolfinx_besov import InputError, Problem, SolverError
from dolfinx_besov.core.expressions import _FUNCTIONS, Expression

ENDS = {"xmin": {"value": 3}, "xmax": {"value": 1}}


def fluxes(*groups):
    return [{"group": group, "quantity": "flux"} for group in groups]


def test_an_unconfined_aquifer_follows_dupuit():
    x, conductivity, recharge, length = np.linspace(0, 1000, 11), 2e-4, 1e-8, 1000
    found = read(
        [*({"x": each, "y": 3} for each in x), *fluxes("xmin")],
        mesh={"box": [[0, 0], [length, 10]], "cells": [20, 1], "shape": "quadrilateral"},
        field={"background": conductivity},
        pde={
            "kind": "unconfined",
            "base": 400,
            "source": recharge,
            "boundary": {"xmin": {"value": 410}, "xmax": {"value": 400}},
        },
    )
    squares = 100 * (1 - x / length) + recharge / conductivity * x * (length - x)
    np.testing.assert_allclose(found[:-1], 400 + np.sqrt(squares), atol=1e-7)
    assert found[-1] == pytest.approx(10 * (conductivity * 50 / length - recharge * length / 2))


def test_recharge_between_two_drains_on_the_base_makes_an_ellipse():
    pde = {"kind": "unconfined", "base": 7, "source": 4, "boundary": {"all": {"value": 7}}}
    found = read([{"x": 0.25}, {"x": 0.5}], mesh=zoned("interval"), pde=pde)
    np.testing.assert_allclose(found, 7 + np.sqrt([0.75, 1]))


def test_an_aquifer_that_runs_dry_is_no_solution():
    pde = {"kind": "unconfined", "base": 0, "source": -40, "boundary": ENDS}
    with pytest.raises(SolverError, match="runs dry"):
        read(POINTS, pde=pde)


@pytest.mark.parametrize("element", ["DG0", "P1"])
def test_anisotropy_scales_each_axis(element):
    exact = "x^2 + 3 * y^2"
    pde = {"kind": "darcy", "degree": 2, "anisotropy": [2, "ratio"], "source": -5 * (4 + 0.6)}
    found = read(
        POINTS,
        pde=pde | {"boundary": {"all": {"value": exact}}},
        field={"background": 5, "element": element},
        unknowns={"ratio": {"background": 0.1}},
    )
    np.testing.assert_allclose(found, Expression(exact)(pd.DataFrame(POINTS).to_numpy()))


@pytest.mark.parametrize("shape", ["interval", "triangle", "quadrilateral", "tetrahedron"])
def test_fluxes_means_and_differences_of_a_uniform_flow(shape):
    mesh = zoned(shape)
    means = [{"group": "river"}, {"group": "east"}, {"group": "west", "reference": "xmax"}]
    boundary = {"xmin": {"value": 3}, "xmax": {"value": 0, "transfer": 10}}
    found = read(
        [*fluxes("xmin", "xmax", "all"), *means],
        mesh=mesh,
        field={"background": 5},
        pde={"kind": "darcy", "boundary": boundary},
    )
    np.testing.assert_allclose(found, [10, -10, 0, 2, 1.5, 1.5], atol=1e-12)


def test_nothing_passes_a_wall_unless_a_rate_is_spread_over_it():
    pde = {"kind": "darcy", "boundary": ENDS}
    forward, readings = build(fluxes("ymin", "xmin"), pde=pde)
    point = readings.linearize(np.zeros(forward.size))
    np.testing.assert_allclose([point.value, point.jvp(np.ones((32, 1)))[:, 0]], [[0, 2], [0, 2]])
    with pytest.raises(InputError, match="no condition"):
        read(fluxes("ymin"), pde=pde | {"wells": pd.DataFrame({"group": ["ymin"], "rate": 1})})


def test_the_flux_through_part_of_a_held_boundary():
    pde = {"kind": "darcy", "source": 8}
    np.testing.assert_allclose(read(fluxes("xmin", "all"), pde=pde), [-2, -8])


@pytest.mark.parametrize("case", ["darcy", "P1 fields", "unconfined"])
def test_the_fluxes_balance_the_sources(case):
    pde = CASES[case]["pde"] | {"source": "3 * x", "experiments": {}}
    rows = in_each(fluxes(*VALLEY["boundary"]), "ab")
    forward, readings = build(**CASES[case] | {"rows": rows, "pde": pde})
    inflow = readings(wavy(forward)).reshape(2, -1).sum(axis=1)
    np.testing.assert_allclose(inflow, [-1.5 + 0.3, -1.5 - 0.1], atol=1e-11)


def test_an_unknown_acts_as_its_value_written_out():
    case = CASES["darcy"]
    values = {"recharge": "2", "stage": "(2 + 0.7)", "bed": "3 * exp(-1)", "ratio": "(0.5 * e)"}

    def written(given):
        if isinstance(given, dict):
            return {key: written(each) for key, each in given.items()}
        if isinstance(given, list):
            return list(map(written, given))
        for name, value in values.items() if isinstance(given, str) else ():
            given = given.replace(name, value)
        return given

    rows = [row for row in case["rows"] if row.get("quantity") not in values]
    unknowns = case["unknowns"] | {"recharge": {"background": 2}}
    forward, readings = build(**case | {"rows": rows, "unknowns": unknowns})
    theta = np.repeat([0, 0, 0.7, -1, 1], 32)
    assert list(forward.unknowns) == ["coefficient", *values]
    expected = read(rows, pde=written(case["pde"]), data=case["data"])
    np.testing.assert_allclose(readings(theta), expected, atol=1e-12)


@pytest.mark.parametrize(
    "text",
    [
        *(
            f"{name}({', '.join(['a', '0.2 + x', '2 * a'][: count or 2])})"
            for name, (_, count) in _FUNCTIONS.items()
            if "cosh" not in name
        ),
        "acosh(1 + a) * cosh(a)",
        "(-a)^3 + a^a + a % 0.25 + a // 0.25 + abs(-a) + hypot(x, a) + atan2(x, a)",
        "a if a > 0.5 and not a == 1 else -a",
    ],
)
def test_a_formulas_slope_is_that_of_its_values(text):
    formula = Expression(text, variables=["a"])
    names = {"a": np.array([0.31, 0.83]), "x": np.array([0.4, 0.05])}
    above, below = (formula.evaluate(names | {"a": names["a"] + h}) for h in (1e-6, -1e-6))
    np.testing.assert_allclose(formula.slope(names, "a"), (above - below) / 2e-6, atol=1e-8)


def test_simulate_gives_every_quantity_in_its_own_units():
    rows = [*fluxes("xmin"), {"group": "river", "reference": "P"}, {"quantity": "stage"}]
    rows += [{"quantity": "Bed"}, {"group": "west", "quantity": "coefficient"}]
    problem = Problem(
        mesh=zoned(),
        pde={
            "kind": "darcy",
            "boundary": {"xmin": {"value": "stage"}, "xmax": {"value": "4 - bed"}},
        },
        unknowns={
            "stage": {"background": -1, "link": "identity", "spread": 1},
            "bed": {"background": 7},
        },
        data={"sites": SITES},
    )
    found = problem.simulate("log(4)", pd.DataFrame(rows), refine=1)["value"]
    np.testing.assert_allclose(found, [8, 0.4, -1, 7, 4])


def test_a_closed_aquifer_has_zero_mean():
    boundary = {"xmin": {"flux": 2}, "xmax": {"flux": -2}}
    forward, readings = build(POINTS, pde={"kind": "darcy", "boundary": boundary})
    np.testing.assert_allclose(readings(np.zeros(32)), [1 - 2 * row["x"] for row in POINTS])
    assert forward.has_free_level


CLOSED = {"boundary": {"all": {"flux": 0}}}
UNEVEN = pd.DataFrame({"x": 0.2, "y": [0.1, 0.9], "rate": [1, -0.75], "experiment": "A"})


@pytest.mark.parametrize(
    ("pde", "rows", "message"),
    [
        (CLOSED | {"wells": UNEVEN}, POINTS, "add up to 0.25 in the experiment 'A'"),
        (CLOSED | {"source": "R - 1"}, POINTS, "depends on an unknown"),
        ({"source": "r"}, POINTS, "Did you mean 'R'"),
        ({"source": 1}, POINTS, "Nothing uses the unknown 'R'"),
        ({"source": "t"}, POINTS, "unknown name 't'"),
        ({"source": "log(R - 2)"}, POINTS, "source is not finite"),
        ({"anisotropy": [1]}, POINTS, "each of x, y"),
        ({"anisotropy": [1, "x - 0.5"]}, POINTS, "anisotropy should be positive"),
        ({"boundary": {"all": {"value": 0, "transfer": "-R"}}}, POINTS, "transfer .* negative"),
        ({"kind": "unconfined"}, POINTS, "needs its base"),
        ({"kind": "unconfined", "base": 2, "boundary": ENDS}, POINTS, "below pde.base"),
        ({"base": 0}, POINTS, "base does not apply"),
        ({"boundary": {"e*": {"value": 0}}}, POINTS, "matches no group"),
        ({"boundary": {"2": {"value": 0}, "xmax": {"value": 0}}}, POINTS, "twice"),
        ({"boundary": {"*m*": {"floating": True}}}, POINTS, "short-circuit"),
        ({"boundary": {"xmin": {"floating": True, "value": 1}}}, POINTS, "may be floating"),
        ({}, fluxes("river"), "no condition"),
        ({}, fluxes("west"), "group of facets"),
        ({}, [{"group": "rivr"}], "Did you mean 'river'"),
        ({}, [{"group": "river", "reference": "Q"}], "data.sites"),
        ({}, [{"quantity": "R", "reference": "river"}], "only the state"),
        ({}, [POINTS[0] | {"quantity": "S"}], "'flux' or 'R'"),
    ],
)
def test_mistakes_are_named(pde, rows, message):
    with pytest.raises(InputError, match=message):
        read(
            rows, pde={"kind": "darcy", "source": "0 * R"} | pde, unknowns={"R": {"background": 1}}
        )


@pytest.mark.parametrize(
    ("unknowns", "message"),
    [
        ({"x": {"background": 1}}, "already has a meaning"),
        ({"my rate": {"background": 1}}, "should be a word"),
        ({"h": {"background": -1}}, "identity"),
        ({"h": {"background": 1, "link": "identity"}}, "needs spread"),
        ({"h": {"background": 1, "varies": "yes"}}, "zones"),
    ],
)
def test_bad_unknowns_are_named(unknowns, message):
    with pytest.raises(InputError, match=message):
        read(POINTS, pde={"kind": "darcy"}, unknowns=unknowns)
