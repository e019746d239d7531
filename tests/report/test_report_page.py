import re
import warnings
from base64 import b64decode
from functools import cache
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from markupsafe import escape
from report_cases import FORMULA, HOSTILE, loggers, pumping_test, regression, valley

from dolfinx_besov import InputError
from dolfinx_besov.report.page import render_report
from dolfinx_besov.report.series_charts import find_series, series_charts, series_panels
from dolfinx_besov.report.sheet import Sheet
from dolfinx_besov.report.stored import Stored


@cache
def pumping_page():
    return render_report(pumping_test().tree)


def pictures(page):
    """The text of each SVG, which holds its labels as comments."""
    texts = [b64decode(data).decode() for data in re.findall(r'src="data:[^,]+,([^"]+)"', page)]
    assert all(ElementTree.fromstring(text).tag.endswith("svg") for text in texts)
    return texts


@pytest.mark.parametrize(
    ("case", "shown", "absent"),
    [
        ((1, "mcmc", "P1"), ["R-hat", "effective draws -->", "Mean θ"], ["Median coefficient"]),
        ((1, "meanfield"), ["too narrow", "Width of the 90% interval"], ["R-hat"]),
        (
            (2, "map", "P2"),
            ["Most probable θ", "against predicted"],
            ["Width of", "data taught", "from the posterior", "balance"],
        ),
        ((3,), ["z = 0.25", "y = 0.5", "x = 1", "Uncertainty that is left"], ["Errors of pred"]),
    ],
)
def test_every_dimension_and_method_has_its_page(case, shown, absent):
    page = render_report(regression(*case).tree)
    text = "".join([page, *pictures(page)])
    assert [phrase for phrase in shown if phrase not in text] == []
    assert [phrase for phrase in absent if phrase in text] == []


def test_the_verdict_the_forecasts_and_the_score_come_first_and_the_theory_is_folded():
    result = valley()
    page = render_report(result.tree)
    opening, folded = page.partition("<img")[0], page.partition("<details>")[2]
    assert f"Verdict: {result.summary['verdict']}" in opening
    assert result.summary["findings"]
    assert all(escape(finding["text"]) in opening for finding in result.summary["findings"])
    assert re.findall("<h2>(.*)</h2>", page)[1:3] == ["Forecasts", "How well it predicts"]
    assert all(page.count(word) == folded.count(word) > 0 for word in ("ELBO", "Theorem"))


@pytest.mark.parametrize("case", [(1,), (2,), (3,), (2, "map")])
def test_the_balance_has_the_recharge_and_the_gauge(case):
    summary = valley(*case).summary
    flows, volume = summary["balance"][""], [2, 2, 1][case[0] - 1]
    assert flows["wells"] == -0.5
    assert flows["interior"] == pytest.approx(volume * summary["unknowns"]["R"]["median"], rel=0.02)
    assert flows["boundaries"]["xmin"] == pytest.approx(
        valley(*case).residuals["value"].iloc[-1], abs=0.02
    )
    assert "the rest of the boundary" in render_report(valley(*case).tree)


def test_the_stored_state_is_the_predicted_one():
    result = valley()
    vertices = pd.DataFrame(Stored(result.tree).mesh.points, columns=["x", "y"])
    expected = result.predict(vertices)["state_mean"]
    assert result.tree["state/value"].values == pytest.approx(expected, abs=1e-3)


def test_a_transient_page_has_its_title_units_series_and_unknown_field():
    page = render_report(loggers().tree)
    drawn = "".join(pictures(page))
    assert f"<h1>{escape(HOSTILE)}</h1>" in page
    assert "<script" not in page + drawn
    assert "in\n    m3/s" in page
    for phrase in "x (m)", "t (s)", "Fitted state (m)", "P2 (held out)", "Median S", "PW", "before":
        assert f"<!-- {phrase} -->" in drawn


