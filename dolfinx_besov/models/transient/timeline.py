"""How an experiment's wells, sources and boundary data vary in time."""

import ast
from collections.abc import Iterator
from itertools import product

import numpy as np

from dolfinx_besov.core.errors import InputError
from dolfinx_besov.core.expressions import Expression
from dolfinx_besov.core.limits import MAX_TIME_KNOTS
from dolfinx_besov.core.maps import Array
from dolfinx_besov.models.parameters import TIME
from dolfinx_besov.models.physics import Experiment
from dolfinx_besov.observations.sites import distinct

# Relative to the time: a change within this is a jump, and a reading this soon after is before it.
INSTANT, SAME_TIME = 1e-14, 1e-12
# Relative to a formula's range, the error of straight lines between its knots.
STRAIGHT = 2e-5
FIRST_KNOTS = 4096


class Timeline:
    """One experiment, until its last reading. At a jump, the earlier value still holds.

    Attributes:
        times: The readings' times. Those that rounding put just after a jump are moved onto it.
        knots: Times after 0, between which everything is nearly linear.
        jumps: 0, and the times just after which something changes at once.
        courses: (functions, knots). The data are combinations of these, if `is_separable`.
        is_separable: Whether each formula is a sum of functions of t times functions of the rest.
        has_formulas: Whether any formula uses t.
    """

    def __init__(self, experiment: Experiment, times: Array) -> None:
        trees = [each.tree for each in _formulas(experiment)]
        factors = [_factors(tree) for tree in trees]
        self.is_separable, self.has_formulas = None not in factors, bool(trees)
        texts = [
            text
            for tree, own in zip(trees, factors, strict=True)
            for text in own or _functions_of_time(tree)
        ]
        functions = [Expression(text, variables=[TIME]) for text in dict.fromkeys(texts)]

        end = times.max(initial=0) or 1.0
        first = times[times > 0].min(initial=end)
        self._wells = wells = experiment.wells
        switches = np.unique(wells.period) if wells and wells.period else np.empty(0)
        switches = switches[(switches > 0) & (switches < end)]
        sampled = [_sample(each, first, end) for each in functions if each.variables]
        knots = [np.array([INSTANT * first, end]), switches, switches * (1 + INSTANT)]
        self.knots = np.unique(np.concatenate(knots + [own for own, _ in sampled]))
        jumps = np.unique(np.concatenate([[0], switches, *(own for _, own in sampled)]))
        self.jumps = jumps[np.diff(jumps, prepend=-1) > SAME_TIME * jumps]
        before = self.jumps[np.searchsorted(self.jumps, times, "right") - 1]
        self.times = np.where(times <= before * (1 + SAME_TIME), before, times)
        values = (_values(each, self.knots) for each in functions)
        self.courses = np.vstack([np.ones(len(self.knots)), *values, self.rates(self.knots)])

    def rates(self, times: Array) -> Array:
        """The wells' total rate in each place, (places, times), for sorted times."""
        if (wells := self._wells) is None or wells.period is None:
            return np.empty((0, len(times)))
        component = np.broadcast_to(wells.component, wells.rates.shape)
        kept, place = distinct(wells.places.keys, component)
        rates = np.zeros((len(kept), len(times)))
        periods = np.searchsorted(times, np.array(wells.period), "right")
        for row, rate, start, stop in zip(place, wells.rates, *periods, strict=True):
            rates[row, start:stop] += rate
        return rates


def _formulas(experiment: Experiment) -> Iterator[Expression]:
    conditions = [(b.value, b.flux, b.transfer) for b in experiment.boundaries.values()]
    for data in sum(conditions, (experiment.source,)):
        for each in data if isinstance(data, tuple) else [data]:
            if isinstance(each, Expression) and TIME in each.variables:
                yield each


def _names(node: ast.AST) -> set[str]:
    called = {id(each.func) for each in ast.walk(node) if isinstance(each, ast.Call)}
    names = (each for each in ast.walk(node) if isinstance(each, ast.Name))
    return {each.id for each in names if id(each) not in called} - {"pi", "e"}


