"""The exact Gaussian process: learning its hyperparameters and conditioning it on data."""

from collections.abc import Iterable
from typing import Any, Self

import jax
import jax.numpy as jnp
from jax import lax

from jaxprop.errors import require
from jaxprop.kernels.base import Kernel, Prepared, has_amplitude, typical_variance
from jaxprop.kernels.stationary import Matern52
from jaxprop.models.base import Model, Work, cholesky_work
from jaxprop.models.data import Data
from jaxprop.models.gp_fitted import FittedGP, Prior
from jaxprop.numerics import gaussian
from jaxprop.numerics.optimise import minimise
from jaxprop.numerics.parameters import (
    Module,
    Parameter,
    as_names,
    flatten,
    matching,
    nonnegative,
    parameter,
    parameters,
    replace,
    setting,
)
from jaxprop.numerics.precision import Array, as_float, eager
from jaxprop.numerics.predictive import Predictive
from jaxprop.numerics.status import Status
from jaxprop.transforms.inputs import moments

_OBJECTIVES = {"marginal": gaussian.marginal_loss, "loo": gaussian.leave_one_out_loss}
_FOLDS = 5


class GaussianProcess(Model):
    """Exact GP regression. `fit` learns every parameter that is not frozen.

    Args:
        kernel: The covariance of the standardised target. Matérn-5/2 by default.
        mean: The prior mean: the training mean by default, or a number, a function of `X`, a `Mean` whose
            parameters are learned, a fitted model, or any JAX model, which is fitted first.
        noise: The variance of the noise, as a share of the target's. It adds to any `sigma` given to
            `fit`; with `None` there is only that.
        variance: A factor on the kernel. By default it is learned from 1, unless the kernel has
            amplitudes of its own; `None` leaves it out.
        objective: `"marginal"` likelihood, or `"loo"` for the leave-one-out density.
        frozen: Paths of parameters to keep as they are; `*` is a wildcard.
        restarts: Further searches from random starting points.
        steps: The most L-BFGS iterations in a search.
        standardise: Whether to scale the target. If not, variances are in its own units.
        learn_rows: Above this many rows, hyperparameters are learned on a random subset of this size.
        cross_validate: Whether to keep five-fold predictions as `held_out`. It is on when the mean is a
            model, whose training residuals understate its error: the error bars widen to match them.
    """

    kernel: Kernel
    mean: Any
    noise: Parameter = parameter(constraint=nonnegative, prior=(-3.0, 2.0))
    variance: Parameter = parameter()
    objective: str = setting()
    frozen: tuple[str, ...] = setting(converter=as_names)
    restarts: int = setting()
    steps: int = setting()
    standardise: bool = setting()
    learn_rows: int = setting()
    cross_validate: bool = setting()

    def __init__(
        self,
        kernel: Kernel | None = None,
        *,
        mean: Any = None,
        noise: Any = 0.1,
        variance: Any = "auto",
        objective: str = "marginal",
        frozen: str | Iterable[str] = (),
        restarts: int = 0,
        steps: int = 100,
        standardise: bool = True,
        learn_rows: int = 3000,
        cross_validate: bool = False,
    ):
        self.kernel = Matern52() if kernel is None else kernel
        require(isinstance(self.kernel, Kernel), f"Expected a jaxprop kernel, not {kernel!r}.")
        require(not isinstance(mean, Model) or mean.traceable, "A GP's mean must be a JAX model.")
        self.mean = mean if mean is None or callable(mean) or isinstance(mean, Module) else as_float(mean)
        self.noise = noise
        self.variance = (None if has_amplitude(self.kernel) else 1.0) if isinstance(variance, str) else variance
        self.objective = objective
        self.frozen = as_names(frozen)
        self.restarts = restarts
        self.steps = steps
        self.standardise = standardise
        self.learn_rows = learn_rows
        self.cross_validate = cross_validate or isinstance(mean, Model)

    def __check_init__(self) -> None:
        require(self.objective in _OBJECTIVES, f"The objective is 'marginal' or 'loo', not {self.objective!r}.")

    @property
    def probabilistic(self) -> bool:
        return True

    @property
    def free(self) -> list[str]:
        """The paths of the parameters that `fit` learns."""
        paths = list(parameters(self))
        held = matching(paths, self.frozen) if paths else []
        fitted_apart = ("mean.",) if isinstance(self.mean, Model) else ()
        return [path for path in paths if path not in held and not path.startswith(fitted_apart)]

    def holding(self, paths: Iterable[str]) -> Self:
        return replace(self, frozen=(*self.frozen, *(path for path in paths if path in parameters(self))))

    def work(self, rows: int, features: int, path: int = 0) -> Work:
        once, learning = cholesky_work(rows), cholesky_work(min(rows, self.learn_rows))
        evaluations = 40 * (1 + self.restarts) * bool(self.free)
        time = once.microseconds * (2 + 2 * _FOLDS * self.cross_validate) + 5 * learning.microseconds * evaluations
        return Work(time, max(once.bytes, 5 * learning.bytes) + 32.0 * rows * features)

    def prior(self, data: Data, seed: Any = 0) -> Prior:
        """The prior mean, fitted if it is a model, and the scale of what it leaves."""
        mean = self.mean.train(data, seed) if isinstance(self.mean, Model) else self.mean
        centre, scale = moments(data.y, data.weight)
        if mean is not None:
            left = data.y - Prior(mean, scale).at(data.X)
            scale = jnp.sqrt(data.weight @ left**2 / data.weight.sum() + (1e-3 * scale) ** 2)
        return Prior(centre if mean is None else mean, scale if self.standardise else jnp.ones_like(scale))

    def _current(self, prior: Prior) -> Prior:
        has_parameters = isinstance(self.mean, Module) and not isinstance(self.mean, Model)
        return replace(prior, mean=self.mean) if has_parameters else prior

    def scaled(self, covariance: Array) -> Array:
        """The kernel's values times `variance`."""
        return covariance if self.variance is None else self.variance * covariance

    def row_noise(self, data: Data, prior: Prior) -> Array:
        """The noise variance of one measurement of each row, on the standardised scale."""
        known = jnp.zeros_like(data.y) if data.sigma is None else (data.sigma / prior.scale) ** 2
        return known if self.noise is None else known + self.noise

    def system(self, gram: Array, data: Data, prior: Prior) -> tuple[Array, Array]:
        """The covariance of the observations and their residuals, on the standardised scale."""
        present = data.weight > 0
        noise = self.row_noise(data, prior) / jnp.where(present, data.weight, 1)
        residual = jnp.where(present, (data.y - self._current(prior).at(data.X)) / prior.scale, 0)
        return gaussian.mask(self.scaled(gram), noise, present), residual

    def loss(self, prepared: Prepared, data: Data, prior: Prior) -> Array:
        """The negative log objective, in the target's units, from `kernel.prepare(X, X)`."""
        value = _OBJECTIVES[self.objective](*self.system(self.kernel.gram(prepared), data, prior))
        return value + jnp.sum(data.weight > 0) * (gaussian.HALF_LOG_TAU + jnp.log(prior.scale))

    def log_likelihood(self, X: Any, y: Any, *, sigma: Any = None) -> Any:
        """The log objective at the present parameters. It is differentiable with respect to the model."""
        return _log_likelihood(*self.bind(X, y, sigma, None, None))

    def _starts(self, data: Data) -> jax.Array:
        """The given parameters, and two guesses at the data's own scale, which may be far from them."""
        kernel = self.kernel.scaled_to(data.X, data.weight)
        size = 1 if self.standardise else moments(data.y, data.weight)[1] ** 2
        variance = size / typical_variance(kernel, data.X, data.weight)
        guesses = [replace(self, kernel=kernel, variance=variance, noise=size * n) for n in (0.05, 0.6)]
        return jnp.stack([flatten(model, self.free)[0] for model in (self, *guesses)]).astype(data.y.dtype)

    def _learn(self, data: Data, prior: Prior, seed: Any) -> tuple[Self, Array]:
        subset_key, restart_key = jax.random.split(jax.random.key(seed))
        if len(data.y) > self.learn_rows:
            order = jnp.argsort(jax.random.uniform(subset_key, data.y.shape) + (data.weight == 0))
            data = data.take(order[: self.learn_rows])
        prepared = self.kernel.prepare(data.X, data.X)
        rebuild = flatten(self, self.free)[1]

        def objective(vector: Array) -> Array:
            return rebuild(vector).loss(prepared, data, prior)

        starts = self._starts(data)
        start = starts[jnp.argmin(jnp.nan_to_num(lax.map(objective, starts), nan=jnp.inf))]
        shifts = jnp.zeros((1, len(start)), start.dtype)
        if self.restarts:
            shifts = jnp.vstack([shifts, 1.5 * jax.random.normal(restart_key, (self.restarts, len(start)))])
        found = lax.map(lambda x: minimise(objective, x, steps=self.steps, tolerance=1e-3), start + shifts)
        best = jnp.argmin(found.value)
        return rebuild(found.x[best]), found.converged[best]

    def posterior(self, data: Data, prior: Prior, seed: Any) -> tuple[gaussian.Posterior, Array, Array]:
        """The posterior, its basis rows, and which of them are real."""
        system = self.system(self.kernel.matrix(data.X, data.X), data, prior)
        return gaussian.condition(*system), data.X, data.weight > 0

    def condition(self, data: Data, prior: Prior, seed: Any = 0) -> FittedGP:
        """The fitted model at the present parameters."""
        posterior, basis, present = self.posterior(data, prior, seed)
        status = jnp.where(posterior.jitter > 0, Status.JITTER, Status.OK)
        status = jnp.where(jnp.isfinite(posterior.weights).all(), status, Status.FAILED)
        noise = data.weight @ self.row_noise(data, prior) / data.weight.sum()
        return FittedGP(self, self._current(prior), posterior, basis, present, data.y, noise, status=status)

    def _with_held_out(self, fitted: FittedGP, data: Data, seed: Any) -> FittedGP:
        labels = jnp.arange(len(data.y)) if data.groups is None else data.groups
        # Ranking the labels in a random order deals them out evenly, and keeps each group whole.
        draw = jax.vmap(lambda label: jax.random.uniform(jax.random.fold_in(jax.random.key(seed), label)))
        draws = jnp.where(data.weight > 0, draw(labels), 2)
        fold = jnp.searchsorted(jnp.unique(draws, size=len(draws), fill_value=3), draws) % _FOLDS

        def without(index: Array) -> Predictive:
            part = data._replace(weight=data.weight * (fold != index))
            prior = replace(self.prior(part, seed), scale=fitted.prior.scale)
            return self.condition(part, prior, seed).distribution(data.X)

        each = lax.map(without, jnp.arange(_FOLDS))
        held_out = jax.tree.map(lambda values: values[fold, jnp.arange(len(fold))], each)
        if isinstance(self.mean, Model):
            excess = data.weight @ held_out.standardise(data.y) ** 2 / data.weight.sum()
            fitted = replace(fitted, widening=jnp.sqrt(jnp.fmax(excess, 1)))
        return replace(fitted, held_out=held_out)

    def train(self, data: Data, seed: Any) -> FittedGP:
        data = jax.tree.map(jnp.asarray, data)
        prior = self.prior(data, seed)
        learned, converged = self._learn(data, prior, seed) if self.free else (self, True)
        fitted = learned.condition(data, prior, seed)
        if self.cross_validate:
            fitted = learned._with_held_out(fitted, data, seed)
        return replace(fitted, status=jnp.maximum(fitted.status, jnp.where(converged, 0, Status.NOT_CONVERGED)))


@eager
def _log_likelihood(model: GaussianProcess, data: Data) -> Array:
    return -model.loss(model.kernel.prepare(data.X, data.X), data, model.prior(data))