def test_each_series_is_drawn_on_log_time_with_its_own_readings():
    run = Stored(loggers().tree)
    (axes,) = series_charts(run, series_panels(run, find_series(run))).axes
    assert axes.get_xscale() == "log"
    assert len(axes.collections) == 3
    records = loggers().residuals.groupby("name", sort=False)["value"]
    for dots, (_, values) in zip(axes.lines[::2], records, strict=True):
        assert dots.get_ydata() == pytest.approx(values)


def test_no_chart_is_empty_or_has_text_outside_its_sheet(monkeypatch):
    sheets = []
    monkeypatch.setattr(Sheet, "data_uri", lambda sheet: sheets.append(sheet) or "")
    for result in loggers(), valley(1), valley(3), pumping_test():
        render_report(result.tree)
    for sheet in sheets:
        assert all(axes.has_data() for axes in sheet.axes)
        with warnings.catch_warnings(action="ignore"):
            drawn = sheet.get_tightbbox()
        assert (drawn.min >= 0).all()
        assert (drawn.max <= sheet.get_size_inches()).all()


def test_the_page_tells_of_the_readings_and_the_settings():
    page, drawn = pumping_page(), "".join(pictures(pumping_page()))
    assert f"<tr><td>1</td><td>{escape(HOSTILE)}</td>" in page
    assert re.search(r"data\.noise</th><td>[\d.]+ <mark>chosen", page)
    assert "prior.alpha</th><td>1.5</td>" in page
    assert "ignored</th><td>&lt;b&gt;remark</td>" in page
    for phrase in "Theorem 4.1", "fenics-dolfinx", "The mesh reaches farther":
        assert phrase in page
    for phrase in (
        "Readings of coefficient",
        "Errors of prediction",
        "<!-- well",
        "5378500",
        "512500",
    ):
        assert phrase in drawn


def test_names_stay_text():
    page, drawn = pumping_page(), pictures(pumping_page())
    assert "<script" not in "".join([page, *drawn])
    assert "<b>" not in page
    assert any(FORMULA in text and "Median" in text for text in drawn)
    assert any(f"<!--  {escape(HOSTILE)}" in text and "Residuals" in text for text in drawn)


def test_the_page_is_self_contained_and_repeatable():
    page = pumping_page()
    links = re.findall(r'(?:src|href)="(.{5})', "".join([page, *pictures(page)]))
    assert {link[0] if link[0] == "#" else link for link in links} == {"data:", "#"}
    assert not re.search(r"url\(|@import|<link", page)
    assert render_report(pumping_test().tree) == page


def test_the_default_plot_has_physical_units_around_the_region():
    result = pumping_test()
    median, width = (axes.images[0] for axes in result.plot().axes if axes.images)
    fields = result.fields
    assert np.isin(median.get_array(), fields["coefficient_median"]).all()
    assert np.isin(width.get_array(), fields["coefficient_q95"] / fields["coefficient_q05"]).all()
    assert median.get_extent() == pytest.approx([512_375, 512_625, 5_378_375, 5_378_625], abs=0.1)


def test_regression_plots_theta_itself():
    along, values = regression(1, "meanfield").plot().axes[0].lines[0].get_data()
    assert values[along < 1] == pytest.approx(-2, abs=0.3)
    assert values[along > 1] == pytest.approx(3, abs=0.3)


def test_a_named_plot_saves_and_shows_in_a_notebook(tmp_path):
    regression(3).plot("posterior_draws").savefig(tmp_path / "draws.pdf")
    assert (tmp_path / "draws.pdf").read_bytes().startswith(b"%PDF")
    assert regression(2, "map", "P2").plot("theta_mean")._repr_png_().startswith(b"\x89PNG")


def test_a_field_that_is_not_there_is_refused():
    result = regression(2, "map", "P2")
    with pytest.raises(InputError, match="Did you mean 'theta_mean'"):
        result.plot("theta_maen")
    with pytest.raises(InputError, match="gives no theta_sd"):
        result.plot("theta_sd")
