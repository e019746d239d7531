"""EXPR: arithmetic in x, y and z, evaluated on arrays of points and never passed to `eval`."""

import ast
import re
import warnings
from collections.abc import Callable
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


class Expression:
    """A number, or a formula in the coordinates. A true comparison counts as 1, a false one as 0.

    Attributes:
        text: The formula as it was given.
        is_constant: Whether it names no coordinate.

    Raises:
        InputError: If the text is not such a formula.
    """

    def __init__(self, text: str | float) -> None:
        self.text = str(text)
        require_at_most(MAX_EXPRESSION_LENGTH, len(self.text), "characters", self._subject)
        self._tree = self._parse()
        self._coordinates = self._check(self._tree, depth=1)
        self.is_constant = not self._coordinates
        if self.is_constant and not np.isfinite(_Evaluator({}).eval(self.text, self._tree)):
            raise self._error("is not a finite number.")

    def __repr__(self) -> str:
        return f"Expression({self.text!r})"

    def __call__(self, points: Array) -> Array:
        """The values at points, (n, dimension).

        Raises:
            InputError: If the points lack a coordinate, or a value is not finite.
        """
        coordinates = dict(zip(_COORDINATES, np.transpose(points), strict=False))
        if missing := self._coordinates - coordinates.keys():
            raise self._error(f"uses {min(missing)}, but the mesh is {len(coordinates)}-D.")
        evaluator = _Evaluator(coordinates)
        values = np.full(len(points), evaluator.eval(self.text, self._tree))
        # An evaluator refers to itself, so it would hold the points until the next collection.
        evaluator.names.clear()
        if (bad := np.flatnonzero(~np.isfinite(values))).size:
            place = ", ".join(f"{name} = {axis[bad[0]]:.10g}" for name, axis in coordinates.items())
            raise self._error(f"is {values[bad[0]]} at {place}.")
        return values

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
        except (RecursionError, MemoryError):
            raise self._error(f"is more than {MAX_EXPRESSION_DEPTH} operations deep.") from None
        except (SyntaxError, ValueError) as error:
            raise self._error(
                f"cannot be read: {error.args[0]}. Write it like 2*x^2 + where(y < 0.5, 1, 0)."
            ) from None

    def _check(self, node: ast.AST, depth: int) -> set[str]:
        """Refuse anything but arithmetic, and return the coordinates that it names."""
        if depth > MAX_EXPRESSION_DEPTH:
            raise self._error(f"is more than {MAX_EXPRESSION_DEPTH} operations deep.")
        children = list(ast.iter_child_nodes(node))
        match node:
            case ast.Name(name) if name in _COORDINATES:
                return {name}
            case ast.Name(name) if name in _FUNCTIONS:
                raise self._error(f"needs brackets after {name}, as in {name}(x).")
            case ast.Name(name) if name not in _CONSTANTS:
                choices = suggest(name.lower(), [*_COORDINATES, *_CONSTANTS])
                raise self._error(f"has the unknown name {name!r}. {choices}")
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


class _Evaluator(SimpleEval):
    """simpleeval, with logic that acts on each point."""

    def __init__(self, coordinates: dict[str, Array]) -> None:
        functions = {name: function for name, (function, _) in _FUNCTIONS.items()}
        super().__init__(_OPERATORS, functions, _CONSTANTS | coordinates)

    def _eval(self, node: ast.AST) -> Array:
        # With floats throughout, 9**9**9 overflows at once and truth values add up.
        with np.errstate(all="ignore"):
            return np.asarray(super()._eval(node), dtype=float)

    def _eval_boolop(self, node: ast.BoolOp) -> Array:
        return reduce(_OPERATORS[type(node.op)], map(self._eval, node.values))

    def _eval_compare(self, node: ast.Compare) -> Array:
        sides = pairwise(map(self._eval, [node.left, *node.comparators]))
        links = (_OPERATORS[type(test)](*pair) for test, pair in zip(node.ops, sides, strict=True))
        return reduce(np.logical_and, links)

    def _eval_ifexp(self, node: ast.IfExp) -> Array:
        return np.where(self._eval(node.test), self._eval(node.body), self._eval(node.orelse))
