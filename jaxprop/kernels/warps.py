"""Ordinal warps: any kernel on counts that are spaced so that 0 and 1 lie further apart than 19 and 20.

A warp takes raw counts. Never standardise before it.
"""

import math
from typing import Any

import jax.numpy as jnp
import numpy as np

from jaxprop.errors import require
from jaxprop.kernels.base import Kernel, Mapped
from jaxprop.numerics.parameters import Parameter, parameter, setting
from jaxprop.numerics.precision import Array


class LogWarp(Mapped):
    """`log(1 + x) / log(base)`, the warp of GP-WP.

    The base only rescales the inputs, so length scales absorb it and it is not learned.
    """

    base: float = setting(math.e)

    def __check_init__(self) -> None:
        require(self.base > 1, "The base of a log warp must be above 1.")

    def fixed_name(self) -> str:
        return f"log warp {self.base}"

    def transform(self, X: Array) -> Array:
        return jnp.log1p(X) / math.log(self.base)


class ShiftedLogWarp(Mapped):
    """`log(1 + x / knee) / log(1 + 1 / knee)`: linear below the knee, which is learned, and 1 at 1."""

    knee: Parameter = parameter(1.0)

    def transform(self, X: Array) -> Array:
        return jnp.log1p(X / self.knee) / jnp.log1p(1 / self.knee)


class MonotoneWarp(Mapped):
    """A positive learned step for each of the first `levels` counts; the last step goes on for ever."""

    steps: Parameter = parameter(prior=(-1.0, 1.0))

    def __init__(self, kernel: Kernel, levels: int = 6, steps: Any = None):
        self.kernel = kernel
        self.steps = np.diff(np.log1p(np.arange(levels + 1))) if steps is None else steps

    def transform(self, X: Array) -> Array:
        last = len(self.steps) - 1
        climbed = (self.steps[level] * jnp.clip(X - level, 0, 1) for level in range(last))
        return sum(climbed, self.steps[last] * jnp.maximum(X - last, 0))
