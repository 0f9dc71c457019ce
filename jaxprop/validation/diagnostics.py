"""Checks on a model beyond its score: chance, more data, and what happens between the training rows."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from jaxprop import metrics
from jaxprop.errors import listing, require
from jaxprop.models.base import Fitted
from jaxprop.models.data import check_matrix, column_names, group_codes
from jaxprop.transforms.inputs import MinMaxScale
from jaxprop.validation.splits import Splits, as_splits
from jaxprop.validation.sweep import sweep


class Scrambling(NamedTuple):
    """The real score, the scores with shuffled targets, and how often chance does as well."""

    score: float
    scrambled: np.ndarray
    p_value: float


def scramble(
    model: Any, X: Any, y: Any, *, repeats: int = 20, metric: str = "mae", cv: Any = 5, seed: int = 0, **options: Any
) -> Scrambling:
    """Cross-validate again with the target shuffled. Other options are those of `sweep`."""
    y, random, sigma = np.asarray(y), np.random.default_rng(seed), options.pop("sigma", None)
    splits = as_splits(cv, X, y, options.get("groups"))

    def mean_score(order: np.ndarray) -> float:
        errors = None if sigma is None else np.broadcast_to(sigma, len(y))[order]
        return float(sweep(model, X, y[order], cv=splits, sigma=errors, **options).score(metric).mean())

    real = mean_score(np.arange(len(y)))
    scrambled = np.array([mean_score(random.permutation(len(y))) for _ in range(repeats)])
    as_good = np.sum(~(metrics.as_loss(metric, scrambled) > metrics.as_loss(metric, real)))
    return Scrambling(real, scrambled, float(as_good + 1) / (repeats + 1))


def learning_curve(
    model: Any, X: Any, y: Any, *, shares: Any = (0.125, 0.25, 0.5, 1.0), cv: Any = 5, seed: int = 0, **options: Any
) -> pd.DataFrame:
    """Each split's scores when trained on growing shares of its rows. Other options are those of `sweep`."""
    groups = options.get("groups")
    splits = as_splits(cv, X, y, groups)
    codes = np.arange(len(X)) if groups is None else group_codes(groups, len(X))
    draws = np.where(
        splits.train > 0, np.random.default_rng(seed).random((len(splits), codes.max() + 1))[:, codes], np.nan
    )
    train = np.vstack([splits.train * (draws <= np.nanquantile(draws, s, axis=1, keepdims=True)) for s in shares])
    table = sweep(model, X, y, cv=Splits(train, np.tile(splits.test, (len(shares), 1))), **options).to_frame()
    place = table["split"].to_numpy()
    table.insert(0, "rows", train.sum(axis=1)[place])
    table.insert(0, "share", np.asarray(shares)[place // len(splits)])
    return table.assign(split=place % len(splits))


@dataclass(repr=False)
class Curves:
    """Predictions along one input, with the others held at some training rows' values.

    Attributes:
        name: The input.
        values: Its values along each curve.
        prediction: Curves × values.
        distance: The same shape: how far each point is from a training row, in min-max scaled inputs.
    """

    name: str
    values: np.ndarray
    prediction: np.ndarray
    distance: np.ndarray

    @property
    def jumps(self) -> float:
        """The share of a curve's movement that comes in abrupt steps: near 0 if smooth, and 1 for a staircase."""
        steps = np.diff(self.prediction, axis=1)
        movement = np.abs(steps).sum()
        return float(np.abs(np.diff(steps, axis=1)).sum() / (2 * movement)) if movement else 0.0


def interpolate(
    fitted: Fitted, X: Any, along: int | str, *, curves: int = 8, points: int = 200, seed: int = 0
) -> Curves:
    """Predict across the training range of one input, given by its position or name."""
    from scipy.spatial import KDTree

    names = column_names(X) or ()
    require(not isinstance(along, str) or along in names, f"There is no column '{along}'. There are: {listing(names)}.")
    column, X = names.index(along) if isinstance(along, str) else along, check_matrix(X)
    values = np.linspace(X[:, column].min(), X[:, column].max(), points)
    lines = np.repeat(np.random.default_rng(seed).permutation(X)[:curves], points, axis=0)
    lines[:, column] = np.resize(values, len(lines))
    scale = MinMaxScale().fit(X, np.ones(len(X)))
    distance = KDTree(scale(X)).query(scale(lines))[0]
    prediction = fitted.predict(pd.DataFrame(lines, columns=list(names)) if names else lines)
    name = names[column] if names else f"input {column}"
    return Curves(name, values, prediction.reshape(-1, points), distance.reshape(-1, points))
