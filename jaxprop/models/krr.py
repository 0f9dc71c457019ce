"""Kernel ridge regression."""

from collections.abc import Callable
from typing import Any

import equinox as eqx
import jax.numpy as jnp

from jaxprop.kernels.base import Kernel
from jaxprop.kernels.stationary import RBF
from jaxprop.models.base import Fitted, Forecast, Model, Work, cholesky_work, kernel_chunk
from jaxprop.models.data import Data
from jaxprop.numerics.linalg import add_diagonal, cho_solve, cholesky
from jaxprop.numerics.parameters import Parameter, parameter
from jaxprop.numerics.precision import Array
from jaxprop.numerics.shifted import solve_shifted
from jaxprop.numerics.status import Status


class KernelExpansion(Fitted):
    """`intercept + k(x, basis) @ weights`."""

    kernel: Kernel
    basis: Array = eqx.field(repr=False)
    weights: Array = eqx.field(repr=False)
    intercept: Array

    @property
    def chunk_rows(self) -> int:
        return kernel_chunk(len(self.basis))

    def point(self, X: Array) -> Array:
        return self.intercept + self.kernel.matrix(X, self.basis) @ self.weights


class KernelRidge(Model):
    """Minimises `Σ (y - ȳ - f(x))² + alpha ‖f‖²`, where `ȳ` is the training mean."""

    kernel: Kernel = eqx.field(default_factory=RBF)
    alpha: Parameter = parameter(1.0)

    path_parameter = "alpha"

    def work(self, rows: int, features: int, path: int = 0) -> Work:
        once = cholesky_work(rows)
        if not path:
            return Work(once.microseconds, once.bytes + 24.0 * rows * features)
        return Work(0.017 * rows**2 + rows**3 / 2.5e4 + 0.02 * path * rows, 3 * once.bytes + 24.0 * rows * features)

    def _solve(self, gram: Array, y: Array, weight: Array, path: Array | None) -> tuple[Array, Array]:
        # Scaling by √weight serves bootstraps, and leaves padded rows out of the system.
        root, centre = jnp.sqrt(weight), weight @ y / weight.sum()
        K, target = root[:, None] * gram * root, root * (y - centre)
        if path is None:
            return root * cho_solve(cholesky(add_diagonal(K, self.alpha)), target), centre
        return root[:, None] * solve_shifted(K, target, path), centre

    def train(self, data: Data, seed: Any) -> KernelExpansion:
        weights, centre = self._solve(self.kernel.matrix(data.X, data.X), data.y, data.weight, None)
        status = jnp.where(jnp.isfinite(weights).all(), Status.OK, Status.FAILED)
        return KernelExpansion(self.kernel, data.X, weights, centre, status=status)

    def stage(self, data: Data, X: Array) -> Any:
        return self.kernel.prepare(data.X, data.X), self.kernel.prepare(X, data.X), data.y, data.weight

    def forecast(self, staged: Any, seed: Any, path: Array | None = None) -> Forecast:
        within, across, y, weight = staged
        weights, centre = self._solve(self.kernel.gram(within), y, weight, path)
        return Forecast(centre + (self.kernel.gram(across) @ weights).T, None, Status.OK)

    def shared_system(self, data: Data) -> tuple[Array, Array, Callable[[Array], Array]]:
        return add_diagonal(self.kernel.matrix(data.X, data.X), self.alpha), data.y, lambda same: same
