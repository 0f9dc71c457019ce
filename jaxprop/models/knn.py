"""k-nearest-neighbour regression."""

from typing import Any

import equinox as eqx
import jax.numpy as jnp
from jax import lax

from jaxprop.errors import require
from jaxprop.kernels.stationary import squared_distances
from jaxprop.models.base import Fitted, Forecast, Model, Work, kernel_chunk
from jaxprop.models.data import Data
from jaxprop.numerics.batching import map_rows
from jaxprop.numerics.parameters import Parameter, parameter, setting
from jaxprop.numerics.precision import Array
from jaxprop.numerics.status import Status

_BLOCK = 64


def _least(values: Array, places: Array) -> tuple[Array, Array]:
    """Each row's least value and its first place. XLA's `argmin` is several times slower."""
    least = jnp.min(values, axis=1)
    return least, jnp.min(jnp.where(values == least[:, None], places, jnp.max(places)), axis=1)


def _average(squared: Array, y: Array, weight: Array, counts: Array, by_distance: bool) -> Array:
    """Predictions for each number of neighbours, taking the next nearest in turn: far cheaper than a sort.

    The least distance left in each block of training rows is kept, so a step reads one block.
    """
    width, rows = min(_BLOCK, len(y)), jnp.arange(len(squared))
    y, weight = (jnp.pad(part, (0, -len(part) % width)) for part in (y, weight))
    squared = jnp.where(weight > 0, jnp.pad(squared, ((0, 0), (0, len(y) - squared.shape[1]))), jnp.inf)
    blocks, counts = squared.reshape(len(squared), -1, width), jnp.asarray(counts)

    def take_next(state: tuple) -> tuple:
        least, last, last_place, taken, total, mass = state
        block = _least(least, jnp.arange(blocks.shape[1]))[1]
        distances, places = blocks[rows, block], block[:, None] * width + jnp.arange(width)

        def beyond(distance: Array, place: Array) -> Array:
            later = (distances > distance[:, None]) | ((distances == distance[:, None]) & (places > place[:, None]))
            return jnp.where(later, distances, jnp.inf)

        nearest, index = _least(beyond(last, last_place), places)
        least = least.at[rows, block].set(jnp.min(beyond(nearest, index), axis=1))
        votes = jnp.where(jnp.isfinite(nearest), jnp.clip(counts[:, None] - taken, 0, weight[index]), 0)
        if by_distance:
            votes *= lax.rsqrt(jnp.maximum(nearest, jnp.finfo(y.dtype).eps ** 4))
        taken = jnp.where(jnp.isfinite(nearest), taken + weight[index], jnp.inf)
        return least, nearest, index, taken, total + votes * y[index], mass + votes

    zero, sums = jnp.zeros(len(squared), y.dtype), jnp.zeros((len(counts), len(squared)), y.dtype)
    start = (jnp.min(blocks, axis=2), zero - 1, jnp.zeros_like(rows), zero, sums, sums)
    *_, total, mass = lax.while_loop(lambda state: jnp.min(state[3]) < jnp.max(counts), take_next, start)
    return total / mass


class FittedNeighbours(Fitted):
    """The training rows, kept to be looked up."""

    model: "NearestNeighbours"
    X: Array = eqx.field(repr=False)
    y: Array = eqx.field(repr=False)
    weight: Array = eqx.field(repr=False)

    @property
    def chunk_rows(self) -> int:
        return kernel_chunk(len(self.y))

    def point(self, X: Array) -> Array:
        return self.model.forecast((Data(self.X, self.y, self.weight), X), 0).loc


class NearestNeighbours(Model):
    """The mean of the `k` nearest rows, with `"uniform"` or inverse-`"distance"` weighting."""

    k: Parameter = parameter(5)
    weighting: str = setting("uniform")

    path_parameter = "k"

    def __check_init__(self) -> None:
        require(self.weighting in ("uniform", "distance"), "weighting is 'uniform' or 'distance'.")

    def work(self, rows: int, features: int, path: int = 0) -> Work:
        return Work(rows**2 * (features + 100) / 4e4, 24.0 * rows * (features + min(rows, 2048)))

    def train(self, data: Data, seed: Any) -> FittedNeighbours:
        return FittedNeighbours(self, data.X, data.y, data.weight)

    def forecast(self, staged: Any, seed: Any, path: Array | None = None) -> Forecast:
        (data, X), counts = staged, jnp.atleast_1d(self.k) if path is None else path

        def some(rows: Array) -> Array:
            return _average(
                squared_distances(rows, data.X), data.y, data.weight, counts, self.weighting == "distance"
            ).T

        # So few distances at a time stay in the cache.
        loc = map_rows(some, X, max(32, 2**19 // len(data.y), X.shape[1] // 2)).T
        return Forecast(loc[0] if path is None else loc, None, Status.OK)
