"""Finding a published file: in `JAXPROP_DATA_DIR` if that is set, or else downloaded once to the cache."""

import csv
import os
from pathlib import Path

from jaxprop.errors import JaxpropError


def _manifest() -> dict[str, dict[str, str]]:
    with Path(__file__).with_name("manifest.csv").open(newline="") as file:
        return {row["file"]: row for row in csv.DictReader(file)}


def fetch(name: str) -> Path:
    """The path of a file of the manifest, whose checksum has been tested."""
    import pooch

    entry = _manifest()[name]
    if folder := os.environ.get("JAXPROP_DATA_DIR"):
        path = Path(folder) / name
        if not path.is_file():
            raise JaxpropError(f"JAXPROP_DATA_DIR is set, but {path} is not there.")
        if pooch.file_hash(str(path)) != entry["sha256"]:
            raise JaxpropError(f"{path} is not the published file: its checksum differs.")
        return path
    cached = Path(pooch.os_cache("jaxprop")) / "data" / name
    try:
        return Path(pooch.retrieve(entry["url"], entry["sha256"], cached.name, cached.parent))
    except (OSError, ValueError) as error:
        raise JaxpropError(f"{name} could not be downloaded, or failed its checksum: {error}") from error
