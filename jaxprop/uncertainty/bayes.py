"""Any GP as a NumPyro model: prior checks, Bayes factors, and sampling over hyperparameters.

Priors are on the standardised target's scale, unless the GP has `standardise=False`.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pandas as pd
from jax.flatten_util import ravel_pytree
from numpyro.infer import MCMC, NUTS, init_to_median
from numpyro.infer.util import initialize_model

from jaxprop.errors import listing, require
from jaxprop.models.data import Data, check_matrix, column_names
from jaxprop.models.gp import GaussianProcess
from jaxprop.numerics.batching import batch_map
from jaxprop.numerics.linalg import factorise
from jaxprop.numerics.optimise import minimise
from jaxprop.numerics.parameters import matching, replace, sites, with_parameters
from jaxprop.numerics.precision import Array, eager, to_numpy
from jaxprop.numerics.predictive import Predictive
from jaxprop.uncertainty.checks import PredictiveCheck

Priors = Mapping[str, dist.Distribution] | None


def priors_of(model: GaussianProcess, priors: Priors = None) -> dict[str, dist.Distribution]:
    """The prior of each free parameter: as its field declares, unless `priors` has its path or a pattern."""
    known, chosen = sites(model), {}
    for path in model.free:
        constraint, (centre, width) = (known[path].field.metadata["constraint"], known[path].field.metadata["prior"])
        chosen[path] = dist.Normal(centre, width) if constraint.lower is None else dist.LogNormal(centre, width)
        if constraint.lower:
            shift = dist.transforms.AffineTransform(constraint.lower, 1.0, dist.constraints.positive)
            chosen[path] = dist.TransformedDistribution(chosen[path], shift)
    for pattern, prior in (priors or {}).items():
        chosen |= dict.fromkeys(matching(model.free, [pattern]), prior)
    shapes = {path: known[path].value.shape for path in chosen}
    return {
        path: p if p.event_shape else p.expand(shapes[path]).to_event(len(shapes[path])) for path, p in chosen.items()
    }


def _bind(model: GaussianProcess, X: Any, y: Any, sigma: Any) -> tuple[GaussianProcess, Data]:
    require(type(model) is GaussianProcess, "This needs an exact GaussianProcess. Transform the data beforehand.")
    return replace(model, objective="marginal").bind(X, y, sigma, None, None)


def _program(model: GaussianProcess, data: Data, priors: Priors) -> Callable[[], None]:
    prepared, prior = model.kernel.prepare(data.X, data.X), model.prior(data)

    def program() -> None:
        values = {path: numpyro.sample(path, each) for path, each in priors_of(model, priors).items()}
        numpyro.factor("likelihood", -with_parameters(model, values).loss(prepared, data, prior))

    return program


def numpyro_model(
    model: GaussianProcess, X: Any, y: Any, *, sigma: Any = None, priors: Priors = None
) -> Callable[[], None]:
    """A NumPyro model with a site for each free parameter, named by its path. It follows JAX's precision."""
    return _program(*_bind(model, X, y, sigma), priors)


@eager
def _simulate(model: GaussianProcess, data: Data, draws: Mapping[str, Array], normal: Array) -> Any:
    prepared, prior = model.kernel.prepare(data.X, data.X), model.prior(data)

    def one(draw: tuple[Mapping[str, Array], Array]) -> Array:
        variant = with_parameters(model, draw[0])
        K, residual = variant.system(variant.kernel.gram(prepared), data, prior)
        return data.y + prior.scale * (factorise(K)[0] @ draw[1] - residual)

    return jax.lax.map(one, (draws, normal))


def prior_check(
    model: GaussianProcess,
    X: Any,
    y: Any,
    *,
    sigma: Any = None,
    priors: Priors = None,
    bounds: tuple[float | None, float | None] | None = None,
    draws: int = 1000,
    seed: int = 0,
) -> PredictiveCheck:
    """Draw hyperparameters from their priors and data from the GP, and compare those with the real data."""
    model, data = _bind(model, X, y, sigma)
    with jax.enable_x64(True):
        chosen = priors_of(model, priors)
        keys = jax.random.split(jax.random.key(seed), len(chosen))
        values = {
            path: np.asarray(prior.sample(key, (draws,)))
            for (path, prior), key in zip(chosen.items(), keys, strict=True)
        }
    normal = np.random.default_rng(seed).normal(size=(draws, len(data.y)))
    return PredictiveCheck("prior", _simulate(model, data, values, normal), data.y, bounds)


class Evidence(NamedTuple):
    """The log density of the data with the hyperparameters integrated out, and its Monte Carlo error."""

    log: float
    error: float


