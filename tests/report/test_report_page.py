import re
from base64 import b64decode
from functools import cache
from xml.etree import ElementTree

import numpy as np
import pytest
from markupsafe import escape
from report_cases import FORMULA, HOSTILE, pumping_test, regression

from dolfinx_besov import InputError
from dolfinx_besov.report.page import render_report
from dolfinx_besov.report.verdict import closing_lines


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
            ["Width of", "data taught", "from the posterior"],
        ),
        ((3,), ["z = 0.25", "y = 0.5", "x = 1", "Posterior sd ÷ prior sd"], ["Errors of pred"]),
    ],
)
def test_every_dimension_and_method_has_its_page(case, shown, absent):
    page = render_report(regression(*case).tree)
    text = "".join([page, *pictures(page)])
    assert [phrase for phrase in shown if phrase not in text] == []
    assert [phrase for phrase in absent if phrase in text] == []


def test_the_verdict_comes_first_and_is_the_terminal_s():
    opening = pumping_page().partition("<img")[0]
    for line in closing_lines(pumping_test().summary):
        assert escape(line.split(": ", 1)[-1]) in opening


def test_the_page_tells_of_the_readings_and_the_settings():
    page, drawn = pumping_page(), "".join(pictures(pumping_page()))
    assert f"<tr><td>1</td><td>{escape(HOSTILE)}</td>" in page.split("</thead>")[1].split("\n")[1]
    assert re.search(r"data\.noise</th><td>[\d.]+ <mark>chosen", page)
    assert "prior.alpha</th><td>1.5</td>" in page
    assert "ignored</th><td>&lt;b&gt;remark</td>" in page
    for phrase in "Theorem 4.1", "fenics-dolfinx", "The mesh reaches farther":
        assert phrase in page
    for phrase in "Coefficient readings", "Errors of prediction", "<!-- well", "5378500", "512500":
        assert phrase in drawn


def test_names_stay_text():
    page, drawn = pumping_page(), pictures(pumping_page())
    assert "<script" not in "".join([page, *drawn])
    assert "<b>" not in page
    assert FORMULA in drawn[0]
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
    assert np.isin(width.get_array(), fields["coefficient_q95"] - fields["coefficient_q05"]).all()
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
