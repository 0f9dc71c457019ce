"""The `jaxprop` command."""

import atexit
import gc
import io
import logging
import os
import sys

from jaxprop.errors import JaxpropError


def _use_compilation_cache() -> None:
    from platformdirs import user_cache_path

    os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(user_cache_path("jaxprop") / "compiled"))
    os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")


def main() -> None:
    """Run the command, and turn what a user can fix into a message."""
    # The libraries make a million objects that live to the end, and searching them for cycles is slow.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    from jaxprop.cli.commands import app
    from jaxprop.cli.output import printable

    _use_compilation_cache()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    handler = logging.StreamHandler()
    handler.addFilter(lambda record: vars(record).update(msg=printable(record.getMessage()), args=()) is None)
    logging.getLogger("jaxprop").addHandler(handler)
    try:
        app(prog_name="jaxprop")
    except (JaxpropError, OSError) as error:
        sys.exit(f"Error: {printable(str(error))}")
    except MemoryError:
        sys.exit("Error: this needs more memory than the machine has. Use fewer rows or columns.")
