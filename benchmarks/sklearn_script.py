"""What `jaxprop sweep` and `jaxprop compare` do, as a scikit-learn user would write it. It never imports JAX."""

import json
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import RandomForestRegressor
from sklearn.gaussian_process import GaussianProcessRegressor, kernels
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Lasso
from sklearn.model_selection import GridSearchCV, PredefinedSplit, RepeatedKFold, cross_val_score
from sklearn.neighbors import KNeighborsRegressor
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.svm import SVR

NAMES = {"kernel.lengthscale": "gamma", "k": "n_neighbors", "weighting": "weights"}


def search(name, space, features, **options):
    model = {
        "gp": GaussianProcessRegressor(1.0 * kernels.Matern(np.ones(features), nu=2.5) + kernels.WhiteKernel(0.1)),
        "krr": KernelRidge(kernel="rbf"),
        "svr": SVR(),
        "mlp": MLPRegressor(activation="tanh", solver="lbfgs"),
        "forest": RandomForestRegressor(),
        "knn": KNeighborsRegressor(),
        "lasso": Lasso(),
    }[name]
    steps = [("scale", StandardScaler() if name in ("lasso", "mlp") else MinMaxScaler()), ("model", model)]
    grid = {
        f"regressor__model__{NAMES.get(path, path)}": [0.5 / v**2 for v in values] if "length" in path else values
        for path, values in space.items()
    }
    whole = TransformedTargetRegressor(Pipeline(steps), transformer=StandardScaler())
    return GridSearchCV(whole, grid, scoring="neg_mean_absolute_error", **options)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    job, X, spaces = sys.argv[1], pd.read_csv(sys.argv[2]), json.loads(sys.argv[3])
    y, X, errors = X.pop("y").to_numpy(), X.to_numpy(), []
    for name, space in spaces.items():
        if job == "sweep":
            cv = PredefinedSplit(np.load(Path(sys.argv[2]).with_name("folds.npy")))
            errors.append(-search(name, space, X.shape[1], cv=cv, n_jobs=-1, refit=False).fit(X, y).best_score_)
        else:
            inner = search(name, space, X.shape[1], cv=3)
            options = {"cv": RepeatedKFold(n_repeats=2, random_state=0), "scoring": inner.scoring, "n_jobs": -1}
            errors.append(-cross_val_score(inner if space else inner.estimator, X, y, **options).mean())
    print(min(errors))
