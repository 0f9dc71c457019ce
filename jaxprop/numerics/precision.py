"""The boundary between NumPy callers and the pure core.

The core follows its inputs' dtype and touches no configuration. Eager entry points run it compiled, in
float64, and return NumPy, because a float64 JAX array drops to float32 outside `jax.enable_x64`.
"""

import functools
from collections.abc import Callable
from typing import Any, ParamSpec, TypeAlias, TypeVar

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

Array: TypeAlias = jax.Array | np.ndarray
P = ParamSpec("P")
R = TypeVar("R")


def is_traced(tree: Any) -> bool:
    """Whether a caller's jit, vmap or grad is looking at any of these values."""
    return not isinstance(tree, np.ndarray) and any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(tree))


def namespace(*values: Any) -> Any:
    """`jax.numpy` if any value is a JAX array, or else NumPy."""
    return jnp if any(isinstance(value, jax.Array) for value in values) else np


def as_float(value: Any) -> Any:
    """A float64 NumPy array, unless the value is being traced."""
    return jnp.asarray(value) if is_traced(value) else np.asarray(value, dtype=np.float64)


def to_numpy(tree: R) -> R:
    """The same tree with NumPy arrays in place of JAX arrays."""
    return jax.tree.map(lambda leaf: np.asarray(leaf) if isinstance(leaf, jax.Array) else leaf, tree)


def to_device(tree: R) -> R:
    """Put arrays on the device in float64, once, for many calls of an `eager` function."""
    with jax.enable_x64(True):
        return jax.device_put(tree)


def eager(function: Callable[P, R]) -> Callable[P, R]:
    """Compile a pure function and run it in float64. Inside a caller's trace it stays a pure function."""
    compiled: Any = eqx.filter_jit(function)

    @functools.wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> R:
        if is_traced((args, kwargs)):
            return compiled(*args, **kwargs)
        with jax.core.eval_context(), jax.enable_x64(True):
            return to_numpy(compiled(*args, **kwargs))

    return call
