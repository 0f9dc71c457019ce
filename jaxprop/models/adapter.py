"""scikit-learn regressors as jaxprop models, and forests that can be saved without pickle."""

from typing import Any

import equinox as eqx
import numpy as np

from jaxprop.errors import require
from jaxprop.models.base import Work
from jaxprop.models.data import Data
from jaxprop.models.host import FittedFunction, HostFitted, HostModel
from jaxprop.numerics.parameters import assemble, setting


def fit_estimator(estimator: Any, data: Data, seed: int) -> Any:
    """Fit a copy of a scikit-learn regressor, seeded unless it has a seed of its own."""
    from sklearn.base import clone
    from sklearn.utils.validation import has_fit_parameter

    estimator = clone(estimator)
    unseeded = [
        name for name, value in estimator.get_params().items() if name.endswith("random_state") and value is None
    ]
    estimator.set_params(**dict.fromkeys(unseeded, int(seed)))
    if np.all(data.weight == 1):
        return estimator.fit(data.X, data.y)
    if has_fit_parameter(estimator, "sample_weight"):
        return estimator.fit(data.X, data.y, sample_weight=data.weight)
    require(np.all(data.weight % 1 == 0), f"{type(estimator).__name__} takes whole-number weights only.")
    rows = np.repeat(np.arange(len(data.y)), data.weight.astype(int))
    return estimator.fit(data.X[rows], data.y[rows])


class Sklearn(HostModel):
    """Any scikit-learn regressor. In a grid, its own parameters are named `estimator.max_depth`."""

    estimator: Any

    @property
    def holds_gil(self) -> bool:
        return True

    def train(self, data: Data, seed: Any) -> FittedFunction:
        return FittedFunction(fit_estimator(self.estimator, data, seed).predict)


class FittedTrees(HostFitted):
    """The mean of some trees, whose nodes lie in shared arrays. A leaf's feature is negative.

    Attributes:
        number: A node's threshold, or a leaf's value.
        right: A node's second child. Its first comes straight after it.
    """

    roots: np.ndarray = eqx.field(repr=False)
    feature: np.ndarray = eqx.field(repr=False)
    number: np.ndarray = eqx.field(repr=False)
    right: np.ndarray = eqx.field(repr=False)

    @classmethod
    def of(cls, forest: Any) -> "FittedTrees":
        """The trees of a scikit-learn forest that was grown depth first."""
        trees = [estimator.tree_ for estimator in forest.estimators_]
        roots = np.cumsum([0] + [tree.node_count for tree in trees[:-1]])
        return cls(
            roots,
            np.concatenate([tree.feature for tree in trees]).astype(np.int32),
            np.concatenate([np.where(t.feature < 0, t.value[:, 0, 0], t.threshold) for t in trees]),
            np.concatenate([t.children_right + root for t, root in zip(trees, roots, strict=True)]).astype(np.int32),
        )

    def point(self, X: Any) -> np.ndarray:
        # scikit-learn compares float32 inputs with the thresholds.
        X = np.asarray(X, np.float32)
        node = np.tile(self.roots, len(X))
        moving = np.arange(len(node))
        while len(moving := moving[self.feature[node[moving]] >= 0]):
            at = node[moving]
            left = X[moving // len(self.roots), self.feature[at]] <= self.number[at]
            # Children always come later, so that even an altered file can't loop.
            node[moving] = np.where(left, at + 1, np.maximum(self.right[at], at + 1))
        return self.number[node].reshape(len(X), len(self.roots)).mean(axis=1)


class RandomForest(HostModel):
    """scikit-learn's random forest."""

    trees: int = setting(100)
    max_features: float = setting(1.0)
    min_samples_leaf: int = setting(1)
    max_depth: int | None = setting(None)

    @property
    def holds_gil(self) -> bool:
        return True

    def work(self, rows: int, features: int, path: int = 0) -> Work:
        return Work(self.trees * (500 + 0.4 * rows * features * self.max_features), 200.0 * self.trees * rows)

    def suited_to(self, rows: int) -> "RandomForest":
        return assemble(_LargeForest, vars(self)) if type(self) is RandomForest and rows >= 500 else self

    def train(self, data: Data, seed: Any) -> FittedTrees:
        from sklearn.ensemble import RandomForestRegressor

        options = {name: getattr(self, name) for name in ("max_features", "min_samples_leaf", "max_depth")}
        return FittedTrees.of(fit_estimator(RandomForestRegressor(self.trees, **options), data, seed))


class _LargeForest(RandomForest):
    """Growing its trees, which releases the GIL, takes longer than the Python around them."""

    @property
    def holds_gil(self) -> bool:
        return False
