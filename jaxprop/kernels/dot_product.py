"""Kernels of the dot product."""

from typing import Self

import jax.numpy as jnp

from jaxprop.errors import require
from jaxprop.kernels.base import Kernel, Prepared
from jaxprop.numerics.parameters import Parameter, nonnegative, parameter, replace, setting
from jaxprop.numerics.precision import Array


def dot_products(X: Array, Z: Array) -> Array:
    return jnp.matmul(X, Z.T, precision="highest")


class Linear(Kernel):
    """`Σ xⱼ zⱼ / lengthscaleⱼ²`. With no length scale, the plain dot product."""

    lengthscale: Parameter = parameter(None)

    def _scale(self, X: Array) -> Array:
        return X if self.lengthscale is None else X / self.lengthscale

    def pair(self, x: Array, z: Array) -> Array:
        return jnp.sum(self._scale(x) * self._scale(z))

    def prepare(self, X: Array, Z: Array) -> Prepared:
        return {"dot": dot_products(X, Z)} if self.lengthscale is None else {"rows": (X, Z)}

    def gram(self, prepared: Prepared) -> Array:
        return prepared["dot"] if self.lengthscale is None else dot_products(*map(self._scale, prepared["rows"]))


class Polynomial(Kernel):
    """`(offset + x·z / lengthscale²)^degree`."""

    degree: int = setting(2)
    offset: Parameter = parameter(1.0, nonnegative)
    lengthscale: Parameter = parameter(1.0)

    def __check_init__(self) -> None:
        require(self.degree == int(self.degree) >= 1, "A polynomial's degree is a whole number from 1.")

    def pair(self, x: Array, z: Array) -> Array:
        return (self.offset + jnp.sum(x * z / self.lengthscale**2)) ** int(self.degree)

    def prepare(self, X: Array, Z: Array) -> Prepared:
        return {"rows": (X, Z)} if self.lengthscale.ndim else {"dot": dot_products(X, Z)}

    def gram(self, prepared: Prepared) -> Array:
        if self.lengthscale.ndim:
            dot = dot_products(*(A / self.lengthscale for A in prepared["rows"]))
        else:
            dot = prepared["dot"] / self.lengthscale**2
        return (self.offset + dot) ** int(self.degree)

    def scaled_to(self, X: Array, weight: Array) -> Self:
        size = weight @ jnp.sum(X * X, axis=1) / weight.sum()
        return replace(self, lengthscale=self.lengthscale * jnp.sqrt(jnp.where(size > 0, size, 1)))
