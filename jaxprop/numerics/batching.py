"""Mapping over a batch, padding to a few shapes, and the memory there is to do it in."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxprop.errors import require
from jaxprop.numerics.precision import Array


def on_cpu() -> bool:
    return jax.default_backend() == "cpu"


def batch_map(function: Callable[[Any], Any], batch: Any) -> Any:
    """Map over the leading axis: in turn on a CPU, which keeps the work in cache, and at once on a GPU."""
    return jax.lax.map(function, batch) if on_cpu() else jax.vmap(function)(batch)


def map_rows(function: Callable[[Array], Any], X: Array, chunk: int) -> Any:
    """Apply a row-wise function to `chunk` rows at a time, so that its scratch space stays bounded."""
    rows = len(X)
    if rows <= chunk:
        return function(X)
    shapes = jax.eval_shape(function, X[:chunk])
    empty = jax.tree.map(lambda part: jnp.empty((rows, *part.shape[1:]), part.dtype), shapes)

    def fill(index: Array, result: Any) -> Any:
        # The last chunk slides back to fit, and recomputes a few rows.
        start = jnp.minimum(index * chunk, rows - chunk)
        piece = function(jax.lax.dynamic_slice_in_dim(X, start, chunk))
        return jax.tree.map(lambda a, b: jax.lax.dynamic_update_slice_in_dim(a, b, start, 0), result, piece)

    return jax.lax.fori_loop(0, -(-rows // chunk), fill, empty)


def bucket(size: int) -> int:
    """Round a size up by at most a sixteenth, so that similar sizes share one compilation."""
    step = min(max(16, 1 << max(size.bit_length() - 5, 0)), 128)
    return max(-(-size // step), 1) * step


def coarse_bucket(size: int) -> int:
    """Round a size up by at most a half, for work that is linear in it and slow to compile."""
    step = min(max(32, 1 << max(size.bit_length() - 2, 0)), 1024)
    return -(-size // step) * step


def even_size(total: int, most: float, multiple: int = 1) -> int:
    """The size of the fewest equal chunks, of at most `most`, that cover `total`."""
    count = -(-total // max(int(most), 1))
    return -(-total // (count * multiple)) * multiple


def pad_rows(values: Any, size: int, fill: float | None = None) -> np.ndarray:
    """Lengthen the first axis with `fill`, or else with copies of the first row."""
    values = np.asarray(values)
    if len(values) == size:
        return values
    shape = (size - len(values), *values.shape[1:])
    extra = np.broadcast_to(values[:1], shape) if fill is None else np.full(shape, fill, values.dtype)
    return np.concatenate([values, extra])


def memory_bytes() -> int:
    """The memory of the device that JAX computes on."""
    if on_cpu():
        return host_memory_bytes()
    return int((jax.local_devices()[0].memory_stats() or {}).get("bytes_limit", 8 << 30))


def host_memory_bytes() -> int:
    """This machine's memory, within any container's limit."""
    total = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") if hasattr(os, "sysconf") else 16 << 30
    container = Path("/sys/fs/cgroup/memory.max")
    limit = container.read_text().strip() if container.exists() else ""
    return min(total, int(limit)) if limit.isdigit() else total


def require_memory(needed: float, work: str, instead: str) -> None:
    """Refuse work that can't fit, before any of it is done."""
    if needed > 1 << 28:
        there = memory_bytes()
        message = f"{work} needs about {needed / 1e9:.1f} GB, and there are {there / 1e9:.1f} GB. {instead}"
        require(needed < there, message)
