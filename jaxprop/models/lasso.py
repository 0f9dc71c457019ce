"""The LASSO and elastic net, solved exactly by an active-set method.

Each step solves for the active coefficients with their signs held. If one would change sign, the step
stops there and drops it; otherwise the feature that most violates optimality joins. Unlike coordinate
descent, this is not slowed by collinear descriptors.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from jaxprop.errors import require
from jaxprop.models.base import Forecast, Model, Work
from jaxprop.models.data import Data
from jaxprop.models.linear import FittedLinear
from jaxprop.numerics.batching import coarse_bucket
from jaxprop.numerics.gaussian import mask
from jaxprop.numerics.linalg import cho_solve, cholesky
from jaxprop.numerics.parameters import Parameter, parameter, setting
from jaxprop.numerics.precision import Array
from jaxprop.numerics.status import Status

# Up to this many features, the whole Gram matrix costs less than its rows one at a time.
_FULL_GRAM = 128


class _Problem(NamedTuple):
    """Centred, weighted data. `X` has a row for each feature, and is the Gram matrix if there are few."""

    X: Any
    correlation: Any
    x_mean: Any
    y_mean: Any


class _Active(NamedTuple):
    """Slots for active features. An empty slot has sign zero."""

    feature: Any
    sign: Any
    value: Any
    gram_rows: Any


def _centre(data: Data) -> _Problem:
    share = data.weight / data.weight.sum()
    x_mean, y_mean, root = share @ data.X, share @ data.y, jnp.sqrt(share)
    X = (data.X - x_mean).T * root
    return _Problem(X @ X.T if len(X) <= _FULL_GRAM else X, X @ (root * (data.y - y_mean)), x_mean, y_mean)


def _descend(problem: _Problem, active: _Active, l1: Array, l2: Array, go: Array) -> tuple[_Active, Array]:
    """Improve until optimal, or until the slots run out. Also returns whether it is optimal."""
    slots, features = active.gram_rows.shape
    eps = jnp.finfo(problem.X.dtype).eps
    slack = l1 * eps**0.45 + jnp.max(jnp.abs(problem.correlation)) * eps**0.8

    def step(state: tuple) -> tuple:
        (feature, sign, value, rows), _, _, count = state
        used = sign != 0
        gram = rows[:, feature]
        # A trace of damping turns a dependent feature into a swap along the null direction.
        damping = jnp.diag(gram) * eps**0.8
        pull = jnp.where(used, problem.correlation[feature] - l1 * sign + damping * value, 0)
        target = cho_solve(cholesky(mask(gram, l2 + damping, used)), pull)
        reach = jnp.where(sign * target < 0, value / (value - target), 1)
        blocked, first = jnp.min(reach) < 1, jnp.argmin(reach)
        leaving = blocked & (jnp.arange(slots) == first)
        value = jnp.where(leaving, 0, value + jnp.min(reach) * (target - value))
        sign = jnp.where(leaving, 0, sign)

        gradient = (problem.correlation - value @ rows).at[jnp.where(used, feature, features)].set(0, mode="drop")
        worst, slot = jnp.argmax(jnp.abs(gradient)), jnp.argmin(used)
        violated = ~blocked & (jnp.abs(gradient[worst]) > l1 + slack)
        joins = violated & ~used[slot]
        if features <= _FULL_GRAM:
            row = jnp.where(joins, problem.X[worst], rows[slot])
        else:
            row = lax.cond(joins, lambda new, _: problem.X @ new, lambda _, old: old, problem.X[worst], rows[slot])
        here = joins & (jnp.arange(slots) == slot)
        feature, sign = jnp.where(here, worst, feature), jnp.where(here, jnp.sign(gradient[worst]), sign)
        return (_Active(feature, sign, value, rows.at[slot].set(row)), blocked | joins, ~blocked & ~violated, count + 1)

    state = lax.while_loop(lambda s: s[1] & (s[3] < 50 * slots + 100), step, (active, go, False, 0))
    return state[0], jnp.asarray(state[2])


def _solve(problem: _Problem, active: _Active, l1: Array, l2: Array) -> tuple[_Active, Array]:
    """Work in the first few slots for as long as they suffice, as a step costs their number cubed."""
    capacity, done = len(active.sign), jnp.asarray(False)
    for slots in [size for size in (32, 96, 256) if 1.5 * size < capacity] + [capacity]:
        head = _Active._make(part[:slots] for part in active)
        head, optimal = _descend(problem, head, l1, l2, ~done & ~jnp.any(active.sign[slots:]))
        active = _Active._make(whole.at[:slots].set(part) for whole, part in zip(active, head, strict=True))
        done |= optimal
    return active, done


class Lasso(Model):
    """Minimises `‖y - b - Xw‖² / 2n + alpha (l1_ratio ‖w‖₁ + (1 - l1_ratio) ‖w‖² / 2)`, as scikit-learn does."""

    alpha: Parameter = parameter(1.0)
    l1_ratio: float = setting(1.0)

    path_parameter = "alpha"

    def __check_init__(self) -> None:
        require(0 <= self.l1_ratio <= 1, "l1_ratio lies between 0 and 1.")

    def padded_size(self, rows: int) -> int:
        return coarse_bucket(rows)

    def work(self, rows: int, features: int, path: int = 0) -> Work:
        time = rows * features / 100 + min(rows, features) * features / 20 + 10 * (path + 5)
        return Work(time, 32.0 * features * (rows + (features if self.l1_ratio < 1 else 0) + path))

    def _path(self, problem: _Problem, rows: int, alphas: Array) -> FittedLinear:
        features, dtype = len(problem.X), problem.X.dtype
        slots = min(features, rows + 1) if self.l1_ratio == 1 else features
        zeros = jnp.zeros(slots, dtype)
        empty = _Active(jnp.zeros(slots, int), zeros, zeros, jnp.zeros((slots, features), dtype))

        def follow(active: _Active, alpha: Array) -> tuple[_Active, tuple[Array, Array]]:
            active, optimal = _solve(problem, active, alpha * self.l1_ratio, alpha * (1 - self.l1_ratio))
            return active, (jnp.zeros(features, dtype).at[active.feature].add(active.value), optimal)

        # From the strongest penalty down, each solution is a step or two from the last.
        order = jnp.argsort(-alphas)
        found = lax.scan(follow, empty, jnp.asarray(alphas, dtype)[order])[1]
        coefficients, optimal = (part[jnp.argsort(order)] for part in found)
        status = jnp.where(optimal, Status.OK, Status.NOT_CONVERGED)
        status = jnp.where(jnp.isfinite(coefficients).all(axis=1), status, Status.FAILED)
        return FittedLinear(coefficients, problem.y_mean - coefficients @ problem.x_mean, status=status)

    def path(self, data: Data, alphas: Array) -> FittedLinear:
        """The fits for many penalties, stacked along a first axis."""
        return self._path(_centre(data), len(data.y), alphas)

    def train(self, data: Data, seed: Any) -> FittedLinear:
        return jax.tree.map(lambda part: part[0], self.path(data, jnp.atleast_1d(self.alpha)))

    def stage(self, data: Data, X: Array) -> Any:
        return _centre(data), data.y, X

    def forecast(self, staged: Any, seed: Any, path: Array | None = None) -> Forecast:
        problem, y, X = staged
        fits = self._path(problem, len(y), jnp.atleast_1d(self.alpha) if path is None else path)
        loc = fits.intercept[:, None] + fits.coefficients @ X.T
        return Forecast(loc[0], None, fits.status[0]) if path is None else Forecast(loc, None, fits.status)
