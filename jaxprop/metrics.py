"""Scores of predictions, along the last axis, for NumPy or JAX arrays.

The error is `e = predicted - true` and the relative error is `r = 100 e / true`. `where` marks the rows
that count, so that padded folds can be scored together.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from jaxprop.errors import InputError, listing, require
from jaxprop.numerics.precision import Array, as_float, namespace
from jaxprop.numerics.predictive import Predictive

#: The eleven metrics of the small-data protocol.
PROTOCOL = ("me", "mede", "mpe", "medpe", "mae", "medae", "mape", "medape", "mse", "medse", "r2")
#: Those of them whose best value is zero, from either side.
BIAS = PROTOCOL[:4]
POINT = (*PROTOCOL, "rmse", "within_1", "within_5", "within_10")
DISTRIBUTION = ("nlpd", "crps", "coverage")


def _mean(values: Array, where: Any) -> Array:
    if where is None:
        return values.mean(axis=-1)
    return namespace(values, where).where(where, values, 0).sum(axis=-1) / where.sum(axis=-1)


def _median(values: Array, where: Any) -> Array:
    xp = namespace(values, where)
    where = xp.ones(values.shape[-1], bool) if where is None else where
    ordered = xp.sort(xp.where(where, values, np.inf), axis=-1)
    count = xp.broadcast_to(where.sum(axis=-1, keepdims=True), (*ordered.shape[:-1], 1))
    middle = sum(xp.take_along_axis(ordered, place, axis=-1) for place in ((count - 1) // 2, count // 2))
    return xp.where(xp.isnan(ordered[..., -1]), np.nan, middle[..., 0] / 2)  # type: ignore[index]


_ERRORS: dict[str, Callable[[Any, Any], Any]] = {
    "e": lambda error, y: error,
    "pe": lambda error, y: error * (100 / y),
    "ae": lambda error, y: abs(error),
    "ape": lambda error, y: abs(error * (100 / y)),
    "se": lambda error, y: error * error,
}


def _share(hit: Array, value: Array, where: Any) -> Array:
    # A failed prediction is not a miss: it makes the score NaN.
    return _mean(namespace(value).where(value == value, hit, np.nan), where)


def _point_score(name: str, y: Any, predicted: Any, where: Any) -> Array:
    error = predicted - y
    if name == "rmse":
        return _mean(error * error, where) ** 0.5
    if name == "r2":
        return 1 - _mean(error * error, where) / _mean((y - _mean(y, where)[..., None]) ** 2, where)
    if name.startswith("within_"):
        return _share(abs(error) <= abs(y) * float(name.removeprefix("within_")) / 100, error, where)
    if name.startswith("med") and name != "me":
        return _median(_ERRORS[name[3:]](error, y), where)
    return _mean(_ERRORS[name[1:]](error, y), where)


def check_name(name: str) -> str:
    """A metric's name in lower case, or an error that lists the real ones."""
    name = name.lower()
    stem, _, number = name.partition("_")
    numbered = stem in ("within", "coverage") and number.replace(".", "", 1).isdigit()
    if name not in POINT + DISTRIBUTION and not numbered:
        raise InputError(f"There is no metric '{name}'. There are: {listing(POINT + DISTRIBUTION, 30)}.")
    return name


def score(name: str, y: Any, predicted: Any, where: Any = None) -> Any:
    """Score predictions against true values.

    Args:
        name: The mean (`m…`) or median (`med…`) of the error `e`, the percentage error `pe`, their
            absolute values `ae` and `ape`, or the squared error `se`; `r2`; `rmse`; `within_5` for the
            share of rows within 5%; `nlpd`; `crps`; `coverage` of the 90% interval, or `coverage_95`.
        y: The true values.
        predicted: Point predictions, or a `Predictive`, which the last three metrics need.
        where: The rows that count.
    """
    name = check_name(name)
    y = y if namespace(y) is not np else as_float(y)
    with np.errstate(divide="ignore", invalid="ignore"):
        if not name.startswith(DISTRIBUTION):
            point = predicted.median if isinstance(predicted, Predictive) else predicted
            point = point if namespace(point) is not np else as_float(point)
            require(point.shape[-1:] == y.shape[-1:], f"{point.shape} predictions for {y.shape} values.")
            return _point_score(name, y, point, where)
        require(isinstance(predicted, Predictive), f"'{name}' needs a model that predicts a distribution.")
        if name == "nlpd":
            return _mean(-predicted.log_density(y), where)
        if name == "crps":
            return _mean(predicted.crps(y), where)
        lower, upper = predicted.interval(float(name.partition("_")[2] or 90) / 100)
        return _share((lower <= y) & (y <= upper), lower, where)


def as_loss(name: str, value: Any) -> Any:
    """A score turned so that lower is better."""
    name = check_name(name)
    if name.startswith("coverage"):
        return abs(value - float(name.partition("_")[2] or 90) / 100)
    return abs(value) if name in BIAS else -value if name.startswith(("r2", "within")) else value


def irreducible_error(y: Any, sigma: Any) -> dict[str, float]:
    """The error that a perfect model would still show, given each row's standard error.

    `relative_sigma` is the mean relative standard error in percent: a model whose MAPE is below it
    counts as successful.
    """
    y, sigma = as_float(y), as_float(sigma)
    with np.errstate(divide="ignore", invalid="ignore"):
        relative = float(np.mean(100 * sigma / abs(y)))
    folded = (2 / np.pi) ** 0.5
    mse, mae = float(np.mean(sigma**2)), folded * float(np.mean(sigma))
    return {"mse": mse, "rmse": mse**0.5, "mae": mae, "mape": folded * relative, "relative_sigma": relative}
