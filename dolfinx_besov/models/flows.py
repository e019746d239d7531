"""The flow through every side of every cell, balanced in each cell.

A finite-element gradient does not balance cell by cell, so particles that follow it end in false
sinks. These flows are the nearest to it that do: each side's is corrected by its conductance times
a difference of potentials, which one solve on the cells finds.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import ufl
from dolfinx import fem
from scipy import sparse

from dolfinx_besov.core.agreement import largest, shared_errors, total
from dolfinx_besov.core.errors import InputError
from dolfinx_besov.core.expressions import Expression
from dolfinx_besov.core.maps import Array, Indices, Mask
from dolfinx_besov.geometry.measures import cell_centres, cell_volumes, side_vectors
from dolfinx_besov.geometry.mesh import Mesh
from dolfinx_besov.geometry.topology import neighbours
from dolfinx_besov.models.constraints import Constraints
from dolfinx_besov.models.factorizations import Factorizer
from dolfinx_besov.models.forcing import Forcing
from dolfinx_besov.models.forms import compile_form
from dolfinx_besov.models.operators import Pattern
from dolfinx_besov.models.parameters import Integrand, Values
from dolfinx_besov.models.physics import Formula, Wells, part_of
from dolfinx_besov.models.quadrature import Region, load
from dolfinx_besov.models.solvers import SolverSettings
from dolfinx_besov.models.space import Space
from dolfinx_besov.models.system import System
from dolfinx_besov.priors.unknown import COEFFICIENT

# Relative to a cell's conductance: a leak that fixes a closed domain's potential, and rounding.
_TINY = 1e-12


@dataclass(frozen=True, eq=False)
class Flow:
    """For the whole mesh, on every rank.

    Attributes:
        outflows: (cells, sides).
        exits: The sides through whose facet water leaves the domain.
        wells: The cells from which a well pumps.
    """

    outflows: Array
    exits: Mask
    wells: Mask


class CellIntegrals:
    """Integrals over each cell, or over one side of each, for the whole mesh. All is collective."""

    def __init__(self, system: System) -> None:
        self._system, self._domain = system, system.space.domain
        self._broken = system.space.broken()

    def of(self, *terms: tuple[Sequence[Formula | None], Region], name: str) -> Forcing:
        """The sum of products of formulas, each over its region, against the shape functions."""
        moments = Forcing(self._broken, 1)
        with shared_errors(self._domain.comm):
            for factors, region in terms:
                if all(factors):
                    integrand = Integrand(self._system.parameters, tuple(factors), name)  # type: ignore[arg-type]
                    moments.add([integrand], partial(load, self._broken, 0, region))
        return moments

    def in_cells(self, *factors: Formula | None, name: str) -> Forcing:
        return self.of((factors, Region.whole(self._domain)), name=name)

    def __call__(self, moments: Forcing, at: Values, state: Array | None = None) -> Array:
        """The integrals, with the local state as one more factor if it is given."""
        owned = len(self._domain.cells)
        parts = moments(at, np.zeros(1, dtype=int))[self._broken.cell_dofs[:owned], 0]
        weights = 1 if state is None else state[self._system.space.cell_dofs[:owned]]
        return self.gathered(np.einsum("cn->c", parts * weights))

    def gathered(self, owned: Array) -> Array:
        whole = np.zeros((len(self._domain.local_cell), *owned.shape[1:]))
        whole[self._domain.cells] = owned
        return total(self._domain.comm, whole)


class Flows:
    """The flow of one steady experiment, from its state. Building and calling it are collective."""

    def __init__(self, system: System, experiment: int) -> None:
        self._system, self._domain = system, (domain := system.space.domain)
        mesh, weak, own = domain.arrays, system.weak, system.physics.experiments[experiment]
        kinds = {each.integral_type() for each in weak.form.integrals()}
        if system.space.components > 1 or kinds != {"cell"}:
            raise InputError("Travel times need an equation for one head, with only dx integrals.")
        self.integrals = integrals = CellIntegrals(system)
        self._tests = Space(domain, mesh.degree, is_broken=True)
        tested = ufl.replace(weak.form, {weak.v: ufl.TestFunction(self._tests.dolfinx)})
        self._residual = compile_form(tested)
        self._arms = mesh.cell_nodes(domain.cells) - cell_centres(mesh)[domain.cells, None]
        self._source = integrals.in_cells(part_of(own.source, 0, 1), name="source")
        f = Expression(COEFFICIENT, variables=[COEFFICIENT])
        factors: list[list[Formula]]
        factors = [[f, each] for each in system.physics.anisotropy] or [[f]]
        self._coefficients = [integrals.in_cells(*each, name=COEFFICIENT) for each in factors]

        across = neighbours(mesh)
        numbers = np.arange(across.size).reshape(across.shape)
        self._twins = np.where(across < 0, across.size, across)
        self._vectors, depths = side_vectors(mesh)
        self._areas = np.linalg.norm(self._vectors, axis=2)
        slants = (self._vectors / self._areas[..., None]) ** 2 if len(factors) > 1 else 1
        self._shapes = slants * (self._areas / depths / cell_volumes(mesh)[:, None])[..., None]
        self._is_held = np.zeros(across.shape, dtype=bool)
        self._exchanges = self._boundary_terms(experiment)
        self._is_held |= self._other(self._is_held)
        self._well_rates, self._screens = np.zeros(len(numbers)), np.zeros(numbers.shape)
        self._pumped = np.zeros(len(numbers), dtype=bool)
        if own.wells:
            self._add_wells(own.wells)

        self._cells = Space(domain, 0)
        rows = domain.mesh.topology.original_cell_index
        dofs = np.zeros(len(numbers), dtype=np.int64)
        dofs[rows] = self._cells.cell_dofs[:, 0]
        self._dofs = dofs[domain.cells]
        linked = np.column_stack(
            [domain.cells, np.where(across < 0, numbers, across)[domain.cells] // across.shape[1]]
        )
        self._order = np.argsort(self._dofs)
        size, columns = self._cells.local_size, dofs[linked][self._order].ravel()
        starts = (np.arange(size + 1) * linked.shape[1]).clip(max=len(columns))
        pattern = Pattern(sparse.csr_array((np.ones(len(columns)), columns, starts), (size, size)))
        free = Constraints(self._cells, np.zeros(size, dtype=bool), np.arange(size), None)
        self._factorizer = Factorizer(free, [pattern], SolverSettings(), coercive=True)

    def __call__(self, state: Array, at: Values) -> Flow:
        integrals, owned, other = self.integrals, self._domain.cells, self._other
        velocities, reactions = self._cell_means(state, at)
        sources = integrals(self._source, at) + self._well_rates - reactions
        coefficients = np.column_stack([integrals(each, at) for each in self._coefficients])
        conductances = np.einsum("csa,ca->cs", self._shapes, np.abs(coefficients))
        # What leaves the domain through each facet, and its conductance to the outside.
        losses, transfers = -self._screens, np.zeros(self._screens.shape)
        for side, (inflow, transfer) in self._exchanges.items():
            losses[:, side] += integrals(transfer, at, state) - integrals(inflow, at)
            transfers[:, side] = integrals(transfer, at)
        losses, transfers = losses + other(losses), transfers + other(transfers)
        shares = ~self._is_held * conductances / (conductances + other(conductances) + transfers)

        def balanced(outflows: Array, losses: Array) -> Array:
            return outflows - shares * (outflows + other(outflows) - losses)

        outflows = balanced(np.einsum("csd,cd->cs", self._vectors, velocities), losses)
        links = shares * other(conductances)
        outward = np.where(self._is_held, conductances, links + shares * transfers)
        diagonal = (outward + _TINY * conductances).sum(axis=1)
        entries = np.column_stack([diagonal, -links])[owned[self._order]].ravel()
        misses = np.zeros((self._cells.local_size, 1))
        misses[self._dofs, 0] = (sources - outflows.sum(axis=1))[owned]
        solution = self._factorizer.factorize([entries], True).solve(misses)
        potentials = integrals.gathered(solution[self._dofs, 0])
        outflows += balanced(conductances * potentials[:, None], 0 * losses)

        rounding = _TINY * largest(self._domain.comm, state)
        outflows[abs(outflows) <= rounding * outward] = 0
        is_open = self._is_held | (losses != 0)
        wells = self._pumped | (self._well_rates < 0) & (outflows <= 0).all(axis=1)
        return Flow(outflows, is_open & (outflows + other(outflows) > 0), wells)

    def _other(self, values: np.ndarray) -> np.ndarray:
        """For each side of each cell, the value on the cell across it, or zero."""
        return np.append(values, values.dtype.type(0))[self._twins]

    def _cell_means(self, state: Array, at: Values) -> tuple[Array, Array]:
        """Each cell's mean velocity and its own consumption: the residual tested with x and 1."""
        weak, vector = self._system.weak, np.zeros(self._tests.local_size)
        weak.move_to(state, weak.samples.values(at))
        fem.assemble_vector(vector, self._residual)
        moments = vector[self._tests.cell_dofs[: len(self._arms)]]
        volumes = cell_volumes(self._domain.arrays)[self._domain.cells, None]
        velocities = -np.einsum("cn,cnd->cd", moments, self._arms) / volumes
        whole = self.integrals.gathered(np.column_stack([velocities, moments.sum(axis=1)]))
        return whole[:, :-1], whole[:, -1]

    def _boundary_terms(self, experiment: int) -> dict[int, tuple[Forcing, Forcing]]:
        """Mark the held facets, and give for each side the others' inflow at u = 0 and transfer."""
        conditions, sides = self._system.conditions, len(self._domain.sides)
        terms: dict[int, tuple[list, list]] = {}
        for name, facets in conditions.facets.items():
            given = self._system.physics.experiments[experiment].boundaries[name]
            if given.floating or conditions.is_held(name, 0):
                self._is_held.flat[facets] = True
                continue
            flux, value, transfer = map(
                partial(part_of, component=0, components=1),
                (given.flux, given.value, given.transfer),
            )
            for side in np.unique(facets % sides).tolist():
                region = Region.of_facets(self._domain, facets[facets % sides == side])
                inflows, transfers = terms.setdefault(side, ([], []))
                inflows += [((flux,), region), ((value, transfer), region)]
                transfers.append(((transfer,), region))
        integral = partial(self.integrals.of, name="boundary condition")
        return {side: (integral(*ins), integral(*outs)) for side, (ins, outs) in terms.items()}

    def _add_wells(self, wells: Wells) -> None:
        mesh = self._domain.arrays
        for row, (group, rate) in enumerate(zip(wells.places.group, wells.rates, strict=True)):
            if group in self._domain.groups:
                areas = self._areas.flat[facets := self._domain.facets(group)]
                self._screens.flat[facets] += rate * areas / areas.sum()
            elif group:
                volumes = cell_volumes(mesh)[cells := mesh.cell_groups[group]]
                self._well_rates[cells] += rate * volumes / volumes.sum()
                self._pumped[cells] |= rate < 0
            else:
                cells, shares = _around(mesh, wells.places.cells[row], wells.places.points[row])
                self._well_rates[cells] += rate * shares
                self._pumped[cells[shares >= shares.max() / 2]] |= rate < 0


def _around(mesh: Mesh, cell: int, point: Array) -> tuple[Indices, Array]:
    """The nearest cells and their shares of a well, whose weighted centre is the well itself.

    Moving it to one cell's centre would change travel times in first order.
    """
    from scipy.optimize import nnls

    cells = np.flatnonzero(np.isin(mesh.cells, mesh.cells[cell]).any(axis=1))
    offsets = cell_centres(mesh)[cells] - point
    offsets /= np.ptp(mesh.points[mesh.cells[cell]], axis=0)
    moments = np.vstack([np.ones(len(cells)), offsets.T, 1e-2 * np.vecdot(offsets, offsets)])
    shares = nnls(moments, np.eye(len(moments))[0])[0]
    return cells, shares / shares.sum()
