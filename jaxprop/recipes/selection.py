"""Choosing features with the LASSO: its penalty, its bootstrap, and how many to keep. Inputs are standardised."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from jaxprop.errors import require
from jaxprop.models.data import Data, column_names
from jaxprop.models.lasso import Lasso
from jaxprop.models.pipeline import Pipeline
from jaxprop.numerics.precision import eager
from jaxprop.transforms import Impute, Standardise
from jaxprop.validation.ensemble import train_members
from jaxprop.validation.grid import Grid
from jaxprop.validation.spaces import space_for
from jaxprop.validation.splits import Bootstrap, KFold, Shuffle, Splits, as_splits
from jaxprop.validation.sweep import run_sweep

_path = eager(lambda data, alphas: Lasso().path(data, alphas).coefficients)


def _standardised(alpha: float = 1.0) -> Pipeline:
    return Pipeline(Impute(), Standardise(), Lasso(alpha))


def _data(X: Any, y: Any, groups: Any = None) -> Data:
    return _standardised().bind(X, y, None, None, groups)[1]


@dataclass(repr=False)
class PenaltyChoice:
    """Validation errors over the penalties.

    Attributes:
        errors: For each resampling scheme, the mean squared error as splits × penalties.
    """

    alphas: np.ndarray
    errors: dict[str, np.ndarray]

    def optima(self) -> pd.Series:
        """The best penalty under each scheme."""
        return pd.Series({name: self.alphas[errors.mean(axis=0).argmin()] for name, errors in self.errors.items()})

    @property
    def alpha(self) -> float:
        """The geometric mean of the schemes' optima."""
        return float(np.exp(np.log(self.optima()).mean()))


def choose_penalty(
    X: Any, y: Any, *, alphas: Any = None, repeats: int = 300, groups: Any = None, seed: int = 0, **options: Any
) -> PenaltyChoice:
    """Score penalties by about `repeats` splits each of shuffle-split, bootstrap and five-fold validation."""
    data = _data(X, y, groups)
    alphas = space_for(_standardised(), data)["alpha"][5:] if alphas is None else np.asarray(alphas)
    folds = min(5, len(data.y) if groups is None else data.groups.max() + 1)
    schemes = {
        "shuffle": Shuffle(repeats, seed=seed),
        "bootstrap": Bootstrap(repeats, seed),
        "five-fold": KFold(folds, -(-repeats // 5), seed),
    }
    made = [cv.make(len(data.y), groups) for cv in schemes.values()]
    together = Splits(np.vstack([splits.train for splits in made]), np.vstack([splits.test for splits in made]))
    errors = run_sweep(_standardised(), data, together, Grid.of({"alpha": alphas}), **options).score("mse")
    return PenaltyChoice(alphas, dict(zip(schemes, np.split(errors, [repeats, 2 * repeats]), strict=True)))


@dataclass(repr=False)
class Coefficients:
    """The standardised coefficients of many bootstrap fits, as resamples × features."""

    draws: np.ndarray
    names: tuple[str, ...]

    @property
    def order(self) -> np.ndarray:
        """The features that were ever selected, by falling size of their mean coefficient."""
        size = np.abs(self.draws.mean(axis=0))
        return np.argsort(-size, kind="stable")[: np.count_nonzero(size)]

    def table(self, level: float = 0.95) -> pd.DataFrame:
        """Those features' means, percentile intervals, and the share of fits that selected them."""
        draws = self.draws[:, self.order]
        lower, upper = np.quantile(draws, [(1 - level) / 2, (1 + level) / 2], axis=0)
        columns = {"mean": draws.mean(axis=0), "lower": lower, "upper": upper, "frequency": (draws != 0).mean(axis=0)}
        return pd.DataFrame(columns, pd.Index([self.names[index] for index in self.order], name="feature"))


def bootstrap_lasso(
    X: Any, y: Any, alpha: float, *, repeats: int = 1000, groups: Any = None, seed: int = 0, executor: Any = None
) -> Coefficients:
    """Fit the LASSO to resamples of the rows, or of the groups, which are standardised once beforehand."""
    data = _standardised().prepare(_data(X, y))[1]
    fits = train_members(Lasso(alpha), data, Bootstrap(repeats, seed).make(len(data.y), groups), seed, executor)
    return Coefficients(fits.members.coefficients, column_names(X) or tuple(map(str, range(data.X.shape[1]))))


def coefficient_paths(X: Any, y: Any, alphas: Any) -> pd.DataFrame:
    """The standardised coefficients, with a row for each penalty."""
    paths = _path(_standardised().prepare(_data(X, y))[1], np.asarray(alphas, float))
    return pd.DataFrame(paths, pd.Index(alphas, name="alpha"), column_names(X))


@dataclass(repr=False)
class FeatureCurve:
    """The mean squared validation error of a linear fit, as splits × the number of leading features."""

    errors: np.ndarray

    @property
    def count(self) -> int:
        """The fewest features whose error is within 5% of the least: where it stops improving."""
        mean = self.errors.mean(axis=0)
        return int(np.argmax(mean <= 1.05 * mean.min())) + 1


def feature_curve(X: Any, y: Any, order: Any, *, most: int = 32, cv: Any = 5, groups: Any = None) -> FeatureCurve:
    """Validate the first one, two, … `most` features of a ranking, such as `Coefficients.order`."""
    require(len(order), "No feature was selected: the penalty is too strong, or nothing predicts the target.")
    data = _data(X, y)
    data = data._replace(X=data.X[:, np.asarray(order)[:most]])
    errors = []
    for train, test in as_splits(cv, data.X, data.y, groups):
        preparation, part = _standardised().prepare(data.take(train))
        # The leading blocks of one Cholesky factor solve every nested model. The ridge allows collinear features.
        factor = np.linalg.cholesky(part.X.T @ part.X + 1e-4 * len(train) * np.eye(part.X.shape[1]))
        gains = np.linalg.solve(factor, preparation.inputs(data.X[test]).T).T * np.linalg.solve(
            factor, part.X.T @ part.y
        )
        errors.append(np.mean((part.y.mean() + np.cumsum(gains, axis=1) - data.y[test, None]) ** 2, axis=0))
    return FeatureCurve(np.array(errors))
