"""Training data, and the checks that turn a caller's arrays into it."""

from typing import Any, NamedTuple

import numpy as np

from jaxprop.errors import InputError, listing, require
from jaxprop.kernels.base import as_rows
from jaxprop.numerics.batching import pad_rows
from jaxprop.numerics.precision import as_float, is_traced


class Data(NamedTuple):
    """Rows to learn from.

    Attributes:
        X: The inputs.
        y: The target.
        weight: How many times each row counts. Padding has weight zero; a bootstrap has whole numbers.
        sigma: Each row's standard error, if known.
        groups: Whole numbers that mark the rows which validation must keep together.
    """

    X: Any
    y: Any
    weight: Any
    sigma: Any = None
    groups: Any = None

    def take(self, rows: Any, weight: Any = None) -> "Data":
        """Some of the rows, with their weights multiplied by `weight`."""
        part = Data._make(None if values is None else take_rows(values, rows) for values in self)
        return part if weight is None else part._replace(weight=part.weight * weight)

    def padded(self, size: int) -> "Data":
        """The same rows, followed by copies of the first at weight zero."""
        longer = Data._make(None if values is None else pad_rows(values, size) for values in self)
        return longer._replace(weight=pad_rows(self.weight, size, 0))


def take_rows(values: Any, rows: Any) -> Any:
    return values.iloc[rows] if hasattr(values, "iloc") else values[rows]


def column_names(X: Any) -> tuple[str, ...] | None:
    return tuple(str(name) for name in X.columns) if hasattr(X, "columns") else None


def _numbers(name: str, values: Any) -> Any:
    try:
        return as_float(values)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must hold numbers only: {error}") from error


def _refuse_rows(bad: np.ndarray, problem: str) -> None:
    if bad.any():
        raise InputError(f"{problem} in row {listing(np.flatnonzero(bad))} (counting from 0).")


def check_matrix(X: Any, columns: tuple[str, ...] | None = None, allow_missing: bool = False) -> Any:
    """A float matrix. A DataFrame's columns are found by name if `columns` is given."""
    if columns is not None and (names := column_names(X)) is not None and names != columns:
        absent = [name for name in columns if name not in names]
        require(not absent, f"The model needs column {listing(absent)}. There are: {listing(names)}.")
        X = X.iloc[:, [names.index(name) for name in columns]]
    X = as_rows(_numbers("X", X))
    require(X.ndim == 2 and X.shape[1], f"X must have rows and columns, not shape {X.shape}.")
    if not allow_missing and not is_traced(X) and not np.isfinite(X).all():
        _refuse_rows(~np.isfinite(X).all(axis=1), "X needs Impute() in a Pipeline: it is NaN or infinite")
    return X


def _vector(name: str, values: Any, rows: int, nonnegative: bool = False) -> Any:
    values = _numbers(name, values)
    if values.shape == (rows, 1):
        values = values[:, 0]
    if values.ndim == 0 and nonnegative:
        values = values * np.ones(rows)
    require(values.shape == (rows,), f"X has {rows} rows, but {name} has shape {values.shape}.")
    if not is_traced(values):
        _refuse_rows(~np.isfinite(values), f"{name} is NaN or infinite")
        _refuse_rows(nonnegative & (values < 0), f"{name} is negative")
    return values


def group_codes(groups: Any, rows: int) -> np.ndarray:
    """Labels of any kind as whole numbers from zero."""
    labels = np.asarray(groups)
    require(labels.shape == (rows,), f"There are {rows} rows, but groups has shape {labels.shape}.")
    return np.unique(labels.astype(str) if labels.dtype == object else labels, return_inverse=True)[1]


def merge_groups(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Codes that keep together the rows that either set of codes does."""
    from scipy import sparse

    size = first.max() + second.max() + 2
    links = sparse.coo_array((np.ones(len(first)), (first, first.max() + 1 + second)), (size, size))
    return sparse.csgraph.connected_components(links, directed=False)[1][first]


def check_data(X: Any, y: Any, sigma: Any = None, weights: Any = None, groups: Any = None) -> Data:
    """Check everything that goes with inputs that are already checked."""
    rows = len(X)
    require(rows, "There are no rows to learn from.")
    weight = _vector("weights", 1.0 if weights is None else weights, rows, nonnegative=True)
    require(is_traced(weight) or weight.any(), "Every row's weight is zero.")
    return Data(
        X,
        _vector("y", y, rows),
        weight,
        None if sigma is None else _vector("sigma", sigma, rows, nonnegative=True),
        None if groups is None else group_codes(groups, rows),
    )
