"""Tables as people keep them give the clean table's readings, or the cause."""

import zipfile

import numpy as np
import pandas as pd
import pytest

from dolfinx_besov import InputError, Problem, load
from dolfinx_besov.app.columns import read_points
from dolfinx_besov.app.experiments import build_experiments
from dolfinx_besov.app.inputs import read_inputs
from dolfinx_besov.app.readings_table import read_observations
from dolfinx_besov.app.settings.problem_file import validate_settings
from dolfinx_besov.io.stored_table import table_dataset
from dolfinx_besov.io.units import conversion
from dolfinx_besov.observations.no_data import copies, no_data_codes

CLEAN = "x,y,value\n10,20,0.5\n30,40,0.25\n"
SITES = "name,x,y\nA,10,20\nT,30,40\nP,50,50\n"
WELLS = "x,y,rate,experiment\n50,50,-1,a\n70,70,-1,b\n"
LABELLED = "x,y,value,experiment\n10,20,0.5,a\n30,40,0.25,b\n"
DATED = "x,y,rate (m3/h),start,experiment\n50,50,-1,2024-03-01 08:00,a\n70,70,-1,2024-03-05,b\n"


@pytest.fixture
def inputs_of(tmp_path):
    def build(file, wells=None, storage=None, **data):
        def saved(name, text):
            (tmp_path / f"{name}.csv").write_text(text)
            return tmp_path / f"{name}.csv"

        data |= {key: saved(key, data[key]) for key in ("sites", "baseline") if key in data}
        data["file"] = saved("obs", file) if isinstance(file, str) else file
        pde = {"kind": "darcy", "wells": wells and saved("wells", wells), "storage": storage}
        mesh = {"box": [[0, 0], [100, 100]], "cells": [4, 4]}
        return read_inputs(validate_settings({"mesh": mesh, "pde": pde, "data": data}))

    return build


@pytest.fixture
def read(inputs_of):
    def read(*tables, **keys):
        inputs = inputs_of(*tables, **keys)
        return read_observations(inputs, build_experiments(inputs))

    return read


def fitted(readings):
    columns = [readings.table["x"], readings.table["y"], readings.value]
    return np.column_stack(columns)[readings.is_fitted].tolist()


@pytest.mark.parametrize(
    ("text", "keys", "note"),
    [
        (CLEAN + "1,1,\n2,2,NaN\n3,3,#N/A\n4,4,dry\n5,5,-\n", {}, "5 reading(s) with no value"),
        (CLEAN + "1,1,-9999\n2,2,1e10\n3,3,-1e30\n4,4,999.9\n", {}, "4 reading(s) with a code"),
        (CLEAN + "30,40,0.25\n", {}, "1 reading(s) that repeat an earlier row"),
        ("x,y,value,weight\n10,20,0.5,1\n30,40,0.25,1\n1,1,7,0\n", {}, "weight is 0"),
        (CLEAN.replace("x,y,value", "Easting_m,NORTHING,Head (m a.s.l.)"), {}, ""),
        (
            CLEAN.replace("x,y,value", "y,x,Pegel (m)"),
            {"columns": {"x": "y", "y": "x", "value": "pegel"}},
            "",
        ),
        ("x,y,z,value,group\n10,20,3,0.5,heads\n30,40,3,0.25,heads\n", {}, ""),
        ("x (km),y (m),value (mm)\n0.01,20,500\n0.03,40,250\n", {"units": {"length": "m"}}, ""),
        ("Well,value\nA,0.5\nT,0.25\n", {"sites": SITES}, ""),
        ("A (m),T (cm),B9\n0.5,,1\n,25,1\n", {"sites": SITES}, "No site is named 'B9'"),
        (
            "t,A,T,P\n1,0.5,0.25,9\n-1,0,,\n",
            {"sites": SITES, "wells": "name,rate\nP,1\n", "storage": 1},
            "pumping well",
        ),
    ],
)
def test_each_gives_the_clean_readings(read, text, keys, note):
    readings = read(text, **keys)
    assert fitted(readings) == [[10, 20, 0.5], [30, 40, 0.25]]
    assert (np.isnan(readings.value) == ~readings.is_fitted).all()
    assert not readings.has_sigma
    assert note in " ".join(readings.notes) if note else not readings.notes


