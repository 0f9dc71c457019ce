"""Solving `(K + αI) x = y` for many `α` from one reduction of `K`."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from jaxprop.numerics.batching import on_cpu
from jaxprop.numerics.linalg import unbatched
from jaxprop.numerics.precision import Array


def solve_shifted(K: Array, y: Array, shifts: Array) -> jax.Array:
    """One column for each shift; NaN where the shifted matrix is not positive definite."""
    if on_cpu():
        return unbatched(_through_tridiagonal)(K, y, shifts)
    # GPUs have a batched eigensolver, but reduce to tridiagonal form one matrix at a time.
    values, vectors = jnp.linalg.eigh(K, symmetrize_input=False)
    shifted = values[:, None] + shifts
    return vectors @ ((y @ vectors)[:, None] / jnp.where(shifted > 0, shifted, jnp.nan))


def _through_tridiagonal(K: Array, y: Array, shifts: Array) -> jax.Array:
    # With y as a border, the first reflection maps it onto the first axis: Qᵀy comes free.
    bordered = jnp.pad(K, ((1, 0), (1, 0))) + jnp.where(jnp.arange(len(y) + 1)[:, None] == 0, jnp.pad(y, (1, 0)), 0)
    reflectors, diagonal, off, scales = lax.linalg.tridiagonal(bordered.T)

    def eliminate(below: jax.Array, row: Any) -> tuple[jax.Array, jax.Array]:
        pivot = row[0] + shifts - row[1] ** 2 / below
        return pivot, pivot

    rows = (diagonal[1:], jnp.append(off[1:], 0))
    _, pivots = lax.scan(eliminate, jnp.ones_like(shifts), rows, reverse=True)
    ratios = -off[:, None] / jnp.where(pivots > 0, pivots, jnp.nan)
    _, reduced = lax.scan(lambda above, ratio: (above * ratio,) * 2, -jnp.ones_like(shifts), ratios)
    return lax.linalg.ormqr(reflectors[1:, :-1], scales, reduced)
