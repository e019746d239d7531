"""Replacing a file all at once, so that a killed run never leaves half of one."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from uuid import uuid4

from dolfinx_besov.core.errors import InputError


@contextmanager
def replacing(path: Path | str) -> Iterator[Path]:
    """Give an empty temporary file, which takes the place of `path` if the block succeeds.

    Missing folders are made, and a symbolic link is written through.

    Raises:
        InputError: If the file cannot be written.
    """
    target = Path(path).resolve()
    temporary = target.parent / f".{uuid4().hex}{target.suffix}"
    try:
        if target.exists() and not target.is_file():
            raise InputError(f"Cannot write {path}: it is a folder or a device, not a file.")
        target.parent.mkdir(parents=True, exist_ok=True)
        temporary.touch()
        yield temporary
        with temporary.open("rb") as written:
            os.fsync(written.fileno())
        temporary.replace(target)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from error
    finally:
        with suppress(OSError):
            temporary.unlink()
