"""The inducing-point Gaussian process, for more rows than an exact one can hold."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from jaxprop.errors import require
from jaxprop.kernels.base import Kernel
from jaxprop.models.base import Work
from jaxprop.models.data import Data
from jaxprop.models.gp import GaussianProcess
from jaxprop.models.gp_fitted import Prior
from jaxprop.numerics import gaussian
from jaxprop.numerics.parameters import setting
from jaxprop.numerics.precision import Array

_CHUNK = 2048


class SparseGaussianProcess(GaussianProcess):
    """A GP summarised at `inducing` random training rows (FITC), in time linear in the number of rows.

    It takes the options of `GaussianProcess`, and equals it when every row is an inducing row.
    """

    inducing: int = setting()

    def __init__(self, kernel: Kernel | None = None, *, inducing: int = 1000, **options: Any):
        require(inducing >= 1, "There must be at least one inducing row.")
        super().__init__(kernel, **{"learn_rows": 2000, **options})
        self.inducing = inducing

    def work(self, rows: int, features: int, path: int = 0) -> Work:
        learning = super().work(min(rows, max(self.learn_rows, self.inducing)), features)
        time = learning.microseconds + rows * min(rows, self.inducing) ** 2 / 1e4
        return Work(time, learning.bytes + 32.0 * rows * features)

    def posterior(self, data: Data, prior: Prior, seed: Any) -> tuple[gaussian.Posterior, Array, Array]:
        rows, present = len(data.y), data.weight > 0
        chosen = jnp.argsort(jax.random.uniform(jax.random.key(seed), (rows,)) + ~present)[: self.inducing]
        basis, real = data.X[chosen], present[chosen]
        L, jitter = gaussian.inducing_factor(gaussian.mask(self.scaled(self.kernel.matrix(basis, basis)), 0, real))
        noise = jnp.where(present, self.row_noise(data, prior) / jnp.where(present, data.weight, 1), jnp.inf)
        residual = (data.y - self._current(prior).at(data.X)) / prior.scale
        step = min(rows, _CHUNK)

        def add(sums: tuple[Array, Array], start: Array) -> tuple[Any, None]:
            index = start + jnp.arange(step)
            X = data.X[index]
            cross = jnp.where(real, self.scaled(self.kernel.matrix(X, basis)), 0)
            row_noise = jnp.where(index < rows, noise[index], jnp.inf)
            more = gaussian.inducing_sums(L, cross, self.scaled(self.kernel.diagonal(X)), row_noise, residual[index])
            return jax.tree.map(jnp.add, sums, more), None

        sums, _ = lax.scan(add, (jnp.zeros_like(L), jnp.zeros_like(L[0])), jnp.arange(0, rows, step))
        return gaussian.condition_inducing(L, jitter, sums), basis, real
