"""Each model through each interface, at 100, 1,000 and 10,000 rows, beside scikit-learn. Worst ratio first.

Arguments, such as `knn` or `command`, keep only the cases that have them all.
"""

import json
import sys
import tempfile
import warnings
from pathlib import Path

import jax.numpy as jnp
import numpy as np
import pandas as pd
from common import best_of, in_process, process, resumed, show, timed
from sklearn import (
    gaussian_process,
    kernel_ridge,
    linear_model,
    model_selection,
    neighbors,
    neural_network,
    pipeline,
    preprocessing,
    svm,
)

import jaxprop as jp
from jaxprop.kernels import RBF, Kernel
from jaxprop.recipes.catalogue import SEVEN, candidate
from jaxprop.recipes.training import prepare


class Laplace(Kernel):
    def pair(self, x, z):
        return jnp.exp(-jnp.mean(jnp.abs(x - z)))


def pairs(features):
    """Each jaxprop model, and the scikit-learn model that does the same."""
    scale, gamma, k = features**0.5, 0.5 / features, gaussian_process.kernels
    return {
        "krr": (jp.KernelRidge(RBF(scale), 0.1), kernel_ridge.KernelRidge(0.1, kernel="rbf", gamma=gamma)),
        "krr, own kernel": (jp.KernelRidge(Laplace(), 0.1), kernel_ridge.KernelRidge(0.1, kernel="laplacian")),
        "gp": (
            jp.GaussianProcess(RBF(scale)),
            gaussian_process.GaussianProcessRegressor(1.0 * k.RBF(scale) + k.WhiteKernel(0.1), normalize_y=True),
        ),
        "gp, fixed": (
            jp.GaussianProcess(RBF(scale), frozen="*"),
            gaussian_process.GaussianProcessRegressor(k.RBF(scale), alpha=0.1, normalize_y=True, optimizer=None),
        ),
        "svr": (jp.SVR(RBF(scale), 10.0), svm.SVR(C=10.0, gamma=gamma)),
        "lasso": (jp.Lasso(0.02), linear_model.Lasso(0.02)),
        "knn": (jp.NearestNeighbours(), neighbors.KNeighborsRegressor(n_jobs=-1)),
        "mlp": (jp.MLP(alpha=0.1), neural_network.MLPRegressor(activation="tanh", solver="lbfgs", alpha=0.1)),
    }


def generated(rows, features):
    random = np.random.default_rng(1)
    X = random.normal(size=(rows, features))
    return X, np.sin(X[:, 0]) + X[:, 1] * X[:, 2] / 2 + X[:, 3] + 0.2 * random.normal(size=rows), random


def measure(name, interface, rows, features):
    warnings.simplefilter("ignore")
    X, y, random = generated(rows + rows // 4, features)
    ours, theirs = pairs(features)[name]
    if interface == "sweep":
        # Unequal groups, scaling inside each fold, and a single setting.
        groups, cv = random.geometric(0.05, rows), model_selection.GroupKFold(5)
        ours, theirs = (
            jp.Pipeline(jp.transforms.Standardise(), ours),
            pipeline.make_pipeline(preprocessing.StandardScaler(), theirs),
        )
        jobs = [
            lambda: jp.sweep(ours, X[:rows], y[:rows], cv=cv, groups=groups, progress=False).score("mae").mean(),
            lambda: (
                -model_selection.cross_val_score(
                    theirs, X[:rows], y[:rows], cv=cv, groups=groups, n_jobs=-1, scoring="neg_mean_absolute_error"
                ).mean()
            ),
        ]
    else:
        ours = jp.estimators.Regressor(ours) if interface == "estimator" else ours
        jobs = [
            lambda m=model: jp.metrics.score("mae", y[rows:], m.fit(X[:rows], y[:rows]).predict(X[rows:]))
            for model in (ours, theirs)
        ]
    found = {}
    for label, job in zip(("jaxprop", "peer"), jobs, strict=True):
        first, error = timed(job)
        found[label] = first, best_of(job, 25 if first < 0.02 else 5 if first < 2.5 else 1), float(error)
    return found


def measure_command(name, rows, features):
    """Whole processes over the default grids. Warm means that the compilation cache is filled."""
    X, y, _ = generated(rows, features)
    table, spaces = pd.DataFrame(X).add_prefix("x").assign(y=y), {}
    for model in SEVEN if name == "seven" else [name]:
        chosen = candidate(model, prepare(table, "y"))
        spaces[model] = {path: np.asarray(v).tolist() for path, v in jp.search_space(chosen.model, X, y).items()}
    job, options, result = ("compare", [], "ranking") if name == "seven" else ("sweep", ["--model", name], "summary")
    with tempfile.TemporaryDirectory() as folder:
        table.to_csv(source := Path(folder, "table.csv"), index=False)
        np.save(Path(folder, "folds.npy"), jp.splits.KFold().make(rows, prepare(table, "y").groups).test.argmax(axis=0))
        call = ("-m", "jaxprop", job, source, "--target", "y", *options, "--out", folder)
        (first, memory, _), (warm, *_) = (process(*call, cache=Path(folder, "cache")) for _ in range(2))
        seconds, _, printed = process(
            "-W", "ignore", Path(__file__).with_name("sklearn_script.py"), job, source, json.dumps(spaces)
        )
        error = pd.read_csv(Path(folder, f"{result}.csv"))["mae"].min()
    return {"jaxprop": (first, warm, error), "peer": (seconds, seconds, float(printed))}, memory


def cases():
    small = (("fit", 100, 8), ("estimator", 1000, 8), ("sweep", 1000, 8), ("sweep", 100, 1000))
    for name in pairs(1):
        # scikit-learn takes hours to learn a GP of 10,000 rows, so that size has fixed hyperparameters.
        shapes = small * (name != "gp, fixed") + (("fit", 10_000, 8),) * (name != "gp")
        yield from ((name, *shape) for shape in shapes)
        if name in ("lasso", "knn", "mlp"):
            yield name, "sweep", 10_000, 8
    for name in SEVEN:
        for rows in (100, 1000, 10_000) if name in ("lasso", "knn", "mlp") else (100, 1000):
            yield name, "command", rows, 8
    yield "seven", "command", 300, 8


def row(name, interface, rows, features):
    def run():
        if interface == "command":
            return measure_command(name, rows, features)
        return in_process(__file__, "measure", name, interface, rows, features)

    found, memory = resumed(f"suite/{name} {interface} {rows} {features}", run)
    (first, warm, error), (_, peer, peer_error) = found["jaxprop"], found["peer"]
    return {
        "Model": name, "Interface": interface, "Shape": f"{rows:,} × {features:,}", "First, s": first,
        "Warm, s": warm, "Ratio": peer / warm, "MAE against the peer's": error / peer_error, "Peak GB": memory,
    }  # fmt: skip


if __name__ == "__main__":
    rows = [row(*case) for case in cases() if set(sys.argv[1:]) <= set(map(str, case))]
    show("Warm time against scikit-learn", sorted(rows, key=lambda row: row["Ratio"]))
