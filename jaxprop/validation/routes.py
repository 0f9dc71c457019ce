"""The ways to get held-out predictions for a chunk of splits and settings. All give the same numbers."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, PartitionSpec

from jaxprop.errors import FitError
from jaxprop.models.base import Forecast, Model, train_eagerly
from jaxprop.models.data import Data, take_rows
from jaxprop.numerics.batching import batch_map
from jaxprop.numerics.linalg import cho_solve, cholesky, inverse
from jaxprop.numerics.parameters import with_parameters
from jaxprop.numerics.precision import Array
from jaxprop.numerics.status import Status


def over_splits(function: Callable[[Any, Any], Any], shared: Any, splits: Any) -> Any:
    """Map `function(shared, split)` over the splits, which are sharded if there are several devices."""

    def mapped(shared: Any, splits: Any) -> Any:
        return batch_map(lambda split: function(shared, split), splits)

    if jax.local_device_count() == 1:
        return mapped(shared, splits)
    by_split, mesh = PartitionSpec("splits"), Mesh(jax.local_devices(), ("splits",))
    specs = (PartitionSpec(), by_split)
    return jax.shard_map(mapped, mesh=mesh, in_specs=specs, out_specs=by_split, check_vma=False)(shared, splits)


def _over_settings(function: Callable[[Model], Any], model: Model, values: dict[str, Array]) -> Any:
    if not values:
        return jax.tree.map(lambda part: jnp.asarray(part)[None], function(model))
    return batch_map(lambda setting: function(with_parameters(model, setting)), values)


def refit(model: Model, data: Data, values: dict[str, Array], path: Array | None, splits: tuple) -> Forecast:
    """Fit to each split's rows: once for each setting, or once for a whole path of them."""

    def one_split(shared: Any, split: tuple) -> Forecast:
        (data, values, path), (rows, counts, scored, seed) = shared, split
        staged = model.stage(data.take(rows, counts), data.X[scored])

        def one_setting(variant: Model) -> Forecast:
            loc, scale, status = variant.forecast(staged, seed, path)
            return Forecast(loc, scale, jnp.broadcast_to(jnp.int8(status), loc.shape[:-1]))

        return _over_settings(one_setting, model, values)

    return over_splits(one_split, (data, values, path), splits)


def held_out(model: Model, data: Data, values: dict[str, Array], padding: int, splits: tuple) -> Forecast:
    """Predict every split from one inverse `G` of the whole system.

    The residuals of the rows `H` that a split leaves out are `G[H, H]⁻¹ (G (y - ȳ))[H]`.
    """

    def one_split(shared: Any, split: tuple) -> Array:
        (G, y, pull, pull_of_ones), (left_out, places, count) = shared, split
        mean = (y.sum() - y[left_out].sum()) / count
        block = G.at[left_out[:, None], left_out].get(mode="promise_in_bounds")
        residual = cho_solve(cholesky(block), pull[left_out] - mean * pull_of_ones[left_out])
        return (y[left_out] - residual)[places]

    def one_setting(variant: Model) -> Array:
        system = variant.shared_system(data)
        assert system is not None
        K, y, restore = system
        G, centre = inverse(cholesky(K)), y.mean()
        vectors = (jnp.pad(v, (0, padding)) for v in (y - centre, G @ (y - centre), G.sum(axis=1)))
        # Short splits are filled out with rows of an identity block, which touch nothing.
        shared = (jax.scipy.linalg.block_diag(G, jnp.eye(padding, dtype=G.dtype)), *vectors)
        return restore(centre + over_splits(one_split, shared, splits))

    loc = jnp.swapaxes(_over_settings(one_setting, model, values), 0, 1)
    return Forecast(loc, None, jnp.zeros(loc.shape[:-1], jnp.int8))


def on_host(model: Model, data: Data, splits: tuple) -> Forecast:
    """Fit a model that runs outside JAX to each split in turn."""
    shape = (len(splits[0]), 1, splits[2].shape[1])
    loc, scale = np.full(shape, np.nan), np.full(shape, np.nan) if model.probabilistic else None
    status = np.full(shape[:2], Status.FAILED, np.int8)
    for index, (rows, counts, scored, seed) in enumerate(zip(*splits, strict=True)):
        try:
            fitted = train_eagerly(model, data.take(rows, counts), int(seed))
        except (FitError, np.linalg.LinAlgError):
            continue
        status[index], X = fitted.status, take_rows(data.X, scored)
        if scale is None:
            loc[index] = fitted.predict(X)
        else:
            predicted = fitted.predict_distribution(X)
            # A model that chose a log by itself is scored as a normal of the same median and spread.
            same = predicted.log == model.log_target
            loc[index], scale[index] = (predicted.loc, predicted.scale) if same else (predicted.median, predicted.std)
    return Forecast(loc, scale, status)
