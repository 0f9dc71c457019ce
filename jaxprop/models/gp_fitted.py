"""A fitted Gaussian process: its predictions and diagnostics."""

from typing import TYPE_CHECKING, Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from jaxprop.errors import require
from jaxprop.kernels.base import Kernel, additive_terms
from jaxprop.kernels.stationary import safe_sqrt
from jaxprop.models.base import Fitted, kernel_chunk
from jaxprop.numerics import gaussian
from jaxprop.numerics.batching import require_memory
from jaxprop.numerics.linalg import add_diagonal, factorise
from jaxprop.numerics.parameters import Module, parameters
from jaxprop.numerics.precision import Array, eager
from jaxprop.numerics.predictive import Predictive

if TYPE_CHECKING:
    from jaxprop.models.gp import GaussianProcess


class Prior(Module):
    """A GP's mean (a number, a function or a fitted model) and the scale of what it leaves."""

    mean: Any
    scale: Array

    def at(self, X: Array) -> Array:
        if isinstance(self.mean, Fitted):
            return self.mean.point(X)
        if not callable(self.mean):
            return jnp.full(len(X), self.mean)
        values = jnp.asarray(self.mean(X))
        require(values.size in (1, len(X)), f"A mean gives one value a row, not shape {values.shape}.")
        return jnp.broadcast_to(values.ravel(), len(X))


class FittedGP(Fitted):
    """A GP conditioned on data.

    Attributes:
        model: The model with its learned parameters.
        held_out: Five-fold predictions of the training rows, then of any padding, if they were asked for.
        widening: The factor on every standard deviation that counts a prior model's own error.
    """

    model: "GaussianProcess"
    prior: Prior = eqx.field(repr=False)
    posterior: gaussian.Posterior = eqx.field(repr=False)
    basis: Array = eqx.field(repr=False)
    present: Array = eqx.field(repr=False)
    y: Array = eqx.field(repr=False)
    typical_noise: Array = eqx.field(repr=False)
    held_out: Predictive | None = eqx.field(default=None, repr=False)
    widening: Array | None = None

    @property
    def kernel(self) -> Kernel:
        return self.model.kernel

    @property
    def parameters(self) -> dict[str, Any]:
        """Each parameter's value, by path."""
        return parameters(self.model)

    @property
    def noise_variance(self) -> Array:
        """The variance of a new measurement about the function, in the target's units."""
        return self.typical_noise * self._unit**2

    @property
    def jitter(self) -> Array:
        """What had to be added to the diagonal of the standardised covariance; usually zero."""
        return self.posterior.jitter

    @property
    def chunk_rows(self) -> int:
        return kernel_chunk(len(self.basis))

    @property
    def _unit(self) -> Array:
        return self.prior.scale if self.widening is None else self.prior.scale * self.widening

    def _cross(self, X: Array, kernel: Kernel | None = None) -> Array:
        return jnp.where(self.present, self.model.scaled((kernel or self.kernel).matrix(X, self.basis)), 0)

    def _mean(self, X: Array, cross: Array) -> Array:
        return self.prior.at(X) + self.prior.scale * (cross @ self.posterior.weights)

    def point(self, X: Array) -> Array:
        return self._mean(X, self._cross(X))

    def distribution(self, X: Array, noise: bool = True) -> Predictive:
        cross = self._cross(X)
        variance = self.posterior.variance(cross, self.model.scaled(self.kernel.diagonal(X)))
        return Predictive(self._mean(X, cross), self._unit * safe_sqrt(variance + noise * self.typical_noise))

    def covariance(self, X: Array, noise: bool) -> Array:
        """`predict_covariance`, without checks."""
        shared = self.posterior.covariance(self._cross(X), self.model.scaled(self.kernel.matrix(X, X)))
        return self._unit**2 * add_diagonal(shared, noise * self.typical_noise)

    def joint_factor(self, X: Array, noise: bool) -> Array:
        """`predict_factor`, without checks."""
        # Rounding errors are as large as the prior variance allows, however small the posterior's is.
        prior = self.model.scaled(self.kernel.diagonal(X)) * self.prior.scale**2
        covariance = self.covariance(X, noise)
        return factorise(add_diagonal(covariance, jnp.finfo(covariance.dtype).eps ** 0.7 * prior))[0]

    def _check_joint(self, X: Any) -> Array:
        X = self.check_inputs(X)
        advice = "Use predict_distribution, which needs only the diagonal."
        require_memory(40.0 * len(X) ** 2, f"The covariance of {len(X):,} rows", advice)
        return X

    def predict_covariance(self, X: Any, *, noise: bool = True) -> Any:
        """The covariance of new measurements, or with `noise=False` of the underlying function."""
        return _covariance(self, self._check_joint(X), noise)

    def predict_factor(self, X: Any, *, noise: bool = True) -> Any:
        """The lower Cholesky factor of `predict_covariance`."""
        return _joint_factor(self, self._check_joint(X), noise)

    def sample(self, X: Any, count: int = 1, *, noise: bool = True, seed: int = 0) -> Any:
        """Joint draws, one a row, of new measurements, or with `noise=False` of the underlying function."""
        return _sample(self, self._check_joint(X), count, noise, np.uint32(seed))

    def predict_terms(self, X: Any) -> Any:
        """A column for each additive term of the kernel. With the prior mean, they sum to the prediction."""
        return self.in_chunks(_terms, X)

    def leave_one_out(self) -> Predictive:
        """Each training row as predicted from the others, with the parameters and prior mean unchanged."""
        require(self.posterior.inner is None, "Leave-one-out predictions need an exact GP.")
        return jax.tree.map(lambda values: values[np.asarray(self.present)], _leave_one_out(self))

    @property
    def log_marginal_likelihood(self) -> Any:
        """The log density of the training targets under the learned model."""
        require(self.posterior.inner is None, "The marginal likelihood needs an exact GP.")
        return _log_marginal(self)


_covariance = eager(lambda fitted, X, noise: fitted.covariance(X, noise))
_joint_factor = eager(lambda fitted, X, noise: fitted.joint_factor(X, noise))


@eager
def _sample(fitted: FittedGP, X: Array, count: int, noise: bool, seed: Any) -> Array:
    L = fitted.joint_factor(X, noise)
    return fitted.point(X) + jax.random.normal(jax.random.key(seed), (count, len(X)), L.dtype) @ L.T


@eager
def _terms(fitted: FittedGP, X: Array) -> Array:
    parts = [fitted._cross(X, term) @ fitted.posterior.weights for term in additive_terms(fitted.kernel)]
    return fitted.prior.scale * jnp.stack(parts, axis=1)


@eager
def _leave_one_out(fitted: FittedGP) -> Predictive:
    variance = 1 / gaussian.precision_diagonal(fitted.posterior.factor)
    scale = fitted.prior.scale
    return Predictive(fitted.y - scale * fitted.posterior.weights * variance, scale * jnp.sqrt(variance))


@eager
def _log_marginal(fitted: FittedGP) -> Array:
    residual = (fitted.y - fitted.prior.at(fitted.basis)) / fitted.prior.scale
    each = residual * fitted.posterior.weights / 2 + jnp.log(jnp.diag(fitted.posterior.factor) * fitted.prior.scale)
    return -jnp.sum(jnp.where(fitted.present, each + gaussian.HALF_LOG_TAU, 0))
