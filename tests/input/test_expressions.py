import weakref
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dolfinx_besov.core.errors import InputError
from dolfinx_besov.core.expressions import Expression

POINTS = np.array([[0.0, 1], [0.5, 2], [2, 3]])


@pytest.mark.parametrize(
    ("text", "values"),
    [
        (-1.5, [-1.5] * 3),
        (" 2*x^2 + 1", [1, 1.5, 9]),
        ("-y^2", [-1, -4, -9]),
        ("2^-1 − x", [0.5, 0, -1.5]),
        ("sin(pi*x)\n + log(e)", [1, 2, 1]),
        ("0 < x < 1", [0, 1, 0]),
        ("x > 0 & y < 3", [0, 1, 0]),
        ("(x > 1) | ~(y > 1)", [1, 0, 1]),
        ("not x > 0 or y == 3 and x != 0", [1, 0, 1]),
        ("(x > 0) + (y > 2) - (x > 1)*5", [0, 1, -3]),
        ("where(x > 0, 1/x, 7)", [7, 2, 0.5]),
        ("1/x if x > 0 else 7", [7, 2, 0.5]),
        ("max(x, y/2, 0.75) + min(x, 0)", [0.75, 1, 2]),
        ("+".join(["x"] * 200), [0, 100, 400]),
        ("abs(" * 190 + "x" + ")" * 190, [0, 0.5, 2]),
    ],
    ids=lambda value: str(value)[:30],
)
def test_values(text, values):
    assert Expression(text)(POINTS) == pytest.approx(values)


def test_constants_are_recognised():
    assert Expression("2*pi").is_constant
    assert not Expression("0*y").is_constant


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "cannot be read"),
        ("2x", "cannot be read"),
        ("x = 1", "cannot be read"),
        ("1,5", "decimals with a point"),
        ("X + 1", "Did you mean 'x'"),
        ("sqr(x)", "Did you mean 'sqrt'"),
        ("sin * x", "brackets"),
        ("sin(x, y)", "it takes 1"),
        ("max(x)", "2 or more"),
        ("x.real", "may hold only"),
        ("'x'", "may hold only"),
        ("1j", "may hold only"),
        ("x # east\n + y", "comment"),
        ("9**9**9", "not a finite number"),
        ("9" * 400, "too large"),
        ("-" * 5000 + "x", "deep"),
        ("x" + "+x" * 6000, "the limit is"),
        ("z", "uses z, but the mesh is 2-D"),
        ("log(x)", "is -inf at x = 0, y = 1"),
    ],
    ids=lambda value: value[:30],
)
def test_refusals(text, message):
    with pytest.raises(InputError, match=message):
        Expression(text)(POINTS)


ATOMS = st.sampled_from(["x", "y", "z", "pi", "0", "2", "1e308", "True", "None", "sin", "'a'"])
FORMS = [f"{{}} {sign} {{}}" for sign in ("+", "/", "^", "%", "<", "&", "or", "in", "@", ",")]
FORMS += ["-({})", "log({})", "min({}, {})", "where({}, {}, 1)", "{}[{}]", "{}({})", "abs(*{})"]
FORMULAS = st.recursive(
    ATOMS, lambda inner: st.builds(str.format, st.sampled_from(FORMS), inner, inner)
)


@settings(derandomize=True, deadline=None, max_examples=400)
@given(FORMULAS | st.text() | st.floats())
def test_any_text_gives_finite_values_or_an_input_error(text):
    with suppress(InputError):
        values = Expression(text)(POINTS)
        assert values.shape == (3,)
        assert values.dtype == float
        assert np.isfinite(values).all()


def test_an_expression_lets_go_of_its_points():
    points = np.ones((5, 2))
    held = weakref.ref(points)
    Expression("x + y")(points)
    del points
    assert held() is None
