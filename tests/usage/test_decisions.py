import json

import meshio
import numpy as np
import pandas as pd
import pytest
import tifffile
from usage_helpers import command

import dolfinx_besov as besov
from dolfinx_besov.io.rasters import read_raster

PROBLEM = """
mesh = { box = [[100, 50], [108, 54]], cells = [8, 4], shape = "quadrilateral" }
unknowns.recharge = { background = 0.1, spread = 0.5 }
prior = { kind = "matern", sd = 0.2, range = 3 }
data = { file = "heads.csv", noise = 0.01 }

[pde]
kind = "darcy"
source = "recharge"
boundary.xmin = { value = 0 }
"""
FORECASTS = """
[forecasts]
gain = { quantity = "flux", group = "xmin" }
corner = { x = 108, y = 54, wells = "future.csv" }
far = { x = 108, y = 54 }
arrival = { quantity = "travel_time", x = 106, y = 52.5, porosity = 0.2 }
"""


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home = tmp_path_factory.mktemp("valley")
    heads = pd.DataFrame({"name": [*"ABC"], "x": [101, 101, 106], "y": [51, 51.1, 53]})
    heads["value"] = 0.1 * (heads.x - 100) * (8 - (heads.x - 100) / 2)
    heads.to_csv(home / "heads.csv", index=False)
    (home / "future.csv").write_text("x,y,rate\n104.5,52.5,-1\n")
    (home / "p.toml").write_text(PROBLEM)
    command("run", home / "p.toml", "--output", home / "out")
    (home / "p.toml").write_text('title = "North"\n' + PROBLEM + FORECASTS)
    assert "already holds" in command("run", home / "p.toml", "--output", home / "out")
    return home


def test_forecasts_go_through_the_true_model_on_the_joint_draws(home):
    result, draws = besov.load(home / "out"), pd.read_csv(home / "out/forecasts.csv")
    recharge = result.forecast({"r": lambda draw: draw.field("recharge").x.array[0]})["r"]
    assert draws["gain"].values == pytest.approx(-32 * recharge.values)
    assert np.median(draws["arrival"] * recharge) == pytest.approx(0.2 * np.log(8 / 2), rel=0.05)
    assert (draws["corner"] < draws["far"]).all()
    assert result.summary["forecasts"]["gain"]["sd"] == pytest.approx(draws["gain"].std())
    assert json.loads(result.tree.attrs["settings"])["title"] == "North"


def test_a_gauge_is_suggested_for_the_flux_that_it_reads(home):
    (home / "c.csv").write_text(
        "x,y,quantity,group,sigma\n103,51,,,\n,,flux,xmin,0.05\n107,53,,,\n"
    )
    options = "--candidates", home / "c.csv", "--count", 2, "--output", home / "next.csv"
    assert "With recharge known" in command("suggest", home / "out", "--forecast", "gain", *options)
    chosen = pd.read_csv(home / "next.csv")
    assert chosen["quantity"][0] == "flux"
    assert chosen["sd_after"][0] == pytest.approx(0.05, rel=0.3)
    assert chosen["sd_before"][1] == chosen["sd_after"][0]
    assert "Did you mean 'gain'" in command(
        "suggest", home / "out", "--forecast", "gian", *options, status=2
    )


def test_a_pumping_test_is_chosen_whole(home):
    wells = pd.DataFrame({"x": 104, "y": 52, "rate": [-1e-4, -2], "experiment": ["weak", "strong"]})
    candidates = pd.DataFrame(
        [(x, 51, name, name) for name in wells.experiment for x in (102, 106)],
        columns=["x", "y", "experiment", "batch"],
    )
    chosen = besov.load(home / "out").suggest(candidates, 1, "gain", wells=wells)
    assert chosen["experiment"].tolist() == ["strong"] * 2


def test_a_sensors_worth_is_what_refitting_without_it_shows(home):
    result = besov.load(home / "out")
    found = result.contributions("far").set_index("name")["sd"]
    fewer = besov.Problem.from_file(home / "p.toml").with_data(pd.read_csv(home / "heads.csv")[:2])
    assert found["C"] == pytest.approx(fewer.run(progress=False).forecasts["far"].std(), rel=0.2)
    assert found["A"] == pytest.approx(result.forecasts["far"].std(), rel=0.05)
    assert result.contributions("gain").set_index("name")["variance_change"]["recharge"] < -0.95
    assert np.isfinite(result.contributions("corner")["sd"]).all()


def test_exports_put_each_value_in_its_place_and_destroy_nothing(home):
    fields = besov.load(home / "out").fields
    median = fields["coefficient_median"].values
    for name in "f.csv", "f.vtu", "f.tif", "f.tif", "f.vtu":
        command("export", home / "out", "--output", home / name)
    assert pd.read_csv(home / "f.csv")["coefficient_median"].values == pytest.approx(median)
    assert meshio.read(home / "f.vtu").cell_data["coefficient_median"][0] == pytest.approx(median)
    assert tifffile.imread(home / "f.tif")[0] == pytest.approx(median.reshape(4, 8)[::-1])
    command(
        "export", home / "out", "--output", home / "s.tif", "--cell", 0.5, "--field", "theta_sd"
    )
    values, transform = read_raster(home / "s.tif")
    assert transform.tolist() == [[0.5, 0, 100], [0, -0.5, 54]]
    assert values[::-2, ::2].ravel() == pytest.approx(fields["theta_sd"].values)
    tifffile.imwrite(home / "top.tif", values)
    for name in "heads.csv", "top.tif":
        assert "destroy" in command("export", home / "out", "--output", home / name, status=2)
