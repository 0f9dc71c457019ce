"""Each model through each interface, at 100, 1,000 and 10,000 rows, beside scikit-learn. Worst ratio first."""

import sys
import warnings

import jax.numpy as jnp
import numpy as np
from common import best_of, in_process, resumed, show, timed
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
        "svr": (jp.SVR(RBF(scale), 10.0), svm.SVR(C=10.0, gamma=gamma)),
        "lasso": (jp.Lasso(0.02), linear_model.Lasso(0.02)),
        "knn": (jp.NearestNeighbours(), neighbors.KNeighborsRegressor(n_jobs=-1)),
        "mlp": (jp.MLP(alpha=0.1), neural_network.MLPRegressor(activation="tanh", solver="lbfgs", alpha=0.1)),
    }


def measure(name, interface, rows, features):
    warnings.simplefilter("ignore")
    random = np.random.default_rng(1)
    X = random.normal(size=(rows + rows // 4, features))
    y = np.sin(X[:, 0]) + X[:, 1] * X[:, 2] / 2 + X[:, 3] + 0.2 * random.normal(size=len(X))
    ours, theirs = pairs(features)[name]
    if interface == "sweep":
        # Unequal groups, scaling inside each fold, and a single setting.
        groups, cv = random.geometric(0.05, rows), model_selection.GroupKFold(5)
        ours, theirs = (
            jp.Pipeline(jp.transforms.Standardise(), ours),
            pipeline.make_pipeline(preprocessing.StandardScaler(), theirs),
        )
        jobs = [
            lambda: jp.sweep(ours, X[:rows], y[:rows], cv=cv, groups=groups, progress=False).score("r2").mean(),
            lambda: model_selection.cross_val_score(theirs, X[:rows], y[:rows], cv=cv, groups=groups, n_jobs=-1).mean(),
        ]
    else:
        ours = jp.estimators.Regressor(ours) if interface == "estimator" else ours
        jobs = [
            lambda m=model: jp.metrics.score("r2", y[rows:], m.fit(X[:rows], y[:rows]).predict(X[rows:]))
            for model in (ours, theirs)
        ]
    found = {}
    for label, job in zip(("jaxprop", "peer"), jobs, strict=True):
        first, r2 = timed(job)
        found |= {
            f"{label}, first s": first,
            f"{label}, warm s": best_of(job, 5 if first < 1 else 1),
            f"{label}, R²": float(r2),
        }
    return found


def cases():
    for name in pairs(1):
        yield from (
            (name, *case)
            for case in (("fit", 100, 8), ("estimator", 1000, 8), ("sweep", 1000, 8), ("sweep", 100, 1000))
        )
        # scikit-learn's GP, and an exact SVR, take many minutes at this size.
        if name in ("krr", "lasso", "knn", "mlp"):
            yield name, "fit", 10_000, 8


if __name__ == "__main__":
    rows = []
    for case in cases():
        if sys.argv[1:] and case[0] not in sys.argv[1:]:
            continue
        found, memory = resumed(
            "suite/" + " ".join(map(str, case)), lambda case=case: in_process(__file__, "measure", *case)
        )
        del found["peer, first s"]
        row = {
            "Model": case[0],
            "Interface": case[1],
            "Shape": f"{case[2]:,} × {case[3]:,}",
            "Ratio": found["peer, warm s"] / found["jaxprop, warm s"],
        }
        rows.append(row | found | {"Peak GB, both": memory})
    show("Warm time against scikit-learn", sorted(rows, key=lambda row: row["Ratio"]))
