"""Scaling and imputation. Each works on NumPy or JAX arrays, and ignores rows of weight zero."""

import abc
from typing import ClassVar, Self

import numpy as np

from jaxprop.numerics.parameters import Module, replace, setting
from jaxprop.numerics.precision import Array, namespace


class Transform(Module):
    """A map of the input matrix that keeps its columns. `fit` returns a copy that holds what it learned."""

    #: Whether the map depends on the training rows.
    learns: ClassVar[bool] = True

    def fit(self, X: Array, weight: Array) -> Self:
        return self

    @abc.abstractmethod
    def __call__(self, X: Array) -> Array: ...


def moments(values: Array, weight: Array) -> tuple[Array, Array]:
    """The weighted mean and standard deviation along the first axis. A constant's deviation is one."""
    xp = namespace(values, weight)
    share = weight / weight.sum()
    mean = share @ values
    variance = share @ (values - mean) ** 2
    varies = variance > (64 * xp.finfo(variance.dtype).eps * mean) ** 2
    return mean, xp.sqrt(xp.where(varies, variance, 1))


class Standardise(Transform):
    """Zero mean and unit variance, then at most `clip` deviations from zero, if that is given."""

    clip: float | None = setting(None)
    centre: Array | None = None
    scale: Array | None = None

    def fit(self, X: Array, weight: Array) -> Self:
        centre, scale = moments(X, weight)
        return replace(self, centre=centre, scale=scale)

    def __call__(self, X: Array) -> Array:
        Z = (X - self.centre) / self.scale  # type: ignore[operator]
        return Z if self.clip is None else Z.clip(-self.clip, self.clip)


class MinMaxScale(Transform):
    """The training range of each column becomes 0 to 1."""

    low: Array | None = None
    width: Array | None = None

    def fit(self, X: Array, weight: Array) -> Self:
        xp, present = namespace(X, weight), weight[:, None] > 0
        low, high = xp.where(present, X, np.inf).min(axis=0), xp.where(present, X, -np.inf).max(axis=0)
        return replace(self, low=low, width=xp.where(high > low, high - low, 1))

    def __call__(self, X: Array) -> Array:
        return (X - self.low) / self.width  # type: ignore[operator]


class Impute(Transform):
    """A missing or infinite value becomes the column's training mean, or zero if it has none."""

    fill: Array | None = None

    def fit(self, X: Array, weight: Array) -> Self:
        xp = namespace(X, weight)
        known = xp.isfinite(X)
        count = weight @ known.astype(X.dtype)
        return replace(self, fill=weight @ xp.where(known, X, 0) / xp.where(count > 0, count, 1))

    def __call__(self, X: Array) -> Array:
        xp = namespace(X, self.fill)
        return xp.where(xp.isfinite(X), X, self.fill)


class Arcsinh(Transform):
    """`arcsinh(x)`, which tames descriptors that span many orders of magnitude."""

    learns = False

    def __call__(self, X: Array) -> Array:
        return namespace(X).arcsinh(X)
