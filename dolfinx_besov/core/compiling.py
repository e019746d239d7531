"""Compiling loops with Numba."""

from collections.abc import Callable
from typing import Any

import numba


def compiled(signature: Any = None) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """With a signature it compiles on import, so that this is never counted as part of a fit."""

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        options = {"fastmath": {"contract", "reassoc"}, "error_model": "numpy"}
        try:
            return numba.njit(signature, cache=True, **options)(function)
        except RuntimeError, OSError:  # No folder can hold the cache.
            return numba.njit(signature, **options)(function)

    return decorate
