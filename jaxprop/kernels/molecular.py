"""Similarities of fingerprints. Two empty fingerprints are alike."""

import jax
import jax.numpy as jnp

from jaxprop.kernels.base import Kernel, Prepared
from jaxprop.kernels.dot_product import dot_products
from jaxprop.numerics.precision import Array, namespace


def overlap(shared: Array, total: Array) -> Array:
    """Intersection over union, from the intersection and the sum of the two sizes."""
    xp = namespace(shared, total)
    return xp.where(total == 0, 1, shared / xp.where(total == 0, 1, total - shared))


class Tanimoto(Kernel):
    """`x·z / (|x|² + |z|² - x·z)`."""

    def pair(self, x: Array, z: Array) -> Array:
        return overlap(jnp.sum(x * z), jnp.sum(x * x + z * z))

    def prepare(self, X: Array, Z: Array) -> Prepared:
        return {"tanimoto": overlap(dot_products(X, Z), jnp.sum(X * X, 1)[:, None] + jnp.sum(Z * Z, 1))}

    def gram(self, prepared: Prepared) -> Array:
        return prepared["tanimoto"]


class MinMax(Kernel):
    """`Σ min(xⱼ, zⱼ) / Σ max(xⱼ, zⱼ)`, for counts. A negative value counts on an axis of its own."""

    def pair(self, x: Array, z: Array) -> Array:
        total = jnp.sum(jnp.abs(x) + jnp.abs(z))
        return overlap((total - jnp.sum(jnp.abs(x - z))) / 2, total)

    def prepare(self, X: Array, Z: Array) -> Prepared:
        total = jnp.sum(jnp.abs(X), 1)[:, None] + jnp.sum(jnp.abs(Z), 1)
        apart = jax.lax.map(lambda x: jnp.sum(jnp.abs(x - Z), axis=1), X, batch_size=min(8, len(X)))
        return {"minmax": overlap((total - apart) / 2, total)}

    def gram(self, prepared: Prepared) -> Array:
        return prepared["minmax"]
