"""The model file: a zip of one JSON document and NumPy arrays. Opening one runs no code from it."""

import dataclasses
import importlib
import json
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jax
import numpy as np

from jaxprop import __version__
from jaxprop.errors import JaxpropError, ModelFileError
from jaxprop.files import PathLike, atomic
from jaxprop.io.migrations import upgraded
from jaxprop.numerics.parameters import Module, assemble

FORMAT_VERSION = 2
MAX_FILE_BYTES = 8 * 10**9
_DOCUMENT = "model.json"


def _is_large_triangle(array: np.ndarray) -> bool:
    square = array.ndim == 2 and array.shape[0] == array.shape[1] > 256
    return square and not any(row[place + 1 :].any() for place, row in enumerate(array))


def _encode(value: Any, archive: zipfile.ZipFile) -> Any:
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, np.ndarray | jax.Array):
        array, name = np.asarray(value), f"{len(archive.namelist())}.npy"
        # A Cholesky factor is most of a GP's file, and half of it is zeros.
        packed = _is_large_triangle(array)
        with archive.open(name, "w", force_zip64=True) as member:
            np.save(member, array[np.tri(len(array), dtype=bool)] if packed else array, allow_pickle=False)
        return {"triangle" if packed else "array": name}
    if type(value) in (tuple, list):
        return {type(value).__name__: [_encode(item, archive) for item in value]}
    if isinstance(value, dict) and all(isinstance(key, str) for key in value):
        return {"dict": {key: _encode(item, archive) for key, item in value.items()}}
    if isinstance(value, Module):
        fields = {field.name: _encode(getattr(value, field.name), archive) for field in dataclasses.fields(value)}
        return {"module": [type(value).__module__, type(value).__name__, fields]}
    raise ModelFileError(
        f"A {type(value).__name__} can't be saved, because a model file holds no code. "
        "Write a function as a subclass of jaxprop.Mean or jaxprop.kernels.Kernel."
    )


def save(model: Module, path: PathLike) -> None:
    """Write any model, fitted model or kernel to one file, which replaces an older one only when complete."""
    with atomic(path) as scratch, zipfile.ZipFile(scratch, "w") as archive:
        document = {"format": FORMAT_VERSION, "jaxprop": __version__, "model": _encode(model, archive)}
        archive.writestr(_DOCUMENT, json.dumps(document))


def _subclasses(kind: type[Module]) -> Iterator[type[Module]]:
    for child in kind.__subclasses__():
        yield child
        yield from _subclasses(child)


def _find_class(home: str, name: str) -> type[Module]:
    # Only jaxprop's own modules are ever imported. A user's class must already be defined.
    ours = home.startswith("jaxprop.") and "__" not in home
    if ours:
        importlib.import_module(home)
    named = [k for k in _subclasses(Module) if k.__name__ == name and k.__module__.startswith("jaxprop.") == ours]
    if not named:
        raise ModelFileError(f"The model uses the class {name}, from {home}. Define or import it before loading.")
    return ([kind for kind in named if kind.__module__ == home] or named)[-1]


def _decode(node: Any, archive: zipfile.ZipFile, version: int) -> Any:
    if not isinstance(node, dict):
        return node
    ((kind, content),) = node.items()
    if kind in ("array", "triangle"):
        with archive.open(content) as member:
            array = np.lib.format.read_array(member, allow_pickle=False)
            # The checksum is tested only at the end of a member.
            if member.read(1):
                raise ValueError(f"{content} is longer than its header says")
        if kind == "array":
            return array
        lower = np.tri(int((2 * len(array)) ** 0.5), dtype=bool)
        full = np.zeros(lower.shape, array.dtype)
        full[lower] = array
        return full
    if kind == "dict":
        return {key: _decode(item, archive, version) for key, item in content.items()}
    if kind == "module":
        found = _find_class(*content[:2])
        module = assemble(found, upgraded(found, _decode({"dict": content[2]}, archive, version), version))
        if check := getattr(module, "check_loaded", None):
            check()
        return module
    return {"tuple": tuple, "list": list}[kind](_decode(item, archive, version) for item in content)


def load(path: PathLike) -> Any:
    """Read what `save` wrote, or what `jaxprop fit` did."""
    path = Path(path)
    if not path.is_file():
        raise ModelFileError(f"There is no file {path}.")
    if path.stat().st_size > MAX_FILE_BYTES:
        raise ModelFileError(f"{path.name} is over the limit of 8 GB for a model file.")
    try:
        with zipfile.ZipFile(path) as archive:
            # Nothing is compressed, so nothing can unpack to more than the file's own size.
            if any(member.compress_type != zipfile.ZIP_STORED for member in archive.infolist()):
                raise ValueError("it has been compressed")
            document = json.loads(archive.read(_DOCUMENT))
            if document["format"] > FORMAT_VERSION:
                raise ModelFileError(
                    f"{path.name} was written by a newer jaxprop ({document['jaxprop']}). Upgrade to open it."
                )
            return _decode(document["model"], archive, document["format"])
    except JaxpropError:
        raise
    except Exception as error:
        raise ModelFileError(f"{path.name} is damaged, or is not a jaxprop model ({error!r}).") from error
