"""EXPR: arithmetic in x, y, z and other names, on arrays of points and without `eval`."""

import ast
import re
import warnings
from collections.abc import Callable, Collection, Mapping
from functools import reduce
from itertools import pairwise

import numpy as np
from simpleeval import SimpleEval

from dolfinx_besov.core.errors import InputError, suggest
from dolfinx_besov.core.limits import MAX_EXPRESSION_DEPTH, MAX_EXPRESSION_LENGTH, require_at_most
from dolfinx_besov.core.maps import Array

_COORDINATES = ("x", "y", "z")
_CONSTANTS = {"pi": np.pi, "e": np.e}
_TRIGONOMETRY = ("sin", "cos", "tan", "sinh", "cosh", "tanh")
_UFUNCS = (
    *_TRIGONOMETRY,
    *(prefix + name for prefix in ("a", "arc") for name in (*_TRIGONOMETRY, "tan2")),
    *("exp", "expm1", "log", "log1p", "log2", "log10", "sqrt", "cbrt", "pow", "hypot"),
    *("abs", "sign", "floor", "ceil", "mod", "minimum", "maximum"),
)
# Each function with its number of arguments; None stands for two or more.
_FUNCTIONS: dict[str, tuple[Callable, int | None]] = {
    **{name: (getattr(np, name), getattr(np, name).nin) for name in _UFUNCS},
    "ln": (np.log, 1),
    "where": (np.where, 3),
    "clip": (np.clip, 3),
    "min": (lambda *values: reduce(np.minimum, values), None),
    "max": (lambda *values: reduce(np.maximum, values), None),
}
_OPERATORS: dict[type, Callable] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.FloorDiv: np.floor_divide,
    ast.Mod: np.mod,
    ast.Pow: np.power,
    ast.UAdd: np.positive,
    ast.USub: np.negative,
    ast.Lt: np.less,
    ast.LtE: np.less_equal,
    ast.Gt: np.greater,
    ast.GtE: np.greater_equal,
    ast.Eq: np.equal,
    ast.NotEq: np.not_equal,
    ast.And: np.logical_and,
    ast.Or: np.logical_or,
    ast.Not: np.logical_not,
    ast.Invert: np.logical_not,
}
_STRUCTURES = (ast.BinOp, ast.UnaryOp, ast.BoolOp, ast.Compare, ast.IfExp, ast.Load)
# Respelled before parsing, since Python would bind ^ too loosely, and & and | too tightly.
_SPELLINGS = {r"\^": "**", "&&?": " and ", r"\|\|?": " or ", "−": "-", "π": "pi", r"\s+": " "}
FREE = "free"
"""In a list with an entry for each component, it stands for none."""
RESERVED = frozenset([*_COORDINATES, *_CONSTANTS, *_FUNCTIONS, "t", FREE])
"""The names that users cannot give to anything of their own."""
# A slope is the imaginary part after a step this small, relatively, along the imaginary axis.
_STEP = 1e-30
# Where NumPy has no complex version, or not the one that continues the real function.
_CONTINUATIONS: dict[Callable, Callable] = {
    np.abs: lambda a: a * np.sign(a.real),
    np.hypot: lambda a, b: np.sqrt(a**2 + b**2),
    np.mod: lambda a, b: a - b * np.floor(a.real / b.real),
    np.cbrt: lambda a: np.cbrt(a.real) * (1 + 1j * a.imag / (3 * a.real)),
    np.arctan2: lambda a, b: (
        np.arctan2(a.real, b.real)
        + 1j * (b.real * a.imag - a.real * b.imag) / (a.real**2 + b.real**2)
    ),
    np.where: lambda test, a, b: np.where(test.real, a, b),
}
_STEPWISE = (np.sign, np.floor, np.ceil, np.floor_divide, np.logical_not)


