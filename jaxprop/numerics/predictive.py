"""The distribution of a prediction."""

import math
from statistics import NormalDist
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxprop.errors import require
from jaxprop.numerics.parameters import Module, setting
from jaxprop.numerics.precision import Array, namespace


def normal_quantile(level: float) -> float:
    """Half the width of the central interval that holds this share of a standard normal."""
    require(0 < level < 1, f"An interval's level lies between 0 and 1, such as 0.9, not {level}.")
    return NormalDist().inv_cdf((1 + level) / 2)


def _normal_cdf(z: Array) -> Array:
    from scipy.special import ndtr

    return jax.scipy.special.ndtr(z) if namespace(z) is jnp else ndtr(z)


class Predictive(Module):
    """Independent normal distributions, or log-normal ones if `log`, in the target's units.

    Attributes:
        loc: The mean of the target, or of its natural logarithm.
        scale: The standard deviation of the same.
    """

    loc: Array
    scale: Array
    log: bool = setting(False)

    @property
    def _xp(self) -> Any:
        return namespace(self.loc, self.scale)

    def at(self, z: Any) -> Array:
        """The value that lies `z` standard deviations above the centre."""
        value = self.loc + z * self.scale
        return self._xp.exp(value) if self.log else value

    @property
    def median(self) -> Array:
        return self._xp.exp(self.loc) if self.log else self.loc

    @property
    def mean(self) -> Array:
        return self.at(self.scale / 2) if self.log else self.loc

    @property
    def std(self) -> Array:
        return self.mean * self._xp.sqrt(self._xp.expm1(self.scale**2)) if self.log else self.scale

    def interval(self, level: float = 0.9) -> tuple[Array, Array]:
        """The lower and upper ends of the central interval."""
        return self.at(-normal_quantile(level)), self.at(normal_quantile(level))

    def standardise(self, y: Any) -> Array:
        """How many standard deviations above the centre `y` lies."""
        xp = namespace(self.loc, y)
        with np.errstate(divide="ignore"):
            return ((xp.log(xp.maximum(y, 0)) if self.log else y) - self.loc) / self.scale

    def cdf(self, y: Any) -> Array:
        """The probability of a value at or below `y`."""
        return _normal_cdf(self.standardise(y))

    def log_density(self, y: Any) -> Array:
        xp = namespace(self.loc, y)
        stretch = xp.log(self.scale) + (xp.log(y) if self.log else 0)
        return -(self.standardise(y) ** 2) / 2 - stretch - math.log(math.tau) / 2

    def crps(self, y: Any) -> Array:
        """The continuous ranked probability score at `y`."""
        z = self.standardise(y)
        sign = 2 * _normal_cdf(z) - 1
        if self.log:
            return y * sign - 2 * self.mean * (_normal_cdf(z - self.scale) + _normal_cdf(self.scale / 2**0.5) - 1)
        density = namespace(z).exp(-(z**2) / 2) / math.sqrt(math.tau)
        return self.scale * (z * sign + 2 * density - 1 / math.sqrt(math.pi))
