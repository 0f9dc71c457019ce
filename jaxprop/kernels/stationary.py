"""Kernels of the distance between two points, `r = |x - z| / lengthscale`."""

import abc
from typing import Any, Self

import jax
import jax.numpy as jnp

from jaxprop.errors import require
from jaxprop.kernels.base import Kernel, Prepared, spread
from jaxprop.numerics.parameters import Parameter, parameter, replace
from jaxprop.numerics.precision import Array, namespace


def squared_distances(X: Array, Z: Array) -> Array:
    """`|x - z|²` for each pair of rows, and exactly zero for equal rows."""
    xp = namespace(X, Z)
    if X.shape[1] <= 8:
        return sum(((X[:, None, j] - Z[:, j]) ** 2 for j in range(X.shape[1])), xp.zeros((), X.dtype))
    # Measuring from a row of the data keeps a large common offset out of the cancellation.
    origin = jax.lax.stop_gradient(Z[0]) if xp is jnp else Z[0]
    X, Z = X - origin, Z - origin
    size = (X * X).sum(axis=1)[:, None] + (Z * Z).sum(axis=1)
    with jax.default_matmul_precision("highest"):
        squared = size - 2 * (X @ Z.T)
    return xp.where(squared <= 16 * xp.finfo(squared.dtype).eps * size, 0, squared)


def safe_sqrt(squared: Array) -> Array:
    """A square root whose gradient at zero is zero, not NaN."""
    if namespace(squared) is not jnp:
        return squared**0.5
    return jnp.where(squared == 0, 0, jnp.sqrt(jnp.where(squared == 0, 1, squared)))


def _call(function: Any, *arrays: Array) -> Array:
    """Call a `custom_jvp`. NumPy arrays need no derivative rule, and stay out of JAX."""
    return (function if namespace(*arrays) is jnp else function.__wrapped__)(*arrays)


class Stationary(Kernel):
    """A function of the scaled distance. `lengthscale` is one number, or one for each feature."""

    lengthscale: Parameter = parameter(1.0)

    @abc.abstractmethod
    def profile(self, squared: Array) -> Array:
        """The covariance at squared scaled distance `r²`."""

    def _scale(self, X: Array) -> Array:
        fits = self.lengthscale.shape in ((), (1,), X.shape[-1:])
        require(fits, f"There are {self.lengthscale.size} length scales for {X.shape[-1]} features.")
        return X / self.lengthscale

    def pair(self, x: Array, z: Array) -> Array:
        return self.profile(jnp.sum(self._scale(x - z) ** 2))

    def prepare(self, X: Array, Z: Array) -> Prepared:
        return {"rows": (X, Z)} if self.lengthscale.ndim else {"squared": squared_distances(X, Z)}

    def gram(self, prepared: Prepared) -> Array:
        if self.lengthscale.ndim:
            return self.profile(scaled_distances(*map(self._scale, prepared["rows"])))
        return self.profile(prepared["squared"] * self.lengthscale**-2)

    def scaled_to(self, X: Array, weight: Array) -> Self:
        each = spread(self._scale(X), weight) * self.lengthscale**2
        reach = each * len(each) if self.lengthscale.size > 1 else each.sum()
        return replace(self, lengthscale=self.lengthscale * jnp.sqrt(jnp.where(reach > 1e-24, reach, 1)))


def scaled_distances(X: Array, Z: Array) -> Array:
    """`squared_distances`, for inputs that depend on parameters."""
    return _call(_distances, X, Z)


_distances = jax.custom_jvp(squared_distances)


@_distances.defjvp
def _distances_jvp(primals: tuple[Array, Array], tangents: tuple[Array, Array]) -> Any:
    # As matrix products, the gradient takes two passes over the matrix, not two for each feature.
    (X, Z), (dX, dZ) = (jax.tree.map(lambda A: A - primals[1][0], primals), tangents)
    own = jnp.sum(X * dX, axis=1)[:, None] + jnp.sum(Z * dZ, axis=1)
    return _distances(*primals), 2 * (own - dX @ Z.T - X @ dZ.T)


class RBF(Stationary):
    """`exp(-r² / 2)`."""

    def profile(self, squared: Array) -> Array:
        return jnp.exp(-0.5 * squared)


class Matern12(Stationary):
    """`exp(-r)`."""

    def profile(self, squared: Array) -> Array:
        return jnp.exp(-safe_sqrt(squared))


class Matern32(Stationary):
    """`(1 + √3 r) exp(-√3 r)`."""

    def profile(self, squared: Array) -> Array:
        return _call(_matern32, squared)


class Matern52(Stationary):
    """`(1 + √5 r + 5r²/3) exp(-√5 r)`."""

    def profile(self, squared: Array) -> Array:
        return _call(_matern52, squared)


# These two are smooth in r², and their derivatives need no division by r.
@jax.custom_jvp
def _matern32(squared: Array) -> Array:
    r = safe_sqrt(3 * squared)
    return (1 + r) * namespace(r).exp(-r)


@jax.custom_jvp
def _matern52(squared: Array) -> Array:
    r = safe_sqrt(5 * squared)
    return (1 + r + r * r / 3) * namespace(r).exp(-r)


_matern32.defjvps(lambda change, _, squared: -1.5 * jnp.exp(-safe_sqrt(3 * squared)) * change)
_matern52.defjvps(lambda change, _, squared: -5 / 6 * _matern32(squared * (5 / 3)) * change)


class RationalQuadratic(Stationary):
    """`(1 + r² / 2α)^-α`, a mixture of RBF kernels over length scales."""

    alpha: Parameter = parameter(1.0)

    def profile(self, squared: Array) -> Array:
        return jnp.exp(-self.alpha * jnp.log1p(squared / (2 * self.alpha)))


class Periodic(Kernel):
    """`exp(-2 Σ sin²(π (xⱼ - zⱼ) / period) / lengthscale²)`, which is valid in any dimension."""

    lengthscale: Parameter = parameter(1.0)
    period: Parameter = parameter(1.0)

    def pair(self, x: Array, z: Array) -> Array:
        return jnp.exp(-2 * jnp.sum((jnp.sin(jnp.pi * (x - z) / self.period) / self.lengthscale) ** 2))

    def gram(self, prepared: Prepared) -> Array:
        def on_circle(X: Array) -> Array:
            angle = 2 * jnp.pi * X / self.period
            return jnp.hstack([jnp.cos(angle) / self.lengthscale, jnp.sin(angle) / self.lengthscale])

        return jnp.exp(-0.5 * scaled_distances(*map(on_circle, prepared["rows"])))
