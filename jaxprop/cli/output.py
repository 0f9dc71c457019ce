"""What the commands print, and where they may write."""

import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from jaxprop.errors import require


def printable(text: str) -> str:
    """Text from a user's table, without the control characters that a terminal would obey."""
    return "".join(letter if letter.isprintable() or letter == "\n" else repr(letter)[1:-1] for letter in text)


def say(*lines: object) -> None:
    print(printable("\n".join(map(str, lines))))


def check_outputs(outputs: list[Path], inputs: list[Path]) -> None:
    """Refuse, before any work is done, an output that can't be written or that would replace an input."""
    for path in outputs:
        require(not path.is_dir(), f"{path} is a folder. Name a file.")
        require(not any(parent.is_file() for parent in path.parents), f"{path} lies under a file, not a folder.")
        for source in inputs:
            same = path.exists() and source.exists() and path.samefile(source)
            require(not same, f"Writing {path} would overwrite the input {source}. Choose another output.")


@contextmanager
def sweep_options(folder: Path, scheduler: str | None) -> Iterator[dict[str, Any]]:
    """Checkpoints in the output folder, which go once the work is written, and any Dask client."""
    checkpoint = folder / ".jaxprop-checkpoint"
    with ExitStack() as stack:
        options: dict[str, Any] = {"checkpoint": checkpoint}
        if scheduler:
            from importlib.util import find_spec

            require(find_spec("distributed"), "--scheduler needs Dask: install jaxprop's 'dask' extra.")
            from distributed import Client

            options["executor"] = stack.enter_context(Client(scheduler, set_as_default=False))
        yield options
    shutil.rmtree(checkpoint, ignore_errors=True)
