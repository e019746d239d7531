"""Makes `dx(2)`, `ds("river")` and `dS(7)` in a user's form mean the mesh's groups."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from unittest.mock import patch

import dolfinx.mesh
import numpy as np
import ufl
from dolfinx import fem

from dolfinx_besov.core.agreement import everywhere
from dolfinx_besov.core.errors import InputError
from dolfinx_besov.models.domain import Domain

# Names stand as numbers from here on, which no mesh uses.
_FIRST_NAME = 2**30
_MEASURES = {"cell": "dx", "exterior_facet": "ds", "interior_facet": "dS"}


class Entities(list):
    """Pairs of a tag and its entities, which may overlap as MeshTags cannot."""

    def ufl_id(self) -> int:
        return id(self)


class Subdomains:
    """The groups that one form integrates over."""

    def __init__(self, domain: Domain) -> None:
        self._domain = domain
        self._names: list[str] = []

    @contextmanager
    def allowing_names(self) -> Iterator[None]:
        """Meanwhile UFL's measures take names, where they otherwise take only numbers."""
        original = ufl.Measure.__init__

        def number(key: Any) -> Any:
            if isinstance(key, tuple):
                return tuple(map(number, key))
            if not isinstance(key, str) or key == "everywhere":
                return key
            self._names.append(key)
            return _FIRST_NAME + self._names.index(key)

        def initialize(
            measure: ufl.Measure,
            integral_type: str,
            domain: Any = None,
            subdomain_id: Any = "everywhere",
            *others: Any,
            **keys: Any,
        ) -> None:
            original(measure, integral_type, domain, number(subdomain_id), *others, **keys)

        with patch.object(ufl.Measure, "__init__", initialize):
            yield

    def attach(self, form: ufl.Form) -> ufl.Form:
        """The form with the entities of its tags, unless it brings its own. Collective."""
        integrals = []
        for kind in dict.fromkeys(each.integral_type() for each in form.integrals()):
            own = form.integrals_by_type(kind)
            tags = {each.subdomain_id() for each in own} - {"everywhere"}
            data = next((d for each in own if (d := each.subdomain_data()) is not None), None)
            if tags and data is None:
                data = Entities((tag, self._entities(kind, tag)) for tag in sorted(tags))
            # DOLFINx looks for the data on whichever integral of a kind comes first.
            integrals += [each.reconstruct(subdomain_data=data) for each in own]
        return ufl.Form(integrals)

    def _entities(self, kind: str, tag: int) -> np.ndarray:
        if kind not in _MEASURES:
            raise InputError(f"The mesh's groups cannot be used in a {kind} integral.")
        domain, topology = self._domain, self._domain.mesh.topology
        key = self._names[tag - _FIRST_NAME] if tag >= _FIRST_NAME else int(tag)
        try:
            entities = self._cells(key) if kind == "cell" else self._facets(key, kind)
        except InputError as error:
            raise InputError(f"The equation has {_MEASURES[kind]}({key!r}). {error}") from None
        found = fem.compute_integration_domains(fem.IntegralType[kind], topology, entities)
        if everywhere(domain.comm, len(found) == 0):
            raise InputError(
                f"The equation has {_MEASURES[kind]}({key!r}), which covers nothing. "
                "ds is for facets on the boundary, and dS for those inside."
            )
        return found

    def _cells(self, key: str | int) -> np.ndarray:
        mesh = self._domain.arrays
        cells = self._domain.local_cell[mesh.cell_groups[mesh.cell_group_name(key)]]
        return np.unique(cells[cells >= 0]).astype(np.int32)

    def _facets(self, key: str | int, kind: str) -> np.ndarray:
        domain, topology = self._domain, self._domain.mesh.topology
        topology.create_connectivity(topology.dim - 1, topology.dim)
        topology.create_connectivity(topology.dim, topology.dim - 1)
        sides = len(domain.sides)
        numbers = np.add.outer(topology.original_cell_index * sides, np.arange(sides)).ravel()
        local = topology.connectivity(topology.dim, topology.dim - 1).array
        facets = np.unique(local[np.isin(numbers, domain.facets(key))])
        is_outside = np.isin(facets, dolfinx.mesh.exterior_facet_indices(topology))
        return facets[is_outside == (kind == "exterior_facet")]
