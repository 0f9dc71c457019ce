"""The multi-layer perceptron, with scikit-learn's objective and initialisation."""

from collections.abc import Callable
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.flatten_util import ravel_pytree

from jaxprop.errors import require
from jaxprop.models.base import Fitted, Model, Work
from jaxprop.models.data import Data
from jaxprop.numerics.batching import coarse_bucket
from jaxprop.numerics.linalg import unbatched
from jaxprop.numerics.optimise import minimise
from jaxprop.numerics.parameters import Parameter, nonnegative, parameter, setting
from jaxprop.numerics.precision import Array
from jaxprop.numerics.status import Status

ACTIVATIONS: dict[str, Callable[[Any], Any]] = {
    "identity": lambda x: x,
    "logistic": jax.nn.sigmoid,
    "tanh": jnp.tanh,
    "relu": jax.nn.relu,
}
SOLVERS = ("lbfgs", "sgd", "adam")
SCHEDULES = ("constant", "invscaling", "adaptive")
_BATCH = 200

#: Each layer's weights, with its biases as a last row.
Layers = tuple[Array, ...]


def _forward(layers: Layers, X: Array, activation: str) -> Array:
    # A column of ones folds the first bias, and its gradient, into the matrix product.
    hidden = jnp.pad(X, ((0, 0), (0, 1)), constant_values=1) @ layers[0]
    for layer in layers[1:]:
        hidden = ACTIVATIONS[activation](hidden) @ layer[:-1] + layer[-1]
    return hidden[:, 0]


class FittedMLP(Fitted):
    """A trained network."""

    layers: Layers = eqx.field(repr=False)
    activation: str = eqx.field(static=True)

    def point(self, X: Array) -> Array:
        return _forward(self.layers, X, self.activation)


def _sizes(hidden: Any) -> tuple[int, ...]:
    return tuple(int(size) for size in np.atleast_1d(hidden))