class Expression:
    """A number, or a formula. A true comparison counts as 1, a false one as 0.

    Args:
        text: The formula.
        known: Functions of points that it may name.
        variables: Names whose values come later, such as unknowns. `None` allows any.
        frame: The names of the points' columns.

    Attributes:
        text: The formula as it was given.
        tree: Its syntax.
        variables: Those that it names.
        varies_in_space: Whether it names a coordinate or a known function.
        is_constant: Whether it names nothing.

    Raises:
        InputError: If the text is not such a formula.
    """

    def __init__(
        self,
        text: str | float,
        known: Mapping[str, Callable[[Array], Array]] | None = None,
        variables: Collection[str] | None = (),
        frame: str = "xyz",
    ) -> None:
        self.text, self._frame, known = str(text), frame, known or {}
        require_at_most(MAX_EXPRESSION_LENGTH, len(self.text), "characters", self._subject)
        self.tree = self._parse()
        names = self._check(self.tree, depth=1)
        self._coordinates = names & set(_COORDINATES)
        self._known = {name: known[name] for name in sorted(names) if name in known}
        self.variables = frozenset(names - self._coordinates - set(known))
        if variables is not None and (stray := self.variables - set(variables)):
            choices = [*_COORDINATES, *_CONSTANTS, *known, *variables]
            spellings = {choice.lower(): choice for choice in choices}
            hint = suggest(spellings.get(min(stray).lower(), min(stray)), choices)
            raise self._error(f"has the unknown name {min(stray)!r}. {hint}")
        self.varies_in_space = names != self.variables
        self.is_constant = not names
        if self.is_constant and not np.isfinite(self.evaluate({})):
            raise self._error("is not a finite number.")

    def __repr__(self) -> str:
        return f"Expression({self.text!r})"

    def __call__(self, points: Array) -> Array:
        """The values at points, (n, dimension), if it has no variables.

        Raises:
            InputError: If the points lack a coordinate, or a value is not finite.
        """
        values = np.full(len(points), self.evaluate(self.names_at(points)))
        if (bad := np.flatnonzero(~np.isfinite(values))).size:
            point = zip(self._frame, points[bad[0]], strict=False)
            place = ", ".join(f"{name} = {value:.10g}" for name, value in point)
            raise self._error(f"is {values[bad[0]]} at {place}.")
        return values

    def names_at(self, points: Array) -> dict[str, Array]:
        """The values of the coordinates and the known functions that it names."""
        coordinates = dict(zip(self._frame, np.transpose(points), strict=False))
        if missing := self._coordinates - coordinates.keys():
            shape = f"{len(coordinates)}-D, in {' and '.join(coordinates)}"
            raise self._error(f"uses {min(missing)}, but the mesh is {shape}.")
        named = {name: coordinates[name] for name in self._coordinates}
        return named | {name: function(points) for name, function in self._known.items()}

    def evaluate(self, names: Mapping[str, Array]) -> Array:
        """Its values, finite or not, given those of all its names."""
        evaluator = _Evaluator(names)
        values = evaluator.eval(self.text, self.tree)
        # An evaluator refers to itself, so it would hold the arrays until the next collection.
        evaluator.names.clear()
        return values

    def slope(self, names: Mapping[str, Array], variable: str) -> Array:
        """Its derivative by a variable, exact to rounding."""
        step = _STEP * np.where(names[variable] == 0, 1, np.abs(names[variable]))
        return self.evaluate({**names, variable: names[variable] + 1j * step}).imag / step

    @property
    def _subject(self) -> str:
        return f"The expression {self.text[:200] + '…' * (len(self.text) > 200)!r}"

    def _error(self, complaint: str) -> InputError:
        return InputError(f"{self._subject} {complaint}")

    def _parse(self) -> ast.expr:
        if "#" in self.text:
            raise self._error("cannot hold a comment.")
        source = self.text
        for pattern, spelling in _SPELLINGS.items():
            source = re.sub(pattern, spelling, source)
        try:
            with warnings.catch_warnings(action="ignore"):
                return ast.parse(source.strip(), mode="eval").body
        except RecursionError, MemoryError:
            raise self._error(f"is more than {MAX_EXPRESSION_DEPTH} operations deep.") from None
        except (SyntaxError, ValueError) as error:
            raise self._error(
                f"cannot be read: {error.args[0]}. Write it like 2*x^2 + where(y < 0.5, 1, 0)."
            ) from None

    def _check(self, node: ast.AST, depth: int) -> set[str]:
        """Refuse anything but arithmetic, and return its names other than constants."""
        if depth > MAX_EXPRESSION_DEPTH:
            raise self._error(f"is more than {MAX_EXPRESSION_DEPTH} operations deep.")
        children = list(ast.iter_child_nodes(node))
        match node:
            case ast.Name(name) if name in _FUNCTIONS:
                raise self._error(f"needs brackets after {name}, as in {name}(x).")
            case ast.Name(name) if name not in _CONSTANTS:
                return {name}
            case ast.Call(ast.Name(name), arguments, []):
                self._check_call(name, len(arguments))
                children = list(arguments)
            case ast.Constant(int(value) | float(value)):
                if value > float(np.finfo(float).max):
                    raise self._error("has a number that is too large.")
            case ast.Tuple():
                raise self._error("has a comma outside a function. Write decimals with a point.")
            case _ if not isinstance(node, (ast.Name, *_STRUCTURES, *_OPERATORS)):
                raise self._error(
                    "may hold only numbers, x, y, z, arithmetic, comparisons and functions "
                    "such as sin(x)."
                )
        return set().union(*[self._check(child, depth + 1) for child in children])

    def _check_call(self, name: str, count: int) -> None:
        if name not in _FUNCTIONS:
            choices = suggest(name.lower(), _FUNCTIONS)
            raise self._error(f"has the unknown function {name!r}. {choices}")
        wanted = _FUNCTIONS[name][1]
        if count != (wanted or max(count, 2)):
            raise self._error(
                f"gives {name} {count} argument(s); it takes {wanted or '2 or more'}."
            )


def _continued(function: Callable) -> Callable:
    """The function, also just off the real axis."""

    def continued(*arguments: Array) -> Array:
        if all(argument.dtype == float for argument in arguments):
            return function(*arguments)
        if function in _STEPWISE:
            return function(*(argument.real for argument in arguments))
        return _CONTINUATIONS.get(function, function)(*arguments)

    return continued


_CONTINUED = (
    {kind: _continued(function) for kind, function in _OPERATORS.items()},
    {name: _continued(function) for name, (function, _) in _FUNCTIONS.items()},
)


class _Evaluator(SimpleEval):
    """simpleeval, with logic that acts on each point."""

    def __init__(self, names: Mapping[str, Array]) -> None:
        super().__init__(*_CONTINUED, {**_CONSTANTS, **names})

    def _eval(self, node: ast.AST) -> Array:
        # With floats throughout, 9**9**9 overflows at once and truth values add up.
        with np.errstate(all="ignore"):
            value = super()._eval(node)
            return np.asarray(value, dtype=complex if np.iscomplexobj(value) else float)

    def _eval_boolop(self, node: ast.BoolOp) -> Array:
        values = (self._eval(value).real for value in node.values)
        return reduce(_OPERATORS[type(node.op)], values)

    def _eval_compare(self, node: ast.Compare) -> Array:
        sides = pairwise(self._eval(side).real for side in [node.left, *node.comparators])
        links = (_OPERATORS[type(test)](*pair) for test, pair in zip(node.ops, sides, strict=True))
        return reduce(np.logical_and, links)

    def _eval_ifexp(self, node: ast.IfExp) -> Array:
        return np.where(self._eval(node.test).real, self._eval(node.body), self._eval(node.orelse))
