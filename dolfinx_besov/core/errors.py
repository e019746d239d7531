"""The failures that users are told about, each with its exit status."""

from collections.abc import Iterable
from difflib import get_close_matches


class BesovError(Exception):
    """A failure whose message is all that the user needs to see."""

    exit_status = 1


class InputError(BesovError, ValueError):
    """The problem, a table or a mesh cannot be used as it is."""

    exit_status = 2


class SolverError(BesovError, ArithmeticError):
    """A forward solve failed. Every rank that shares the solve raises it."""

    exit_status = 3


class StoppedEarly(BesovError):
    """A signal or the time limit ended the fit, and a checkpoint holds its progress."""

    exit_status = 75


def suggest(word: str, choices: Iterable[str]) -> str:
    """The sentence that follows "unknown name": the nearest choice, or else all of them."""
    names = list(choices)
    if nearest := get_close_matches(word, names, n=1):
        return f"Did you mean {nearest[0]!r}?"
    return f"The choices are {', '.join(map(repr, names))}."
