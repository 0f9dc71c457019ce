"""L-BFGS as a pure function, with the objective compiled once."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from jaxprop.numerics.precision import Array

_TRIALS = 20


class Minimum(NamedTuple):
    """The best point found, its value, and whether the search stopped by itself."""

    x: Array
    value: Array
    converged: Array


class _Trial(NamedTuple):
    step: Any
    value: Any
    gradient: Any
    accepted: Any
    count: Any


def minimise(
    objective: Callable[[Array], Array], start: Array, *, steps: int, tolerance: float, longest: float = 3.0
) -> Minimum:
    """Minimise a smooth function of a vector. Where it is NaN, the search backs off.

    Args:
        objective: The function.
        start: Where to begin.
        steps: The most iterations.
        tolerance: Stop after three iterations in a row that each gain less than this.
        longest: The most that any coordinate moves in one iteration.
    """
    import optax

    # optax's own line search compiles the objective several times over, so only its direction is used.
    curvature = optax.scale_by_lbfgs(memory_size=10)
    evaluate = jax.value_and_grad(objective)

    def search(x: Any, value: Any, gradient: Any, direction: Any) -> _Trial:
        slope = gradient @ direction

        def attempt(last: _Trial) -> _Trial:
            # The minimum of the parabola through the last trial, kept to a sensible fraction of it.
            vertex = -slope * last.step / (2 * (last.value - value - slope * last.step))
            step = jnp.where(last.count == 0, 1, last.step * jnp.clip(jnp.nan_to_num(vertex), 0.1, 0.5))
            new, new_gradient = evaluate(x + step * direction)
            accepted = (new <= value + 1e-4 * step * slope) & jnp.isfinite(new_gradient @ new_gradient)
            return _Trial(step, new, new_gradient, accepted, last.count + 1)

        first = _Trial(jnp.ones_like(value), value, gradient, False, 0)
        return lax.while_loop(lambda trial: ~trial.accepted & (trial.count < _TRIALS), attempt, first)

    def iterate(state: tuple) -> tuple:
        x, value, gradient, direction, memory, stalls, count = state
        trial = search(x, value, gradient, direction)
        stalls = jnp.where(trial.accepted, jnp.where(value - trial.value < tolerance, stalls + 1, 0), 3)
        x, value, gradient = jax.tree.map(
            lambda new, old: jnp.where(trial.accepted, new, old),
            (x + trial.step * direction, trial.value, trial.gradient),
            (x, value, gradient),
        )
        update, memory = curvature.update(gradient, memory, x)
        # Negative curvature can turn the direction uphill: forget it, and follow the gradient.
        downhill = jnp.vdot(update, gradient) > 0
        memory = memory._replace(weights_memory=jnp.where(downhill, jnp.maximum(memory.weights_memory, 0), 0))
        steepest = gradient / jnp.maximum(jnp.linalg.norm(gradient), 1e-30)
        direction = -jnp.where(downhill, update, steepest)
        direction /= jnp.maximum(jnp.max(jnp.abs(direction)) / longest, 1)
        return x, value, gradient, direction, memory, stalls, count + 1

    start = jnp.asarray(start)
    # From an infinite value and no direction, the first search is the first evaluation.
    zero = jnp.zeros_like(start)
    state = (start, jnp.full((), jnp.inf, start.dtype), zero, zero, curvature.init(start), 0, 0)
    x, value, *_, stalls, _ = lax.while_loop(lambda s: (s[5] < 3) & (s[6] <= steps), iterate, state)
    return Minimum(x, value, jnp.asarray(stalls >= 3))
