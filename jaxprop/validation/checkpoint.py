"""Keeping a sweep's finished chunks on disk, so that it can resume."""

import logging
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from jaxprop import __version__
from jaxprop.files import PathLike, atomic


class Checkpoint:
    """A folder of chunks, named by a digest of everything that their numbers depend on."""

    def __init__(self, folder: PathLike, identity: Any):
        import joblib

        self.folder = Path(folder) / joblib.hash((__version__, identity), "sha1")

    def read(self, index: int) -> dict[str, np.ndarray] | None:
        """A chunk's arrays, or `None` if it has to be computed."""
        path = self.folder / f"{index}.npz"
        if not path.exists():
            return None
        try:
            with np.load(path, allow_pickle=False) as arrays:
                return dict(arrays)
        except (zipfile.BadZipFile, ValueError, EOFError):
            logging.getLogger("jaxprop").warning("%s is damaged, and will be computed again.", path)
            return None

    def write(self, index: int, arrays: dict[str, Any]) -> None:
        with atomic(self.folder / f"{index}.npz") as scratch:
            np.savez(scratch, **arrays)
