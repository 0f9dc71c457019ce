"""The ionic-liquid paper's pipeline: LASSO selection, a random search, and a bootstrap ensemble of networks."""

from typing import Any

import equinox as eqx
import numpy as np

from jaxprop.errors import require
from jaxprop.models.base import Work, train_eagerly
from jaxprop.models.data import Data
from jaxprop.models.host import HostModel
from jaxprop.models.mlp import ACTIVATIONS, MLP, SCHEDULES, SOLVERS
from jaxprop.models.pipeline import Pipeline
from jaxprop.models.wrappers import FittedWrapper
from jaxprop.numerics.batching import coarse_bucket
from jaxprop.numerics.parameters import setting
from jaxprop.recipes.selection import bootstrap_lasso, choose_penalty, feature_curve
from jaxprop.transforms import Impute, Standardise
from jaxprop.validation.ensemble import Ensemble
from jaxprop.validation.grid import Grid, configure, random_grid
from jaxprop.validation.sweep import run_sweep
from jaxprop.validation.tuning import inner_folds

_PENALTIES = [1e-3, 1e-2, 1e-1, 1.0, 10.0]
NETWORK_SPACE = {
    "activation": list(ACTIVATIONS),
    "solver": list(SOLVERS),
    "schedule": list(SCHEDULES),
    "alpha": _PENALTIES,
}


class FittedLassoMLP(FittedWrapper):
    """The pipeline, fitted. `inner` is the ensemble.

    Attributes:
        selected: The positions of the features that were kept, the strongest first.
        alpha: The LASSO's penalty.
        network: The network's chosen setting.
    """

    selected: np.ndarray
    alpha: float
    network: dict[str, Any]
    slots: int = eqx.field(static=True, repr=False)

    @property
    def features(self) -> list[str]:
        return [self.columns[index] if self.columns else str(index) for index in self.selected]

    def point(self, X: Any) -> np.ndarray:
        return self.inner.predict(_only(X, self.selected, self.slots))

    def spread(self, X: Any) -> np.ndarray:
        """The standard deviation over the networks."""
        return self.inner.spread(_only(self.check_inputs(X), self.selected, self.slots))


def _only(X: np.ndarray, selected: np.ndarray, slots: int) -> np.ndarray:
    # Columns of zeros give every fold the same shape, and so one compilation.
    return np.pad(X[:, selected], ((0, 0), (0, slots - len(selected))))


class LassoMLP(HostModel):
    """Selects features, then fits networks to them. It learns from its training rows alone.

    Args:
        log: Whether to model the logarithm of the target.
        alpha: The LASSO's penalty; by default chosen by `choose_penalty`.
        repeats: The splits in each of that choice's three schemes (300 in the paper).
        bootstraps: The fits that rank the features (1,000 in the paper).
        most_features: The most features to keep.
        draws: Random network settings to try, beside the paper's own at each penalty.
        members: The networks in the ensemble (300 in the paper).
        steps: Each network's iterations.
    """

    log: bool = setting(False)
    alpha: float | None = setting(None)
    repeats: int = setting(5)
    bootstraps: int = setting(100)
    most_features: int = setting(32)
    draws: int = setting(2)
    members: int = setting(30)
    steps: int = setting(300)

    @property
    def log_target(self) -> bool:
        return self.log

    @property
    def allows_missing(self) -> bool:
        return True

    def work(self, rows: int, features: int, path: int = 0) -> Work:
        return Work(1e7, 100.0 * rows * features)

    def _select(self, data: Data, seed: int) -> tuple[np.ndarray, float]:
        y = np.log(data.y) if self.log else data.y
        # A descriptor that is constant, or that fails for most rows, is of no use.
        varies = np.fmax.reduce(data.X) > np.fmin.reduce(data.X)
        usable = np.flatnonzero(varies & (np.isfinite(data.X).mean(axis=0) > 0.5))
        require(len(usable), "No input varies between the rows.")
        X = _only(data.X, usable, coarse_bucket(len(usable)))
        alpha = (
            self.alpha
            or choose_penalty(X, y, repeats=self.repeats, groups=data.groups, seed=seed, progress=False).alpha
        )
        order = bootstrap_lasso(X, y, alpha, repeats=self.bootstraps, groups=data.groups, seed=seed).order
        if not len(order):
            return usable[:1], alpha
        count = feature_curve(X, y, order, most=self.most_features, cv=inner_folds(data, 5, seed)).count
        return usable[order[:count]], alpha

    def train(self, data: Data, seed: Any) -> FittedLassoMLP:
        selected, alpha = self._select(data, int(seed))
        slots = min(self.most_features, data.X.shape[1])
        data = data._replace(X=_only(data.X, selected, slots))
        network = Pipeline(Impute(), Standardise(clip=6), MLP(steps=self.steps), log=self.log, scale_target=True)
        paper = [
            {"activation": "tanh", "solver": "lbfgs", "schedule": "constant", "alpha": value} for value in _PENALTIES
        ]
        # The same draws in every fold share their compilations.
        grid = Grid.of(paper + (random_grid(NETWORK_SPACE, self.draws) if self.draws else []))
        best = run_sweep(network, data, inner_folds(data, 3, seed), grid, seed=seed, progress=False).best()
        inner = train_eagerly(Ensemble(configure(network, best), self.members), data, seed)
        return FittedLassoMLP(inner, selected, alpha, best, slots, status=inner.status)
