"""ε-insensitive support-vector regression, by an interior-point method.

It takes about a dozen Newton steps whatever `C` is, so all the fits of a batch finish together, and it
stops on the duality gap, which bounds the error of the objective.
"""

import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxprop.errors import require
from jaxprop.kernels.base import Kernel
from jaxprop.kernels.stationary import RBF
from jaxprop.models.base import Forecast, Model, Work, cholesky_work
from jaxprop.models.data import Data
from jaxprop.models.krr import KernelExpansion
from jaxprop.models.linear import FittedLinear
from jaxprop.numerics.batching import on_cpu
from jaxprop.numerics.linalg import add_diagonal, cho_solve, cholesky
from jaxprop.numerics.parameters import Parameter, nonnegative, parameter, setting
from jaxprop.numerics.precision import Array, eager
from jaxprop.numerics.status import Status
from jaxprop.transforms.inputs import moments

_GAP = 1e-4
_LARGE_ROWS = 1800
_Solver = Callable[[Array], Array]


class _System(NamedTuple):
    """A Gram matrix `K`, as its product with a vector and a factoriser of `K + diag(1 / g)`."""

    times: _Solver
    factor: Callable[[Array], _Solver]


def _kernel_system(K: Array) -> _System:
    def factor(g: Array) -> _Solver:
        root = jnp.sqrt(g)[:, None]
        L = cholesky(add_diagonal(root * K * root.T, 1))
        return lambda B: root * cho_solve(L, root * B)

    return _System(lambda beta: K @ beta, factor)


def _linear_system(X: Array) -> _System:
    if X.shape[1] > 0.55 * len(X):
        return _kernel_system(X @ X.T)

    def factor(g: Array) -> _Solver:
        weighted = X.T * g
        L = cholesky(add_diagonal(weighted @ X, 1))
        return lambda B: g[:, None] * (B - X @ cho_solve(L, weighted @ B))

    return _System(lambda beta: X @ (beta @ X), factor)


class _Point(NamedTuple):
    """Dual variables in (0, 1) for each side of the tube, their bounds' multipliers, and the intercept."""

    share: Any
    room: Any
    low: Any
    high: Any
    intercept: Any


def _newton_step(system: _System, point: _Point, bound: Array, slope: Array) -> _Point:
    """Mehrotra's predictor and corrector. `slope` is the dual's gradient, without the bounds' multipliers."""
    share, room, low, high, _ = point
    side, counts = jnp.array([[1], [-1]], share.dtype), bound / (2 * bound.sum())
    ease = 1 / (low / share + high / room)
    solve = system.factor(bound * ease.sum(axis=0))
    ones = solve(jnp.ones_like(bound)[:, None])[:, 0]
    imbalance = bound @ (share[0] - share[1])

    def direction(aim_low: Any, aim_high: Any) -> _Point:
        push = aim_low / share - aim_high / room - slope
        level = jnp.sum(side * push * ease, axis=0) / ease.sum(axis=0)
        free = solve(level[:, None])[:, 0]
        shift = (free.sum() + imbalance) / ones.sum()
        moved = level - (free - shift * ones) / jnp.where(bound > 0, bound * ease.sum(axis=0), 1)
        change = jnp.where(bound > 0, (push - side * moved) * ease, 0)
        rise_low, rise_high = (aim_low - low * change) / share - low, (aim_high + high * change) / room - high
        return _Point(change, -change, rise_low * (bound > 0), rise_high * (bound > 0), shift)

    def advance(change: _Point, caution: float) -> _Point:
        worst = jnp.max(-jnp.stack(change[:4]) / jnp.stack(point[:4]))
        length = 1 / jnp.maximum(worst / caution, 1)
        return _Point._make(now + length * step for now, step in zip(point, change, strict=True))

    def gap(at: _Point) -> Array:
        return jnp.sum(counts * (at.share * at.low + at.room * at.high)) / 2

    guess = direction(0, 0)
    aim = gap(point) * (gap(advance(guess, 1.0)) / gap(point)) ** 3
    return advance(direction(aim - guess.share * guess.low, aim - guess.room * guess.high), 0.995)


def _solve_dual(system: _System, y: Array, weight: Array, C: Array, epsilon: Array) -> tuple[Array, Array, Array]:
    """The dual coefficients, the intercept and the status."""
    centre, scale = moments(y, weight)
    y, bound, epsilon = (y - centre) / scale, C * weight / scale, epsilon / scale
    side = jnp.array([[1], [-1]], y.dtype)

    def assess(point: _Point) -> tuple[Array, Array, Array]:
        beta = bound * (point.share[0] - point.share[1])
        f = system.times(beta)
        residual = y - f - point.intercept
        primal = beta @ f / 2 + bound @ jnp.maximum(jnp.abs(residual) - epsilon, 0)
        dual = beta @ y - beta @ f / 2 - epsilon * jnp.abs(beta).sum()
        return (beta, epsilon - side * residual, (primal - dual) / (primal + 1e-9 * jnp.minimum(bound.sum(), 1)))

    def iterate(state: tuple) -> tuple:
        point, slope, best, count = state
        point = _newton_step(system, point, bound, slope)
        beta, slope, gap = assess(point)
        # Rounding can spoil the last steps, so the best point is kept.
        best = jax.tree.map(lambda new, old: jnp.where(gap < best[0], new, old), (gap, beta, point.intercept), best)
        return point, slope, best, jnp.where(jnp.isfinite(gap), count + 1, 100)

    half, slope, zero = jnp.full((2, len(y)), 0.5, y.dtype), epsilon - side * y, jnp.zeros((), y.dtype)
    start = _Point(half, half, jnp.maximum(slope, 0) + 0.3, jnp.maximum(-slope, 0) + 0.3, zero)
    state = (start, slope, (zero + jnp.inf, jnp.zeros_like(y), zero), 0)
    gap, beta, intercept = lax.while_loop(lambda s: (s[2][0] > _GAP) & (s[3] < 60), iterate, state)[2]
    status = jnp.where(gap < 10 * _GAP, Status.OK, jnp.where(jnp.isfinite(gap), Status.NOT_CONVERGED, Status.FAILED))
    return beta * scale, centre + intercept * scale, status