def evidence(
    model: GaussianProcess,
    X: Any,
    y: Any,
    *,
    sigma: Any = None,
    priors: Priors = None,
    draws: int = 1000,
    seed: int = 0,
) -> Evidence:
    """Estimate the evidence by importance sampling, from a heavy-tailed fit to the posterior's mode."""
    from scipy import special, stats

    model, data = _bind(model, X, y, sigma)
    with jax.enable_x64(True):
        setup = initialize_model(jax.random.key(seed), _program(model, data, priors), init_strategy=init_to_median)
        start, unravel = ravel_pytree(setup.param_info.z)

        def potential(vector: Array) -> Array:
            return setup.potential_fn(unravel(jnp.asarray(vector)))

        mode = jax.jit(lambda x: minimise(potential, x, steps=200, tolerance=1e-6).x)(start)
        curvature, axes = np.linalg.eigh(jax.jit(jax.hessian(potential))(mode))
        proposal = stats.multivariate_t(
            np.asarray(mode), (axes / np.maximum(curvature, 0.05)) @ axes.T, df=4, seed=seed
        )
        points = proposal.rvs(draws).reshape(draws, -1)
        log_weights = np.nan_to_num(-np.asarray(jax.lax.map(potential, points)), nan=-np.inf) - proposal.logpdf(points)
    log = special.logsumexp(log_weights) - np.log(draws)
    return Evidence(float(log), float(np.exp(log_weights - log).std() / draws**0.5))


def bayes_factor(model: GaussianProcess, X: Any, y: Any, first: Priors, second: Priors, **options: Any) -> Evidence:
    """The log of the ratio of two priors' evidence. Above 3 the data strongly favour the first."""
    one, other = (evidence(model, X, y, priors=priors, **options) for priors in (first, second))
    return Evidence(one.log - other.log, float(np.hypot(one.error, other.error)))


@eager
def _predict_each(model: GaussianProcess, data: Data, draws: Mapping[str, Array], X: Array, noise: bool) -> Predictive:
    prior = model.prior(data)
    return batch_map(lambda values: with_parameters(model, values).condition(data, prior).distribution(X, noise), draws)


@dataclass(repr=False)
class HyperparameterPosterior:
    """Draws of the hyperparameters, by path, as chains × draws, and the number of divergent ones."""

    model: GaussianProcess
    data: Data
    columns: tuple[str, ...] | None
    chains: dict[str, np.ndarray]
    divergences: int

    def summary(self) -> pd.DataFrame:
        """Each parameter's mean, spread, 90% interval, effective sample size and split R-hat."""
        rows = {}
        for path, found in numpyro.diagnostics.summary(self.chains).items():
            for index in np.ndindex(np.shape(found["mean"])):
                rows[f"{path}{list(index) or ''}"] = {
                    name: float(np.asarray(value)[index]) for name, value in found.items()
                }
        return pd.DataFrame(rows).T

    def _thinned(self, count: int) -> dict[str, np.ndarray]:
        flat = {path: draws.reshape(-1, *draws.shape[2:]) for path, draws in self.chains.items()}
        return {path: draws[np.linspace(0, len(draws) - 1, count).astype(int)] for path, draws in flat.items()}

    def predict_distribution(self, X: Any, *, noise: bool = True, draws: int = 100) -> Predictive:
        """The mean and standard deviation of the mixture of so many draws' predictions."""
        each = _predict_each(self.model, self.data, self._thinned(draws), check_matrix(X, self.columns), noise)
        return Predictive(each.loc.mean(axis=0), np.sqrt(np.mean(each.scale**2, axis=0) + each.loc.var(axis=0)))

    def predict(self, X: Any) -> np.ndarray:
        return np.asarray(self.predict_distribution(X).loc)

    def check(
        self, bounds: tuple[float | None, float | None] | None = None, draws: int = 400, seed: int = 0
    ) -> PredictiveCheck:
        """Repeat the measurements under the posterior, and compare them with the real ones."""
        normal = np.random.default_rng(seed).normal(size=(draws, 2, len(self.data.y)))
        return PredictiveCheck(
            "posterior", _replicate(self.model, self.data, self._thinned(draws), normal), self.data.y, bounds
        )

    def __repr__(self) -> str:
        worst = self.summary()["r_hat"].max()
        return (
            f"HyperparameterPosterior({listing(self.chains)}; largest R-hat {worst:.3f}; {self.divergences} "
            "divergences)"
        )


@eager
def _replicate(model: GaussianProcess, data: Data, draws: Mapping[str, Array], normal: Array) -> Any:
    prior = model.prior(data)

    def one(draw: tuple[Mapping[str, Array], Array]) -> Array:
        variant = with_parameters(model, draw[0])
        fitted = variant.condition(data, prior)
        function = fitted.point(data.X) + fitted.joint_factor(data.X, noise=False) @ draw[1][0]
        return function + prior.scale * jnp.sqrt(variant.row_noise(data, prior)) * draw[1][1]

    return jax.lax.map(one, (draws, normal))


def sample(
    model: GaussianProcess,
    X: Any,
    y: Any,
    *,
    sigma: Any = None,
    priors: Priors = None,
    draws: int = 500,
    warmup: int = 300,
    chains: int = 2,
    seed: int = 0,
) -> HyperparameterPosterior:
    """Sample the hyperparameters with NUTS."""
    model, data = _bind(model, X, y, sigma)
    with jax.enable_x64(True):
        sampler = NUTS(
            _program(model, data, priors), dense_mass=True, target_accept_prob=0.9, init_strategy=init_to_median
        )
        run = MCMC(
            sampler,
            num_warmup=warmup,
            num_samples=draws,
            num_chains=chains,
            chain_method="vectorized",
            progress_bar=False,
        )
        run.run(jax.random.key(seed))
        found, divergences = (
            to_numpy(run.get_samples(group_by_chain=True)),
            int(run.get_extra_fields()["diverging"].sum()),
        )
    return HyperparameterPosterior(model, data, column_names(X), found, divergences)
