"""Reading users' files."""

from pathlib import Path

from charset_normalizer import from_bytes

from dolfinx_besov.core.errors import InputError
from dolfinx_besov.core.limits import MAX_TEXT_BYTES, require_at_most

# Among more code pages, a few accents in a table of numbers are too little to choose by.
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]


def read_bytes(path: Path, limit: int) -> bytes:
    """A file's content, which may be `limit` bytes at most."""
    try:
        require_at_most(limit, path.stat().st_size, "bytes", path)
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None


def read_text(path: Path | str) -> str:
    """A file's text, without a byte-order mark and with every line ending as a line feed."""
    content = read_bytes(Path(path), MAX_TEXT_BYTES)
    # Given a longer sample to judge by, the library takes UTF-8 minus signs for a code page.
    decoded = from_bytes(content, cp_isolation=_ENCODINGS, steps=1, chunk_size=1).best()
    if decoded is None or "\0" in str(decoded):
        raise InputError(f"{path} is not a text file. Save it as UTF-8 text.")
    return str(decoded).lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
