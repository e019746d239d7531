"""What is taken out of a linear system: prescribed values, tied nodes and free levels."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from dolfinx_besov.core.agreement import total
from dolfinx_besov.core.maps import Array, Indices, Mask
from dolfinx_besov.models.space import Space


@dataclass(frozen=True, eq=False)
class FreeLevels:
    """Constants that can be added to a solution, each to one component on one part of the mesh.

    Attributes:
        constants: Them, as the columns of a local block.
        means: This rank's share of the weights that give the mean where each is not zero.
    """

    constants: Array
    means: Array


class Constraints:
    """Takes local loads to the system that is solved, and its solutions back. Collective.

    A free level is pinned at one node for the solve, and the solution then shifted to zero mean.

    Attributes:
        targets: The global row that each local one is added to, or −1.
    """

    def __init__(
        self, space: Space, fixed: Mask, follows: Indices, free: FreeLevels | None = None
    ) -> None:
        self.space, self._free = space, free
        self.targets = np.where(fixed, -1, space.global_dofs[follows])
        for constant in free.constants.T if free else ():
            own = self.targets[constant != 0].min(initial=space.global_size)
            self.targets[self.targets == min(space.comm.allgather(own))] = -1
        self._eliminated = np.flatnonzero(space.owned(self.targets != space.global_dofs))
        self._tied = np.flatnonzero(follows != np.arange(len(follows)))
        self._levels = follows[self._tied]
        entries = np.ones(len(self._tied)), (self._levels - space.element_size, self._tied)
        self._sums = sparse.csr_array(entries, (len(follows) - space.element_size, len(follows)))

    def restrict(self, loads: Array) -> Array:
        """From shares of local loads, which are overwritten, to owned right-hand sides."""
        if free := self._free:
            loads -= free.means @ total(self.space.comm, free.constants.T @ loads)
        if self._tied.size:
            loads[self.space.element_size :] += self._sums @ loads
        loads = np.ascontiguousarray(self.space.collect(loads))
        loads[self._eliminated] = 0
        return loads

    def extend(self, solutions: Array) -> Array:
        """The transpose of `restrict`."""
        solutions = self.space.spread(solutions)
        if self._tied.size:
            solutions[self._tied] = solutions[self._levels]
        if free := self._free:
            solutions -= free.constants @ total(self.space.comm, free.means.T @ solutions)
        return solutions
