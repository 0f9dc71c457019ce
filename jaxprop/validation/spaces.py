"""Default search spaces, scaled to the data that a model sees."""

from typing import Any

import numpy as np

from jaxprop.kernels.stationary import Stationary
from jaxprop.models.adapter import RandomForest
from jaxprop.models.base import Model
from jaxprop.models.data import Data
from jaxprop.models.knn import NearestNeighbours
from jaxprop.models.krr import KernelRidge
from jaxprop.models.lasso import Lasso
from jaxprop.models.mlp import MLP
from jaxprop.models.pipeline import Pipeline
from jaxprop.models.svr import SVR, LinearSVR


def _rounded(scale: Any) -> float:
    """The nearest power of two, so that the folds of one table nearly always get the same grid."""
    return float(2 ** np.round(np.log2(scale))) if scale > 0 else 1.0


def _lengthscales(model: KernelRidge | SVR, reach: float, factors: Any) -> dict[str, Any]:
    single = isinstance(model.kernel, Stationary) and model.kernel.lengthscale.ndim == 0
    return {"kernel.lengthscale": reach * np.array(factors)} if single else {}


def space_for(model: Model, data: Data) -> dict[str, Any]:
    """`search_space` for data that is already checked."""
    while isinstance(model, Pipeline):
        data, model = model.prepare(data)[1], model.model
    if not isinstance(model, KernelRidge | SVR | LinearSVR | Lasso | NearestNeighbours | MLP | RandomForest):
        return {}
    rows = len(data.y)
    reach, spread = _rounded(np.sqrt(data.X.var(axis=0).sum())), _rounded(data.y.std())
    match model:
        case KernelRidge():
            return _lengthscales(model, reach, 2 ** np.arange(-3, 4.1, 0.5)) | {"alpha": np.logspace(-8, 1, 19)}
        case SVR():
            costs = {"C": spread * np.logspace(0, 3, 4), "epsilon": spread * np.array([0.01, 0.1])}
            return _lengthscales(model, reach, (0.35, 0.7, 1.4, 2.8)) | costs
        case LinearSVR():
            return {"C": spread / reach**2 * np.logspace(-0.5, 3.5, 5), "epsilon": spread * np.array([0.01, 0.1])}
        case Lasso():
            strongest = _rounded(np.max(np.abs((data.y - data.y.mean()) @ data.X)) / rows)
            return {"alpha": strongest * np.logspace(-5 if data.X.shape[1] < rows / 10 else -3, 0, 30)}
        case NearestNeighbours():
            counts = [k for k in (1, 2, 3, 4, 5, 7, 10, 15, 20, 30) if k <= max(1, rows // 2)]
            return {"weighting": ["uniform", "distance"], "k": counts}
        case MLP():
            return {"alpha": [1e-3, 3e-2, 1.0, 30.0]}
    return {"max_features": [0.33, 1.0], "min_samples_leaf": [1, 3]}


def search_space(model: Model, X: Any, y: Any) -> dict[str, Any]:
    """The default grid for a model on this data. It is empty for a model that learns its own settings."""
    return space_for(*model.bind(X, y, None, None, None))
