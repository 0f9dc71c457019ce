"""Gaussian objectives with closed-form gradients, and conditioning.

`K` is the covariance of the observations, noise included. A row that `mask` has switched off has an
identity row in `K` and a zero residual, and adds nothing to any result.
"""

import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp

from jaxprop.numerics.batching import map_rows
from jaxprop.numerics.linalg import add_diagonal, cho_solve, cholesky, factorise, inverse, inverse_columns, solve_lower
from jaxprop.numerics.parameters import Module
from jaxprop.numerics.precision import Array, namespace

HALF_LOG_TAU = 0.5 * math.log(math.tau)


def mask(K: Array, noise: Any, present: Array) -> jax.Array:
    """Add the noise, and switch off the rows that are not present."""
    return add_diagonal(jnp.where(present[:, None] & present, K, 0), jnp.where(present, noise, 1))


@jax.custom_jvp
def marginal_loss(K: Array, residual: Array) -> jax.Array:
    """The negative log marginal likelihood, less `HALF_LOG_TAU` for each row."""
    return _marginal(cholesky(K), residual)[0]


def _marginal(L: Array, residual: Array) -> tuple[jax.Array, Array]:
    white = solve_lower(L, residual)
    return white @ white / 2 + jnp.log(jnp.diag(L)).sum(), white


@marginal_loss.defjvp
def _marginal_jvp(primals: tuple[Array, Array], tangents: tuple[Array, Array]) -> Any:
    L = cholesky(primals[0])
    loss, white = _marginal(L, primals[1])
    alpha = solve_lower(L, white, transposed=True)
    # ∂loss/∂K = (K⁻¹ - ααᵀ) / 2. K is symmetric, so blocks off the diagonal count twice on one side.
    strips = []
    for start, block in inverse_columns(L):
        width = block.shape[1]
        share = jnp.where(jnp.arange(len(L) - start) < width, 0.5, 1).astype(L.dtype)
        strip = (block.T - alpha[start : start + width, None] * alpha[start:]) * share
        strips.append(jnp.pad(strip, ((0, 0), (start, 0))))
    return loss, jnp.sum(jnp.vstack(strips) * tangents[0]) + alpha @ tangents[1]


@jax.custom_jvp
def leave_one_out_loss(K: Array, residual: Array) -> jax.Array:
    """The negative log density of each row given the others, summed, less `HALF_LOG_TAU` for each row."""
    return _leave_one_out(inverse(cholesky(K)), residual)


def _leave_one_out(precision: Array, residual: Array) -> jax.Array:
    own = jnp.diag(precision)
    return jnp.sum((precision @ residual) ** 2 / own - jnp.log(own)) / 2


@leave_one_out_loss.defjvp
def _leave_one_out_jvp(primals: tuple[Array, Array], tangents: tuple[Array, Array]) -> Any:
    precision = inverse(cholesky(primals[0]))
    alpha, own = precision @ primals[1], jnp.diag(precision)
    pull = precision @ (alpha / own)
    gradient = (precision * ((1 + alpha**2 / own) / own / 2)) @ precision - jnp.outer(pull, alpha)
    return _leave_one_out(precision, primals[1]), jnp.sum(gradient * tangents[0]) + pull @ tangents[1]


class Posterior(Module):
    """A GP conditioned on data, as weights on its basis rows: training rows, or inducing rows.

    Attributes:
        weights: The mean at `x` is `k(x, basis) @ weights`.
        factor: The Cholesky factor of the basis rows' covariance.
        inner: With inducing rows, the Cholesky factor of the precision of their whitened values.
        jitter: What had to be added to the diagonal.
    """

    weights: Array
    factor: Array
    inner: Array | None
    jitter: Array

    def explained(self, cross: Array, reduce: Callable[[Array], Array]) -> Array:
        """What the data take from the prior (co)variance, for `cross = k(new, basis)`."""
        white = solve_lower(self.factor, cross.T)
        return reduce(white) - (0 if self.inner is None else reduce(solve_lower(self.inner, white)))

    def variance(self, cross: Array, prior: Array) -> Array:
        xp = namespace(cross, self.factor)
        return xp.maximum(prior - self.explained(cross, lambda V: xp.einsum("ij,ij->j", V, V)), 0)

    def covariance(self, cross: Array, prior: Array) -> jax.Array:
        result = prior - self.explained(cross, lambda V: V.T @ V)
        return add_diagonal(result, jnp.maximum(-jnp.diag(result), 0))


def condition(K: Array, residual: Array) -> Posterior:
    """The exact posterior."""
    # The search for jitter holds further copies of the matrix, which a large one can't afford.
    L, jitter = factorise(K) if len(K) <= 8192 else (cholesky(K), jnp.zeros((), K.dtype))
    return Posterior(cho_solve(L, residual), L, None, jitter)


def inducing_factor(K: Array) -> tuple[jax.Array, jax.Array]:
    """Factor the covariance of the inducing rows, which has no noise to keep it positive definite."""
    return factorise(add_diagonal(K, jnp.finfo(K.dtype).eps ** 0.6 * jnp.diag(K)))


def inducing_sums(L: Array, cross: Array, prior: Array, noise: Array, residual: Array) -> tuple[Array, Array]:
    """Some training rows' share of the inducing values' precision and of its product with their mean.

    What the inducing rows can't explain of a row counts as more noise (FITC). Infinite noise drops a row.
    """
    white = solve_lower(L, cross.T)
    scaled = white / (noise + jnp.maximum(prior - jnp.sum(white * white, axis=0), 1e-10 * prior))
    return scaled @ white.T, scaled @ residual


def condition_inducing(L: Array, jitter: Array, sums: tuple[Array, Array]) -> Posterior:
    """The inducing-point posterior, from `inducing_sums` added over all rows."""
    inner = cholesky(add_diagonal(sums[0], 1))
    return Posterior(solve_lower(L, cho_solve(inner, sums[1]), transposed=True), L, inner, jitter)


def precision_diagonal(L: Array) -> jax.Array:
    """The diagonal of `(L Lᵀ)⁻¹`, without holding the inverse."""

    def diagonal(rows: Array) -> jax.Array:
        return jnp.sum(solve_lower(L, (jnp.arange(len(L))[:, None] == rows).astype(L.dtype)) ** 2, axis=0)

    return map_rows(diagonal, jnp.arange(len(L)), 1024)
