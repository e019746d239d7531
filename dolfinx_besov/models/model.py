"""What steady and time-dependent models share: an equation made discrete."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np
from ufl.algorithms.check_arities import ArityMismatch

from dolfinx_besov.core.agreement import require_finite
from dolfinx_besov.core.errors import InputError
from dolfinx_besov.core.maps import Array, Indices, Map
from dolfinx_besov.models.conditions import Conditions
from dolfinx_besov.models.equations import Residual, darcy, schroedinger
from dolfinx_besov.models.factorizations import Factorizer
from dolfinx_besov.models.field import FieldSpace
from dolfinx_besov.models.operators import AssembledOperator, Operator
from dolfinx_besov.models.physics import Experiment
from dolfinx_besov.models.solvers import SolverSettings
from dolfinx_besov.models.space import Space
from dolfinx_besov.models.tensor import TensorOperator, suits_tensor
from dolfinx_besov.models.weak_form import WeakForm
from dolfinx_besov.observations.functionals import Probes


class Model(ABC):
    """An equation with its experiments. Building it is collective, and compiles every form.

    Attributes:
        degree: The degree of the state's Lagrange element.
        state_size: The state's degrees of freedom on all ranks together.
        counts: The factorisations and solves of this solve group so far.
    """

    def __init__(
        self,
        field: FieldSpace,
        residual: Residual,
        experiments: Sequence[Experiment],
        degree: int = 1,
        components: int = 1,
        solver: SolverSettings | None = None,
    ) -> None:
        self.field = field
        self.degree = degree
        self.space = Space(field.domain, degree, components)
        self.state_size = self.space.global_size
        self.conditions = Conditions(self.space, experiments)
        self.operator = _discretize(residual, self.space, field)
        self.factorizer = Factorizer(
            self.space,
            self.operator,
            self.conditions,
            solver or SolverSettings(),
            coercive=residual in (darcy, schroedinger),
        )
        self.counts = self.factorizer.counts

    @abstractmethod
    def observe(self, probes: Probes) -> Map:
        """The map from the coefficient's owned values to replicated readings.

        Calling it, linearising it and the Jacobian's products are collective.
        """

    def local_coefficient(self, f: Array) -> Array:
        """A checked local copy of the coefficient, safe from the caller's changes. Collective."""
        require_finite(self.space.comm, f, "coefficient")
        return self.field.spread(np.array(f, dtype=float))

    def imbalance(self, states: Array, f: Array, experiments: Indices) -> Array:
        """This rank's share of what local states leave of their experiments' loads."""
        loads = self.conditions.loads[:, experiments] - self.operator.residuals(states, f)
        if self.conditions.transfer.nnz:
            loads -= self.conditions.transfer @ states
        return loads

    def experiments_of(self, probes: Probes) -> Indices:
        """The experiments that have readings."""
        read, count = np.unique(probes.experiment), self.conditions.loads.shape[1]
        if ((read < 0) | (read >= count)).any():
            raise InputError(f"A reading's experiment is not between 0 and {count - 1}.")
        return read


def _discretize(residual: Residual, space: Space, field: FieldSpace) -> Operator:
    try:
        weak = WeakForm(residual, space, field)
        return TensorOperator(weak) if suits_tensor(weak) else AssembledOperator(weak)
    except (InputError, MemoryError):
        raise
    # A user's function may raise anything, and UFL finds some mistakes only while compiling.
    except (Exception, ArityMismatch) as error:
        raise InputError(f"The equation cannot be used: {type(error).__name__}: {error}") from error