def _functions_of_time(node: ast.AST) -> list[str]:
    """A formula's largest parts that name t and nothing else."""
    if _names(node) == {TIME}:
        return [ast.unparse(node)]
    return [text for child in ast.iter_child_nodes(node) for text in _functions_of_time(child)]


def _factors(node: ast.AST) -> list[str] | None:
    """Functions of t, of which the formula is a combination for any place and unknowns."""
    if TIME not in (names := _names(node)):
        return ["1"]
    if names == {TIME}:
        return [ast.unparse(node)]

    def joined(*parts: tuple[str, ast.AST]) -> list[str] | None:
        found = [(pattern, _factors(part)) for pattern, part in parts]
        if any(own is None for _, own in found):
            return None
        return list(dict.fromkeys(form.format(text) for form, own in found for text in own or ()))

    match node:
        case ast.UnaryOp(ast.USub() | ast.UAdd(), operand):
            return _factors(operand)
        case ast.BinOp(left, ast.Add() | ast.Sub(), right):
            return joined(("{}", left), ("{}", right))
        case ast.BinOp(left, ast.Mult(), right):
            pairs = list(product(_factors(left) or (), _factors(right) or ()))
            return [f"({a}) * ({b})" for a, b in pairs] if 0 < len(pairs) <= 64 else None
        case ast.BinOp(left, ast.Div(), right) if TIME not in _names(right):
            return _factors(left)
        case ast.Call(ast.Name("where"), [test, yes, no]) | ast.IfExp(test, yes, no):
            if TIME not in _names(test):
                return joined(("{}", yes), ("{}", no))
            if _names(test) == {TIME}:
                text = ast.unparse(test)
                return joined((f"where({text}, {{}}, 0)", yes), (f"where({text}, 0, {{}})", no))
    return None


def _values(function: Expression, times: Array) -> Array:
    values = np.broadcast_to(function.evaluate({TIME: times}), times.shape)
    if not (finite := np.isfinite(values)).all():
        raise InputError(f"{function.text!r} is not finite at t = {times[~finite][0]:.6g}.")
    return values


def _sample(function: Expression, first: float, end: float) -> tuple[Array, Array]:
    """Knots for a function of time, and those of them after which it jumps."""
    # The formula's own numbers bracket a pulse that any grid would miss.
    nodes = ast.walk(function.tree)
    numbers = np.array([each.value for each in nodes if isinstance(each, ast.Constant)], float)
    early = np.geomspace(INSTANT * first, end, 200)
    knots = np.unique([*np.linspace(0, end, FIRST_KNOTS)[1:], *early, *numbers])
    knots = knots[(knots >= early[0]) & (knots <= end)]
    open_ends = np.ones(len(knots) - 1, dtype=bool)
    while True:
        values, spans = _values(function, knots), np.diff(knots)
        allowed, is_instant = STRAIGHT * np.ptp(values), spans <= INSTANT * knots[1:]
        if not (rows := np.flatnonzero(open_ends & ~is_instant)).size:
            return knots, knots[:-1][is_instant & (np.abs(np.diff(values)) > 10 * allowed)]
        # Off the middle, so that no period can hide behind the grid.
        inner = knots[rows] + 0.382 * spans[rows]
        line = values[rows] + 0.382 * np.diff(values)[rows]
        bends = np.abs(_values(function, inner) - line) > allowed + 1e-14 * np.abs(line)
        open_ends = np.zeros_like(open_ends)
        open_ends[rows[bends]] = True
        knots = np.insert(knots, rows[bends] + 1, inner[bends])
        open_ends = np.insert(open_ends, rows[bends] + 1, True)
        if len(knots) > MAX_TIME_KNOTS:
            raise InputError(
                f"{function.text!r} varies too fast to follow until t = {end:.6g}: it would take "
                f"more than {MAX_TIME_KNOTS:,} samples."
            )