class SVR(Model):
    """Minimises `‖f‖² / 2 + C Σ max(0, |y - b - f(x)| - epsilon)` with any kernel."""

    kernel: Kernel = eqx.field(default_factory=RBF)
    C: Parameter = parameter(1.0)
    epsilon: Parameter = parameter(0.1, nonnegative)

    def work(self, rows: int, features: int, path: int = 0) -> Work:
        once = cholesky_work(rows)
        return Work(15 * once.microseconds, 2 * once.bytes + 24.0 * rows * features)

    def train(self, data: Data, seed: Any) -> KernelExpansion:
        system = _kernel_system(self.kernel.matrix(data.X, data.X))
        beta, intercept, status = _solve_dual(system, data.y, data.weight, self.C, self.epsilon)
        return KernelExpansion(self.kernel, data.X, beta, intercept, status=status)

    def stage(self, data: Data, X: Array) -> Any:
        return self.kernel.prepare(data.X, data.X), self.kernel.prepare(X, data.X), data.y, data.weight

    def forecast(self, staged: Any, seed: Any, path: Array | None = None) -> Forecast:
        within, across, y, weight = staged
        beta, intercept, status = _solve_dual(_kernel_system(self.kernel.gram(within)), y, weight, self.C, self.epsilon)
        return Forecast(intercept + self.kernel.gram(across) @ beta, None, status)

    def suited_to(self, rows: int) -> "SVR":
        large = type(self) is SVR and rows >= _LARGE_ROWS and on_cpu()
        return _LargeSVR(self.kernel, self.C, self.epsilon) if large else self


class _LargeSVR(SVR):
    """Tries libsvm first. Its steps are linear in the rows, but a large `C` needs millions of them."""

    @property
    def traceable(self) -> bool:
        return False

    def train(self, data: Data, seed: Any) -> KernelExpansion:
        from sklearn import config_context, svm
        from sklearn.exceptions import ConvergenceWarning

        centre, scale = map(float, moments(data.y, data.weight))
        # So many steps take about half as long as the interior-point method would.
        options = {"max_iter": len(data.y) ** 2 // 80, "cache_size": 4 * len(data.y) ** 2 / 1e6 + 1}
        solver = svm.SVR(kernel="precomputed", C=float(self.C / scale), epsilon=float(self.epsilon / scale), **options)
        K = self.kernel(data.X)
        if np.isfinite(K.sum()):
            with (
                warnings.catch_warnings(action="ignore", category=ConvergenceWarning),
                config_context(assume_finite=True),
            ):
                solver.fit(K, (data.y - centre) / scale, data.weight)
            if not solver.fit_status_ and len(solver.support_):
                weights, intercept = scale * solver.dual_coef_[0], np.asarray(centre + scale * solver.intercept_[0])
                return KernelExpansion(self.kernel, data.X[solver.support_], weights, intercept)
        del K
        return _by_interior_point(SVR(self.kernel, self.C, self.epsilon), data)


_by_interior_point = eager(lambda model, data: model.train(data, 0))


def as_orders(orders: Any) -> tuple[int, ...] | None:
    return None if orders is None else tuple(int(order) for order in orders)


class LinearSVR(Model):
    """Minimises `‖w‖² / 2 + C Σ max(0, |y - b - w·x| - epsilon)`.

    With `orders`, one for each column, the fit is sequential: the lowest order first, then each higher
    one to what is left.
    """

    C: Parameter = parameter(1.0)
    epsilon: Parameter = parameter(0.1, nonnegative)
    orders: tuple[int, ...] | None = setting(None, converter=as_orders)

    def work(self, rows: int, features: int, path: int = 0) -> Work:
        size = min(rows, features)
        return Work(15 * (cholesky_work(size).microseconds + rows * size**2 / 2e4), 64.0 * rows * features)

    def train(self, data: Data, seed: Any) -> FittedLinear:
        features = data.X.shape[1]
        orders = np.array(self.orders or (1,) * features)
        require(len(orders) == features, f"There are {len(orders)} orders for {features} columns.")
        coefficients, left = jnp.zeros_like(data.X[0]), data.y
        intercept: Any = 0.0
        status: Any = Status.OK
        for order in np.unique(orders):
            columns = np.flatnonzero(orders == order)
            X = data.X[:, columns]
            centre = data.weight @ X / data.weight.sum()
            beta, offset, ended = _solve_dual(_linear_system(X - centre), left, data.weight, self.C, self.epsilon)
            slopes = beta @ (X - centre)
            offset -= centre @ slopes
            coefficients, intercept = coefficients.at[columns].set(slopes), intercept + offset
            status, left = jnp.maximum(status, ended), left - offset - X @ slopes
        return FittedLinear(coefficients, intercept, status=status)
