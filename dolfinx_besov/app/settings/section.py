"""What every table of the problem file has in common."""

from typing import Any

from pydantic import BaseModel, ConfigDict, model_validator

from dolfinx_besov.core.errors import suggest

TABLES: dict[str, type[Section]] = {}
"""The top-level tables by name, so that a misplaced key can be sent to its own."""


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        for key in given if isinstance(given, dict) else ():
            if key not in cls.model_fields:
                homes = [name for name, table in TABLES.items() if key in table.model_fields]
                hint = (
                    f"It belongs in [{homes[0]}]."
                    if homes
                    else suggest(key.lower(), cls.model_fields)
                )
                raise ValueError(f"unknown key {key!r}. {hint}")
        return given
