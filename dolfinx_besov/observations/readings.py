"""Readings as inference sees them, and the model that predicts them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np
from scipy.special import ndtri

from dolfinx_besov.core.maps import Array, Indices, Map, Mask
from dolfinx_besov.observations.functionals import Probes
from dolfinx_besov.observations.sites import Sites
from dolfinx_besov.priors.unknown import Unknown


class Predictor(Protocol):
    """From θ, every unknown's values at its space's `points` end to end, to readings."""

    @property
    def unknowns(self) -> Mapping[str, Unknown]: ...

    @property
    def spaces(self) -> Mapping[str, Any]: ...

    @property
    def state_size(self) -> int: ...

    def readings(self, sites: Sites) -> Map: ...

    def probes(self, sites: Sites) -> Probes: ...

    def state(self, probes: Probes) -> Map: ...


@dataclass(frozen=True, eq=False)
class Readings:
    """Those of the state come first, and only they take the noise factor.

    Attributes:
        value: On the scale on which errors add.
        sigma: Each one's own sd, or 1.
        offset: The number of the unknown offset that it shares, or −1.
        inflation: The factor on its sd, by which an outlier is discounted.
        row: Its number among all the readings, by which shared errors know it.
        batch: Equal for readings that say much the same, and so are held out together.
        has_sigma: Whether the state's came with a sigma.
        uniform: What the model gives for a uniform body, if errors grow with that.
    """

    sites: Sites
    value: Array
    sigma: Array
    offset: Indices
    inflation: Array
    row: Indices
    batch: Indices
    has_sigma: bool = False
    uniform: Array | None = None

    def __len__(self) -> int:
        return self.value.size

    def __getitem__(self, rows: Mask | Indices | slice) -> Readings:
        whole = {name: each for name, each in vars(self).items() if hasattr(each, "__getitem__")}
        columns = {name: each[rows] for name, each in whole.items()}
        return replace(self, **columns)

    @property
    def states(self) -> int:
        return int(np.count_nonzero(self.sites.is_state))

    @property
    def typical_error(self) -> float:
        """A guess, good to a factor of twenty, in the state's units."""
        is_state = self.sites.is_state
        return float(np.median(self.sigma[is_state])) if self.has_sigma else 0.05 * self.spread

    @property
    def spread(self) -> float:
        """The sd of the state's readings, whatever their offsets, and whatever a few wild ones."""
        rows = self.sites.is_state & ~np.isnan(self.value)
        value, offset = self.value[rows], self.offset[rows]
        deviations = value.copy()
        for label in np.unique(offset):
            deviations[offset == label] -= np.median(value[offset == label])
        reach = 5 * np.quantile(abs(deviations), 0.8) / ndtri(0.9)
        spread = np.sqrt(np.mean(np.minimum(abs(deviations), reach or np.inf) ** 2))
        return float(spread or abs(value).max() or 1)