class MLP(Model):
    """Minimises `(Σ (y - f(x))² + alpha ‖W‖²) / 2n`. It trains in float32, and expects scaled data.

    Args:
        hidden: The width of each hidden layer.
        activation: `identity`, `logistic`, `tanh` or `relu`.
        alpha: The L2 penalty.
        solver: `lbfgs`, or `sgd` or `adam` on batches of 200 rows.
        learning_rate: The first step size of `sgd` and `adam`.
        schedule: `constant`; `invscaling`, which divides it by the root of the epoch; or `adaptive`, which
            divides it by five whenever ten epochs bring no gain.
        steps: The most L-BFGS iterations, or the number of epochs.
    """

    hidden: tuple[int, ...] = setting((100,), converter=_sizes)
    activation: str = setting("tanh")
    alpha: Parameter = parameter(1e-4, nonnegative)
    solver: str = setting("lbfgs")
    learning_rate: Parameter = parameter(1e-3)
    schedule: str = setting("constant")
    steps: int = setting(200)

    def __check_init__(self) -> None:
        for name, choices in (("activation", tuple(ACTIVATIONS)), ("solver", SOLVERS), ("schedule", SCHEDULES)):
            require(getattr(self, name) in choices, f"{name} is one of {', '.join(choices)}.")
        require(all(size > 0 for size in self.hidden), "A hidden layer needs at least one unit.")

    def padded_size(self, rows: int) -> int:
        return coarse_bucket(rows)

    def work(self, rows: int, features: int, path: int = 0) -> Work:
        weights = sum(a * b for a, b in zip((features, *self.hidden), (*self.hidden, 1), strict=True))
        return Work(
            self.steps * (50 + rows * weights / 5e3), 32.0 * rows * (features + sum(self.hidden)) + 200 * weights
        )

    def _initial(self, features: int, inputs: int, key: Array) -> Layers:
        """Random weights of the size that suits so many features, for `inputs` of them or of their directions."""
        shapes = list(zip((features, *self.hidden), (*self.hidden, 1), strict=True))
        gain = 2 if self.activation == "logistic" else 6
        limits = tuple(jnp.full((a + 1, b), (gain / (a + b)) ** 0.5, jnp.float32) for a, b in shapes)
        flat, unravel = ravel_pytree((limits[0][: inputs + 1], *limits[1:]))
        return unravel(flat * jax.random.uniform(key, flat.shape, jnp.float32, -1, 1))

    def _loss(self, layers: Layers, X: Array, y: Array, weight: Array) -> Array:
        penalty = jnp.float32(self.alpha) * sum(jnp.sum(layer[:-1] ** 2) for layer in layers)
        return (weight @ (_forward(layers, X, self.activation) - y) ** 2 + penalty) / (
            2 * jnp.maximum(weight.sum(), 1e-9)
        )

    def _descend(self, layers: Layers, rows: tuple[Array, ...], key: Array) -> Layers:
        import optax

        rate = jnp.float32(self.learning_rate)
        optimiser = optax.adam(rate) if self.solver == "adam" else optax.sgd(rate, momentum=0.9, nesterov=True)
        plateau = optax.contrib.reduce_on_plateau(factor=0.2, patience=10, rtol=1e-4)
        count = len(rows[1])
        batches = -(-count // _BATCH)
        size = -(-count // batches)
        order = jax.random.permutation(key, batches * size)
        rows = tuple(jnp.pad(part, [(0, batches * size - count)] + [(0, 0)] * (part.ndim - 1))[order] for part in rows)

        def epoch(state: tuple, number: Array) -> tuple[tuple, None]:
            layers, memory, watch = state
            factor = {"constant": 1, "invscaling": (number + 1.0) ** -0.5, "adaptive": watch.scale}[self.schedule]

            def update(inner: tuple, batch: tuple) -> tuple[tuple, Array]:
                loss, gradient = jax.value_and_grad(self._loss)(inner[0], *batch)
                change, memory = optimiser.update(gradient, inner[1])
                return (optax.apply_updates(inner[0], optax.tree.scale(factor, change)), memory), loss

            # Rolling the shuffled rows changes the batches at a fraction of the cost of a new shuffle.
            dealt = tuple(jnp.roll(p, number * 37, axis=0).reshape(batches, size, *p.shape[1:]) for p in rows)
            (layers, memory), losses = lax.scan(update, (layers, memory), dealt)
            return (layers, memory, plateau.update(layers, watch, value=losses.mean())[1]), None

        start = (layers, optimiser.init(layers), plateau.init(layers))
        return lax.scan(epoch, start, jnp.arange(self.steps, dtype=jnp.int32))[0][0]

    def _quasi_newton(self, rows: tuple[Array, ...], key: Array) -> Layers:
        X, directions = rows[0], None
        if X.shape[1] > 1.25 * len(X):
            # The best first layer lies in the span of the rows, which has far fewer dimensions.
            directions, triangle = unbatched(lambda A: jnp.linalg.qr(A))(X.T)
            X = triangle.T
        start, unravel = ravel_pytree(self._initial(rows[0].shape[1], X.shape[1], key))
        found = minimise(
            lambda w: self._loss(unravel(jnp.asarray(w)), X, *rows[1:]), start, steps=self.steps, tolerance=1e-9
        )
        first, *others = unravel(jnp.asarray(found.x))
        return (first if directions is None else jnp.vstack([directions @ first[:-1], first[-1]]), *others)

    def train(self, data: Data, seed: Any) -> FittedMLP:
        rows = tuple(jnp.asarray(part, jnp.float32) for part in (data.X, data.y, data.weight))
        (first, second), features = jax.random.split(jax.random.key(seed)), data.X.shape[1]
        if self.solver == "lbfgs":
            layers = self._quasi_newton(rows, first)
        else:
            layers = self._descend(self._initial(features, features, first), rows, second)
        status = jnp.where(jnp.isfinite(self._loss(layers, *rows)), Status.OK, Status.FAILED)
        return FittedMLP(layers, self.activation, status=status)
