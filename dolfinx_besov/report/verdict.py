"""A run's summary in plain words."""

from typing import Any


def closing_lines(summary: dict[str, Any]) -> list[str]:
    """What `run` prints at its end."""
    return [f"{key} = {summary[key]}" for key in ("converged", *summary["chosen"])]
