"""Direct regression: the state is θ."""

from dolfinx_besov.core.maps import Map
from dolfinx_besov.models.model import Counts
from dolfinx_besov.models.parameters import Parameters
from dolfinx_besov.models.sensors import FieldSensors, linear_sensors
from dolfinx_besov.observations.functionals import Probes
from dolfinx_besov.observations.sites import Sites
from dolfinx_besov.priors.unknown import COEFFICIENT


class Regression:
    is_regression = True
    is_transient = has_free_level = False

    def __init__(self, parameters: Parameters) -> None:
        self._parameters, self._space = parameters, parameters.spaces[COEFFICIENT]
        self.degree, self.state_size = self._space.degree, self._space.global_size
        self.counts = Counts()

    def observe(self, rows: Sites | Probes) -> Map:
        return FieldSensors(self._parameters, COEFFICIENT, linear_sensors(self._space, rows).matrix)
