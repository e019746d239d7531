"""A problem's tables as objects, for scripts.

Each is the dictionary of the keys that it was given, so `Problem` validates both forms alike. The
package builds its working class of the same name from it, once the mesh is known.
"""

from collections.abc import Callable, Mapping, Sequence
from os import PathLike
from typing import Any, Literal

import pandas as pd

from dolfinx_besov.observations.noise import HeavyTailed, Noise
from dolfinx_besov.priors.prior import Prior


class _Table(dict[str, Any]):
    def __init__(self, **keys: Any) -> None:
        super().__init__({key: value for key, value in keys.items() if value is not None})


class Equation(_Table):
    """For `pde`: a built-in equation's name, or a function `(u, v, f)` that gives a UFL form."""

    def __init__(self, kind: str | Callable[..., Any], **keys: Any) -> None:
        super().__init__(kind=kind, **keys)


class Besov(_Table):
    """For `prior`: wavelets with p-exponential coefficients. What is not given is learned."""

    def __init__(
        self,
        p: float | None = None,
        alpha: float | None = None,
        wavelet: str | None = None,
        **keys: Any,
    ) -> None:
        super().__init__(kind="besov", p=p, alpha=alpha, wavelet=wavelet, **keys)


class Matern(_Table):
    """For `prior`: a Gaussian field. What is not given is learned."""

    def __init__(
        self,
        sd: float | None = None,
        range: float | Sequence[float] | None = None,
        smoothness: float | None = None,
        **keys: Any,
    ) -> None:
        super().__init__(kind="matern", sd=sd, range=range, smoothness=smoothness, **keys)


class Edges(_Table):
    """For `prior`: a field that is flat but for a few jumps. What is not given is learned."""

    def __init__(
        self, sd: float | None = None, range: float | Sequence[float] | None = None, **keys: Any
    ) -> None:
        super().__init__(kind="edges", sd=sd, range=range, **keys)


class Unknown(_Table):
    """For `unknowns[name]`: a number, one in each of the "zones", or if it `varies` a field."""

    def __init__(
        self,
        background: float | str,
        link: Literal["exp", "identity"] | None = None,
        spread: float | None = None,
        varies: bool | Literal["zones"] | None = None,
    ) -> None:
        super().__init__(background=background, link=link, spread=spread, varies=varies)


class Readings(_Table):
    """For `data`: a table, as a DataFrame or a file, and how its values err."""

    def __init__(
        self,
        table: pd.DataFrame | PathLike | str,
        noise: Noise | float | Literal["learn"] | None = None,
        **keys: Any,
    ) -> None:
        super().__init__(file=table, noise=noise, **keys)


def as_tables(given: Mapping[str, Any]) -> dict[str, Any]:
    """An equation, a `Prior` or a DataFrame may stand for the table whose only key it is."""
    tables = dict(given)
    if callable(tables.get("pde")):
        tables["pde"] = Equation(tables["pde"])
    if isinstance(tables.get("prior"), Prior):
        tables["prior"] = {"kind": tables["prior"]}
    if isinstance(tables.get("data"), pd.DataFrame):
        tables["data"] = Readings(tables["data"])
    data = tables.get("data")
    # As keys, ours keep the errors that series and baselines add.
    if isinstance(data, dict) and type(data.get("noise")) in (Noise, HeavyTailed):
        noise = data["noise"]
        tables["data"] = data | {"noise": noise.sd, "outliers": isinstance(noise, HeavyTailed)}
    return tables
