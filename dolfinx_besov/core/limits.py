"""The sizes past which input is refused, before the memory for it is taken."""

from dolfinx_besov.core.errors import InputError

MAX_CELLS = 20_000_000
MAX_MESH_BYTES = 2_000_000_000
MAX_PIXELS = 80_000_000
MAX_CANDIDATES = 100_000
MAX_SUGGESTED = 100
MAX_TABLE_ROWS = 5_000_000
MAX_TABLE_ENTRIES = 30_000_000
MAX_TABLE_COLUMNS = 20_000
MAX_TEXT_BYTES = 500_000_000
MAX_WORKBOOK_BYTES = 100_000_000
MAX_EXPRESSION_LENGTH = 10_000
MAX_EXPRESSION_DEPTH = 200
MAX_TIME_KNOTS = 5_000_000
MAX_LEVEL = 14
MAX_DRAWS = 10_000


def require_at_most(limit: int, count: int, things: str, owner: object) -> None:
    """Refuse an `owner` that has more than `limit` of some `things`."""
    if count > limit:
        raise InputError(f"{owner} has {count:,} {things}; the limit is {limit:,}.")
