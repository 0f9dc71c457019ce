"""Replacing a file all at once."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from jaxprop.errors import require

PathLike = str | os.PathLike[str]


@contextmanager
def atomic(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path that replaces `path` only if the block succeeds."""
    target = Path(path).resolve()
    require(not target.exists() or target.is_file(), f"Can't write to {path}: it is not a plain file.")
    target.parent.mkdir(parents=True, exist_ok=True)
    # The name keeps its suffixes, from which writers take the format.
    scratch = target.with_name(f".{secrets.token_hex(4)}-{target.name}")
    try:
        yield scratch
        if target.exists():
            scratch.chmod(target.stat().st_mode)
        scratch.replace(target)
    finally:
        scratch.unlink(missing_ok=True)
