"""Subdiffusion, ∂ₜᵝu − Δu + f u = source, which has a memory and so is never stepped."""

from collections.abc import Sequence

from dolfinx_besov.core.agreement import everywhere
from dolfinx_besov.core.errors import InputError
from dolfinx_besov.models.parameters import Values
from dolfinx_besov.models.system import System
from dolfinx_besov.models.transient.gauges import Record
from dolfinx_besov.models.transient.initial import Initial
from dolfinx_besov.models.transient.trajectory import Stepping
from dolfinx_besov.models.transient.transient_model import TransientModel
from dolfinx_besov.priors.unknown import COEFFICIENT


class SubdiffusionModel(TransientModel):
    """The Caputo equation of order β, with 0 < β ≤ 1. Only its wells may vary in time.

    Its system is Schrödinger's, with a storage of 1.
    """

    def __init__(
        self, system: System, order: float, initial: Initial, tolerance: float = 1e-9
    ) -> None:
        if not 0 < order <= 1:
            raise InputError(f"The order must be above 0 and at most 1, not {order}.")
        super().__init__(system, initial, tolerance)
        self.order = order

    def fault(self, at: Values) -> str:
        potential = at.vector[self.system.parameters.local[COEFFICIENT]]
        is_sound = everywhere(self.system.space.comm, (potential >= 0).all())
        return "" if is_sound else "The potential of subdiffusion is negative."

    def stepping(self, records: Sequence[Record]) -> Stepping:
        raise InputError("Subdiffusion reads only the state and fluxes, not pde.quantities.")
