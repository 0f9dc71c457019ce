"""A model that chooses its own settings by cross-validation on its training rows."""

import logging
from typing import Any

import equinox as eqx
import numpy as np

from jaxprop.models.base import Model, Work, train_eagerly
from jaxprop.models.data import Data
from jaxprop.models.wrappers import FittedWrapper, Wrapper
from jaxprop.numerics.parameters import setting
from jaxprop.validation.grid import Grid, GridLike, configure, random_grid
from jaxprop.validation.spaces import space_for
from jaxprop.validation.splits import KFold, Splits
from jaxprop.validation.sweep import run_sweep


class FittedTuned(FittedWrapper):
    """The model refitted at its best setting.

    Attributes:
        chosen: That setting.
        loss: Its mean validation loss, which is optimistic.
        edges: The parameters whose chosen value lies at an end of the grid.
    """

    chosen: dict[str, Any]
    loss: float
    edges: tuple[str, ...] = eqx.field(static=True)


def inner_folds(data: Data, folds: int, seed: int) -> Splits:
    """Folds of a training part that keep its groups whole, and fewer if there are few groups."""
    units = len(data.y) if data.groups is None else len(np.unique(data.groups))
    return KFold(max(2, min(folds, units)), seed=int(seed)).make(len(data.y), data.groups)


def candidates(model: Model, data: Data, grid: GridLike, draws: int | None, seed: int) -> Grid:
    """The settings to try: the grid or the default space, or so many random draws from it."""
    space: Any = space_for(model, data) if grid is None else grid
    return Grid.of(random_grid(space, draws, int(seed)) if draws and space else space)


class Tuned(Wrapper):
    """Grid or random search, then a refit.

    Args:
        model: The model to tune.
        grid: Lists of values by parameter path, or a list of settings; by default `search_space`.
        folds: The number of validation folds.
        metric: What to choose by.
        draws: If given, only this many random settings are tried.
    """

    grid: Any = None
    folds: int = setting(5)
    metric: str = setting("mae")
    draws: int | None = setting(None)

    def work(self, rows: int, features: int, path: int = 0) -> Work:
        once = self.model.work(rows, features)
        return Work(10 * self.folds * once.microseconds, once.bytes)

    def train(self, data: Data, seed: Any) -> FittedTuned:
        grid = candidates(self.model, data, self.grid, self.draws, seed)
        best, loss = 0, np.nan
        if len(grid.settings) > 1:
            result = run_sweep(self.model, data, inner_folds(data, self.folds, seed), grid, seed=seed, progress=False)
            best = result.best_index(self.metric)
            loss = result.loss(self.metric)[:, best].mean()
        if edges := grid.edges(best):
            logging.getLogger("jaxprop").info("The best %s lies on the edge of its grid.", " and ".join(edges))
        inner = train_eagerly(configure(self.model, grid.settings[best]), data, seed)
        return FittedTuned(inner, grid.settings[best], float(loss), tuple(edges), status=inner.status)