@pytest.mark.parametrize(
    ("text", "keys", "cause"),
    [
        ("x,y,value\n1,1,\n2,2,-9999\n", {}, "nothing to fit.*no value.*-9999"),
        ("x,y,head,water level\n1,1,1,1\n", {}, "both give value"),
        ("x,y,drawdown\n1,1,1\n", {}, "data.columns"),
        ("x (m),y (m),value (mm)\n1,1,1\n", {}, "units disagree.*data.units"),
        ("x,y,value (m),sigma (%)\n1,1,1,1\n", {}, "cannot be converted"),
        ("x (m),y (m),value\n1,1,1\n", {"wells": "x,y,rate (L/s)\n9,9,1\n"}, "units disagree"),
        (
            "x,y,t (s),value\n1,1,1,1\n",
            {"wells": "x,y,rate (m3/d)\n9,9,1\n", "storage": 1},
            "units disagree",
        ),
        ("x,y,quantity,value (m),sigma (mm)\n1,1,coefficient,1,1\n", {}, "every quantity"),
        ("x,y,value,sigma,weight\n1,1,1,2,2\n", {}, "1/sigma"),
        ("x,y,Z (m),value\n1,1,-5,1\n1,1,-25,2\n", {}, "Z .* from -25 to -5"),
        ("lon,lat,value\n9.4,51.2,1\n", {}, "degrees"),
        ("x (°),y (°),value\n9.4,51.2,1\n", {}, "degrees"),
        ("x,y,value\n" + "".join(f"9.40{k},51.20{k},{k}\n" for k in range(5)), {}, "degrees"),
        (LABELLED.replace(",b", ",B"), {"wells": WELLS}, "'b' and 'B' differ only in case"),
        (LABELLED.replace(",b", ",a"), {"wells": WELLS}, "line 3: the experiment 'b' has wells"),
        (LABELLED, {"wells": WELLS.replace("experiment", "Versuch")}, "'Versuch' holds"),
        (LABELLED, {"wells": WELLS.replace("experiment", "name")}, "'name' holds"),
        (
            LABELLED.replace("experiment", "test"),
            {"wells": WELLS.replace("experiment", "test")},
            "'test' holds",
        ),
        ("name,value\nAA,1\n", {"sites": SITES}, "no such name. Did you mean 'A'"),
        ("x,y,group,value\n1,1,xmin,1\n", {}, "both coordinates and a group"),
        (CLEAN, {"baseline": "x,y,value\n10,20,1\n"}, "line 3: the baseline"),
        ("x,y,t,value\n1,1,2024-03-01,1\n", {"storage": 1}, "data.time_origin"),
        ("x,y,Date,value\n1,1,45352.33,1\n", {"storage": 1}, "serial numbers"),
        ("x,y,t,value\n1,1,01/03/2024,1\n", {"storage": 1}, "2024-01-31"),
        ("x,y,t,value\n1,1,2024-03-01,1\n1,1,60,1\n", {"storage": 1}, "line 3: t is '60'"),
        ("x,y,Date,Time,value\n1,1,2024-03-01,08:00,1\n", {"storage": 1}, "both give t"),
        ("x,y,t,value\n1,1,2024-03-01T09:00Z,1\n", {"storage": 1, "wells": DATED}, "time zone"),
        (
            CLEAN,
            {"storage": 1, "wells": "x,y,rate,start,stop\n1,1,1,5,2\n"},
            "stop should be after",
        ),
    ],
)
def test_refusals(read, text, keys, cause):
    with pytest.raises(InputError, match=cause):
        read(text, **keys)


@pytest.mark.parametrize("column", ["sigma (mm)\n10,20,0.5,2", "weight\n10,20,0.5,500"])
def test_sigma_has_the_unit_of_the_value(read, column):
    readings = read(f"x,y,value (m),{column}\n")
    assert readings.has_sigma
    assert readings.sigma.tolist() == [0.002]
    assert readings.table.units["value"] == "m"


@pytest.mark.parametrize(
    ("unit", "target", "factor"),
    [
        ("L/s", "m3/d", 86.4),
        ("m³ h-1", "m^3/min", 1 / 60),
        ("FT", "masl", 0.3048),
        ("MM", "m", 1e-3),
        ("gpm", "l/min", 3.785411784),
        ("mK", "°C", 1e-3),
        ("mV", "V", 1e-3),
        ("m", "s", None),
        ("9**9**9", "m", None),
    ],
)
def test_conversions(unit, target, factor):
    assert conversion(unit, target) == pytest.approx(factor)


@pytest.mark.parametrize(("unit", "rate"), [("L/s", 86.4), ("kg/h", 24), ("A", 1)])
def test_rates_are_converted(inputs_of, unit, rate):
    inputs = inputs_of(CLEAN, f"x,y,rate ({unit})\n9,9,1\n", units={"length": "m", "time": "d"})
    assert inputs.wells["rate"] == pytest.approx([rate])


