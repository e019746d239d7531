"""Independent priors side by side: the terms of each unknown's θ, and the readings' errors."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from scipy import linalg, sparse

from dolfinx_besov.core.maps import Array, LinearMap
from dolfinx_besov.priors.law import Coupling, Law
from dolfinx_besov.priors.prior import Belief, Hyper, Prior
from dolfinx_besov.priors.unknown import COEFFICIENT

ERRORS = "errors"
"""Stands in for an unknown's name in the terms that are added to the readings."""


@dataclass(frozen=True, eq=False)
class Term:
    """`prefix` goes before the names of the prior's hyperparameters."""

    unknown: str
    prior: Prior
    prefix: str = ""

    def own(self, hyper: Hyper) -> Hyper:
        return {name: hyper[self.prefix + name] for name in self.prior.beliefs}


@dataclass(frozen=True, eq=False)
class Product(Prior):
    """The first term leads: it is the coefficient's field, whose kind may be open."""

    terms: tuple[Term, ...]

    @property
    def lead(self) -> Prior:
        return self.terms[0].prior

    def led_by(self, prior: Prior) -> Product:
        return Product((replace(self.terms[0], prior=prior), *self.terms[1:]))

    @cached_property
    def runs(self) -> list[slice]:
        """Each term's coordinates."""
        ends = accumulate((term.prior.size for term in self.terms), initial=0)
        return [slice(*pair) for pair in pairwise(ends)]

    @property
    def size(self) -> int:
        return self.runs[-1].stop

    @cached_property
    def beliefs(self) -> dict[str, Belief]:
        return {
            term.prefix + name: belief
            for term in self.terms
            for name, belief in term.prior.beliefs.items()
        }

    @cached_property
    def coupling(self) -> Coupling | None:
        if (coupling := self.lead.coupling) is None:
            return None
        rest = sparse.csr_array((coupling.group.size, self.size - self.lead.size))
        return replace(coupling, matrix=sparse.hstack([coupling.matrix, rest], format="csr"))

    def weights(self, hyper: Hyper) -> Array:
        return self.law(hyper).weights

    def law(self, hyper: Hyper) -> Law:
        laws = [term.prior.law(term.own(hyper)) for term in self.terms]
        return Law(
            np.concatenate([law.weights for law in laws]),
            np.concatenate([law.centre for law in laws]),
            tuple((run, term.prior.p) for run, term in zip(self.runs, self.terms, strict=True)),
        )

    def slopes(self, hyper: Hyper) -> Array:
        return linalg.block_diag(*(term.prior.slopes(term.own(hyper)) for term in self.terms))

    def describe(self, hyper: Hyper) -> dict[str, Any]:
        return {
            term.prefix + name: value
            for term in self.terms
            for name, value in term.prior.describe(term.own(hyper)).items()
        }

    def field(self, points: Array) -> LinearMap:
        return self.fields({COEFFICIENT: points})

    def fields(self, places: Mapping[str, np.ndarray]) -> LinearMap:
        """The map to some unknowns' θ, each at its own points, joined end to end."""
        sums = [
            [
                (run, term.prior.at(points))
                for run, term in zip(self.runs, self.terms, strict=True)
                if term.unknown == unknown
            ]
            for unknown, points in places.items()
        ]
        return _Sums(sums, list(map(len, places.values())), self.size)


class _Sums(LinearMap):
    def __init__(
        self, sums: list[list[tuple[slice, LinearMap]]], lengths: Sequence[int], size: int
    ) -> None:
        self._sums, self._ends, self._size = sums, np.cumsum(lengths)[:-1], size

    def apply(self, block: Array) -> Array:
        parts = []
        for (first_run, first), *others in self._sums:
            parts.append(np.require(first.apply(block[first_run]), requirements=["W", "O"]))
            for run, term in others:
                parts[-1] += term.apply(block[run])
        return parts[0] if len(parts) == 1 else np.vstack(parts)

    def transpose(self, block: Array) -> Array:
        result = np.zeros((self._size, block.shape[1]))
        for terms, rows in zip(self._sums, np.split(block, self._ends), strict=True):
            for run, term in terms:
                result[run] = term.transpose(rows)
        return result

    def variance(self, variances: Array) -> Array:
        return np.concatenate(
            [sum(term.variance(variances[run]) for run, term in terms) for terms in self._sums]
        )
