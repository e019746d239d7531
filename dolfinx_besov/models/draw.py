"""One posterior draw, as a user's own forecast function sees it."""

import numpy as np
from dolfinx import fem

from dolfinx_besov.core.errors import InputError, suggest
from dolfinx_besov.core.maps import Array
from dolfinx_besov.models.forward import Forward
from dolfinx_besov.models.steady import SteadyModel
from dolfinx_besov.priors.unknown import COEFFICIENT


class Draw:
    """Its functions share one DOLFINx mesh, whose communicator is the ranks of one solve."""

    def __init__(self, forward: Forward, theta: Array) -> None:
        self._forward, self._values = forward, forward.values(theta)

    def field(self, name: str = COEFFICIENT) -> fem.Function:
        """The coefficient or another unknown, in its own units."""
        forward = self._forward
        if name not in forward.spaces:
            raise InputError(f"There is no unknown {name!r}. {suggest(name, forward.spaces)}")
        return forward.spaces[name].function(self._values[forward.parts[name]])

    def state(self, experiment: str | None = None) -> fem.Function:
        """The steady state in an experiment, which needs no name if it is the only one."""
        model, names = self._forward.model, list(self._forward.experiments)
        if not isinstance(model, SteadyModel):
            raise InputError(
                "Only a steady equation has one state. Forecast a reading at a time t."
            )
        name = names[0] if experiment is None and len(names) == 1 else str(experiment)
        if name not in names:
            raise InputError(f"There is no experiment {experiment!r}. {suggest(name, names)}")
        space, chosen = model.system.space, np.array([names.index(name)])
        return space.function(space.owned(model.states(self._values, chosen)[:, 0]))