def test_a_code_among_like_values_is_a_reading():
    assert not no_data_codes(np.array([998.2, 999.0, 999.9, 998.7])).any()
    assert not no_data_codes(np.array([2e9, 1e10, 4e8])).any()
    assert no_data_codes(np.array([998.2, -999.0, 9999.0])).tolist() == [False, True, True]


def test_real_repeats_of_a_rounded_reading_are_kept():
    values = np.array([1.01, 1.01, 1.02])
    assert not copies(pd.DataFrame({"x": [0] * 3}), values).any()
    twice = np.tile(values, 2)
    assert sorted(twice[~copies(pd.DataFrame({"x": [0] * 6}), twice)]) == values.tolist()


def test_held_out_rows_keep_their_wells(read):
    text = "x,y,value,experiment,use\n10,20,0.5,a,1\n30,40,0.25,b,0\n"
    assert read(text, WELLS).is_fitted.tolist() == [True, False]


def test_a_baseline_is_matched_in_any_order_and_may_have_more(read):
    baseline = "experiment,x,y,value (mm)\nb,30,40,7\na,30,40,\na,10,20,2\na,10,20,4\n"
    readings = read("x,y,value (m),experiment\n10,20,1,a\n30,40,1,a\n", WELLS, baseline=baseline)
    np.testing.assert_allclose(readings.baseline, [0.003, np.nan])
    assert readings.is_fitted.tolist() == [True, False]


@pytest.mark.parametrize(
    ("keys", "times"),
    [
        ({}, [1.5, 12]),
        ({"units": {"time": "min", "length": "m"}}, [90, 720]),
        ({"time_origin": "2024-03-01"}, [9.5, 108]),
    ],
)
def test_dates_count_from_the_origin_also_with_stored_wells(inputs_of, keys, times):
    text = "x,y,Timestamp,experiment\n1,1,2024-03-01T09:30:00,a\n1,1,2024-03-05 12:00,b\n"
    inputs = inputs_of(text, DATED, storage=1, **keys)
    stored = table_dataset(inputs.wells.given).to_dataframe()
    again = inputs_of(text, stored.set_axis(inputs.wells.used, axis=1).to_csv(), storage=1, **keys)
    for each in inputs, again:
        np.testing.assert_allclose(read_points(each.settings.data.file, each)["t"], times)


def write_workbook(path, sheets):
    def cell(content):
        if isinstance(content, str):
            text = f"<text:p>{content}</text:p>"
            return f'<table:table-cell office:value-type="string">{text}</table:table-cell>'
        return f'<table:table-cell office:value-type="float" office:value="{content}"/>'

    tables = [
        f'<table:table table:name="{name}">'
        + "".join(f"<table:table-row>{''.join(map(cell, row))}</table:table-row>" for row in rows)
        + "</table:table>"
        for name, rows in sheets.items()
    ]
    with zipfile.ZipFile(path, "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest/>")
        book.writestr("content.xml", f"<office:spreadsheet>{''.join(tables)}</office:spreadsheet>")


def test_the_sheet_with_the_columns_is_read(read, tmp_path):
    rows = [["Survey, May"], ["name", "x", "y", "Head"], [7, 10, 20, 0.5], ["B", 30, 40, 0.25]]
    write_workbook(tmp_path / "one.ods", {"notes": [["x is east"]], "may": rows})
    write_workbook(tmp_path / "two.ods", {"april": rows[:3], "may": rows})
    for name in "one.ods", "two.ods#may":
        readings = read(tmp_path / name)
        assert fitted(readings) == [[10, 20, 0.5], [30, 40, 0.25]]
        assert readings.table.where(0).endswith("row 3 (7)")
    with pytest.raises(InputError, match=r"several sheets.*two\.ods#april"):
        read(tmp_path / "two.ods")


def test_a_stored_result_keeps_its_clock_and_its_units(tmp_path):
    wells = pd.DataFrame({"Easting": [0.5], "Q": -1, "start": "2024-03-01 08:00"})
    pde = {"kind": "darcy", "storage": 3000, "wells": wells}
    problem = Problem(mesh={"box": [[0], [1]], "cells": [8]}, pde=pde, field={"varies": False})
    dated = pd.DataFrame({"x (m)": 0.25, "t": ["2024-03-01 08:02", "2024-03-01 08:10"]})
    readings = dated.assign(value=problem.simulate(0, dated)["value"])
    problem.with_data(readings, noise=1e-5).run(tmp_path, progress=False)
    for points in dated, pd.DataFrame({"x (cm)": 25, "t (min)": [2, 10]}):
        predicted = load(tmp_path).predict(points)
        assert predicted["t"].tolist() == [120, 600]
        np.testing.assert_allclose(predicted["state_mean"], readings["value"], atol=3e-5)
