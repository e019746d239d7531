"""What tells one equation from another, when it is given as a Python function."""

from functools import partial
from inspect import getclosurevars
from types import CodeType, FunctionType
from typing import Any

import numpy as np


def describe(value: Any, callers: tuple[FunctionType, ...] = ()) -> Any:
    """JSON that changes with a function's code and with the numbers that it refers to.

    It follows helpers in the same module. Other objects count only by their type.
    """
    match value:
        case bool() | int() | float() | str():
            return value
        case np.ndarray() | np.generic():
            return describe(value.tolist(), callers)
        case list() | tuple():
            return [describe(item, callers) for item in value]
        case dict():
            return {str(key): describe(item, callers) for key, item in value.items()}
        case partial():
            return describe([value.func, value.args, value.keywords], callers)
        case CodeType():
            return describe([value.co_code.hex(), value.co_names, value.co_consts])
        case FunctionType() if value not in callers and all(
            caller.__module__ == value.__module__ for caller in callers
        ):
            names = getclosurevars(value)
            defaults = [value.__defaults__, value.__kwdefaults__]
            parts = [value.__code__, defaults, names.nonlocals, names.globals]
            return describe(parts, (*callers, value))
    return type(value).__name__
