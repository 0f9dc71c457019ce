"""Cholesky factors and what follows from them.

On jax 0.10, two batched LAPACK calls that run at once can deadlock a CPU. Every LAPACK call in jaxprop
goes through `unbatched`, so no caller's `vmap` can produce a batched one.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.custom_batching import custom_vmap, sequential_vmap

from jaxprop.numerics.batching import on_cpu
from jaxprop.numerics.precision import Array, namespace


def unbatched(function: Callable[..., Any]) -> Callable[..., Any]:
    """Make `vmap` run a LAPACK call in a loop on a CPU."""
    return sequential_vmap(function) if on_cpu() else function


def add_diagonal(K: Array, values: Any) -> jax.Array:
    return jnp.asarray(K) + jnp.where(jnp.eye(len(K), dtype=bool), values, 0)


@jax.custom_jvp
def cholesky(K: Array) -> jax.Array:
    """The lower factor of a symmetric matrix, or NaN if it is not positive definite."""
    # The transpose of a symmetric matrix is already in LAPACK's column order, which saves a copy.
    return unbatched(lambda A: lax.linalg.cholesky(A.T, symmetrize_input=False))(K)


@cholesky.defjvp
def _cholesky_jvp(primals: tuple[Array], tangents: tuple[Array]) -> Any:
    L = cholesky(*primals)
    inner = solve_lower(L, solve_lower(L, (tangents[0] + tangents[0].T) / 2).T)
    return L, L @ (jnp.tril(inner) - jnp.diag(jnp.diag(inner)) / 2)


def _substitute(transposed: bool, L: Array, B: Array) -> jax.Array:
    plain = partial(lax.linalg.triangular_solve, left_side=True, lower=True, transpose_a=transposed)
    if not on_cpu():
        return plain(L, B)
    solve = custom_vmap(lambda L, B: plain(L, B))

    @solve.def_vmap
    def batched(size: int, is_batched: list[bool], L: Array, B: Array) -> tuple[Array, bool]:
        if is_batched[0]:
            B = B if is_batched[1] else jnp.broadcast_to(B, (size, *B.shape))
            return lax.map(lambda pair: solve(*pair), (L, B)), True
        columns = jnp.moveaxis(B, 0, 1)
        return jnp.moveaxis(solve(L, columns.reshape(len(L), -1)).reshape(columns.shape), 1, 0), True

    return solve(L, B)


def solve_lower(L: Array, B: Array, transposed: bool = False) -> Array:
    """`L⁻¹ B`, or `L⁻ᵀ B`, for a lower-triangular matrix."""
    if namespace(L, B) is np:
        from scipy.linalg import solve_triangular

        return solve_triangular(L, B, int(transposed), lower=True, check_finite=False)
    dtype = jnp.result_type(L, B)
    factor, columns = jnp.asarray(L, dtype), jnp.asarray(B, dtype).reshape(len(L), -1)
    solution = lax.custom_linear_solve(
        lambda x: (factor.T if transposed else factor) @ x,
        columns,
        solve=lambda _, b: _substitute(transposed, factor, b),
        transpose_solve=lambda _, b: _substitute(not transposed, factor, b),
    )
    return solution.reshape(B.shape)


def cho_solve(L: Array, B: Array) -> Array:
    """`(L Lᵀ)⁻¹ B`."""
    return solve_lower(L, solve_lower(L, B), transposed=True)


def _column_blocks(size: int) -> list[tuple[int, int]]:
    count = 1 if size < 200 else 3 if size < 1500 else 5
    # Later blocks are shorter, so they can be wider for the same work.
    edges = np.round(size * np.linspace(0, 1, count + 1) ** 1.15).astype(int).tolist()
    return list(zip(edges[:-1], edges[1:], strict=True))


def inverse_columns(L: Array) -> list[tuple[int, Array]]:
    """Blocks of columns of `(L Lᵀ)⁻¹` from the diagonal down, each with the row it starts at.

    The trailing part of the inverse depends on the trailing part of `L` alone, so this takes under half
    the arithmetic of solving against the identity.
    """
    return [
        (start, cho_solve(L[start:, start:], jnp.eye(len(L) - start, stop - start, dtype=L.dtype)))
        for start, stop in _column_blocks(len(L))
    ]


def inverse(L: Array) -> jax.Array:
    """`(L Lᵀ)⁻¹`."""
    lower = jnp.hstack([jnp.pad(block, ((start, 0), (0, 0))) for start, block in inverse_columns(L)])
    return jnp.where(jnp.tri(len(L), dtype=bool), lower, lower.T)


@jax.custom_jvp
def factorise(K: Array) -> tuple[jax.Array, jax.Array]:
    """The Cholesky factor with the least jitter on the diagonal that makes it sound, and that jitter."""
    rounding = jnp.finfo(K.dtype).eps * len(K) ** 0.5 * jnp.diag(K)

    def attempt(state: tuple[Any, Any, Any]) -> tuple[Any, Any, Any]:
        tries = state[2]
        jitter = jnp.where(tries == 0, 0, jnp.mean(rounding) * 10 ** (tries + 1))
        return cholesky(add_diagonal(K, jitter)), jitter, tries + 1

    def unsound(state: tuple[Any, Any, Any]) -> Any:
        # A pivot at the level of rounding is a failure that LAPACK happened not to notice.
        return ~jnp.all(jnp.diag(state[0]) ** 2 > rounding) & (state[2] < 6)

    zero = jnp.zeros((), K.dtype)
    return lax.while_loop(unsound, attempt, (jnp.zeros_like(K), zero, zero))[:2]


@factorise.defjvp
def _factorise_jvp(primals: tuple[Array], tangents: tuple[Array]) -> Any:
    jitter = lax.stop_gradient(factorise(*primals)[1])
    L, change = jax.jvp(cholesky, (add_diagonal(primals[0], jitter),), tangents)
    return (L, jitter), (change, jnp.zeros_like(jitter))
