"""A model is a recipe; fitting it gives a separate value that predicts."""

import abc
import logging
from collections.abc import Callable, Iterable
from typing import Any, ClassVar, NamedTuple, Self

import equinox as eqx
import jax
import numpy as np

from jaxprop.errors import FitError, InputError, require
from jaxprop.kernels.base import bind_columns
from jaxprop.models.data import Data, check_data, check_matrix, column_names
from jaxprop.numerics.batching import bucket, pad_rows, require_memory
from jaxprop.numerics.parameters import Module, replace
from jaxprop.numerics.precision import Array, eager, is_traced
from jaxprop.numerics.predictive import Predictive
from jaxprop.numerics.status import Status

logger = logging.getLogger("jaxprop")


class Fitted(Module):
    """A fitted model. Under `jit`, `vmap` or `grad`, its methods are pure functions of their inputs.

    Attributes:
        status: How the fit ended.
        columns: The names of the inputs, if it was fitted to a DataFrame.
        width: How many inputs there are.
    """

    status: Any = eqx.field(default=0, kw_only=True, repr=False)
    columns: tuple[str, ...] | None = eqx.field(default=None, static=True, kw_only=True, repr=False)
    width: int | None = eqx.field(default=None, static=True, kw_only=True, repr=False)

    @property
    def traceable(self) -> bool:
        """Whether `point` and `distribution` are JAX functions."""
        return True

    @property
    def allows_missing(self) -> bool:
        return False

    @property
    def takes_table(self) -> bool:
        """Whether its inputs are a DataFrame with text in it, and not a matrix."""
        return False

    @property
    def chunk_rows(self) -> int:
        """How many rows to predict at once."""
        return 4096

    @abc.abstractmethod
    def point(self, X: Any) -> Array:
        """`predict`, without checks or chunks."""

    def distribution(self, X: Any, noise: bool = True) -> Predictive:
        """`predict_distribution`, without checks or chunks."""
        raise InputError("This model has no error bars of its own: fit jaxprop.Conformal(model) instead.")

    def interval(self, X: Any, level: float) -> tuple[Array, Array]:
        """`predict_interval`, without checks or chunks."""
        return self.distribution(X).interval(level)

    def predict(self, X: Any) -> Any:
        """The prediction for each row: the mean, or the median under a log target. No variance is computed."""
        return self.in_chunks(_point, X)

    def predict_distribution(self, X: Any, *, noise: bool = True) -> Predictive:
        """The distribution of a new measurement, or with `noise=False` of the underlying function."""
        return self.in_chunks(_distribution, X, noise)

    def predict_interval(self, X: Any, level: float = 0.9) -> tuple[Any, Any]:
        """The lower and upper ends of an interval for a new measurement."""
        return self.in_chunks(_interval, X, level)

    def distribution_and_interval(self, X: Any) -> tuple[Predictive, Any, Any]:
        """`predict_distribution` and the ends of the 90% interval, for the cost of one."""
        predicted = self.predict_distribution(X)
        return predicted, *predicted.interval()

    def check_inputs(self, X: Any) -> Any:
        X = check_matrix(X, self.columns, self.allows_missing)
        require(self.width in (None, X.shape[1]), f"The model takes {self.width} features, not {X.shape[1]}.")
        return X

    def in_chunks(self, method: Any, X: Any, *options: Any) -> Any:
        """Apply an `eager` function of this model and some rows to any number of rows, in bounded memory."""
        X = self.check_inputs(X)
        if is_traced((self, X)):
            return method(self, X, *options)

        def run(rows: Any) -> Any:
            if not self.traceable:
                return method.__wrapped__(self, rows, *options)
            size = min(max(16, 1 << (len(rows) - 1).bit_length()), bucket(len(rows)) * 5 // 4 // 16 * 16)
            padded = pad_rows(rows, size, None if len(rows) else 1.0)
            return jax.tree.map(lambda values: values[: len(rows)].copy(), method(self, padded, *options))

        step = self.chunk_rows
        pieces = [run(X[start : start + step]) for start in range(0, max(len(X), 1), step)]
        return pieces[0] if len(pieces) == 1 else jax.tree.map(lambda *parts: np.concatenate(parts), *pieces)


_point = eager(lambda fitted, X: fitted.point(X))
_distribution = eager(lambda fitted, X, noise: fitted.distribution(X, noise))
_interval = eager(lambda fitted, X, level: fitted.interval(X, level))


def kernel_chunk(basis_rows: int) -> int:
    """The rows to predict at once that keep a cross-covariance near 32 MB."""
    return int(np.clip(1 << (2**22 // basis_rows).bit_length(), 1024, 16384))


class Forecast(NamedTuple):
    """A fit's predictions for held-out rows. With a path, each has a leading axis over its values."""

    loc: Any
    scale: Any
    status: Any


class Work(NamedTuple):
    """A rough cost of one fit, from which routes and chunks are chosen."""

    microseconds: float
    bytes: float


def cholesky_work(rows: int) -> Work:
    """The cost of building and solving one positive-definite system on one core."""
    return Work(0.0065 * rows**2 + rows**3 / 1.2e5 + 2, 26.0 * rows**2)


class Model(Module):
    """How to learn from data. A new model needs `train`; the rest lets sweeps take faster routes."""

    #: The parameter whose values `forecast` can serve together, if any.
    path_parameter: ClassVar[str | None] = None

    @property
    def traceable(self) -> bool:
        """Whether `train` is a JAX function. If not, it gets NumPy rows without padding."""
        return True

    @property
    def holds_gil(self) -> bool:
        """Whether fits need processes, not threads, to run side by side."""
        return False

    @property
    def probabilistic(self) -> bool:
        return False

    @property
    def log_target(self) -> bool:
        return False

    @property
    def allows_missing(self) -> bool:
        return False

    @abc.abstractmethod
    def train(self, data: Data, seed: Any) -> Fitted:
        """`fit`, without checks. It follows the dtype of its inputs."""

    def fit(self, X: Any, y: Any, *, sigma: Any = None, weights: Any = None, groups: Any = None, seed: int = 0) -> Any:
        """Learn from data, in float64, and return the fitted model.

        Args:
            X: A row for each point: a NumPy or JAX array, or a DataFrame.
            y: The target.
            sigma: Each row's standard error, for the models that use it.
            weights: How many times each row counts.
            groups: Labels of the rows that any validation inside the fit keeps together.
            seed: The source of all randomness in the fit.
        """
        model, data = self.bind(X, y, sigma, weights, groups)
        fitted = model.train(data, seed) if is_traced((model, data, seed)) else train_eagerly(model, data, seed)
        return replace(fitted, columns=column_names(X), width=data.X.shape[1])

    def bind(self, X: Any, y: Any, sigma: Any, weights: Any, groups: Any) -> tuple[Self, Data]:
        """Checked data, and this model with its kernels' column names resolved."""
        data = check_data(self.check_inputs(X), y, sigma, weights, groups)
        if self.log_target and not is_traced(data.y):
            bad = np.flatnonzero(data.y <= 0)
            require(not len(bad), f"A log target must be positive, and y is not in row {bad[:12].tolist()}.")
        return bind_columns(self, column_names(X)), data

    def check_inputs(self, X: Any) -> Any:
        return check_matrix(X, allow_missing=self.allows_missing)

    def work(self, rows: int, features: int, path: int = 0) -> Work:
        """The cost of one fit, or of a path of so many values."""
        return Work(1e5, 64.0 * rows * features)

    def padded_size(self, rows: int) -> int:
        """What so many rows are padded to, so that similar sizes share a compilation."""
        return bucket(rows)

    def suited_to(self, rows: int) -> "Model":
        """The same model with the solver that suits so many rows, when it is not being traced."""
        return self

    def holding(self, paths: Iterable[str]) -> Self:
        """This model, told not to learn the parameters at these paths."""
        return self

    def stage(self, data: Data, X: Array) -> Any:
        """The part of a fit and its prediction for `X` that no parameter changes."""
        return data, X

    def forecast(self, staged: Any, seed: Any, path: Array | None = None) -> Forecast:
        """Fit and predict from what `stage` returned, for each value of `path_parameter` in `path`."""
        data, X = staged
        fitted = self.train(data, seed)
        if not self.probabilistic:
            return Forecast(fitted.point(X), None, fitted.status)
        predicted = fitted.distribution(X)
        return Forecast(predicted.loc, predicted.scale, fitted.status)

    def shared_system(self, data: Data) -> tuple[Array, Array, Callable[[Array], Array]] | None:
        """If every fold is a centred solve with rows of one matrix: it, the target, and the map back."""
        return None


_train = eager(lambda model, data, seed: model.train(data, seed))


def train_eagerly(model: Model, data: Data, seed: int) -> Any:
    """Train on checked NumPy data, and raise if the fit breaks down."""
    if not data.weight.all():
        data = data.take(np.flatnonzero(data.weight))
    rows, name = len(data.y), type(model).__name__
    advice = "Use SparseGaussianProcess, or fewer rows."
    require_memory(model.work(*data.X.shape).bytes, f"Fitting {name} to {rows:,} rows", advice)
    model = model.suited_to(rows)
    if model.traceable:
        fitted = _train(model, data.padded(model.padded_size(rows)), np.uint32(seed))
    else:
        fitted = model.train(data, seed)
    if fitted.status == Status.FAILED:
        raise FitError(
            f"Fitting {name} broke down. The kernel may not be positive semi-definite on these rows "
            "(see jaxprop.check_kernel), or the noise or penalty may be too small."
        )
    if fitted.status == Status.JITTER:
        logger.warning("The covariance was singular, so jitter was added to its diagonal: see `jitter`.")
    return fitted
